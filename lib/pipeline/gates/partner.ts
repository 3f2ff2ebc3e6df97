import type { Transaction } from '@stellar/stellar-sdk/base';
import { formatAmount } from '../../core/amount.ts';
import type { Failure } from '../../core/status.ts';
import type { Agent } from '../../db/schema/agents.ts';
import { ACCOUNT_RESERVES, createdBy, entriesOf, type Partner, type Sandwich } from '../../kinds/partner.ts';
import type { Plan } from '../../kinds/plan.ts';
import type { AccountsView, LedgerAccount } from '../../stellar/ledger.ts';
import { canSign, spendableXlm } from '../../stellar/spendable.ts';
import { failure } from '../status.ts';
import { coverXlm, simulateOperations, type SimulationContext } from './simulate-operation.ts';

// Gates 4 and 5, where a funder has a part.

interface Terms extends Pick<AccountsView, 'accounts'> {
  source: string;
  baseReserve: bigint;
  /** The most that the envelope can cost. */
  maxFee: bigint;
}

/** An agent whose funder cannot do its part is left to its own XLM. */
export function partnerFor(agent: Agent, plan: Plan, terms: Terms): Partner | null {
  const created = createdBy(plan);
  if (created) return { ...created, paysFee: false, sponsors: false };
  const { fundedBy: agentId, funderAddress: address } = agent;
  // A seller takes a plain transaction or an auth entry, never a fee bump.
  if (agentId === null || address === null || plan.handover) return null;
  const funder = terms.accounts.get(address);
  if (!funder || !canSign(funder, address, 'medium')) return null;
  const paysFee = terms.source === agent.address && spendableXlm(funder, terms.baseReserve) >= terms.maxFee;
  const sponsors = entriesOf(plan).length > 0;
  return paysFee || sponsors ? { agentId, address, paysFee, sponsors } : null;
}

export const NO_FEE_PAYER = failure(
  'funder_cannot_pay',
  'The agent has no XLM for the fee, and its funder cannot pay it. Send the funder XLM.',
);

/** For a sponsored agent that would have to pay the fee itself, and cannot. */
export function unpaidFee({ agent, baseReserve, ownFee }: SimulationContext, plan: Plan): Failure | null {
  if (agent.sponsored === 0 || spendableXlm(agent, baseReserve) >= ownFee) return null;
  return plan.handover
    ? failure(
        'insufficient_balance',
        'This seller makes the payer pay the network’s fee, and the agent has no XLM.',
      )
    : NO_FEE_PAYER;
}

/** Null if it would succeed. */
export function simulateSandwich(
  context: SimulationContext,
  { sponsor, account, creates }: Sandwich,
  plan: Plan,
  { operations }: Transaction,
): Failure | null {
  const { accounts, baseReserve } = context;
  const existing = accounts.get(account);
  if (creates && existing) return failure('destination_exists', 'The account has been created meanwhile.');
  const holder: LedgerAccount = existing ?? {
    ...context.agent,
    address: account,
    signers: new Map(),
    trustlines: new Map(),
  };
  const filling = operations.slice(creates ? 2 : 1, -1);
  const error = simulateOperations(
    { ...context, agent: holder, baseReserve: 0n, ownFee: 0n, warnings: [] },
    filling,
  );
  if (error) return error;

  const added = entriesOf(plan).filter(
    (entry) => !holder.trustlines.has(entry) && !holder.signers.has(entry),
  );
  // An old key that comes off frees the reserve for the new one.
  const reserves = plan.rescues ? 0n : BigInt(added.length) * baseReserve;
  if (creates) return coverXlm(context, reserves + ACCOUNT_RESERVES * baseReserve);
  const funder = accounts.get(sponsor);
  return funder && spendableXlm(funder, baseReserve) >= reserves
    ? null
    : failure(
        'funder_cannot_pay',
        `The agent’s funder cannot spare ${formatAmount(reserves)} XLM for the reserve.`,
      );
}
