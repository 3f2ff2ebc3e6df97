import * as z from 'zod';
import { hashSchema } from '../../core/text.ts';
import { integer } from '../endpoint.ts';
import { summarizeEnvelope } from '../envelope.ts';
import type { LedgerTransaction, Lookup } from '../ledger.ts';
import { resultCode, summarizeResult } from '../result.ts';
import type { Rpc } from './json-rpc.ts';
import type { Page, Place, ReadPage } from './pages.ts';

/** Enough for a full ledger of classic and contract transactions. */
const MAX_TRANSACTIONS = 4000;

export const applied = z.object({
  status: z.enum(['SUCCESS', 'FAILED']),
  txHash: hashSchema,
  ledger: integer,
  createdAt: integer,
  envelopeXdr: z.string().catch(''),
  resultXdr: z.string().catch(''),
});
type Applied = z.infer<typeof applied>;

const notFound = z.object({
  status: z.literal('NOT_FOUND'),
  txHash: z.string().optional(),
  oldestLedger: integer.optional(),
  latestLedgerCloseTime: integer.optional(),
});

const lookupResult = z.discriminatedUnion('status', [applied, notFound]);

/**
 * The server looks the hash up first and reads its range afterwards, so a node that is catching up
 * can report ledgers it did not search. Ask again before acting on a not-found answer.
 */
export async function findTransaction(rpc: Rpc, hash: string): Promise<Lookup> {
  const answer = await rpc.call('getTransaction', { hash }, lookupResult);
  if ((answer.txHash ?? hash) !== hash) throw rpc.unavailable('answered about another transaction');
  if (answer.status !== 'NOT_FOUND') return { found: true, transaction: toTransaction(answer) };

  // A node with an empty database reports zeros.
  const { txHash, oldestLedger, latestLedgerCloseTime: latestCloseTime } = answer;
  return {
    found: false,
    searched: txHash && oldestLedger && latestCloseTime ? { oldestLedger, latestCloseTime } : null,
  };
}

export async function findSequenceInLedger(
  readPage: ReadPage,
  source: string,
  sequence: bigint,
  ledger: number,
): Promise<LedgerTransaction | null> {
  let place: Place = { startLedger: ledger };
  for (let read = 0; read < MAX_TRANSACTIONS;) {
    const page: Page<Applied> | null = await readPage(place, applied);
    const inLedger = page?.transactions.filter((transaction) => transaction.ledger === ledger) ?? [];
    const taker = inLedger.find(({ envelopeXdr, resultXdr }) => {
      const envelope = summarizeEnvelope(envelopeXdr);
      return (
        envelope?.source === source &&
        envelope.sequence === sequence &&
        summarizeResult(resultXdr)?.usedSequence
      );
    });
    if (taker) return toTransaction(taker);
    if (!page?.full || inLedger.length < page.transactions.length) break;
    read += inLedger.length;
    place = { cursor: page.cursor };
  }
  return null;
}

export function toTransaction({
  status,
  txHash,
  ledger,
  createdAt,
  envelopeXdr,
  resultXdr,
}: Applied): LedgerTransaction {
  const result = summarizeResult(resultXdr);
  const feeBump = result?.innerHash ? summarizeEnvelope(envelopeXdr) : undefined;
  // Only a kind of account or envelope that Purser never uses makes a fee bump unreadable.
  const paidByAnother = feeBump === null || feeBump?.feeSource !== feeBump?.source;
  return {
    hash: result?.innerHash ?? txHash,
    ledger,
    closeTime: createdAt,
    successful: status === 'SUCCESS',
    feeCharged: paidByAnother ? 0n : (result?.feeCharged ?? 0n),
    resultCode: resultCode(resultXdr),
    resultXdr,
    envelopeXdr,
  };
}
