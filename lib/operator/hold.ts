import { Refusal } from '../core/refusal.ts';
import { lockDeployment, lockKillSwitch, readDeployment, recordForDeployment } from '../db/deployment.ts';
import { announceToAll } from '../webhooks/outbox.ts';
import type { Services } from '../pipeline/services.ts';
import { hurryQueued } from '../pipeline/wake.ts';
import type { Actor } from '../db/chain.ts';
import { and, eq, isNotNull, isNull } from 'drizzle-orm';
import type { Sql } from '../db/database.ts';
import { agents } from '../db/schema/agents.ts';
import { attempts } from '../db/schema/attempts.ts';
import type { Deployment } from '../db/schema/deployment.ts';
import { intents } from '../db/schema/intents.ts';
import type { HoldView } from '../wire/operator.ts';

export async function readHold({ db, config }: Services): Promise<HoldView> {
  const { heldSince, holdReason, restore } = await readDeployment(db.sql);
  return {
    engaged: config.held || heldSince !== null,
    bySetting: config.held,
    restored: restore?.released === false,
    unreconciledAgents: restore ? await db.sql.$count(agents, isNotNull(agents.unreconciledSince)) : 0,
    reason: holdReason,
    since: heldSince?.toISOString() ?? null,
    liveEnvelopes: await db.sql.$count(
      attempts,
      and(isNull(attempts.outcome), eq(attempts.type, 'envelope')),
    ),
    queued: await db.sql.$count(intents, eq(intents.status, 'queued')),
  };
}

/** For a hold that this transaction has engaged. Returns the sends to make after it. */
export async function announceHold(
  services: Services,
  tx: Sql,
  actor: Actor,
  reason: string,
): Promise<() => Promise<void>> {
  await recordForDeployment(tx, actor, { event: 'hold.engaged', details: { reason } });
  return announceToAll(services, tx, 'hold.engaged');
}

/** Why Purser has held itself, until the operator releases it. */
export const restoreNotice = ({ restore }: Deployment): string | null =>
  restore?.released === false ? restore.reason : null;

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
    const { heldSince, restore, now } = await lockDeployment(tx);
    await recordForDeployment(
      tx,
      actor,
      { event, details: { reason } },
      engaged
        ? { heldSince: heldSince ?? now, holdReason: reason }
        : { heldSince: null, holdReason: null, restore: restore && { ...restore, released: true } },
    );
    return announceToAll(services, tx, event);
  });
  services.log.warn(event);
  if (!engaged) await hurryQueued(services);
  await announce();
}
