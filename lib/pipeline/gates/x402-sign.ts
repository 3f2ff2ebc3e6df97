import { BASE_FEE } from '@stellar/stellar-sdk/base';
import { eq } from 'drizzle-orm';
import type { AuthorisedCall } from '../../kinds/calls.ts';
import { payerOf } from '../../kinds/bound.ts';
import type { Failure } from '../../core/status.ts';
import type { X402Intent } from '../../kinds/x402.ts';
import { entryLifetime, nonceOf } from '../../kinds/x402-terms.ts';
import { encodePaymentHeader } from '../../kinds/x402-header.ts';
import { bearerEntry, payloadOf } from '../../kinds/xdr/authorisation.ts';
import { invocationOf } from '../../kinds/xdr/invocation.ts';
import { NO_SOURCE } from '../../stellar/soroban/soroban.ts';
import { unsignedCall } from '../../stellar/soroban/transaction.ts';
import { verifySignature } from '../../core/verify.ts';
import { addressOf } from '../../db/agents.ts';
import { one } from '../../db/database.ts';
import { findLiveAuthorisation } from '../../db/intents.ts';
import type { Agent } from '../../db/schema/agents.ts';
import { type Authorisation, authorisations, type StoredIntent } from '../../db/schema/intents.ts';
import { type UnitOfWork, changeIntent } from '../unit-of-work.ts';
import { type Services, SYSTEM, type WorkerServices } from '../services.ts';
import { failure, moveIntent } from '../status.ts';
import { agentUnlessStopped, stopOn } from '../stop.ts';
import { wake } from '../wake.ts';
import { type Passed, signingRequest } from './sign.ts';
import type { SignerAnswer } from './signature.ts';
import { contractFailure } from './simulate-contract.ts';
import { inFlightDebitsOf, ledgerOf, reachSoroban, type Snapshot } from './snapshot.ts';

// Gate 6 for x402, where what is signed is an auth entry, and what comes of it is a header.

export type StoredX402 = StoredIntent & { intent: X402Intent };

export const isX402 = (stored: StoredIntent): stored is StoredX402 => stored.intent.type === 'x402';

/** From this commit on the entry is live, whether or not the signer ever hears of it. */
export async function storeEntry(
  unit: UnitOfWork,
  stored: StoredX402,
  passed: Passed,
  snapshot: Snapshot,
): Promise<StoredIntent> {
  const { locked } = unit;
  const { intent } = stored;
  const builtAtLedger = ledgerOf(snapshot);
  await locked.tx.insert(authorisations).values({
    intentId: stored.id,
    agentId: stored.agentId,
    payer: payerOf({ intent, agentAddress: addressOf(locked.agent) }),
    nonce: nonceOf(stored.intentHash),
    debits: inFlightDebitsOf(intent, snapshot.head),
    builtAtLedger,
    expiresAtLedger: builtAtLedger + entryLifetime(intent.accepted),
    createdAt: locked.now,
  });
  return moveIntent(unit, stored, 'signing', { ...passed, error: null });
}

function transferOf({ config }: Services, agent: Agent, { intent }: StoredIntent): AuthorisedCall {
  const bound = {
    network: config.networkPassphrase,
    agentId: agent.id,
    agentAddress: addressOf(agent),
    intent,
  };
  return one(invocationOf(bound)?.authorises ?? []);
}

const payloadFor = ({ config }: Services, transfer: AuthorisedCall, entry: Authorisation): Buffer =>
  payloadOf(bearerEntry(transfer, entry), entry.expiresAtLedger, config.networkPassphrase);

export async function requestEntrySignature(
  services: WorkerServices,
  agent: Agent,
  intent: StoredIntent,
): Promise<void> {
  const entry = await findLiveAuthorisation(services.db.sql, intent.id);
  if (!entry || entry.refusal) return;
  const payload = payloadFor(services, transferOf(services, agent, intent), entry);
  const request = await signingRequest(services, agent, intent, payload.toString('hex'));
  if (request)
    await services.sign.send({ ...request, kind: 'authorise', expiresAtLedger: entry.expiresAtLedger });
}

/** It ends nothing: a signature may exist, so the hold stays until the entry has expired unused. */
async function noteRefusal({ db }: Services, { intentId }: Authorisation, refusal: Failure): Promise<void> {
  await db.sql.update(authorisations).set({ refusal }).where(eq(authorisations.intentId, intentId));
}

/** In stroops. Each facilitator may set another, and none says which, so a higher fee is only a warning. */
const REFERENCE_FEE_CAP = 50_000n;

function feeWarnings(resourceFee: bigint): Failure[] {
  const fee = BigInt(BASE_FEE) + resourceFee;
  const message = `Settling this costs the seller’s facilitator ${fee} stroops. By default it pays at most ${REFERENCE_FEE_CAP}, so it may refuse. Then nothing is paid.`;
  return fee > REFERENCE_FEE_CAP ? [failure('facilitator_fee', message)] : [];
}

/** Verifies the signature, simulates the signed entry, which alone runs an account contract's checks, and issues the header. */
export async function acceptEntryAnswer(
  services: WorkerServices,
  stored: StoredX402,
  answer: SignerAnswer,
): Promise<void> {
  const { db, log } = services;
  const entry = await findLiveAuthorisation(db.sql, stored.id);
  const agent = await agentUnlessStopped(db.sql, stored);
  if (!entry || !agent || answer.kind === 'wallet_signed') return;
  if (answer.kind === 'refused')
    return noteRefusal(services, entry, failure(`signer_${answer.code}`, answer.message));

  const transfer = transferOf(services, agent, stored);
  const publicKey = addressOf(agent);
  const signature = Buffer.from(answer.signatures[0]?.signature ?? '', 'base64');
  if (!verifySignature(publicKey, payloadFor(services, transfer, entry), signature))
    return log.error('signature_invalid', { intentId: stored.id });

  const auth = [bearerEntry(transfer, entry, { publicKey, signature })];
  const run = await reachSoroban(services).simulate(transfer, NO_SOURCE, auth);
  if (!run.ok) return noteRefusal(services, entry, contractFailure(stored.intent, run.error));

  const transaction = unsignedCall(transfer, NO_SOURCE, auth, run.data);
  const paymentHeader = encodePaymentHeader(stored.intent, stored.intentHash, transaction);
  const issue = async (unit: UnitOfWork, intent: StoredIntent): Promise<void> => {
    if (intent.status !== 'signing' || stopOn(unit.locked, intent.intent)) return;
    const simulation = intent.simulation && {
      ...intent.simulation,
      warnings: [...intent.simulation.warnings, ...feeWarnings(run.data.resourceFee)],
    };
    await moveIntent(unit, intent, 'submitted', { paymentHeader, simulation });
    unit.afterCommit(() => wake(services, intent.id));
  };
  await changeIntent(services, stored, SYSTEM, issue, { sending: true });
}
