import { and, eq, inArray, sql } from 'drizzle-orm';
import { feeBudgetOf } from '../../budgets/budget.ts';
import { formatAmount, least } from '../../core/amount.ts';
import { personSigns } from '../../db/agents.ts';
import { one } from '../../db/database.ts';
import { type Attempt, attempts } from '../../db/schema/attempts.ts';
import { movements } from '../../db/schema/movements.ts';
import { needsSignedApproval } from '../../kinds/approval.ts';
import { planOf } from '../../kinds/kinds.ts';
import type { Proof } from '../../settlement/proof.ts';
import type { LedgerTransaction } from '../../stellar/ledger.ts';
import { inGroup } from '../group-commit.ts';
import { liveAttemptOf } from '../intent-state.ts';
import type { Services } from '../services.ts';
import { failure, giveUpLane, hasLiveAttempt, moveIntent, wakePack } from '../status.ts';
import { stopwatch } from '../timings.ts';
import type { UnitOfWork } from '../unit-of-work.ts';
import { isUnreconciled, unproven } from '../unproven.ts';
import { proveAddress } from '../wallet-address.ts';
import { costOf, MARKET_REFUSALS } from './market.ts';
import { type Failure, isFinal } from '../../core/status.ts';
import type { StoredIntent } from '../../db/schema/intents.ts';
import { chargeScopes } from '../scopes.ts';
import { createdBy } from '../../kinds/partner.ts';
import { operationFailures, summarizeResult } from '../../stellar/result.ts';
import { hint } from '../wake.ts';

// Gate 8.

type Landing = Pick<LedgerTransaction, 'successful' | 'ledger' | 'feeCharged' | 'resultCode'> & {
  closedAt: Date;
};

/** Each intent's code, or null for one that only shared another's failure. If none is at fault, all are. */
function faultsOf(count: number, resultCode: string, resultXdr: string | null): (string | null)[] {
  const codes = count > 1 ? operationFailures(resultXdr ?? '').slice(0, count) : [];
  return codes.some(Boolean) ? codes : Array.from({ length: count }, () => resultCode);
}

/** With its own share of the landing. */
async function end(
  unit: UnitOfWork,
  attempt: Attempt,
  intent: StoredIntent,
  { successful, ledger, feeCharged: fee, resultCode, closedAt }: Landing,
  resultXdr: string | null,
  late?: true,
): Promise<void> {
  giveUpLane(unit, intent);
  const plan = planOf(intent.intent);
  const created = successful && createdBy(plan);
  if (created) unit.afterCommit(() => hint(unit.services, { v: 1, kind: 'agent', agentId: created.agentId }));
  const cost = costOf(plan, resultXdr);
  if (successful) await unit.locked.budgets.post(intent.id, closedAt, cost, plan.legs[0]?.asset);
  const why =
    MARKET_REFUSALS[resultCode] ?? `The ledger took the fee and refused the operation: ${resultCode}.`;
  await moveIntent(unit, intent, successful ? 'confirmed' : 'failed', {
    ledger,
    cost: cost ?? null,
    fee,
    paymentHeader: null,
    ...(late && { reconciled: late, attemptId: attempt.id, txHash: attempt.id }),
    error: successful ? null : failure(resultCode, why),
    details: attempt.type === 'envelope' ? { ledger, fee: formatAmount(fee) } : { ledger },
  });
}

const PACK_FAILED = failure(
  'pack_failed',
  'Another payment made its transaction fail. It is being sent again.',
);

/** It keeps its lane and its pair. A failure that was not its own uses up no try. */
async function survive(unit: UnitOfWork, attempt: Attempt, intent: StoredIntent, late?: true): Promise<void> {
  const changes = { attemptId: attempt.id, txHash: null, tries: 0, busyUntil: null };
  if (late) return wakePack(unit, unit.locked.saveIntent(intent, changes));
  await moveIntent(unit, intent, 'queued', {
    ...changes,
    error: PACK_FAILED,
    details: { failedEnvelope: attempt.id },
  });
}

