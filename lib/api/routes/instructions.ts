import type { Context } from 'hono';
import { notFound } from '../../core/refusal.ts';
import { instructionSchema } from '../../model/messages.ts';
import { startInstruction } from '../../instructions/instructions.ts';
import type { Services } from '../../pipeline/services.ts';
import { awaitInstruction, findInstruction, instructionOf, intentIdsOf } from '../../instructions/store.ts';
import type { Instruction } from '../../instructions/tables.ts';
import { canReach, reachIntent } from '../../http/context.ts';
import { PREFER, waitSeconds } from '../headers.ts';
import { type Route, route } from '../route.ts';
import { statusAfterWait, submissionOf, submitting } from '../submit.ts';
import { instructionViewSchema, type InstructionView, sourceViewSchema } from '../../wire/instructions.ts';

async function awaitView(c: Context, services: Services, first: Instruction): Promise<InstructionView> {
  const stored = await awaitInstruction(services, waitSeconds(c), first, ({ dueAt }) => dueAt === null);
  const { id, agentId, status, message, error } = stored;
  return {
    id,
    agentId,
    status: status === 'proposing' ? 'planning' : status,
    intentIds: await intentIdsOf(services.db.sql, stored),
    message,
    error,
    createdAt: stored.createdAt.toISOString(),
  };
}

export const instructionRoutes: Route[] = [
  route({
    ...submitting(instructionViewSchema),
    path: '/v1/agents/:id/instructions',
    summary: 'Have a model turn plain language into intents',
    roles: ['agent', 'owner'],
    rawBody: { schema: instructionSchema, maxBytes: 200 * 1024 },
    async handle(call) {
      const { c, services } = call;
      const view = await awaitView(c, services, await startInstruction(services, await submissionOf(call)));
      return c.json(view, statusAfterWait(c, view.status !== 'planning'));
    },
  }),
  route({
    method: 'GET',
    path: '/v1/instructions/:id',
    summary: 'Read what became of an instruction',
    roles: ['agent', 'approver', 'owner'],
    headers: PREFER,
    replies: { 200: instructionViewSchema },
    async handle({ c, services, caller, id }) {
      const stored = await findInstruction(services.db.sql, id);
      if (!stored || !(await canReach(services, caller, stored.agentId))) throw notFound('instruction');
      return c.json(await awaitView(c, services, stored));
    },
  }),
  route({
    method: 'GET',
    path: '/v1/intents/:id/instruction',
    summary: 'The instruction and context that a model proposed an intent from',
    roles: ['approver', 'owner'],
    replies: { 200: sourceViewSchema },
    async handle({ c, services, caller, id }) {
      const stored = await instructionOf(services.db.sql, await reachIntent(services, caller, id));
      if (!stored) throw notFound('instruction');
      return c.json({
        id: stored.id,
        instruction: stored.request.instruction,
        context: stored.request.context,
      });
    },
  }),
];
