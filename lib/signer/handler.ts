import type { PinnedApprovers } from '../kinds/approval.ts';
import { payerOf } from '../kinds/bound.ts';
import { planOf } from '../kinds/kinds.ts';
import type { Logger } from '../core/log.ts';
import type { Metrics } from '../core/metrics.ts';
import { leaveIfNewer } from '../core/newer-message.ts';
import type { Runtime } from '../core/runtime.ts';
import {
  type AuthoriseRequest,
  type RekeyRequest,
  type SignedMessage,
  type SigningRequest,
  type SignMessage,
  signMessageSchema,
  type SignRequest,
} from '../queue/messages.ts';
import type { ExecutionQueue, MessageHandler } from '../queue/queue.ts';
import { type Exposure, spendApproval, spendDailyCeilings } from './allowance.ts';
import { checkAuthorisation, checkEnvelope } from './check.ts';
import type { SignerMemory } from './memory.ts';
import { checkOwnTreasury, createOwnedKey } from './owners.ts';
import { AgentPermissionSigner } from './permission.ts';
import { buildRekeying } from './recovery.ts';
import { type Keyring, type KeySigner, type Signer, type SignerCeilings, SignerRefusal } from './signer.ts';

export interface SignerServices {
  keyring: Keyring;
  ceilings: SignerCeilings;
  approvers: PinnedApprovers | null;
  memory: SignerMemory;
  signed: ExecutionQueue<SignedMessage>;
  log: Logger;
  metrics: Metrics;
  runtime: Runtime;
}

async function openAgentKey({ keyring }: SignerServices, request: SigningRequest): Promise<KeySigner> {
  const key = await keyring.open({ kind: request.signer, agentId: request.agentId });
  // Without this, a request could name a channel as the agent and have the channel key spend from it.
  if (key.getAccountId() !== request.agentAddress) {
    throw new SignerRefusal('wrong_account', 'The intent names an account that is not this agent’s.');
  }
  return key;
}

async function spendAllowances(
  services: SignerServices,
  request: SigningRequest,
  exposure: Exposure,
): Promise<void> {
  const { ceilings, approvers, memory, runtime } = services;
  await spendApproval(memory, approvers, request, exposure, runtime.now());
  await spendDailyCeilings(
    memory,
    ceilings,
    request.agentAddress,
    planOf(request.intent),
    exposure,
    runtime.now(),
  );
}

type Signature = { publicKey: string; signature: string };

const signatureBy = (signer: Signer, bytes: Uint8Array): Signature => ({
  publicKey: signer.getAccountId(),
  signature: Buffer.from(bytes).toString('base64'),
});

async function signEnvelope(services: SignerServices, request: SignRequest): Promise<Signature[]> {
  const transaction = checkEnvelope(request, services.ceilings, services.runtime.now());
  const { source, sequence, fee } = transaction;
  const key = await openAgentKey(services, request);
  await checkOwnTreasury(services.memory, services.ceilings.pins, request);
  const payer = payerOf(request);
  const signers = [payer === request.agentAddress ? key : new AgentPermissionSigner(key, payer)];
  if (source !== request.agentAddress) signers.push(await services.keyring.open({ kind: 'channels' }));
  await spendAllowances(services, request, { slot: `${source}/${sequence}`, fee: BigInt(fee) });

  const signatures = [];
  for (const signer of signers) {
    const added = (await signer.sign(transaction)).signatures.at(-1);
    if (!added) throw new Error('The signer added no signature.');
    signatures.push(signatureBy(signer, added.signature.toBytes()));
  }
  return signatures;
}

async function signEntry(services: SignerServices, request: AuthoriseRequest): Promise<Signature[]> {
  const payload = checkAuthorisation(request, services.ceilings);
  const key = await openAgentKey(services, request);
  // The chain forgets a nonce in time, so the same one with a later expiry could pay again.
  await spendAllowances(services, request, { slot: `entry/${request.txHash}`, fee: 0n });
  return [signatureBy(key, await key.signHash(payload))];
}

async function sign(
  services: SignerServices,
  request: SignRequest | AuthoriseRequest,
): Promise<SignedMessage> {
  const signatures = await (request.kind === 'sign'
    ? signEnvelope(services, request)
    : signEntry(services, request));
  services.metrics('Signatures', signatures.length);
  return { v: 1, kind: 'signed', intentId: request.intentId, txHash: request.txHash, signatures };
}

async function rekeyChannel(services: SignerServices, request: RekeyRequest): Promise<SignedMessage> {
  const { keyring, ceilings, memory, runtime } = services;
  const { address, replaces } = request;
  const key = await keyring.open({ kind: 'channels' });
  const transaction = buildRekeying(request, key.getAccountId(), ceilings, runtime.now());
  const exposure = { slot: `${address}/${transaction.sequence}`, fee: BigInt(transaction.fee) };
  await spendDailyCeilings(
    memory,
    ceilings,
    address,
    { draws: new Map(), rescues: replaces !== undefined },
    exposure,
    runtime.now(),
  );
  services.metrics('Signatures', 1);
  return { v: 1, kind: 'channel_rekeying', address, envelopeXdr: (await key.sign(transaction)).toXdr() };
}

async function answer(services: SignerServices, message: SignMessage): Promise<SignedMessage> {
  try {
    if (message.kind === 'rekey_channel') return await rekeyChannel(services, message);
    if (message.kind !== 'create_key') return await sign(services, message);
    const { owner, heldFor } = message;
    const signer = await (owner.kind !== 'channels' && heldFor
      ? createOwnedKey(services.keyring, services.memory, owner, heldFor)
      : services.keyring.create(owner));
    return { v: 1, kind: 'key', owner, address: signer.getAccountId() };
  } catch (error) {
    if (!(error instanceof SignerRefusal)) throw error;
    const why = { code: error.code, message: error.message };
    countRefusal(services, error.code, 'intentId' in message ? message.intentId : undefined);
    if (message.kind === 'rekey_channel')
      return { v: 1, kind: 'key_refused', owner: { kind: 'channels' }, ...why };
    return message.kind !== 'create_key'
      ? { v: 1, kind: 'refused', intentId: message.intentId, txHash: message.txHash, ...why }
      : { v: 1, kind: 'key_refused', owner: message.owner, ...why };
  }
}

function countRefusal({ log, metrics }: SignerServices, code: string, intentId?: string): void {
  log.warn('signer_refused', { code, intentId });
  metrics('SignerRefusals', 1);
}

/** The signer function. It trusts nothing in a message, and knows nothing of the database. */
export function createSignerHandler(services: SignerServices): MessageHandler {
  const kinds = signMessageSchema.options.map(({ shape }) => shape.kind.value);
  return async (body) => {
    leaveIfNewer(body, kinds);
    const message = signMessageSchema.safeParse(body);
    if (message.success) await services.signed.send(await answer(services, message.data));
    else countRefusal(services, 'malformed_request');
  };
}
