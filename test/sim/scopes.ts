import { and, eq, isNotNull } from 'drizzle-orm';
import { putSharedBudget } from '../../lib/agents/shared-budgets.ts';
import { apiKeys } from '../../lib/db/schema/keys.ts';
import type { Caller } from '../../lib/pipeline/caller.ts';
import type { Services } from '../../lib/pipeline/services.ts';
import { type ScopeLimits, scopeLimitsSchema } from '../../lib/policy/schema.ts';
import { startTask } from '../../lib/tasks/tasks.ts';
import { limitsFor, sharesBudget } from './policies.ts';
import { WINDOWS } from './scenario.ts';
import { must, OWNER, type Stage } from './stage.ts';
import type { Story } from './story.ts';

// Shared budgets and tasks. An agent's and a payee's limits are in its policy.

/** Every agent joins the second, which is under the first. */
const BUDGETS = {
  'parent budget': { name: 'company', parent: null },
  budget: { name: 'team', parent: 'company' },
};

function putBudget(scope: keyof typeof BUDGETS, limits: ScopeLimits) {
  const { name, parent } = BUDGETS[scope];
  return (services: Services) => putSharedBudget(services, OWNER.subject, OWNER, name, { limits, parent });
}

export async function makeBudgets(stage: Stage, { orders, scopes }: Story) {
  if (!sharesBudget(stage.scenario)) return;
  for (const scope of ['parent budget', 'budget'] as const) {
    const limits = limitsFor(stage.scenario, scope);
    const { id } = await must(stage, putBudget(scope, limits));
    scopes.push({ id, name: scope, limits, orders, since: 0 });
  }
}

/** Each agent gets a task and one under it, and its orders come from either, or from the agent itself. */
export async function startTasks(stage: Stage, { orders, scopes }: Story) {
  const { scenario, world } = stage;
  if (!scenario.limits.some(({ scope }) => scope.endsWith('task'))) return;
  for (const agentId of scenario.agentIds) {
    let caller: Caller = { role: 'agent', subject: `agent:${agentId}`, keyId: null };
    let within = orders.filter((order) => order.agentId === agentId);
    for (const name of ['parent task', 'task'] as const) {
      const limits = limitsFor(scenario, name);
      const { task } = await must(stage, (services) =>
        startTask(services, agentId, caller, { name, limits, expiresInSeconds: 7_200 }),
      );
      caller = { ...caller, keyId: task.id };
      const drawn = within.filter(() => world.random.chance(0.85));
      within = within.filter((order) => drawn.includes(order.batch?.[0] ?? order));
      for (const order of within) order.caller = caller;
      scopes.push({ id: task.id, name, limits, orders: within, since: 0 });
    }
  }
}

/** As its failures make it. */
export const taskHasEnded = ({ database }: Stage, { keyId }: Caller) =>
  database.aside(
    async ({ sql }) =>
      (await sql.$count(apiKeys, and(eq(apiKeys.id, keyId ?? ''), isNotNull(apiKeys.revokedAt)))) > 0,
  );

export async function tightenBudget({ world, purser, database }: Stage, { scopes }: Story) {
  const budget = scopes.find(({ name }) => name === 'budget');
  if (!budget) return;
  const tight = { [world.random.pick(WINDOWS)]: '15' };
  const limits = scopeLimitsSchema.parse(
    Object.fromEntries(Object.entries(budget.limits).map(([asset, set]) => [asset, { ...set, ...tight }])),
  );
  world.note('Events', 'shared budget is tightened', 'owner', JSON.stringify(limits));
  if ('value' in (await purser.api(putBudget('budget', limits))))
    scopes.push({ ...budget, limits, since: database.turnsEnded });
}
