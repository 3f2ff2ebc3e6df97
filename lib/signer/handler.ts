import type { PinnedApprovers } from '../kinds/approval.ts';
import { payerOf } from '../kinds/bound.ts';
import { planOf } from '../kinds/kinds.ts';
import type { Logger } from '../core/log.ts';
import type { Metrics } from '../core/metrics.ts';
import { leaveIfNewer } from '../core/newer-message.ts';
import type { Runtime } from '../core/runtime.ts';
import {
  type AuthoriseRequest,
  membersOf,
  type NoteRequest,
  type RekeyRequest,
  type SignedMessage,
  type Signing,
  type SigningRequest,
  type SignMessage,
  signMessageSchema,
  type SignRequest,
} from '../queue/messages.ts';
import type { ExecutionQueue, MessageHandler } from '../queue/queue.ts';
import { drawsOfPack, type Exposure, spendApproval, spendDailyCeilings } from './allowance.ts';
import { checkAuthorisation, checkEnvelope } from './check.ts';
import type { SignerMemory } from './memory.ts';
import { checkOwnTreasury, createOwnedKey } from './owners.ts';
import { AgentPermissionSigner } from './permission.ts';
import { buildRekeying } from './recovery.ts';
import { type Keyring, type KeySigner, type Signer, type SignerCeilings, SignerRefusal } from './signer.ts';
import { keepBeat, noteAttempt, readLastAttempts, recall, remember } from './witness.ts';
import { lastNumberOf, refuseAny } from './check-pack.ts';
import { openPartner, signFeeBump, spendFundersCeilings } from './partner.ts';
import { bumpedFee } from '../kinds/xdr/sponsorship.ts';
import { createdBy } from '../kinds/partner.ts';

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
    { draws: drawsOfPack(request), rescues: planOf(request.intent).rescues },
    exposure,
    runtime.now(),
  );
}

type Signature = { publicKey: string; signature: string };

const signatureBy = (signer: Signer, bytes: Uint8Array): Signature => ({
  publicKey: signer.getAccountId(),
  signature: Buffer.from(bytes).toString('base64'),
});

/** A request that has passed every check which needs no memory. */
interface Checked extends Pick<Signing, 'attemptId' | 'pair' | 'sequence'> {
  fee: bigint;
  /** `moved` are the intents that have had another pair. */
  finish(moved: string[]): Promise<SignedMessage>;
}

function signedBy(
  { log, metrics }: SignerServices,
  request: SigningRequest,
  signatures: Signature[],
  feeBump?: string,
): SignedMessage {
  log.info('signer_signed', { intentId: request.intentId, txHash: request.txHash });
  metrics('Signatures', signatures.length + Number(feeBump !== undefined));
  return { v: 1, kind: 'signed', intentId: request.intentId, txHash: request.txHash, signatures, feeBump };
}

async function openEnvelope(services: SignerServices, request: SignRequest): Promise<Checked> {
  const transaction = checkEnvelope(request, services.ceilings, services.runtime.now());
  const { source, sequence } = transaction;
  const key = await openAgentKey(services, request);
  await checkOwnTreasury(services.memory, services.ceilings.pins, request);
  const payer = payerOf(request);
  const signers = [payer === request.agentAddress ? key : new AgentPermissionSigner(key, payer)];
  if (source !== request.agentAddress) signers.push(await services.keyring.open({ kind: 'channels' }));
  const partner = await openPartner(services, request, transaction);
  if (partner && (request.partner?.sponsors || createdBy(planOf(request.intent)))) signers.push(partner);
  const feeAccount = request.partner?.paysFee ? partner : null;
  const last = lastNumberOf(transaction);
  const [pair, fee] = [`${source}/${last}`, feeAccount ? bumpedFee(transaction) : BigInt(transaction.fee)];

  async function finish(moved: string[]): Promise<SignedMessage> {
    const exposure = { slot: pair, feeSlot: `${source}/${sequence}`, fee, moved };
    await spendAllowances(services, request, exposure);
    await spendFundersCeilings(services, request, exposure, services.runtime.now());
    const signatures = [];
    for (const signer of signers) {
      const added = (await signer.sign(transaction)).signatures.at(-1);
      if (!added) throw new Error('The signer added no signature.');
      signatures.push(signatureBy(signer, added.signature.toBytes()));
    }
    return signedBy(
      services,
      request,
      signatures,
      feeAccount ? await signFeeBump(feeAccount, transaction) : undefined,
    );
  }
  return { attemptId: request.txHash, pair, ...(last !== sequence && { sequence }), fee, finish };
}

