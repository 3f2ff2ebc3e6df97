import { eq } from 'drizzle-orm';
import { describeError } from '../../core/log.ts';
import { LedgerUnavailableError } from '../../stellar/ledger.ts';
import type { NonceState } from '../../stellar/soroban/soroban.ts';
import { readMinTemporaryTtl } from '../../stellar/soroban/storage.ts';
import { findLiveAuthorisation } from '../../db/intents.ts';
import { findNonceUse } from '../../db/nonces.ts';
import { type Authorisation, authorisations, type StoredIntent } from '../../db/schema/intents.ts';
import { type UnitOfWork, changeIntent } from '../unit-of-work.ts';
import { SYSTEM, type WorkerServices } from '../services.ts';
import { failure, moveIntent } from '../status.ts';
import { agentUnlessStopped } from '../stop.ts';
import { putDown, takeUp } from './pursue.ts';
import { spendDraws } from './record.ts';
import { simulatesAfresh } from './sign.ts';
import { reachSoroban } from './snapshot.ts';
import { requestEntrySignature } from './x402-sign.ts';

// Gates 7 and 8 for x402. The seller submits, and nothing that it says is proof.

/** Of the time for which the network remembers a used nonce. A vote may have raised that since, so this leaves a margin. */
const TRUSTED_SHARE = 0.7;

type NonceProof = { outcome: 'used'; ledger: number } | { outcome: 'expired'; ledger: null };

const proofOf = (usedAt: number | null): NonceProof =>
  usedAt === null ? { outcome: 'expired', ledger: null } : { outcome: 'used', ledger: usedAt };

/** Null means "not known yet", never "not paid". */
async function proofFrom(
  services: WorkerServices,
  entry: Authorisation,
  { asOf, usedAt }: NonceState,
): Promise<NonceProof | null> {
  if (usedAt !== null) return proofOf(usedAt);
  if (asOf <= entry.expiresAtLedger) return null;
  // Throws if the network has been reset: a new one knows none of the old one's nonces.
  await services.watch.head();
  const remembered = (await readMinTemporaryTtl(reachSoroban(services))) ?? 0;
  if (asOf < entry.builtAtLedger + remembered * TRUSTED_SHARE) return proofOf(null);
  // After a long outage only the account's history can tell.
  const inHistory = await findNonceUse(services.db.sql, entry);
  return inHistory === undefined ? null : proofOf(inHistory);
}

async function recordNonceProof(unit: UnitOfWork, intent: StoredIntent, proof: NonceProof): Promise<void> {
  const { locked } = unit;
  const entry = await findLiveAuthorisation(locked.tx, intent.id);
  if (!entry) return;
  await locked.tx.update(authorisations).set(proof).where(eq(authorisations.intentId, intent.id));
  if (proof.outcome === 'used') {
    // The nonce tells no close time. It was held until now, so counting it today never passes a limit.
    await spendDraws(locked, intent, locked.now);
    const { ledger } = proof;
    await moveIntent(unit, intent, 'confirmed', {
      ledger,
      fee: 0n,
      paymentHeader: null,
      details: { ledger },
    });
    return;
  }
  const refusal = intent.status === 'signing' ? entry.refusal : null;
  await moveIntent(unit, intent, refusal ? 'failed' : 'expired', {
    paymentHeader: null,
    error:
      refusal ?? failure('not_settled', 'The seller did not settle the payment in time, and now never can.'),
  });
}

/** For a request or an answer that was lost. */
async function askSignerAgain(services: WorkerServices, intent: StoredIntent): Promise<void> {
  const agent = await agentUnlessStopped(services.db.sql, intent);
  if (agent && (await simulatesAfresh(services, agent, { intent })))
    await requestEntrySignature(services, agent, intent);
}

async function look(
  services: WorkerServices,
  intent: StoredIntent,
  entry: Authorisation,
): Promise<NonceProof | null> {
  try {
    const nonce = await reachSoroban(services).nonce(entry.payer, entry.nonce);
    const proof = await proofFrom(services, entry, nonce);
    if (!proof && intent.status === 'signing' && !entry.refusal && nonce.asOf < entry.expiresAtLedger)
      await askSignerAgain(services, intent);
    return proof;
  } catch (error) {
    if (!(error instanceof LedgerUnavailableError)) throw error;
    services.log.warn('ledger_unavailable', { intentId: intent.id, error: describeError(error) });
    return null;
  }
}

/** Most sellers settle at once, so the older an entry is, the less often it is looked at. */
function secondsToNextLook({ runtime, config }: WorkerServices, { createdAt }: Authorisation): number {
  const age = (runtime.now() - createdAt.getTime()) / 1000;
  return Math.min(Math.max(Math.round(age / 10), 1), config.claimSeconds);
}

/**
 * Looks at the nonce once. No worker waits with an entry as it does with an envelope: no lane bounds their
 * number, so sellers that never settle would come to hold every worker.
 */
export async function followEntry(services: WorkerServices, intent: StoredIntent): Promise<void> {
  const entry = (await takeUp(services, intent)) && (await findLiveAuthorisation(services.db.sql, intent.id));
  if (!entry) return;
  const proof = await look(services, intent, entry);
  if (!proof) return putDown(services, intent, secondsToNextLook(services, entry));
  await changeIntent(services, intent, SYSTEM, (unit, locked) => recordNonceProof(unit, locked, proof));
}
