import { formatAmount, greatest, least, toStroops } from '../core/amount.ts';
import type { SystemIntent } from '../kinds/schema.ts';
import type { Failure } from '../core/status.ts';
import { spendableXlm } from '../stellar/spendable.ts';
import { addressOf } from '../db/agents.ts';
import type { LockedAgent } from '../pipeline/locked-agent.ts';
import { FEES } from '../budgets/budget.ts';
import { startOfDay } from '../policy/windows.ts';
import { addSeconds } from '../db/database.ts';
import { findNotes, saveNotes } from './notes.ts';
import type { Agent } from '../db/schema/agents.ts';
import { rentPaidSince } from './upkeep/notes.ts';
import { changeAgent } from '../pipeline/unit-of-work.ts';
import { sorobanFor } from '../pipeline/rpc.ts';
import { type Services, SYSTEM } from '../pipeline/services.ts';
import { failure } from '../pipeline/status.ts';
import type { Watched } from './watched.ts';

// What would only fail is not submitted. The agent waits, with one record of why.

const RETRY_SECONDS = 300;
/** Gate 4's first bid, in base fees. */
const BID = 10n;

type RegistryIntent = Extract<SystemIntent, { type: 'registry' }>;

/** The most that a fee can be: what the agent can spend, or its funder. Null if the agent has no account. */
export async function xlmForFees({ ledger, watch, config }: Services, agent: Agent): Promise<bigint | null> {
  const [address, { funderAddress }] = [addressOf(agent), agent];
  const [{ baseReserve }, { accounts }] = await Promise.all([
    watch.head(),
    ledger.accounts(funderAddress === null ? [address] : [address, funderAddress], []),
  ]);
  const [own, funder] = [accounts.get(address), accounts.get(funderAddress ?? '')];
  if (!own) return null;
  // Gate 4 asks a funder only if it could pay the highest bid too.
  return greatest(
    spendableXlm(own, baseReserve),
    funder ? spendableXlm(funder, baseReserve) - config.maxFee : 0n,
  );
}

/** What the call costs, or why the ledger would not take it. */
async function price(services: Services, agent: Agent, intent: RegistryIntent): Promise<bigint | Failure> {
  const { watch, config } = services;
  const { invocationOf } = await import('../kinds/xdr/invocation.ts');
  const agentAddress = addressOf(agent);
  const invocation = invocationOf({
    network: config.networkPassphrase,
    agentId: agent.id,
    agentAddress,
    intent,
  });
  if (!invocation) throw new TypeError('A registry intent is a contract call.');
  const [run, { baseFee }, spendable] = await Promise.all([
    sorobanFor(services).simulate(invocation.call, agentAddress),
    watch.head(),
    xlmForFees(services, agent),
  ]);
  if (spendable === null) return failure('no_account', 'The agent’s account is not on the ledger.');
  if (!run.ok) return failure('contract_failed', `The registry refuses the call: ${run.error}`);
  const cost = run.data.resourceFee + BID * baseFee;
  if (run.data.resourceFee > config.maxResourceFee) {
    const cure = `If it is archived, run: purser contracts restore ${intent.contractId} --address ${agentAddress}`;
    return failure(
      'resource_fee_too_high',
      `It costs ${formatAmount(cost)} XLM, over MAX_RESOURCE_FEE. ${cure}`,
    );
  }
  const payer = agent.funderAddress ?? agentAddress;
  return spendable < cost
    ? failure('insufficient_balance', `It costs ${formatAmount(cost)} XLM. Send that to ${payer}.`)
    : cost;
}

/** Anchors stop at half of what rent leaves of the day's fee limit, so that they never keep the agent from paying. */
async function overFeeLimit(
  locked: LockedAgent,
  { entry }: RegistryIntent,
  cost: bigint,
): Promise<Failure | null> {
  if (entry.action === 'deactivate') return null;
  const { day, spentToday, held } = await locked.budget(FEES);
  const rent = least(spentToday, await rentPaidSince(locked.tx, locked.agent.id, startOfDay(day)));
  const needed = rent + (spentToday - rent + held + cost) * (entry.action === 'anchor' ? 2n : 1n);
  return needed > toStroops((await locked.policy()).dailyFeeLimit)
    ? failure('fee_limit', `Today it needs a dailyFeeLimit of at least ${formatAmount(needed)}.`)
    : null;
}

export async function isAffordable(
  services: Services,
  { agent, notes }: Watched,
  intent: RegistryIntent,
): Promise<boolean> {
  const cost = await price(services, agent, intent);
  return changeAgent(services, agent.id, SYSTEM, async ({ locked }) => {
    const error = typeof cost === 'bigint' ? await overFeeLimit(locked, intent, cost) : cost;
    const { action } = intent.entry;
    const known = (await findNotes(locked.tx, notes))?.obstacle;
    if (error && (known?.code !== error.code || known.action !== action))
      locked.record({ event: 'registry.blocked', error, details: { registry: notes.registry, action } });
    const retryAt = addSeconds(locked.now, Math.min(RETRY_SECONDS, services.config.anchorSeconds));
    await saveNotes(locked.tx, notes, { obstacle: error && { ...error, action }, retryAt });
    return error === null;
  });
}