async function openEntry(services: SignerServices, request: AuthoriseRequest): Promise<Checked> {
  const payload = checkAuthorisation(request, services.ceilings);
  const key = await openAgentKey(services, request);
  async function finish(): Promise<SignedMessage> {
    await spendAllowances(services, request, { slot: `entry/${request.txHash}`, fee: 0n });
    return signedBy(services, request, [signatureBy(key, await key.signHash(payload))]);
  }
  // The chain forgets a nonce in time, so the same one with a later expiry could pay again.
  return { attemptId: request.intentHash, pair: `entry/${request.expiresAtLedger}`, fee: 0n, finish };
}

const openNote = ({ intentId, txHash, pair }: NoteRequest): Checked => ({
  attemptId: txHash,
  pair,
  fee: 0n,
  finish: async () => ({ v: 1, kind: 'noted', intentId, txHash }),
});

/** So that an answer fits a queue's message. The rest are told when it asks again. */
const MAX_TOLD = 300;

async function sign(
  services: SignerServices,
  request: SignRequest | AuthoriseRequest | NoteRequest,
): Promise<SignedMessage> {
  const { memory, runtime } = services;
  const { intentId, txHash, beat } = request;
  const checked =
    request.kind === 'note'
      ? openNote(request)
      : await (request.kind === 'sign' ? openEnvelope(services, request) : openEntry(services, request));
  const kept = beat && (await keepBeat(memory, beat));
  if (beat && kept !== beat.token) return { v: 1, kind: 'beat', beat, kept: kept ?? null, intentId };

  const { attemptId, pair, sequence, fee } = checked;
  const members = membersOf(request);
  const packed = members.length > 1 || undefined;
  const terms = { attemptId, pair, sequence, packed, bid: String(fee), at: runtime.now() };
  const [settled] = await Promise.all([
    Promise.allSettled(
      members.map(async (member) => ({
        intentId: member.intentId,
        ...(await remember(memory, member, terms)),
      })),
    ),
    beat && noteAttempt(memory, beat, attemptId),
  ]);
  refuseAny(
    members,
    settled.map((each) => (each.status === 'rejected' ? each.reason : undefined)),
  );
  const testimonies = settled.flatMap((each) => (each.status === 'fulfilled' ? each.value : []));
  let told = 0;
  const [first, ...others] = testimonies
    .filter(({ against }) => against.length > 0)
    .filter(({ against }, place) => (told += against.length) <= MAX_TOLD || place === 0)
    .map((each) => ({ intentId: each.intentId, signings: each.against }));
  if (first) return { v: 1, kind: 'signed_before', txHash, ...first, ...(others.length > 0 && { others }) };
  return checked.finish(testimonies.filter(({ hasMoved }) => hasMoved).map((each) => each.intentId));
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

async function answer(
  services: SignerServices,
  message: Exclude<SignMessage, { kind: 'recall' }>,
): Promise<SignedMessage> {
  if (message.kind === 'beat') {
    const { beat } = message;
    const kept = await keepBeat(services.memory, beat);
    return { v: 1, kind: 'beat', beat, kept, lastAttemptIds: await readLastAttempts(services.memory, beat) };
  }
  try {
    if (message.kind === 'rekey_channel') return await rekeyChannel(services, message);
    if (message.kind !== 'create_key') return await sign(services, message);
    const { owner, heldFor } = message;
    const signer = await (owner.kind !== 'channels' && heldFor
      ? createOwnedKey(services.keyring, services.memory, owner, heldFor, services.ceilings.pins)
      : services.keyring.create(owner));
    return { v: 1, kind: 'key', owner, address: signer.getAccountId() };
  } catch (error) {
    if (!(error instanceof SignerRefusal)) throw error;
    const why = { code: error.code, message: error.message };
    countRefusal(services, error.code, 'intentId' in message ? message.intentId : undefined);
    if (message.kind === 'rekey_channel')
      return { v: 1, kind: 'key_refused', owner: { kind: 'channels' }, ...why };
    return message.kind !== 'create_key'
      ? {
          v: 1,
          kind: 'refused',
          intentId: message.intentId,
          txHash: message.txHash,
          ...why,
          ...(error.intentIds && { intentIds: error.intentIds }),
        }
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
    if (!message.success) return countRefusal(services, 'malformed_request');
    if (message.data.kind !== 'recall') return services.signed.send(await answer(services, message.data));
    await Promise.all(
      message.data.intents.map(async ({ intentId, intentHash }) => {
        const signings = await recall(services.memory, intentHash);
        await services.signed.send({ v: 1, kind: 'recalled', intentId, signings });
      }),
    );
  };
}
