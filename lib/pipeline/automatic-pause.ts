import { taskIdOf } from '../budgets/tasks.ts';
import type { Failure } from '../core/status.ts';
import type { LockedAgent } from './locked-agent.ts';
import type { ActivityEvent } from '../db/chain.ts';
import type { UnitOfWork } from './unit-of-work.ts';
import { pausedAfter } from './pause.ts';
import { countTaskFailure, forgetTaskFailures } from './task-ends.ts';
import { SYSTEM } from './services.ts';
import { hurryQueued } from './wake.ts';

type Sender = { keyId: string | null };

/** An agent that keeps failing is broken or under attack, so it is paused until its owner has looked. */
export async function countFailure(unit: UnitOfWork, sender?: Sender): Promise<void> {
  const { locked } = unit;
  const taskId = sender && taskIdOf(sender);
  if (taskId) return countTaskFailure(locked, taskId);
  if (locked.agent.standing !== 'active') return;
  const failures = locked.agent.failures + 1;
  const { haltAfterFailures } = await locked.policy();
  await locked.changeAgent({ failures });
  if (haltAfterFailures !== null && failures >= haltAfterFailures)
    await pauseAutomatically(unit, { error: await pausedAfter(locked, failures), details: { failures } });
}

/** Pauses an active agent for `why.error`, which the agent, its owner and their webhooks are then told. */
export async function pauseAutomatically(
  unit: UnitOfWork,
  why: Omit<ActivityEvent, 'event'> & { error: Failure },
): Promise<void> {
  const { locked, services } = unit;
  const { standing } = locked.agent;
  if (standing === 'deactivated') return;
  // Drift is shown even on an agent that was paused already, or its owner would resume it unawares.
  await locked.changeAgent({ standing: 'paused', pause: why.error });
  if (standing === 'paused') return;
  locked.record({ event: 'agent.halted', ...why }, SYSTEM);
  unit.afterCommit(() => hurryQueued(services, locked.agent.id));
}

export async function forgetFailures(locked: LockedAgent, sender: Sender): Promise<void> {
  const taskId = taskIdOf(sender);
  if (taskId) return forgetTaskFailures(locked, taskId);
  if (locked.agent.failures > 0) await locked.changeAgent({ failures: 0 });
}
