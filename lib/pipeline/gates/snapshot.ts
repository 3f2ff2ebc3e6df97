import { isContract, splitAddress } from '../../core/address.ts';
import { MAX_STROOPS } from '../../core/amount.ts';
import { splitAsset, XLM } from '../../core/asset.ts';
import { type Plan, totalsOf } from '../../kinds/plan.ts';
import type { AgentIntent } from '../../kinds/schema.ts';
import {
  type AccountsView,
  type FeeStats,
  type LedgerHead,
  LedgerUnavailableError,
} from '../../stellar/ledger.ts';
import { type Invocation, invocationOf } from '../../kinds/xdr/invocation.ts';
import { planOf } from '../../kinds/kinds.ts';
import { addressOf } from '../../db/agents.ts';
import type { Agent } from '../../db/schema/agents.ts';
import type { Services } from '../services.ts';
import { NO_SOURCE, type Soroban } from '../../stellar/soroban/soroban.ts';
import type { ContractRun } from '../../stellar/soroban/contract-run.ts';
import type { Debits } from '../../db/schema/attempts.ts';
import { type Prices, readPrices } from './market.ts';
import type { Pack } from '../../db/schema/intents.ts';
import { ACCOUNT_RESERVES, createdBy, type Partner } from '../../kinds/partner.ts';
import { partnerFor } from './partner.ts';

// What gates 4 and 5 need to know, read before their transaction opens.

const NO_CALL = { call: null, authorises: [] };

export interface Snapshot extends AccountsView {
  head: LedgerHead;
  fees: FeeStats;
  prices: Prices;
  partner: Partner | null;
  /** For an intent that a contract carries out: the call, and how it went just now. Upkeep calls nothing. */
  contract: ((Invocation | typeof NO_CALL) & { run: ContractRun }) | null;
}

/** The accounts on the other side: destinations, or a trustline's issuer. */
function counterpartiesOf({ legs, operations, toTreasury }: Plan): string[] {
  const issuers = operations.flatMap(
    (each) => (each.type === 'trust' && splitAsset(each.asset).issuer) || [],
  );
  return [...legs.map(({ to }) => to), ...toTreasury, ...issuers]
    .filter((address) => !isContract(address))
    .map((address) => splitAddress(address).account);
}

export function reachSoroban({ soroban }: Services): Soroban {
  if (soroban) return soroban;
  throw new LedgerUnavailableError('STELLAR_RPC_URL is no longer set, and contracts need it.');
}

export async function readSnapshot(
  services: Services,
  intent: AgentIntent,
  agent: Agent,
  source: string,
  riders: readonly AgentIntent[] = [],
): Promise<Snapshot> {
  const { ledger, watch, config } = services;
  const agentAddress = addressOf(agent);
  const invocation = invocationOf({
    network: config.networkPassphrase,
    agentId: agent.id,
    agentAddress,
    intent,
  });
  const plan = planOf(intent);
  const plans = [plan, ...riders.map(planOf)];
  const soroban = plan.carrier.type === 'classic' ? null : reachSoroban(services);
  const isOurs = plan.carrier.type !== 'entry';
  const rent = plan.operations.find((operation) => operation.type === 'pay_rent');
  const other = createdBy(plan)?.address ?? (plan.handover ? null : agent.funderAddress);
  const [head, fees, view, run, prices] = await Promise.all([
    watch.head(),
    soroban && isOurs ? soroban.fees() : watch.fees(),
    ledger.accounts(
      [...new Set([source, agentAddress, ...(other ? [other] : []), ...plans.flatMap(counterpartiesOf)])],
      [...new Set(plans.flatMap(({ assets }) => assets))].filter((asset) => asset !== XLM),
    ),
    rent
      ? soroban?.simulateUpkeep(rent, agentAddress)
      : invocation && soroban?.simulate(invocation.call, isOurs ? agentAddress : NO_SOURCE),
    readPrices(ledger, plan),
  ]);
  const maxFee = config.maxFee + (run?.ok ? run.data.resourceFee : 0n);
  const partner = partnerFor(agent, plan, { ...view, source, baseReserve: head.baseReserve, maxFee });
  return { head, fees, prices, partner, ...view, contract: run ? { ...(invocation ?? NO_CALL), run } : null };
}

export const ledgerOf = ({ asOf, head, contract }: Snapshot): number =>
  Math.min(asOf ?? head.sequence, contract?.run.ledger ?? Infinity);

/** Stroops that leave the agent's own account at once, by asset. */
export const transfersOf = ({ legs }: Plan): Map<string, bigint> =>
  totalsOf(legs.filter(({ from, kind }) => from === null && kind !== 'approve'));

/** What later intents must not count on while this pack is in flight. */
export function inFlightDebitsOf([{ intent }, ...riders]: Pack, { baseReserve }: LedgerHead): Debits {
  const plan = planOf(intent);
  const debits = transfersOf(plan);
  const add = (asset: string, stroops: bigint): unknown =>
    debits.set(asset, (debits.get(asset) ?? 0n) + stroops);
  for (const rider of riders)
    for (const [asset, stroops] of transfersOf(planOf(rider.intent))) add(asset, stroops);
  if (createdBy(plan)) add(XLM, ACCOUNT_RESERVES * baseReserve);
  for (const operation of plan.operations) {
    if (operation.type === 'trust') add(operation.asset, 0n);
    if (operation.type === 'trust' || (operation.type === 'change_keys' && !operation.replaces))
      add(XLM, baseReserve);
    if (operation.type === 'merge') debits.set(XLM, MAX_STROOPS);
  }
  return Object.fromEntries([...debits].map(([asset, stroops]) => [asset, String(stroops)]));
}
