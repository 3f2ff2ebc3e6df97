import { inArray, type SQL, sql } from 'drizzle-orm';
import { IDENTITY, INCARNATION, POSITION, readBeat } from '../db/beat.ts';
import type { Actor } from '../db/chain.ts';
import { one } from '../db/database.ts';
import { lockDeployment, lockKillSwitch, recordForDeployment } from '../db/deployment.ts';
import { agents } from '../db/schema/agents.ts';
import { attempts } from '../db/schema/attempts.ts';
import { deployment, type StoredBeat } from '../db/schema/deployment.ts';
import { UNFINISHED } from '../db/schema/intents.ts';
import { announceHold } from '../operator/hold.ts';
import { type Services, SYSTEM, type WorkerServices } from '../pipeline/services.ts';
import { hint, resumeQueued } from '../pipeline/wake.ts';
import { beatSchema, type SignedMessage } from '../queue/messages.ts';

// The database and the signer's memory share a token, which changes whenever the database has. A new one is
// made only once the last is confirmed, so a database that has lost nothing always knows what the memory holds.

export const WORK_LOST = 'The database is a restored copy: the signer has seen work that it has not.';
const BOTH_LOST = 'The database is a copy, and the signer’s memory cannot say whether it is up to date.';

/** Tokens keep the first that their memory took, so a memory that began after the backup is known to lack some of it. */
const FIRST_TOKEN = /^[^_]*_[^_]*/;
const firstOf = (token: string | null): string => (token && FIRST_TOKEN.exec(token)?.[0]) ?? 'beat';

const isToken = (token: string): SQL => sql`beat ->> 'token' = ${token}`;

/** Sends the token to the signer: a new one, if anything has happened since the last, a restart included. */
export async function sendBeat({ db, sign, runtime }: WorkerServices): Promise<void> {
  const newToken = (): string => runtime.newId('beat');
  const next = sql`substring(beat ->> 'token' from ${FIRST_TOKEN.source}::text) || ${runtime.newId('')}::text`;
  await db.sql.update(deployment).set({
    beat: sql`beat || jsonb_build_object('token', ${next}, 'position', ${POSITION}, 'madeIn', ${INCARNATION})`,
  }).where(sql`beat -> 'token' = beat -> 'previous'
      and ((beat ->> 'position')::bigint <> ${POSITION} or beat ->> 'madeIn' is distinct from ${INCARNATION})`);
  const beat = await readBeat(db.sql, newToken);
  if (beat) await sign.send({ v: 1, kind: 'beat', beat: beatSchema.parse(beat) });
}

/** The clock may be behind the one that made them. */
const LAST_OPENED = sql`(select max(created_at) from intents where agent_id = agents.id and ${UNFINISHED})`;

interface Finding {
  reason: string;
  witnessed: boolean;
  /** It stands only while the database has this token, and the memory holds `kept`. */
  answer?: { token: string; kept: string | null };
  excused?: string[] | undefined;
}

/** Holds the deployment and each agent, and takes the memory's token, so that the lost database gets no more signatures. */
export async function declareRestore(services: Services, actor: Actor, finding: Finding): Promise<void> {
  const { reason, witnessed, answer, excused } = finding;
  const announce = await services.db.transaction(async (tx) => {
    await tx
      .select({ id: agents.id })
      .from(agents)
      .orderBy(sql`id collate "C"`)
      .for('no key update');
    await lockKillSwitch(tx);
    const { beat, heldSince, now } = await lockDeployment(tx);
    if (answer && beat?.token !== answer.token) return null;
    await tx.update(agents).set({
      unreconciledSince: sql`greatest(${now.toISOString()}::timestamptz, ${LAST_OPENED})`,
      version: sql`version + 1`,
    });
    const takeOver = answer && { token: services.runtime.newId(firstOf(answer.kept)), previous: answer.kept };
    await recordForDeployment(
      tx,
      actor,
      { event: 'reconcile.started', details: { reason } },
      {
        heldSince: heldSince ?? now,
        holdReason: reason,
        restore: { reason, witnessed, at: now.getTime(), fenced: beat === null, released: false },
        beat: beat && { ...beat, ...takeOver, excused: excused ?? beat.excused },
      },
    );
    return announceHold(services, tx, actor, reason);
  });
  if (!announce) return;
  services.log.error('restore_detected', { reason });
  services.metrics('Restored', 1);
  await hint(services, { v: 1, kind: 'witness' });
  await announce();
}

/** A request may have left before the token changed, so an answer counts only while the token is the database's. */
export async function acceptBeat(
  services: Services,
  { beat: { token }, kept, lastAttemptIds = [] }: Extract<SignedMessage, { kind: 'beat' }>,
): Promise<void> {
  const db = services.db.sql;
  const { beat, restore, identity, incarnation } = one(
    await db
      .select({
        beat: deployment.beat,
        restore: deployment.restore,
        identity: IDENTITY,
        incarnation: INCARNATION,
      })
      .from(deployment),
  );
  if (beat?.token !== token) return;
  const answer = { token, kept };
  const change = (changes: Partial<StoredBeat>): SQL =>
    sql`beat || ${JSON.stringify({ ...changes, identity })}::text::jsonb`;

  if (kept === null && beat.identity === identity) {
    services.log.error('signer_memory_lost');
    const fresh = change({ token: services.runtime.newId('beat'), previous: null });
    await db.update(deployment).set({ beat: fresh }).where(isToken(token));
    return hint(services, { v: 1, kind: 'witness' });
  }
  if (kept !== token) {
    const reason = kept === null ? BOTH_LOST : WORK_LOST;
    return declareRestore(services, SYSTEM, {
      reason,
      witnessed: kept !== null && firstOf(kept) === firstOf(beat.previous),
      answer,
    });
  }

  const expected = lastAttemptIds.filter((id) => !beat.excused?.includes(id));
  const isLost =
    expected.length > 0 && (await db.$count(attempts, inArray(attempts.id, expected))) < expected.length;
  if (isLost && restore?.fenced !== false)
    return declareRestore(services, SYSTEM, {
      reason: WORK_LOST,
      witnessed: true,
      answer,
      excused: lastAttemptIds,
    });
  const confirmed = change({
    previous: token,
    confirmedIn: beat.madeIn,
    ...(isLost && { excused: lastAttemptIds }),
  });
  const changed = await db
    .update(deployment)
    .set({
      beat: sql`${confirmed} || jsonb_build_object('answers', (beat ->> 'answers')::bigint + 1)`,
      restore: sql`restore || '{"fenced": true}'`,
    })
    // Of answers that race to be the first in this incarnation, one wakes what waited.
    .where(
      sql`${isToken(token)} and beat ->> 'confirmedIn' is not distinct from ${beat.confirmedIn ?? null}::text`,
    )
    .returning({ single: deployment.single });
  if (changed.length === 0) return;
  // An answer to an older token may have waited in the queue since before a restore.
  if (beat.madeIn !== incarnation) await hint(services, { v: 1, kind: 'witness' });
  else if (beat.confirmedIn !== incarnation) await resumeQueued(services);
}
