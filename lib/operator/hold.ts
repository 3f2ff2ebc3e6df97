import { Refusal } from '../core/refusal.ts';
import { lockDeployment, lockKillSwitch, readDeployment, recordForDeployment } from '../db/deployment.ts';
import { announceToAll } from '../webhooks/outbox.ts';
import type { Services } from '../pipeline/services.ts';
import { hurryQueued } from '../pipeline/wake.ts';
import type { Actor } from '../db/chain.ts';
import { and, eq, isNull } from 'drizzle-orm';
import { attempts } from '../db/schema/attempts.ts';
import { intents } from '../db/schema/intents.ts';

export interface Hold {
  engaged: boolean;
  /** `HOLD=true`, which only a change of settings lifts. */
  bySetting: boolean;
  reason: string | null;
  since: string | null;
  liveEnvelopes: number;
  queued: number;
}

export async function readHold({ db, config }: Services): Promise<Hold> {
  const { heldSince, holdReason } = await readDeployment(db.sql);
  return {
    engaged: config.held || heldSince !== null,
    bySetting: config.held,
    reason: holdReason,
    since: heldSince?.toISOString() ?? null,
    liveEnvelopes: await db.sql.$count(
      attempts,
      and(isNull(attempts.outcome), eq(attempts.type, 'envelope')),
    ),
    queued: await db.sql.$count(intents, eq(intents.status, 'queued')),
  };
}

/** Once a hold has committed, no envelope is stored: it takes the lock that the kill switch does. */
export async function setHold(
  services: Services,
  actor: Actor,
  engaged: boolean,
  reason: string | null,
): Promise<void> {
  if (!engaged && services.config.held) {
    throw new Refusal(409, 'held_by_setting', 'The setting HOLD=true holds the pipeline. Remove it first.');
  }
  const event = engaged ? 'hold.engaged' : 'hold.released';
  const announce = await services.db.transaction(async (tx) => {
    await lockKillSwitch(tx);
    const { heldSince, now } = await lockDeployment(tx);
    await recordForDeployment(
      tx,
      actor,
      { event, details: { reason } },
      engaged ? { heldSince: heldSince ?? now, holdReason: reason } : { heldSince: null, holdReason: null },
    );
    return announceToAll(services, tx, event);
  });
  services.log.warn(event);
  if (!engaged) await hurryQueued(services);
  await announce();
}
