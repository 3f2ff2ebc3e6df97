import { BASE_FEE, BASE_RESERVE } from '../entries.ts';
import { distribution, recentFees } from '../fees.ts';
import { positionOf } from '../history.ts';
import type { Recorded } from '../history.ts';
import { ledgerHash, headerXdr } from '../ledger-xdr.ts';
import { TOTAL_STROOPS } from '../network.ts';
import type { Network } from '../network.ts';
import { decimal, links, PAGED, timestamp } from './format.ts';
import type { Json } from './format.ts';

const FEE_WINDOW = 5;

export function rootResource({ history, settings }: Network, oldest: number, origin: string): Json {
  const { sequence, closeTime } = history.latest;
  return {
    _links: links(origin, {
      account: '/accounts/{account_id}',
      account_transactions: `/accounts/{account_id}/transactions${PAGED}`,
      fee_stats: '/fee_stats',
      friendbot: '/friendbot{?addr}',
      ledger: '/ledgers/{sequence}',
      ledgers: `/ledgers${PAGED}`,
      self: '/',
      transaction: '/transactions/{hash}',
    }),
    horizon_version: 'purser-sandbox',
    core_version: 'purser-sandbox',
    ingest_latest_ledger: sequence,
    history_latest_ledger: sequence,
    history_latest_ledger_closed_at: timestamp(closeTime),
    history_elder_ledger: oldest,
    core_latest_ledger: sequence,
    network_passphrase: settings.passphrase,
    current_protocol_version: settings.protocolVersion,
    supported_protocol_version: settings.protocolVersion,
    core_supported_protocol_version: settings.protocolVersion,
  };
}

const countOperations = (transactions: Recorded[]): number =>
  transactions.reduce((sum, { size, innerHash }) => sum + (innerHash ? size - 1 : size), 0);

export function ledgerResource(network: Network, sequence: number, origin: string): Json {
  const { history, settings } = network;
  const all = history.inLedger(sequence);
  const successful = all.filter((transaction) => transaction.successful);
  const hash = ledgerHash(network, sequence);
  const path = `/ledgers/${sequence}`;
  const lists = ['transactions', 'operations', 'payments', 'effects'];
  return {
    _links: links(origin, {
      self: path,
      ...Object.fromEntries(lists.map((list) => [list, `${path}/${list}${PAGED}`])),
    }),
    id: hash,
    paging_token: String(positionOf(sequence)),
    hash,
    prev_hash: ledgerHash(network, sequence - 1),
    sequence,
    successful_transaction_count: successful.length,
    failed_transaction_count: all.length - successful.length,
    operation_count: countOperations(successful),
    tx_set_operation_count: countOperations(all),
    closed_at: timestamp(history.closeTime(sequence)),
    total_coins: decimal(TOTAL_STROOPS),
    fee_pool: decimal(history.feePool(sequence)),
    base_fee_in_stroops: Number(BASE_FEE),
    base_reserve_in_stroops: Number(BASE_RESERVE),
    max_tx_set_size: settings.capacity,
    protocol_version: settings.protocolVersion,
    header_xdr: headerXdr(network, sequence),
  };
}

export function feeStatsResource(network: Network): Json {
  const { charged, bid, operations, ledgers } = recentFees(network, FEE_WINDOW);
  return {
    last_ledger: String(network.history.latest.sequence),
    last_ledger_base_fee: String(BASE_FEE),
    ledger_capacity_usage: String(
      Math.round((100 * operations) / (ledgers * network.settings.capacity)) / 100,
    ),
    fee_charged: distribution(charged),
    max_fee: distribution(bid),
  };
}
