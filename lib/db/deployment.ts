import { sql } from 'drizzle-orm';
import { UNCONFIRMED } from './beat.ts';
import { type ActivityEvent, type Actor, DEPLOYMENT_CHAIN, extendChain } from './chain.ts';
import { NOW, one, type Sql } from './database.ts';
import { activity } from './schema/activity.ts';
import { type Deployment, deployment } from './schema/deployment.ts';

// `deployment_state()` shares it. An advisory lock queues fairly. With row locks, a stream of payments could starve the kill switch.
const KILL_SWITCH_LOCK = sql.raw('7002');

/** Waits for every transaction that is moving an intent into `signing` or `submitted`. */
export async function lockKillSwitch(tx: Sql): Promise<void> {
  await tx.execute(sql`select pg_advisory_xact_lock(${KILL_SWITCH_LOCK})`);
}

export async function readDeployment(db: Sql): Promise<Deployment & { now: Date; unconfirmed: boolean }> {
  const { stored, ...rest } = one(
    await db.select({ stored: deployment, now: NOW, unconfirmed: UNCONFIRMED }).from(deployment),
  );
  return { ...stored, ...rest };
}

/** Whether the database may be a restored one, or the operator wants it treated so. */
export const isOnHold = (
  config: { held: boolean },
  { heldSince, unconfirmed }: { heldSince: Date | null; unconfirmed: boolean },
): boolean => config.held || heldSince !== null || unconfirmed;

export async function lockDeployment(tx: Sql): Promise<Deployment & { now: Date }> {
  await tx.select({ single: deployment.single }).from(deployment).for('update');
  // In a statement of its own, so that the time is not from before the wait.
  return readDeployment(tx);
}

/** Appends to the deployment's own chain, together with any changes to its row. */
export async function recordForDeployment(
  tx: Sql,
  actor: Actor,
  event: ActivityEvent,
  changes: Partial<Deployment> = {},
): Promise<void> {
  const { now, chainLength, chainHead } = await lockDeployment(tx);
  const end = { chainLength, chainHead };
  const record = extendChain(end, {
    ...event,
    agentId: null,
    ownerId: null,
    actor: { role: actor.role, subject: actor.subject },
    time: now.toISOString(),
  });
  await tx.insert(activity).values({ chain: DEPLOYMENT_CHAIN, sequence: record.sequence, record });
  await tx.update(deployment).set({ ...changes, ...end });
}

/** A database serves one network for good: its hashes, addresses and proofs mean nothing on another. */
export async function pinNetwork(db: Sql, passphrase: string): Promise<void> {
  const { network } = one(
    await db
      .update(deployment)
      .set({ networkPassphrase: sql`coalesce(network_passphrase, ${passphrase})` })
      .returning({ network: deployment.networkPassphrase }),
  );
  if (network !== passphrase) {
    throw new Error(
      `STELLAR_NETWORK: this database belongs to "${network}". Use another database or data folder.`,
    );
  }
}
