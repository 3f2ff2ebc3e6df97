import type { xdr } from '@stellar/stellar-sdk/base';
import { XLM } from '../../core/asset.ts';
import { concernsAccount, type Operation, type RawChange } from '../account-part.ts';
import type { Endpoint } from '../endpoint.ts';
import { accountOf, addressOf, assetName, summarizeEnvelope } from '../envelope.ts';
import { type AccountHistory, type HistorySpan, LedgerUnavailableError } from '../ledger.ts';
import { type RecentLedgers, sieveFor, upTo } from '../whole-ledgers.ts';
import { mayHideClawback, toAccountTransaction } from './account-history.ts';
import { readClawbacks } from './clawbacks.ts';
import { changesOfEffects, type Effect, effectRecord } from './effects.ts';
import { listLedgers, readLedgers } from './ledgers.ts';
import { PAGE_SIZE, pageOf, type TransactionRecord } from './replies.ts';

// A transaction can change only the balances of accounts that its envelope or its result names: a contract
// call has them in its footprint, and a trade has the offer's owner in its result.

/** A call goes on until it has both, so it gains on a busy network and leaves payments their allowance. */
const ENOUGH = { ledgers: 24, requests: 24 };

const MOVES_NOTHING = new Set<xdr.OperationBody['type']>([
  'changeTrust',
  'setOptions',
  'manageData',
  'bumpSequence',
  'beginSponsoringFutureReserves',
  'endSponsoringFutureReserves',
  'extendFootprintTtl',
  'restoreFootprint',
]);

const effectsReply = pageOf(effectRecord);

/** Null unless the operation itself says all that it moved. */
function transfersOf({
  source,
  body,
}: Operation): { account: string; asset: string; amount: bigint }[] | null {
  const transfer = (to: string, asset: string, amount: bigint): ReturnType<typeof transfersOf> => [
    { account: source, asset, amount: -amount },
    { account: to, asset, amount },
  ];
  if (body.type === 'createAccount') {
    const { destination, startingBalance } = body.value;
    return transfer(addressOf(destination.ed25519), XLM, startingBalance);
  }
  if (body.type !== 'payment') return MOVES_NOTHING.has(body.type) ? [] : null;
  const { destination, asset, amount } = body.value;
  return transfer(accountOf(destination), assetName(asset) ?? XLM, amount);
}

/** Null if only its effects can tell. */
function statedChanges(record: TransactionRecord): (RawChange & { account: string })[] | null {
  if (!record.successful) return [];
  const envelope = summarizeEnvelope(record.envelope_xdr);
  const transfers = envelope?.whole ? envelope.operations.map(transfersOf) : [null];
  if (!transfers.every((some) => some !== null)) return null;
  return transfers.flatMap((some, operation) => some.map((change) => ({ ...change, operation })));
}

/** The effects of a ledger's transactions, asked for in their order. One page serves all that it reaches. */
function effectsIn(horizon: Endpoint, ledger: number): (token: bigint) => Promise<Effect[]> {
  let read: Effect[] = [];
  let ended = false;
  return async (token) => {
    read = read.filter(({ transaction }) => transaction >= token);
    while (!ended && read.every(({ transaction }) => transaction === token)) {
      const cursor = read.at(-1)?.paging_token ?? String(token);
      const query = { order: 'asc', cursor, limit: String(PAGE_SIZE) };
      // A node that lacks the ledger answers 404, so an empty page means that there are none.
      const reply = await horizon.send({ path: `/ledgers/${ledger}/effects`, query });
      const records = horizon.read(reply, effectsReply);
      if (records.some((effect) => effect.transaction < token || effect.paging_token === cursor))
        throw horizon.unavailable('sent the same page again');
      read.push(...records);
      ended = records.length < PAGE_SIZE;
    }
    return read.filter(({ transaction }) => transaction === token);
  };
}

async function addLedger(
  horizon: Endpoint,
  sequence: number,
  records: TransactionRecord[],
  sieve: (...xdr: string[]) => Set<AccountHistory>,
): Promise<void> {
  const effectsOf = effectsIn(horizon, sequence);
  for (const record of records) {
    const named = [...sieve(record.envelope_xdr, record.result_xdr)].filter(
      ({ after, through }) => after < sequence && sequence <= through,
    );
    if (named.length === 0) continue;
    const stated = statedChanges(record);
    const effects = stated ? [] : await effectsOf(record.paging_token);
    for (const history of named) {
      const isOwn = ({ account }: { account: unknown }): boolean => account === history.address;
      const changesOf = (operations: Operation[]): RawChange[] =>
        stated?.filter(isOwn) ?? changesOfEffects(effects.filter(isOwn), operations, history.address);
      let found = toAccountTransaction(record, history, changesOf, []);
      if (mayHideClawback(record, found))
        found = toAccountTransaction(
          record,
          history,
          changesOf,
          await readClawbacks(horizon, record.paging_token),
        );
      if (concernsAccount(found)) history.transactions.push(found);
    }
  }
}

export async function scanLedgers(
  server: Endpoint,
  recent: RecentLedgers<TransactionRecord>,
  spans: readonly HistorySpan[],
  enough: () => boolean,
): Promise<AccountHistory[]> {
  let requests = 0;
  const horizon: Endpoint = { ...server, send: (request) => (requests++, server.send(request)) };
  const histories = spans.map((span): AccountHistory => ({ ...span, oldestLedger: 0, transactions: [] }));
  const sieve = sieveFor(histories);
  const start = Math.min(...spans.map(({ after }) => after));
  const end = Math.max(...spans.map(({ through }) => through));
  let reached = start;

  async function* ledgers(): AsyncGenerator<[number, TransactionRecord[]]> {
    for (let kept; reached < end && (kept = recent.take(reached + 1));) yield [reached + 1, kept];
    for (let from = -1; from < reached && reached < end;) {
      from = reached;
      yield* readLedgers(horizon, await listLedgers(horizon, reached, end));
    }
  }

  try {
    for await (const [sequence, records] of ledgers()) {
      await addLedger(horizon, sequence, records, sieve);
      reached = sequence;
      if (enough() || (reached - start >= ENOUGH.ledgers && requests >= ENOUGH.requests)) break;
    }
  } catch (error) {
    // What was read is kept, or a server that limits requests would be asked for the same again and again.
    if (reached === start || !(error instanceof LedgerUnavailableError)) throw error;
  }
  return histories.map((history) => upTo(history, reached));
}
