import * as z from 'zod';
import { XLM } from '../../core/asset.ts';
import {
  accountPart,
  concernsAccount,
  type Operation,
  type RawChange,
  type TokenEvent,
} from '../account-part.ts';
import { type Endpoint, integer } from '../endpoint.ts';
import { type EnvelopeSummary, summarizeEnvelope } from '../envelope.ts';
import { type AccountHistory, type AccountTransaction, availableOf, type HistorySpan } from '../ledger.ts';
import { readClawbacks } from './clawbacks.ts';
import { changesOfEffects, type Effect, effectRecord } from './effects.ts';
import {
  isProblem,
  PAGE_SIZE,
  pageOf,
  startOf,
  toTransaction,
  type TransactionRecord,
  transactionRecord,
  transactionsReply,
} from './replies.ts';

// Transactions give the fees and effects the amounts, since Horizon's operator may leave metadata out.

/**
 * Of each kind, beyond each account's first. A minute of 100 payments in every ledger takes six. The accounts
 * share them, since anyone can fill pages with dust, and payments need the server's allowance.
 */
const SPARE_PAGES = 14;
const MAX_LOOK_UPS = 20;

const rangeReply = z.object({ history_elder_ledger: integer, history_latest_ledger: integer });

interface Ration {
  enough: () => boolean;
  spare: Record<'transactions' | 'effects', number>;
}

/** Reads at least one ledger to its end, so that every call gets somewhere. */
async function readPages<Item extends { paging_token: string | bigint; ledger: number }>(
  horizon: Endpoint,
  kind: 'transactions' | 'effects',
  item: z.ZodType<Item>,
  { address, after, through }: HistorySpan,
  { enough, spare }: Ration,
): Promise<{ items: Item[]; through: number }> {
  const page = pageOf(item);
  const items: Item[] = [];
  for (;;) {
    const cursor = String(items.at(-1)?.paging_token ?? startOf(after + 1));
    const reply = await horizon.send({
      path: `/accounts/${encodeURIComponent(address)}/${kind}`,
      query: {
        order: 'asc',
        cursor,
        limit: String(PAGE_SIZE),
        ...(kind === 'transactions' && { include_failed: 'true' }),
      },
    });
    const records = isProblem(reply, 404, 'not_found') ? [] : horizon.read(reply, page);
    items.push(...records);
    const last = records[PAGE_SIZE - 1];
    if (!last || last.ledger > through) return { items, through };
    if (String(records.at(-1)?.paging_token) === cursor)
      throw horizon.unavailable('sent the same page again');
    if ((--spare[kind] < 0 || enough()) && last.ledger > after + 1)
      return { items, through: last.ledger - 1 };
  }
}

/** Horizon leaves a transaction out of an account's list when it only fills part of that account's offer. */
async function lookUp(horizon: Endpoint, token: bigint): Promise<TransactionRecord> {
  const reply = await horizon.send({
    path: '/transactions',
    query: { order: 'asc', cursor: String(token - 1n), limit: '1' },
  });
  const [record] = horizon.read(reply, transactionsReply);
  if (record?.paging_token !== token) throw horizon.unavailable('has an effect without its transaction');
  return record;
}

export function toAccountTransaction(
  record: TransactionRecord,
  { address, network }: HistorySpan,
  changesOf: (operations: Operation[]) => RawChange[],
  events: TokenEvent[],
): AccountTransaction {
  const applied = { envelopeXdr: record.envelope_xdr, successful: record.successful, network };
  return {
    ...toTransaction(record),
    ...accountPart(address, applied, changesOf, () => events),
    order: Number((record.paging_token >> 12n) & 0xfffffn),
    feePaid: (record.fee_account ?? record.source_account) === address ? record.fee_charged : 0n,
  };
}

const mayBeCall = (envelope: EnvelopeSummary | null): boolean =>
  !envelope?.whole || envelope.operations[0]?.body.type === 'invokeHostFunction';

export const mayHideClawback = (
  record: TransactionRecord,
  { asSource, changes }: AccountTransaction,
): boolean =>
  !asSource &&
  changes.some(({ asset, amount, cause }) => asset !== XLM && amount < 0n && !cause) &&
  mayBeCall(summarizeEnvelope(record.envelope_xdr));

async function readSpan(
  horizon: Endpoint,
  span: HistorySpan,
  ration: Ration,
): Promise<Omit<AccountHistory, 'oldestLedger'>> {
  const [listed, effects] = await Promise.all([
    readPages(horizon, 'transactions', transactionRecord, span, ration),
    readPages(horizon, 'effects', effectRecord, span, ration),
  ]);
  let through = Math.min(listed.through, effects.through);
  const records = new Map(listed.items.map((record) => [record.paging_token, record]));
  const effectsOf = new Map<bigint, Effect[]>();
  let lookUps = 0;
  const mayLookUp = (ledger: number): boolean => {
    if ((++lookUps > MAX_LOOK_UPS || ration.enough()) && ledger > span.after + 1) through = ledger - 1;
    return ledger <= through;
  };
  for (const effect of effects.items) {
    const { ledger, transaction, amounts } = effect;
    if (ledger > through || amounts.length === 0) continue;
    effectsOf.set(transaction, [...(effectsOf.get(transaction) ?? []), effect]);
    if (!records.has(transaction) && mayLookUp(ledger))
      records.set(transaction, await lookUp(horizon, transaction));
  }
  const transactions: AccountTransaction[] = [];
  for (const record of [...records.values()].toSorted((a, b) => Number(a.paging_token - b.paging_token))) {
    const { ledger, paging_token: token } = record;
    if (ledger <= span.after || ledger > through) continue;
    const read = (events: TokenEvent[]): AccountTransaction =>
      toAccountTransaction(
        record,
        span,
        (operations) => changesOfEffects(effectsOf.get(token) ?? [], operations, span.address),
        events,
      );
    const plain = read([]);
    const lookUpNeeded = mayHideClawback(record, plain) && mayLookUp(ledger);
    transactions.push(lookUpNeeded ? read(await readClawbacks(horizon, token)) : plain);
  }
  const kept = transactions.filter((found) => found.ledger <= through && concernsAccount(found));
  return { ...span, through, transactions: kept };
}

export async function readAccountHistories(
  horizon: Endpoint,
  spans: readonly HistorySpan[],
  enough: () => boolean,
): Promise<AccountHistory[]> {
  const range = horizon.read(await horizon.send({}), rangeReply);
  const ration = { enough, spare: { transactions: SPARE_PAGES, effects: SPARE_PAGES } };
  return availableOf(
    spans.map(async (span): Promise<AccountHistory> => {
      const through = Math.max(span.after, Math.min(span.through, range.history_latest_ledger));
      const read = through > span.after ? await readSpan(horizon, { ...span, through }, ration) : null;
      // Horizon does not refuse a cursor that is older than its history, but moves it.
      return { ...span, through, transactions: [], ...read, oldestLedger: range.history_elder_ledger };
    }),
  );
}
