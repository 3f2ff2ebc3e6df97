import type { Endpoint } from '../endpoint.ts';
import { summarizeEnvelope } from '../envelope.ts';
import type { LedgerTransaction } from '../ledger.ts';
import { summarizeResult } from '../result.ts';
import {
  isProblem,
  PAGE_SIZE,
  startOf,
  toTransaction,
  type TransactionRecord,
  transactionsReply,
} from './replies.ts';

const MAX_PAGES = 10;
/** A sequence read from a lagging server may have been used shortly before `sinceLedger`. */
const LOOK_BACK = 10;

/**
 * Walks the account's history, oldest first. A transaction that took the sequence as its own is
 * proof by itself. One that skipped it (a bump or a merge) is proof only if nothing took it earlier,
 * so it counts only while the walk has no gap since `sinceLedger`.
 */
export async function findSequenceInHistory(
  horizon: Endpoint,
  source: string,
  sequence: bigint,
  sinceLedger: number,
): Promise<LedgerTransaction | null> {
  let from = (await readPage(horizon, source, 'desc', startOf(sinceLedger), LOOK_BACK)).at(-1);
  let gapless = true;
  for (let page = 0; page < MAX_PAGES; page += 1) {
    // Horizon silently moves a cursor that is older than its history. Starting each page on a
    // record already seen shows whether the node that answered reaches back that far.
    const cursor = from ? from.paging_token - 1n : startOf(sinceLedger);
    const records = await readPage(horizon, source, 'asc', cursor, PAGE_SIZE);
    gapless &&= (records[0]?.ledger ?? Infinity) <= (from?.ledger ?? sinceLedger);

    for (const record of records) {
      if (took(record, source, sequence) || (gapless && skipped(record, source, sequence))) {
        return toTransaction(record);
      }
    }
    if (records.length < PAGE_SIZE) break;
    from = records.at(-1);
  }
  return null;
}

async function readPage(
  horizon: Endpoint,
  source: string,
  order: 'asc' | 'desc',
  cursor: bigint,
  limit: number,
): Promise<TransactionRecord[]> {
  const reply = await horizon.send({
    path: `/accounts/${encodeURIComponent(source)}/transactions`,
    query: { order, cursor: String(cursor), limit: String(limit), include_failed: 'true' },
  });
  if (isProblem(reply, 404, 'not_found') || isProblem(reply, 410, 'before_history')) return [];
  return horizon.read(reply, transactionsReply);
}

function took(record: TransactionRecord, source: string, sequence: bigint): boolean {
  return (
    record.source_account === source && record.source_account_sequence === sequence && usedItsOwn(record)
  );
}

function usedItsOwn(record: TransactionRecord): boolean {
  return record.successful || summarizeResult(record.result_xdr)?.usedSequence === true;
}

function skipped(record: TransactionRecord, source: string, sequence: bigint): boolean {
  const envelope = usedItsOwn(record) ? summarizeEnvelope(record.envelope_xdr) : null;
  if (!envelope) return false;
  const leapt =
    envelope.minSequence !== null && envelope.minSequence < sequence && sequence < envelope.sequence;
  if (leapt && envelope.source === source) return true;

  return (
    record.successful &&
    envelope.operations.some(({ source: account, body }) => {
      if (account !== source) return false;
      if (body.type === 'bumpSequence') return body.bumpSequenceOp.bumpTo >= sequence;
      // Created again, the account starts from the ledger of its creation at the earliest.
      return body.type === 'accountMerge' && startOf(record.ledger) >= sequence;
    })
  );
}
