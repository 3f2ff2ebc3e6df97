import { and, eq, isNotNull, lte } from 'drizzle-orm';
import { hashOf } from '../core/hash.ts';
import { idempotencyMismatch, Refusal } from '../core/refusal.ts';
import { planRequestSchema } from '../model/messages.ts';
import { buildPlanRequest, readInstruction } from '../model/request.ts';
import type { Rule } from '../policy/decision.ts';
import { payeesOf } from '../policy/payees.ts';
import type { LockedAgent } from '../pipeline/locked-agent.ts';
import { addSeconds, NOW, one } from '../db/database.ts';
import { findInstruction, readHistory, saveInstruction } from './store.ts';
import { type Instruction, instructions } from './tables.ts';
import { assertKeyStands, type Caller } from '../pipeline/caller.ts';
import { type UnitOfWork, changeAgent } from '../pipeline/unit-of-work.ts';
import { eachAlone } from '../core/each-alone.ts';
import { stopOn } from '../pipeline/stop.ts';
import { failInstruction, submitProposals } from './proposals.ts';
import { type Services, SYSTEM } from '../pipeline/services.ts';
import { failure } from '../pipeline/status.ts';
import { denialMessage } from '../pipeline/denial-message.ts';

const MAX_UNFINISHED = 100;
const MAX_PER_SWEEP = 100;

// The first wait outlasts the model's default time limit, and later ones its longest.
const FIRST_WAIT_SECONDS = 90;
const LATER_WAIT_SECONDS = 330;
const GIVE_UP_SECONDS = 600;

export interface NewInstruction {
  agentId: string;
  caller: Caller;
  input: unknown;
  idempotencyKey?: string | undefined;
}

const stoppedBy = ({ killSwitch }: LockedAgent): Rule => (killSwitch ? 'kill_switch' : 'agent_status');

function askPlanner(unit: UnitOfWork, { request }: Instruction): void {
  unit.afterCommit(async () => unit.services.plan?.send(planRequestSchema.parse(request)));
}

async function findRepeat(
  locked: LockedAgent,
  key: string,
  requestHash: string,
): Promise<Instruction | undefined> {
  const [earlier] = await locked.tx
    .select()
    .from(instructions)
    .where(and(eq(instructions.agentId, locked.agent.id), eq(instructions.idempotencyKey, key)));
  if (earlier && earlier.requestHash !== requestHash) throw idempotencyMismatch('instruction');
  return earlier;
}

async function assertMayAsk({ locked, services }: UnitOfWork): Promise<void> {
  if (!services.plan) {
    const detail = 'No model is configured, so Purser takes typed intents only. See docs/instructions.md.';
    throw new Refusal(501, 'no_model', detail);
  }
  if (stopOn(locked)) {
    const rule = stoppedBy(locked);
    throw new Refusal(403, 'policy_denied', denialMessage(locked.agent, rule), { rule });
  }
  const unfinished = and(eq(instructions.agentId, locked.agent.id), isNotNull(instructions.dueAt));
  if ((await locked.tx.$count(instructions, unfinished)) >= MAX_UNFINISHED) {
    const detail = `This agent has ${MAX_UNFINISHED} instructions in planning. Wait for one to end.`;
    throw new Refusal(409, 'too_many_instructions', detail);
  }
}

export function startInstruction(services: Services, job: NewInstruction): Promise<Instruction> {
  const { agentId, idempotencyKey } = job;
  const { role, subject, keyId } = job.caller;
  const said = readInstruction(job.input);
  const requestHash = hashOf('purser/instruction/1', said);
  return changeAgent(services, agentId, job.caller, async (unit) => {
    const { locked } = unit;
    const earlier = idempotencyKey && (await findRepeat(locked, idempotencyKey, requestHash));
    if (earlier) return earlier;
    await assertKeyStands(locked, job.caller);
    await assertMayAsk(unit);

    // Its intents' keys hold its id, so one that is repeated after a restore must get the same.
    const id = idempotencyKey
      ? `ins_${hashOf('purser/instruction-id/1', [agentId, idempotencyKey]).slice(0, 32)}`
      : services.runtime.newId('ins');
    const policy = await locked.policy();
    const request = buildPlanRequest({
      ...said,
      instructionId: id,
      persona: locked.agent.persona,
      payeeNames: payeesOf(policy).flatMap(({ name }) => name ?? []),
      allowedAssets: policy.allowedAssets,
      history: await readHistory(locked.tx, agentId),
    });
    const stored = one(
      await locked.tx
        .insert(instructions)
        .values({
          id,
          agentId,
          caller: { role, subject, keyId },
          request,
          idempotencyKey,
          requestHash,
          status: 'planning',
          dueAt: addSeconds(locked.now, FIRST_WAIT_SECONDS),
          createdAt: locked.now,
        })
        .returning(),
    );
    locked.record({ event: 'instruction.received', details: { instructionId: id, requestHash } });
    askPlanner(unit, stored);
    return stored;
  });
}

/** Returns the instruction if this sweeper is the one to take it up. */
async function takeUp(unit: UnitOfWork, id: string): Promise<Instruction | null> {
  const { locked, services } = unit;
  const stored = await findInstruction(locked.tx, id);
  if (!stored?.dueAt || stored.dueAt > locked.now) return null;
  if (stored.status === 'proposing')
    return saveInstruction(locked.tx, id, { dueAt: addSeconds(locked.now, services.config.claimSeconds) });
  if (stopOn(locked))
    return failInstruction(
      locked,
      id,
      failure('policy_denied', denialMessage(locked.agent, stoppedBy(locked))),
    );
  if (addSeconds(stored.createdAt, GIVE_UP_SECONDS) <= locked.now)
    return failInstruction(
      locked,
      id,
      failure('planner_silent', 'The planner never answered. Nothing was paid.'),
    );
  askPlanner(unit, stored);
  return saveInstruction(locked.tx, id, { dueAt: addSeconds(locked.now, LATER_WAIT_SECONDS) });
}

/** Asks again where no reply came, gives up in the end, and finishes what a dead process left half submitted. */
export async function resumeInstructions(services: Services): Promise<void> {
  const overdue = await services.db.sql
    .select({ id: instructions.id, agentId: instructions.agentId })
    .from(instructions)
    .where(lte(instructions.dueAt, NOW))
    .orderBy(instructions.dueAt)
    .limit(MAX_PER_SWEEP);
  await eachAlone(overdue, async ({ id, agentId }) => {
    const taken = await changeAgent(services, agentId, SYSTEM, (unit) => takeUp(unit, id));
    if (taken?.status === 'proposing') await submitProposals(services, taken);
  });
}
