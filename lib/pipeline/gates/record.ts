import { eq } from 'drizzle-orm';
import { formatAmount } from '../../core/amount.ts';
import { drawsOf } from '../../kinds/outflow.ts';
import type { LedgerTransaction } from '../../stellar/ledger.ts';
import type { LockedAgent } from '../locked-agent.ts';
import { feeBudgetOf, release, spend } from '../../budgets/budget.ts';
import { findLiveEnvelope } from '../../db/intents.ts';
import { type Envelope, envelopes, type StoredIntent } from '../../db/schema/intents.ts';
import { proveAddress } from '../wallet-address.ts';
import { type UnitOfWork, changeIntent } from '../unit-of-work.ts';
import { type Services, SYSTEM } from '../services.ts';
import { mustKeepLane } from '../approvals/signed-approvals.ts';
import { failure, giveUpLane, moveIntent } from '../status.ts';
import type { Proof } from '../../settlement/proof.ts';
import type { Live } from './sign.ts';

// Gate 8.

export async function spendDraws(
  locked: LockedAgent,
  { intent }: StoredIntent,
  closedAt: Date,
): Promise<void> {
  for (const [asset, stroops] of drawsOf(intent))
    await locked.changeBudget(asset, (budget) => spend(budget, stroops, closedAt));
}

async function endEnvelope(
  { locked }: UnitOfWork,
  { intent, envelope }: Live,
  ending: Partial<Envelope>,
): Promise<void> {
  await locked.tx.update(envelopes).set(ending).where(eq(envelopes.hash, envelope.hash));
  await locked.changeBudget(feeBudgetOf(intent.intent), (budget) => release(budget, envelope.bid));
}

async function recordLanded(
  unit: UnitOfWork,
  { intent, envelope }: Live,
  transaction: LedgerTransaction,
): Promise<void> {
  const { locked } = unit;
  const { successful, ledger, feeCharged, resultXdr, resultCode } = transaction;
  const closedAt = new Date(transaction.closeTime * 1000);
  await endEnvelope(
    unit,
    { intent, envelope },
    {
      outcome: successful ? 'succeeded' : 'failed',
      ledger,
      closedAt,
      feeCharged,
      resultXdr,
    },
  );
  // A wallet may have submitted by itself.
  await proveAddress(locked, envelope);
  await giveUpLane(unit, intent, { ledger, feeCharged });
  await locked.changeBudget(feeBudgetOf(intent.intent), (budget) => spend(budget, feeCharged, closedAt));
  if (successful) await spendDraws(locked, intent, closedAt);
  await moveIntent(unit, intent, successful ? 'confirmed' : 'failed', {
    ledger,
    fee: feeCharged,
    error: successful
      ? null
      : failure(resultCode, `The ledger took the fee and refused the operation: ${resultCode}.`),
    details: { ledger, fee: formatAmount(feeCharged) },
  });
}

async function recordDead(
  unit: UnitOfWork,
  { intent, envelope }: Live,
  proof: Exclude<Proof, { outcome: 'landed' }>,
): Promise<void> {
  await endEnvelope(unit, { intent, envelope }, { outcome: proof.outcome });
  const refusal = envelope.signedXdr === null ? envelope.refusal : null;
  if (proof.outcome === 'superseded')
    await giveUpLane(unit, intent, { ledger: proof.ledger, feeCharged: 0n });
  else if (refusal || !mustKeepLane(unit.services.config, intent)) await giveUpLane(unit, intent);
  await moveIntent(unit, intent, refusal ? 'failed' : 'queued', {
    txHash: null,
    signerReady: false,
    error:
      refusal ??
      failure(`envelope_${proof.outcome}`, 'The ledger shows that the last envelope can never land.'),
    details: { deadEnvelope: envelope.hash, proof: proof.outcome },
  });
  unit.afterCommit(async () => unit.services.metrics('EnvelopesExpired', 1));
}

export function recordProof(
  services: Services,
  { intent: ref, envelope: { hash } }: Live,
  proof: Proof,
): Promise<void> {
  return changeIntent(services, ref, SYSTEM, async (unit, intent: StoredIntent) => {
    const envelope = await findLiveEnvelope(unit.locked.tx, intent.id);
    if (envelope?.hash !== hash) return;
    if (proof.outcome === 'landed') await recordLanded(unit, { intent, envelope }, proof.transaction);
    else await recordDead(unit, { intent, envelope }, proof);
  });
}