/** A row that has ended as unpaid, on a server's word, was paid with its pack after all. Its limits must know. */
async function countPaidUnseen(
  { locked, services }: UnitOfWork,
  { intent, status }: StoredIntent,
  { successful, closedAt }: Landing,
): Promise<void> {
  if (!successful || !isFinal(status) || status === 'confirmed') return;
  for (const { asset, maxOut: amount, to: counterparty } of planOf(intent).legs)
    await chargeScopes(locked, services.runtime.newId('late'), { asset, amount, counterparty }, closedAt);
}

/** A funder's fee counts as the agent's own. Anyone may put a dearer bump in its place, at their own cost. */
const feeOf = (
  { partner, bid }: Attempt,
  { feeCharged }: Pick<Landing, 'feeCharged'>,
  resultXdr: string | null,
): bigint =>
  partner?.paysFee ? least(summarizeResult(resultXdr ?? '')?.feeCharged ?? bid, bid) : feeCharged;

const hasLanded = ({ outcome }: Attempt): boolean => outcome === 'succeeded' || outcome === 'failed';

async function recordLanded(
  unit: UnitOfWork,
  attempt: Attempt,
  landing: Landing,
  resultXdr: string | null,
  late?: true,
): Promise<void> {
  const { locked } = unit;
  const { successful, ledger, resultCode, closedAt } = landing;
  const feeCharged = feeOf(attempt, landing, resultXdr);
  // A wallet may have submitted by itself.
  const sourceUnproved = attempt.sourceUnproved && !(await proveAddress(locked, attempt));
  locked.saveAttempt({
    ...attempt,
    sourceUnproved,
    outcome: successful ? 'succeeded' : 'failed',
    ledger,
    closedAt,
    feeCharged,
    resultXdr,
  });
  if (!late) await locked.budgets.post(attempt.id, closedAt, feeCharged);
  const members = attempt.intentIds.map((id) => locked.stateOf(id).intent);
  const codes = successful ? [] : faultsOf(members.length, resultCode, resultXdr);
  // The rows at fault share the fee, and the first has what does not divide.
  const payers = members.filter((_, place) => successful || codes[place]);
  const share = feeCharged / BigInt(payers.length);
  if (!hasLanded(attempt)) locked.noteLaneUse(one(members), { ledger, feeCharged: landing.feeCharged });

  for (const [place, intent] of members.entries()) {
    const code = codes[place];
    if (late && (isFinal(intent.status) || hasLiveAttempt(intent))) {
      if (attempt.outcome !== 'succeeded') await countPaidUnseen(unit, intent, landing);
    } else if (successful || code) {
      const fee = intent === payers[0] ? feeCharged - share * BigInt(payers.length - 1) : share;
      await end(
        unit,
        attempt,
        intent,
        { ...landing, feeCharged: fee, resultCode: code ?? '' },
        resultXdr,
        late,
      );
    } else await survive(unit, attempt, intent, late);
  }
}

/** For an envelope that a server had shown to be dead or to have failed, and whose fee is therefore no longer reserved. */
export async function recordLateLanding(
  unit: UnitOfWork,
  { id, agentId }: Attempt,
  transaction: LedgerTransaction,
): Promise<void> {
  const { locked, services } = unit;
  const closedAt = new Date(transaction.closeTime * 1000);
  // Each row of a pack that has been split may find it.
  const envelope = await locked.attempt(id);
  await locked.lockIntents(envelope.intentIds);
  const budget = feeBudgetOf(locked.stateOf(one(envelope.intentIds)).intent.intent);
  const countedByRestore = and(
    eq(movements.agentId, agentId),
    eq(movements.account, 'own'),
    eq(movements.ledger, transaction.ledger),
    eq(movements.hash, id),
    inArray(movements.verdict, ['forgotten', 'recovered']),
  );
  if (!hasLanded(envelope) && (await locked.tx.$count(movements, countedByRestore)) === 0)
    await locked.budgets.charge(
      services.runtime.newId('fee'),
      budget,
      feeOf(envelope, transaction, transaction.resultXdr),
      closedAt,
    );
  await recordLanded(unit, envelope, { ...transaction, closedAt }, transaction.resultXdr, true);
  unit.afterCommit(async () => services.log.error('dead_envelope_landed', { txHash: envelope.id }));
}

