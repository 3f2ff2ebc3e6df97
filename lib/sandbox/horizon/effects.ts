import type { xdr } from '@stellar/stellar-sdk/base';
import { XLM } from '../entries.ts';
import { readEnvelope } from '../envelope.ts';
import { positionOf } from '../history.ts';
import type { Recorded } from '../history.ts';
import type { Claim } from '../market/book.ts';
import { type Trades, tradesOf } from '../market/claims.ts';
import { POOL_FEE_BPS } from '../market/pools.ts';
import { assetName, baseAddressOf } from '../names.ts';
import { operationResults } from '../results.ts';
import type { Change } from '../state.ts';
import { assetFields, decimal, links, timestamp } from './format.ts';
import type { Json } from './format.ts';

const TYPES = {
  account_created: 0,
  account_removed: 1,
  account_credited: 2,
  account_debited: 3,
  trade: 33,
  liquidity_pool_trade: 92,
};

interface Effect {
  account: string;
  type: keyof typeof TYPES;
  fields?: Json;
}

function effectsOf({ before, after }: Change): Effect[] {
  const entry = after ?? before;
  if (entry?.kind !== 'account' && entry?.kind !== 'trustline') return [];
  const account = entry.owner;
  if (entry.kind === 'account' && !before)
    return [{ account, type: 'account_created', fields: { starting_balance: decimal(entry.balance) } }];

  const [was = 0n, is = 0n] = [before, after].map((state) =>
    state && 'balance' in state ? state.balance : 0n,
  );
  const fields = {
    ...assetFields(entry.kind === 'account' ? XLM : entry.asset),
    amount: decimal(is > was ? is - was : was - is),
  };
  const effects: Effect[] =
    is === was ? [] : [{ account, type: is > was ? 'account_credited' : 'account_debited', fields }];
  return entry.kind === 'account' && !after ? [...effects, { account, type: 'account_removed' }] : effects;
}

const sumOf = (asset: string, stroops: bigint): Json => ({
  asset: asset === XLM ? 'native' : asset,
  amount: decimal(stroops),
});

function effectsOfClaim(
  { maker, offerId, sells, sold, buys, bought }: Claim,
  taker: string,
  changes: Change[],
): Effect[] {
  if (sold === 0n && bought === 0n) return [];
  const pool = changes
    .map(({ after }) => after)
    .find((entry) => entry?.kind === 'pool' && entry.poolId === maker);
  if (pool?.kind === 'pool') {
    const liquidity_pool = {
      id: maker,
      fee_bp: POOL_FEE_BPS,
      type: 'constant_product',
      total_trustlines: String(pool.holders),
      total_shares: decimal(pool.shares),
      reserves: [sumOf(pool.assetA, pool.reserveA), sumOf(pool.assetB, pool.reserveB)],
    };
    const fields = { liquidity_pool, sold: sumOf(sells, sold), bought: sumOf(buys, bought) };
    return [{ account: taker, type: 'liquidity_pool_trade', fields }];
  }
  const side = (name: string, asset: string, stroops: bigint): Json => ({
    [`${name}_amount`]: decimal(stroops),
    ...assetFields(asset, `${name}_`),
  });
  const trade = (account: string, seller: string, gave: string, got: string): Effect => ({
    account,
    type: 'trade',
    fields: { seller, offer_id: String(offerId), ...side(gave, sells, sold), ...side(got, buys, bought) },
  });
  return [trade(taker, maker, 'bought', 'sold'), trade(maker, taker, 'sold', 'bought')];
}

/** A path payment's sender is told of its debit, and of each trade as well. */
function effectsOfTrading(
  body: xdr.OperationBody,
  source: string,
  { claims, path }: Trades,
  changes: Change[],
): Effect[] {
  const trades = claims.flatMap((claim) => effectsOfClaim(claim, source, changes));
  if (!path || (body.type !== 'pathPaymentStrictReceive' && body.type !== 'pathPaymentStrictSend'))
    return trades;
  const { destination, destAsset, sendAsset } = body.value;
  const fieldsOf = (asset: xdr.Asset, stroops: bigint): Json => ({
    ...assetFields(assetName(asset) ?? XLM),
    amount: decimal(stroops),
  });
  return [
    {
      account: baseAddressOf(destination),
      type: 'account_credited',
      fields: fieldsOf(destAsset, path.received),
    },
    { account: source, type: 'account_debited', fields: fieldsOf(sendAsset, path.sent) },
    ...trades,
  ];
}

function effectsOfOperation(record: Recorded, index: number, passphrase: string): Effect[] {
  const changes = record.effects.operations[index] ?? [];
  const kinds = changes.map(({ before, after }) => (after ?? before)?.kind);
  const trades =
    kinds.includes('offer') || kinds.includes('pool')
      ? tradesOf(operationResults(record.resultXdr)[index])
      : undefined;
  if (!trades) return changes.flatMap(effectsOf);
  const { body, operations } = readEnvelope(record.envelopeXdr, passphrase).inner;
  return effectsOfTrading(
    (body.operations[index] as xdr.Operation).body,
    operations[index]?.source ?? '',
    trades,
    changes,
  );
}

/** Only the effects on balances, and none where the balance ends as it began. */
export function effectResources(
  record: Recorded,
  passphrase: string,
  origin: string,
  address?: string,
): Json[] {
  return record.effects.operations.flatMap((_, index) =>
    effectsOfOperation(record, index, passphrase).flatMap(({ account, type, fields }, place) => {
      if (address && account !== address) return [];
      const operation = String(positionOf(record.ledger, record.order) + BigInt(index + 1));
      const token = `${operation}-${place + 1}`;
      return {
        _links: links(origin, {
          operation: `/operations/${operation}`,
          succeeds: `/effects?order=desc&cursor=${token}`,
          precedes: `/effects?order=asc&cursor=${token}`,
        }),
        id: `${operation.padStart(19, '0')}-${String(place + 1).padStart(10, '0')}`,
        paging_token: token,
        account,
        type,
        type_i: TYPES[type],
        created_at: timestamp(record.closeTime),
        ...fields,
      };
    }),
  );
}
