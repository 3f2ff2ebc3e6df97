import { and, eq, isNotNull, lte } from 'drizzle-orm';
import { hashOf } from '../../intent/hash.ts';
import { Refusal } from '../../intent/refusal.ts';
import { planRequestSchema } from '../../model/messages.ts';
import { buildPlanRequest, readInstruction } from '../../model/request.ts';
import type { Rule } from '../../policy/decision.ts';
import { payeesOf } from '../../policy/payees.ts';
import type { Books } from '../../store/books.ts';
import { addSeconds, NOW, one } from '../../store/database.ts';
import { findInstruction, readHistory, saveInstruction } from '../../store/instructions.ts';
import { type Instruction, instructions } from '../../store/schema/instructions.ts';
import { assertKeyStands, type Caller } from '../caller.ts';
import { type Change, changeAgent } from '../change.ts';
import { denialMessage } from '../gates/policy.ts';
import { eachAlone } from '../each-alone.ts';
import { stopOn } from '../stop.ts';
import { failInstruction, submitProposals } from './proposals.ts';
import { type Services, SYSTEM } from '../services.ts';
import { failure } from '../status.ts';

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

const stoppedBy = ({ killSwitch }: Books): Rule => (killSwitch ? 'kill_switch' : 'agent_status');

function askPlanner(change: Change, { request }: Instruction): void {
  change.afterCommit(async () => change.services.plan?.send(planRequestSchema.parse(request)));
}

async function findRepeat(books: Books, key: string, requestHash: string): Promise<Instruction | undefined> {
  const [earlier] = await books.tx
    .select()
    .from(instructions)
    .where(and(eq(instructions.agentId, books.agent.id), eq(instructions.idempotencyKey, key)));
  if (earlier && earlier.requestHash !== requestHash) {
    const detail = 'This Idempotency-Key was used with another body. Use a new key for a new instruction.';
    throw new Refusal(422, 'idempotency_mismatch', detail);
  }
  return earlier;
}

async function assertMayAsk({ books, services }: Change): Promise<void> {
  if (!services.plan) {
    const detail = 'No model is configured, so Purser takes typed intents only. See docs/instructions.md.';
    throw new Refusal(501, 'no_model', detail);
  }
  if (stopOn(books)) {
    const rule = stoppedBy(books);
    throw new Refusal(403, 'policy_denied', denialMessage(books.agent, rule), { rule });
  }
  const unfinished = and(eq(instructions.agentId, books.agent.id), isNotNull(instructions.dueAt));
  if ((await books.tx.$count(instructions, unfinished)) >= MAX_UNFINISHED) {
    const detail = `This agent has ${MAX_UNFINISHED} instructions in planning. Wait for one to end.`;
    throw new Refusal(409, 'too_many_instructions', detail);
  }
}

export function startInstruction(services: Services, job: NewInstruction): Promise<Instruction> {
  const { agentId, idempotencyKey } = job;
  const { role, subject, keyId } = job.caller;
  const said = readInstruction(job.input);
  const requestHash = hashOf('purser/instruction/1', said);
  return changeAgent(services, agentId, job.caller, async (change) => {
    const { books } = change;
    const earlier = idempotencyKey && (await findRepeat(books, idempotencyKey, requestHash));
    if (earlier) return earlier;
    await assertKeyStands(books, job.caller);
    await assertMayAsk(change);

    const id = services.runtime.newId('ins');
    const policy = await books.policy();
    const request = buildPlanRequest({
      ...said,
      instructionId: id,
      persona: books.agent.persona,
      payeeNames: payeesOf(policy).flatMap(({ name }) => name ?? []),
      allowedAssets: policy.allowedAssets,
      history: await readHistory(books.tx, agentId),
    });
    const stored = one(
      await books.tx
        .insert(instructions)
        .values({
          id,
          agentId,
          caller: { role, subject, keyId },
          request,
          idempotencyKey,
          requestHash,
          status: 'planning',
          dueAt: addSeconds(books.now, FIRST_WAIT_SECONDS),
          createdAt: books.now,
        })
        .returning(),
    );
    books.record({ event: 'instruction.received', details: { instructionId: id, requestHash } });
    askPlanner(change, stored);
    return stored;
  });
}

/** Returns the instruction if this sweeper is the one to take it up. */
async function takeUp(change: Change, id: string): Promise<Instruction | null> {
  const { books, services } = change;
  const stored = await findInstruction(books.tx, id);
  if (!stored?.dueAt || stored.dueAt > books.now) return null;
  if (stored.status === 'proposing')
    return saveInstruction(books.tx, id, { dueAt: addSeconds(books.now, services.config.claimSeconds) });
  if (stopOn(books))
    return failInstruction(books, id, failure('policy_denied', denialMessage(books.agent, stoppedBy(books))));
  if (addSeconds(stored.createdAt, GIVE_UP_SECONDS) <= books.now)
    return failInstruction(
      books,
      id,
      failure('planner_silent', 'The planner never answered. Nothing was paid.'),
    );
  askPlanner(change, stored);
  return saveInstruction(books.tx, id, { dueAt: addSeconds(books.now, LATER_WAIT_SECONDS) });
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
    const taken = await changeAgent(services, agentId, SYSTEM, (change) => takeUp(change, id));
    if (taken?.status === 'proposing') await submitProposals(services, taken);
  });
}
