import { and, eq } from 'drizzle-orm';
import * as z from 'zod';
import { onNetwork } from '../core/asset.ts';
import { type Failure, REPEAT } from '../core/status.ts';
import { Refusal } from '../core/refusal.ts';
import type { AgentIntent, ClassicRequest } from '../kinds/schema.ts';
import { idSchema } from '../core/text.ts';
import { countsTowardPause, PlanError, unusableReply } from '../model/failure.ts';
import { type PlanReply, planReplySchema } from '../model/messages.ts';
import { checkProvenance } from '../model/provenance/provenance.ts';
import { leaveIfNewer } from '../core/newer-message.ts';
import { payeesOf } from '../policy/payees.ts';
import type { Policy } from '../policy/schema.ts';
import type { MessageHandler } from '../queue/queue.ts';
import type { LockedAgent } from '../pipeline/locked-agent.ts';
import { addSeconds } from '../db/database.ts';
import { findInstruction, intentIdsOf, proposalKey, saveInstruction } from './store.ts';
import { type Instruction, instructions, type Proposal } from './tables.ts';
import { type UnitOfWork, changeAgent } from '../pipeline/unit-of-work.ts';
import { countFailure } from '../pipeline/automatic-pause.ts';
import { findDuplicate } from '../pipeline/pay-once.ts';
import { TransactionPipeline } from '../pipeline/pipeline.ts';
import { type Services, SYSTEM } from '../pipeline/services.ts';
import { failure } from '../pipeline/status.ts';
import { resolve, validateClassic } from '../pipeline/resolve.ts';

const addressedSchema = z.object({ v: z.literal(1), instructionId: idSchema });

export function failInstruction(locked: LockedAgent, id: string, error: Failure): Promise<Instruction> {
  locked.record({ event: 'instruction.failed', error, details: { instructionId: id } });
  return saveInstruction(locked.tx, id, { status: 'failed', error, dueAt: null });
}

function checkProposal(policy: Policy, input: unknown, index: number): ClassicRequest {
  try {
    const request = validateClassic(input);
    resolve(policy, request);
    return request;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    throw unusableReply(`has an intent that is not valid or names no known payee (number ${index + 1})`);
  }
}

/** Provenance comes from the stored instruction, never from the reply. Throws a `PlanError`. */
function readPlan(
  policy: Policy,
  { request }: Instruction,
  reply: PlanReply | undefined,
): { proposals: Proposal[]; message: string } {
  if (!reply) throw unusableReply('is not a plan');
  if (reply.kind === 'failed') throw new PlanError(reply.code, reply.message);
  const origins = checkProvenance({
    instruction: request.instruction,
    context: request.context,
    proposals: reply.proposals.map((input, index) => checkProposal(policy, input, index)),
    payees: payeesOf(policy),
    allowedAssets: policy.allowedAssets,
  });
  const proposals = origins.map((untrustedValues, index) => ({
    input: reply.proposals[index],
    untrustedValues,
  }));
  return { proposals, message: reply.message };
}

/** The compare-and-set: only a reply that finds the instruction `planning` is looked at. */
async function takeReply(
  unit: UnitOfWork,
  id: string,
  reply: PlanReply | undefined,
): Promise<Instruction | undefined> {
  const { locked, services } = unit;
  const stored = await findInstruction(locked.tx, id);
  if (stored?.status !== 'planning') return stored;
  try {
    const policy = await locked.policy();
    const plan = onNetwork(services.config.networkPassphrase, () => readPlan(policy, stored, reply));
    const dueAt = addSeconds(locked.now, services.config.claimSeconds);
    return await saveInstruction(locked.tx, id, { ...plan, status: 'proposing', dueAt });
  } catch (error) {
    if (!(error instanceof PlanError)) throw error;
    const failed = await failInstruction(locked, id, failure(error.code, error.message));
    if (countsTowardPause(error.code)) await countFailure(unit);
    return failed;
  }
}

/** May be repeated, raced or cut off: each stored proposal has an idempotency key of its own. */
export async function submitProposals(services: Services, stored: Instruction): Promise<void> {
  const { id, agentId, caller } = stored;
  const pipeline = new TransactionPipeline(services);
  const isOpen = async ({ tx }: LockedAgent): Promise<boolean> =>
    (await tx.$count(instructions, and(eq(instructions.id, id), eq(instructions.status, 'proposing')))) > 0;
  const ownKeys = stored.proposals.map((_, index) => proposalKey(id, index));

  /** A caller that lost its reply sends the same words again, so a repeat is submitted anew, to ask a person. */
  async function submit(proposal: Proposal, idempotencyKey: string): Promise<void> {
    const values = proposal.untrustedValues ?? [];
    let repeats = false;
    const precondition = async (
      locked: LockedAgent,
      admission: { resolve(locked: LockedAgent): Promise<AgentIntent> },
    ): Promise<void> => {
      // A slow process must not add an intent to an instruction that a quicker one has closed.
      if (!(await isOpen(locked))) throw new Refusal(409, 'wrong_status', 'The instruction has ended.');
      if (values.includes(REPEAT)) return;
      const intent = await admission.resolve(locked);
      const scope = { agentId, policy: await locked.policy(), now: locked.now };
      repeats = (await findDuplicate(locked.tx, scope, intent, ownKeys)) !== undefined;
      if (repeats) throw new Refusal(409, 'duplicate_payment', 'This repeats an earlier payment.');
    };
    try {
      await pipeline.execute({ kind: 'new', agentId, caller, idempotencyKey, precondition, ...proposal });
    } catch (error) {
      if (!repeats) throw error;
      await submit({ ...proposal, untrustedValues: [...values, REPEAT] }, idempotencyKey);
    }
  }

  const refusals: Failure[] = [];
  for (const [index, proposal] of stored.proposals.entries()) {
    await submit(proposal, proposalKey(id, index)).catch((error: unknown) => {
      if (!(error instanceof Refusal) || error.status >= 500) throw error;
      refusals.push(failure(error.code, `Proposal ${index + 1} was refused: ${error.message}`));
    });
  }
  await changeAgent(services, agentId, SYSTEM, async ({ locked }) => {
    if (!(await isOpen(locked))) return;
    const intentIds = await intentIdsOf(locked.tx, stored);
    const [error] = refusals;
    // `failed` promises that nothing was paid, so that a caller may safely ask again.
    if (error && intentIds.length === 0) {
      await failInstruction(locked, id, error);
      return;
    }
    locked.record({ event: 'instruction.done', error, details: { instructionId: id, intentIds } });
    await saveInstruction(locked.tx, id, { status: 'done', error, dueAt: null });
  });
}

/** For the queue on which the planner answers. */
export function createPlanReplyHandler(services: Services): MessageHandler {
  const kinds = planReplySchema.options.map(({ shape }) => shape.kind.value);
  return async (message) => {
    leaveIfNewer(message, kinds);
    const id = addressedSchema.safeParse(message).data?.instructionId;
    if (id === undefined)
      throw new Error('The message is malformed, or of a version that this release cannot read.');
    const asked = await findInstruction(services.db.sql, id);
    if (!asked?.dueAt) return;
    const reply = planReplySchema.safeParse(message).data;
    const stored = await changeAgent(services, asked.agentId, SYSTEM, (unit) => takeReply(unit, id, reply));
    if (stored?.status === 'proposing') await submitProposals(services, stored);
  };
}
