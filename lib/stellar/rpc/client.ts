import * as z from 'zod';
import { type EndpointOptions, int64, integer } from '../endpoint.ts';
import { cheapestSearch } from '../find-all.ts';
import type { FeeStats, Ledger, LedgerTransaction, Submission } from '../ledger.ts';
import { coreStatus, toSubmission, UNREADABLE_ENVELOPE } from '../submission.ts';
import { RecentLedgers } from '../whole-ledgers.ts';
import { ledgerOfSequence, readAccounts } from './accounts.ts';
import { rpcEntries } from './entries.ts';
import { rpcHead } from './head.ts';
import { type Applied, scanHistory, searchRpc } from './history.ts';
import { INVALID_PARAMS, INVALID_REQUEST, METHOD_NOT_FOUND, openRpc } from './json-rpc.ts';
import { rpcPages } from './pages.ts';
import { findSequenceInLedger, findTransaction } from './transactions.ts';

const networkResult = z.object({ passphrase: z.string().min(1), protocolVersion: integer });
const feeStatsResult = z.object({ inclusionFee: z.object({ p90: int64 }) });
const ledgersResult = z.object({
  ledgers: z.array(z.object({ sequence: integer, ledgerCloseTime: integer })),
});
const firstResult = z.object({
  transactions: z.array(z.object({ ledger: integer, createdAt: integer })).nullable(),
});
const sendResult = z.object({ status: coreStatus, errorResultXdr: z.string().nullish() });

/** One pass over the ledgers serves them all. */
const HISTORIES_A_MINUTE = 1000;

export function rpcLedger(url: string, options: EndpointOptions): Ledger {
  const rpc = openRpc(url, options);
  const readEntries = rpcEntries(rpc);
  const readPage = rpcPages(rpc);
  const recent = new RecentLedgers<Applied>();
  const scan: Ledger['scan'] = (spans, enough) => scanHistory(rpc, readPage, recent, spans, enough);
  const find: Ledger['find'] = (hash) => findTransaction(rpc, hash);

  async function closeTime(startLedger: number): Promise<number | null> {
    const params = { startLedger, pagination: { limit: 1 } };
    const lacking = [INVALID_REQUEST, INVALID_PARAMS, METHOD_NOT_FOUND];
    // `getLedgers` sends the metadata of the whole ledger, so it is asked only about an empty one.
    const first = (await rpc.attempt('getTransactions', params, firstResult, lacking))?.transactions?.[0];
    if (first?.ledger === startLedger) return first.createdAt;
    const page = await rpc.attempt('getLedgers', params, ledgersResult, lacking);
    return page?.ledgers.find(({ sequence }) => sequence === startLedger)?.ledgerCloseTime ?? null;
  }

  async function fees(): Promise<FeeStats> {
    return { goingRate: (await rpc.call('getFeeStats', undefined, feeStatsResult)).inclusionFee.p90 };
  }

  async function submit(transaction: string): Promise<Submission> {
    const answer = await rpc.attempt('sendTransaction', { transaction }, sendResult, [INVALID_PARAMS]);
    return answer ? toSubmission(answer.status, answer.errorResultXdr) : UNREADABLE_ENVELOPE;
  }

  // RPC has no history by account, so only the account's latest sequence can be traced.
  async function findBySequence(source: string, sequence: bigint): Promise<LedgerTransaction | null> {
    const ledger = await ledgerOfSequence(readEntries, source, sequence);
    return ledger ? findSequenceInLedger(readPage, source, sequence, ledger) : null;
  }

  return {
    network: () => rpc.call('getNetwork', undefined, networkResult),
    head: rpcHead(rpc),
    closeTime,
    fees,
    accounts: (addresses, assets) => readAccounts(readEntries, addresses, assets),
    paths: async () => null,
    submit,
    find,
    findAll: cheapestSearch(find, searchRpc(readPage, recent)),
    findBySequence,
    history: scan,
    scan,
    keepsAccountHistory: async () => false,
    historyAllowance: async () => HISTORIES_A_MINUTE,
  };
}
