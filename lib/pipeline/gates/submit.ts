import { one } from '../../db/database.ts';
import type { Attempt, Envelope } from '../../db/schema/attempts.ts';
import { planOf } from '../../kinds/kinds.ts';
import { Follower } from '../../settlement/follower.ts';
import { readSituation } from '../intent-state.ts';
import type { WorkerServices } from '../services.ts';
import { stopOn } from '../stop.ts';
import { hint, wake } from '../wake.ts';
import { recordProof } from './record.ts';

// Gate 7. An envelope is sent here, an entry by its seller, and the follower awaits the proof of either.

const followers = new WeakMap<WorkerServices, Follower>();

/** A stop cannot recall what a node already has, but nothing is offered again while it lasts. */
async function mayResend({ db }: WorkerServices, { intentIds }: Envelope): Promise<boolean> {
  const situation = await readSituation(db.sql, one(intentIds));
  if (!situation || planOf(situation.intent.intent).handover) return false;
  return !stopOn(situation, situation.intent.intent);
}

export function followerOf(services: WorkerServices): Follower {
  const follower =
    followers.get(services) ??
    new Follower(services, {
      mayResend: (envelope) => mayResend(services, envelope),
      async askAgain({ intentIds }) {
        const situation = await readSituation(services.db.sql, one(intentIds));
        if (situation?.intent.status === 'signing') await wake(services, situation.intent.id);
      },
      record: (attempt, proof) => recordProof(services, attempt, proof),
      handOver: () => hint(services, { v: 1, kind: 'follow' }),
    });
  followers.set(services, follower);
  return follower;
}

export async function startFollowing(services: WorkerServices): Promise<void> {
  if (!followerOf(services).nudge()) await hint(services, { v: 1, kind: 'follow' });
}

export async function submit(services: WorkerServices, attempt: Attempt): Promise<void> {
  if (attempt.type === 'envelope' && attempt.signedXdr !== null)
    await followerOf(services).send(attempt, attempt.signedXdr);
}
