import { type EndpointOptions, openEndpoint } from '../endpoint.ts';
import { cheapestSearch } from '../find-all.ts';
import type { FeeStats, Ledger, LedgerHead, Lookup, NetworkInfo, Submission } from '../ledger.ts';
import { toSubmission, UNREADABLE_ENVELOPE } from '../submission.ts';
import { RecentLedgers } from '../whole-ledgers.ts';
import { horizonAccounts } from './accounts.ts';
import { readAccountHistories } from './account-history.ts';
import { findSequenceInHistory } from './history.ts';
import { searchHorizon } from './ledgers.ts';
import { findPaths } from './paths.ts';
import {
  feeStatsReply,
  isProblem,
  ledgerRecord,
  ledgersReply,
  rootReply,
  submitReply,
  toTransaction,
  type TransactionRecord,
  transactionRecord,
} from './replies.ts';
import { scanLedgers } from './scan.ts';

/** Three requests each, which comes to a quarter of the 3,600 that Horizon allows in an hour. */
const HISTORIES_A_MINUTE = 5;

export function horizonLedger(url: string, options: EndpointOptions): Ledger {
  const horizon = openEndpoint('Horizon', url, options);
  const recent = new RecentLedgers<TransactionRecord>();

  async function network(): Promise<NetworkInfo> {
    const root = horizon.read(await horizon.send({}), rootReply);
    return { passphrase: root.network_passphrase, protocolVersion: root.current_protocol_version };
  }

  async function head(): Promise<LedgerHead> {
    const reply = await horizon.send({ path: '/ledgers', query: { order: 'desc', limit: '1' } });
    return horizon.read(reply, ledgersReply)._embedded.records[0];
  }

  async function closeTime(sequence: number): Promise<number | null> {
    const reply = await horizon.send({ path: `/ledgers/${sequence}` });
    if (isProblem(reply, 404, 'not_found') || isProblem(reply, 410, 'before_history')) return null;
    return horizon.read(reply, ledgerRecord).closeTime;
  }

  // Horizon counts contract transactions too, resource fees included, so this can run high.
  async function fees(): Promise<FeeStats> {
    return {
      goingRate: horizon.read(await horizon.send({ path: '/fee_stats' }), feeStatsReply).fee_charged.p90,
    };
  }

  async function submit(envelopeXdr: string): Promise<Submission> {
    const body = new URLSearchParams({ tx: envelopeXdr }).toString();
    const post = { type: 'application/x-www-form-urlencoded', body };
    const reply = await horizon.send({ path: '/transactions_async', post });
    if (isProblem(reply, 400, 'transaction_malformed')) return UNREADABLE_ENVELOPE;
    // Core's answers come as 201, 400, 409 and 503, so only the body tells them from a failure.
    const answer = submitReply.safeParse(reply.json).data;
    if (!answer) throw horizon.unavailable(`answered HTTP ${reply.status} without a transaction status`);
    return toSubmission(answer.tx_status, answer.error_result_xdr);
  }

  async function find(hash: string): Promise<Lookup> {
    const reply = await horizon.send({ path: `/transactions/${encodeURIComponent(hash)}` });
    // Horizon's 404 does not say which ledgers the node had.
    if (isProblem(reply, 404, 'not_found')) return { found: false, searched: null };
    const record = horizon.read(reply, transactionRecord);
    if (record.hash !== hash && record.inner_transaction?.hash !== hash) {
      throw horizon.unavailable('answered about another transaction');
    }
    return { found: true, transaction: toTransaction(record) };
  }

  return {
    network,
    head,
    closeTime,
    fees,
    accounts: horizonAccounts(horizon),
    paths: (conversion) => findPaths(horizon, conversion),
    submit,
    find,
    findAll: cheapestSearch(find, searchHorizon(horizon, recent)),
    findBySequence: (source, sequence, sinceLedger) =>
      findSequenceInHistory(horizon, source, sequence, sinceLedger),
    history: (spans, enough) => readAccountHistories(horizon, spans, enough),
    scan: (spans, enough) => scanLedgers(horizon, recent, spans, enough),
    keepsAccountHistory: async () => true,
    historyAllowance: async () => HISTORIES_A_MINUTE,
  };
}
