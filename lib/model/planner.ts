import { describeIssues } from '../core/refusal.ts';
import { leaveIfNewer } from '../core/newer-message.ts';
import { PlanError, toPlanError } from './failure.ts';
import { createAudit } from './guard/audit.ts';
import { createGuard, type GuardOptions } from './guard/guard.ts';
import { cleanOutput } from './guard/output.ts';
import { type PlanReply, planRequestSchema } from './messages.ts';
import { parsePlan, PLAN_JSON_SCHEMA } from './plan.ts';
import { buildPrompt } from './prompt.ts';
import type { ModelProvider } from './providers/provider.ts';

export interface PlannerOptions extends GuardOptions {
  provider: ModelProvider;
  replies: { send(reply: PlanReply): Promise<void> };
}

const addressedSchema = planRequestSchema.pick({ instructionId: true });

/** Answers each request with one reply. It throws, to be delivered again, when that cannot be sent. */
export function createPlanner({
  provider,
  replies,
  ...options
}: PlannerOptions): (message: unknown) => Promise<void> {
  const guard = createGuard(options);
  const audit = createAudit(options.log);

  async function answer(instructionId: string, message: unknown): Promise<PlanReply> {
    try {
      const request = planRequestSchema.safeParse(message);
      if (!request.success) {
        throw new PlanError(
          'invalid_plan_request',
          `The planner refused the request: ${describeIssues(request.error)}`,
        );
      }
      const plan = parsePlan(await provider.complete(buildPrompt(request.data, guard), PLAN_JSON_SCHEMA));
      const said = guard.cleanOutput(plan.message, 'model_output');
      audit('info', 'plan_made', { instructionId, proposals: plan.intents.length });
      return { v: 1, kind: 'planned', instructionId, proposals: plan.intents, message: said };
    } catch (error) {
      const failure = toPlanError(error);
      audit('warn', 'plan_failed', { instructionId, code: failure.code });
      return {
        v: 1,
        kind: 'failed',
        instructionId,
        code: failure.code,
        message: cleanOutput(failure.message),
      };
    }
  }

  return async (message) => {
    leaveIfNewer(message);
    const instructionId = addressedSchema.safeParse(message).data?.instructionId;
    if (instructionId === undefined) audit('error', 'plan_request_unreadable');
    else await replies.send(await answer(instructionId, message));
  };
}
