import { Address, nativeToScVal, xdr } from '@stellar/stellar-sdk/base';
import { LRUCache } from 'lru-cache';
import { XLM } from './entries.ts';
import type { Claim } from './market/book.ts';
import { tradesOf } from './market/claims.ts';
import { addressOf, assetName, baseAddressOf, issuerOf, sdkAsset } from './names.ts';
import { contractEvent } from './soroban/events.ts';

// CAP-67: what a classic operation moves is told as events of the asset's contract.

const { ScVal } = xdr;

interface Move {
  asset: string;
  from: string;
  to: string;
  amount: bigint;
  /** The destination's muxed id, or else the memo. */
  note?: xdr.ScVal | undefined;
  clawback?: true;
}

const contracts = new LRUCache<string, Address, { asset: string; passphrase: string }>({
  max: 1000,
  memoMethod: (_, __, { context }) => new Address(sdkAsset(context.asset).contractId(context.passphrase)),
});

function noteOf(memo: xdr.Memo): xdr.ScVal | undefined {
  if (memo.type === 'memoNone') return undefined;
  if (memo.type === 'memoId') return ScVal.scvU64(memo.id);
  return memo.type === 'memoText' ? ScVal.scvString(memo.text) : ScVal.scvBytes(memo.value.toBytes());
}

function movesOfClaim({ maker, offerId, sells, sold, buys, bought }: Claim, taker: string): Move[] {
  const other = offerId === undefined ? Address.liquidityPool(Buffer.from(maker, 'hex')).toString() : maker;
  return [
    { asset: buys, from: taker, to: other, amount: bought },
    { asset: sells, from: other, to: taker, amount: sold },
  ];
}

function movesOf(body: xdr.OperationBody, result: xdr.OperationResult, from: string, memo: xdr.Memo): Move[] {
  const pay = (to: xdr.MuxedAccount, asset: string | null, amount: bigint): Move => ({
    asset: asset ?? XLM,
    from,
    to: baseAddressOf(to),
    amount,
    note: to.type === 'keyTypeMuxedEd25519' ? ScVal.scvU64(to.med25519.id) : noteOf(memo),
  });
  const { claims = [], path } = tradesOf(result) ?? {};
  const trades = claims.flatMap((claim) => movesOfClaim(claim, from));
  switch (body.type) {
    case 'payment':
      return [pay(body.value.destination, assetName(body.value.asset), body.value.amount)];
    case 'createAccount': {
      const { destination, startingBalance: amount } = body.value;
      return [{ asset: XLM, from, to: addressOf(destination), amount, note: noteOf(memo) }];
    }
    case 'accountMerge': {
      const own = result.type === 'opInner' ? result.tr.value : undefined;
      return own?.type === 'accountMergeSuccess' ? [pay(body.value, XLM, own.value)] : [];
    }
    case 'clawback': {
      const { asset, from: holder, amount } = body.value;
      return [
        { asset: assetName(asset) ?? XLM, from: baseAddressOf(holder), to: from, amount, clawback: true },
      ];
    }
    case 'pathPaymentStrictReceive':
    case 'pathPaymentStrictSend':
      return [...trades, pay(body.value.destination, assetName(body.value.destAsset), path?.received ?? 0n)];
    default:
      return trades;
  }
}

function eventOf({ asset, from, to, amount, note, clawback }: Move, passphrase: string): xdr.ContractEvent {
  const issuer = from === to ? undefined : issuerOf(asset);
  const taken = to === issuer ? [clawback ? 'clawback' : 'burn', from] : undefined;
  const [name = '', ...parties] = taken ?? (from === issuer ? ['mint', to] : ['transfer', from, to]);
  const topics = [
    ScVal.scvSymbol(name),
    ...parties.map((party) => new Address(party).toScVal()),
    ScVal.scvString(asset === XLM ? 'native' : asset),
  ];
  const sum = nativeToScVal(amount, { type: 'i128' });
  const field = (key: string, val: xdr.ScVal): xdr.ScMapEntry =>
    new xdr.ScMapEntry({ key: ScVal.scvSymbol(key), val });
  const data = note && !taken ? ScVal.scvMap([field('amount', sum), field('to_muxed_id', note)]) : sum;
  const contract = contracts.memo(`${asset} ${passphrase}`, { context: { asset, passphrase } });
  return contractEvent(contract, topics, data);
}

/** By operation, for a transaction that succeeded. */
export const classicEvents = (
  { operations, sourceAccount, memo }: xdr.Transaction,
  results: xdr.OperationResult[],
  passphrase: string,
): xdr.ContractEvent[][] =>
  results.map((result, index) => {
    const operation = operations[index] as xdr.Operation;
    const from = baseAddressOf(operation.sourceAccount ?? sourceAccount);
    return movesOf(operation.body, result, from, memo).map((move) => eventOf(move, passphrase));
  });