const refusalOf = ({ refusal }: Attempt, id: string): Failure | null =>
  refusal && (refusal.intentIds?.includes(id) ?? true)
    ? { code: refusal.code, message: refusal.message }
    : null;

/**
 * Whoever has the lane next takes the pair. That does no harm if no server ever had an envelope of this intent's,
 * and so one that the signer cannot answer holds up no other.
 */
async function mayYieldLane(
  { locked, services }: UnitOfWork,
  { id, intent, batchId }: StoredIntent,
  dead: Attempt,
): Promise<boolean> {
  if (batchId !== null || personSigns(locked.agent) || needsSignedApproval(services.config.approvers, intent))
    return false;
  const sent = sql`source = ${dead.source} and nonce = ${dead.nonce} and ${id} = any(intent_ids) and signed_xdr is not null`;
  return dead.signedXdr === null && (await locked.tx.$count(attempts, sent)) === 0;
}

/** An envelope's intent is built again on its pair, unless it was refused. An entry's never is: its nonce is its intent's. */
async function recordDead(
  unit: UnitOfWork,
  attempt: Attempt,
  proof: Extract<Proof, { outcome: 'expired' | 'superseded' | 'unproven' }>,
): Promise<void> {
  const { locked, services } = unit;
  const { outcome } = proof;
  locked.saveAttempt({ ...attempt, outcome });
  await locked.budgets.void(attempt.id);
  for (const id of attempt.intentIds) {
    const { intent } = locked.stateOf(id);
    const refusal = intent.status === 'signing' ? refusalOf(attempt, id) : null;
    if (outcome === 'unproven') {
      const error = unproven(
        'The network has forgotten its nonce, and the account’s history has a gap there.',
      );
      await moveIntent(unit, intent, 'dead_letter', { paymentHeader: null, error });
      continue;
    }
    if (planOf(intent.intent).handover) {
      if (attempt.type === 'envelope') giveUpLane(unit, intent);
      const error =
        refusal ??
        failure('not_settled', 'The seller did not settle the payment in time, and now never can.');
      await moveIntent(unit, intent, refusal ? 'failed' : 'expired', { paymentHeader: null, error });
      continue;
    }
    // An earlier envelope of a restored intent, which the database has lost, may have paid.
    const isRefused = refusal !== null && !locked.unconfirmed && !isUnreconciled(locked.agent, intent);
    if (isRefused || (await mayYieldLane(unit, intent, attempt))) giveUpLane(unit, intent);
    await moveIntent(unit, intent, isRefused ? 'failed' : 'queued', {
      txHash: null,
      signerReady: false,
      error:
        refusal ?? failure(`envelope_${outcome}`, 'The ledger shows that the last envelope can never land.'),
      details: { deadEnvelope: attempt.id, proof: outcome },
    });
    unit.afterCommit(async () => services.metrics('EnvelopesExpired', 1), attempt.id);
  }
}

export function recordProof(
  services: Services,
  { id, agentId, intentIds }: Attempt,
  proof: Proof,
): Promise<void> {
  const elapsed = stopwatch();
  return inGroup(services, agentId, intentIds, async (unit) => {
    const attempt = liveAttemptOf(unit.locked.stateOf(one(intentIds)));
    if (attempt?.id !== id) return;
    unit.locked.gateTimes.add(intentIds, 'record', elapsed());
    if (proof.outcome === 'landed') {
      const { transaction } = proof;
      const closedAt = new Date(transaction.closeTime * 1000);
      return recordLanded(unit, attempt, { ...transaction, closedAt }, transaction.resultXdr);
    }
    if (proof.outcome !== 'used') return recordDead(unit, attempt, proof);
    // A nonce tells no close time. Its amount was reserved until now, so counting it today never passes a limit.
    const landing = {
      successful: true,
      ledger: proof.ledger,
      feeCharged: 0n,
      resultCode: '',
      closedAt: unit.locked.now,
    };
    return recordLanded(unit, attempt, landing, null);
  });
}
