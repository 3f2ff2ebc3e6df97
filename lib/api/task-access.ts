import { taskIdOf } from '../budgets/tasks.ts';
import { Refusal } from '../core/refusal.ts';
import type { RequestContext } from '../http/context.ts';

/** Each of these confines a task's key to its own work. A route that is not listed refuses it. */
const OPEN_TO_TASKS: ReadonlySet<string> = new Set([
  'GET /v1/me',
  'GET /v1/agent-names',
  'GET /v1/agents/:id/budget',
  'GET /v1/agents/:id/balances',
  'GET /v1/agents/:id/payees',
  'POST /v1/agents/:id/intents',
  'POST /v1/agents/:id/intents/check',
  'POST /v1/agents/:id/payments',
  'GET /v1/agents/:id/intents',
  'GET /v1/intents/:id',
  'POST /v1/intents/:id/cancel',
  'POST /v1/agents/:id/batches',
  'POST /v1/agents/:id/batches/check',
  'GET /v1/batches',
  'GET /v1/batches/:id',
  'GET /v1/batches/:id/intents',
  'POST /v1/batches/:id/cancel',
  'POST /v1/batches/:id/retry',
  'POST /v1/agents/:id/tasks',
  'GET /v1/agents/:id/tasks',
  'GET /v1/tasks/:id',
  'DELETE /v1/tasks/:id',
  'POST /mcp',
  'GET /mcp',
  'DELETE /mcp',
]);

export function assertOpenToTask(
  caller: RequestContext,
  { method, path }: { method: string; path: string },
): void {
  if (taskIdOf(caller) !== null && !OPEN_TO_TASKS.has(`${method} ${path}`))
    throw new Refusal(
      403,
      'forbidden',
      'A task’s key may only pay, read its own intents and budget, and start tasks.',
    );
}

/** An agent's tasks share one rate limit, or it could have as many as it liked. */
export const rateKeyOf = (caller: RequestContext): string =>
  taskIdOf(caller) === null ? caller.credentialId : `tasks:${caller.agentIds?.join()}`;
