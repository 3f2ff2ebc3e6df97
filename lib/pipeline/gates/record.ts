import { eq } from 'drizzle-orm';
import { formatAmount } from '../../intent/amount.ts';
import { drawsOf } from '../../intent/outflow.ts';
import type { LedgerTransaction } from '../../stellar/ledger.ts';
import type { Books } from '../../store/books.ts';
import { feeBudgetOf, release, spend } from '../../store/budget.ts';
import { findLiveEnvelope } from '../../store/intents.ts';
import { type Envelope, envelopes, type StoredIntent } from '../../store/schema/intents.ts';
import { proveAddress } from '../agents/wallet-address.ts';
import { type Change, changeIntent } from '../change.ts';
import { type Services, SYSTEM } from '../services.ts';
import { mustKeepLane } from '../people/signed-approvals.ts';
import { failure, giveUpLane, moveIntent } from '../status.ts';
import type { Proof } from './proof.ts';
import type { Live } from './sign.ts';

// Gate 8.

export async function spendDraws(books: Books, { intent }: StoredIntent, closedAt: Date): Promise<void> {
  for (const [asset, stroops] of drawsOf(intent))
    await books.changeBudget(asset, (budget) => spend(budget, stroops, closedAt));
}

async function endEnvelope(
  { books }: Change,
  { intent, envelope }: Live,
  ending: Partial<Envelope>,
): Promise<void> {
  await books.tx.update(envelopes).set(ending).where(eq(envelopes.hash, envelope.hash));
  await books.changeBudget(feeBudgetOf(intent.intent), (budget) => release(budget, envelope.bid));
}

async function recordLanded(
  change: Change,
  { intent, envelope }: Live,
  transaction: LedgerTransaction,
): Promise<void> {
  const { books } = change;
  const { successful, ledger, feeCharged, resultXdr, resultCode } = transaction;
  const closedAt = new Date(transaction.closeTime * 1000);
  await endEnvelope(
    change,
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
  await proveAddress(books, envelope);
  await giveUpLane(change, intent, { ledger, feeCharged });
  await books.changeBudget(feeBudgetOf(intent.intent), (budget) => spend(budget, feeCharged, closedAt));
  if (successful) await spendDraws(books, intent, closedAt);
  await moveIntent(change, intent, successful ? 'confirmed' : 'failed', {
    ledger,
    fee: feeCharged,
    error: successful
      ? null
      : failure(resultCode, `The ledger took the fee and refused the operation: ${resultCode}.`),
    details: { ledger, fee: formatAmount(feeCharged) },
  });
}

async function recordDead(
  change: Change,
  { intent, envelope }: Live,
  proof: Exclude<Proof, { outcome: 'landed' }>,
): Promise<void> {
  await endEnvelope(change, { intent, envelope }, { outcome: proof.outcome });
  const refusal = envelope.signedXdr === null ? envelope.refusal : null;
  if (proof.outcome === 'superseded')
    await giveUpLane(change, intent, { ledger: proof.ledger, feeCharged: 0n });
  else if (refusal || !mustKeepLane(change.services.config, intent)) await giveUpLane(change, intent);
  await moveIntent(change, intent, refusal ? 'failed' : 'queued', {
    txHash: null,
    signerReady: false,
    error:
      refusal ??
      failure(`envelope_${proof.outcome}`, 'The ledger shows that the last envelope can never land.'),
    details: { deadEnvelope: envelope.hash, proof: proof.outcome },
  });
  change.afterCommit(async () => change.services.metrics('EnvelopesExpired', 1));
}

export function recordProof(
  services: Services,
  { intent: ref, envelope: { hash } }: Live,
  proof: Proof,
): Promise<void> {
  return changeIntent(services, ref, SYSTEM, async (change, intent: StoredIntent) => {
    const envelope = await findLiveEnvelope(change.books.tx, intent.id);
    if (envelope?.hash !== hash) return;
    if (proof.outcome === 'landed') await recordLanded(change, { intent, envelope }, proof.transaction);
    else await recordDead(change, { intent, envelope }, proof);
  });
}
