import { underNoRequest } from '../core/trace.ts';
import type { Database } from '../db/database.ts';
import { isDatabaseUnavailable } from '../db/unavailable.ts';
import { type Services, SYSTEM } from './services.ts';
import { changeAgent, type UnitOfWork, type UnitOptions } from './unit-of-work.ts';

// A ledger ends many payments of one agent at once, and frees their lanes for as many more. They would only
// queue for the agent's lock, so the steps that come while one transaction runs share the next.

const MAX_GROUP = 100;
/** About as many as a ledger holds. */
const MAX_INTENTS = 1_100;
/** Nothing beside a ledger's five seconds, and long enough for the steps that one ledger sets off to meet. */
const GATHER_MS = 10;

interface Step {
  intentIds: string[];
  sending: boolean;
  work(unit: UnitOfWork): Promise<unknown>;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

function takeGroup(line: Step[]): Step[] {
  let intents = 0;
  const fitting = line
    .slice(0, MAX_GROUP)
    .filter(({ intentIds }) => (intents += intentIds.length) <= MAX_INTENTS);
  return line.splice(0, Math.max(fitting.length, 1));
}

const lines = new WeakMap<Database, Map<string, Step[]>>();

async function commit(
  services: Services,
  agentId: string,
  steps: Step[],
  committed?: () => void,
): Promise<void> {
  async function runAll(unit: UnitOfWork): Promise<unknown[]> {
    unit.afterCommit(async () => committed?.());
    await unit.locked.lockIntents(steps.flatMap(({ intentIds }) => intentIds));
    const results = [];
    for (const step of steps) results.push(await step.work(unit));
    return results;
  }
  try {
    const results = await changeAgent(services, agentId, SYSTEM, runAll, {
      sending: steps.some(({ sending }) => sending),
    });
    for (const [index, step] of steps.entries()) step.resolve(results[index]);
  } catch (error) {
    // One step's fault must not be the others'.
    if (steps.length > 1 && !isDatabaseUnavailable(error))
      for (const step of steps) await commit(services, agentId, [step]);
    else for (const step of steps) step.reject(error);
  }
}

/** As `changeAgent`, with these intents locked. `work` may run twice, so it must do nothing but through `unit`. */
export function inGroup<Result>(
  services: Services,
  agentId: string,
  intentIds: string[],
  work: (unit: UnitOfWork) => Promise<Result>,
  { sending = false }: UnitOptions = {},
): Promise<Result> {
  const byAgent = lines.get(services.db) ?? new Map<string, Step[]>();
  lines.set(services.db, byAgent);
  async function drain(line: Step[]): Promise<void> {
    while (line.length > 0) {
      // A stop cuts this short, and the commit then fails or not as any other would.
      await services.runtime.sleep(GATHER_MS).catch(() => {});
      // The next group does not wait for this one's messages to be sent.
      await new Promise<void>((next) => void commit(services, agentId, takeGroup(line), next).then(next));
    }
    byAgent.delete(agentId);
  }
  return new Promise((resolve, reject) => {
    const line = byAgent.get(agentId) ?? [];
    line.push({ intentIds, sending, work, resolve, reject });
    if (byAgent.has(agentId)) return;
    byAgent.set(agentId, line);
    void underNoRequest(() => drain(line));
  });
}
