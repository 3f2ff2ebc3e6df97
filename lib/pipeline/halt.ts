import type { Failure } from '../intent/record.ts';
import type { Books } from '../store/books.ts';
import type { Happening } from '../store/chain.ts';
import type { Change } from './change.ts';
import { pausedAfter } from './pause.ts';
import { hurryQueued } from './wake.ts';

/** An agent that keeps failing is broken or under attack, so it is paused until its owner has looked. */
export async function countFailure(change: Change): Promise<void> {
  const { books } = change;
  if (books.agent.standing !== 'active') return;
  const failures = books.agent.failures + 1;
  const { haltAfterFailures } = await books.policy();
  await books.changeAgent({ failures });
  if (haltAfterFailures !== null && failures >= haltAfterFailures)
    await halt(change, { error: await pausedAfter(books, failures), details: { failures } });
}

/** Pauses an active agent for `why.error`, which the agent, its owner and their webhooks are then told. */
export async function halt(
  change: Change,
  why: Omit<Happening, 'event'> & { error: Failure },
): Promise<void> {
  const { books, services } = change;
  const { standing } = books.agent;
  if (standing === 'deactivated') return;
  // Drift is shown even on an agent that was paused already, or its owner would resume it unawares.
  await books.changeAgent({ standing: 'paused', pause: why.error });
  if (standing === 'paused') return;
  books.record({ event: 'agent.halted', ...why });
  change.afterCommit(() => hurryQueued(services, books.agent.id));
}

export async function forgetFailures(books: Books): Promise<void> {
  if (books.agent.failures > 0) await books.changeAgent({ failures: 0 });
}
