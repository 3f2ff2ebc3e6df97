import {
  and,
  count,
  eq,
  inArray,
  isNotNull,
  isNull,
  lt,
  lte,
  min,
  ne,
  notExists,
  or,
  type SQL,
  sql,
} from 'drizzle-orm';
import type { Failure } from '../core/status.ts';
import { notFound, Refusal } from '../core/refusal.ts';
import { type NotifyReply, notifyReplySchema } from '../queue/notifications.ts';
import type { MessageHandler } from '../queue/queue.ts';
import { addSeconds, inSeconds, NOW, type Sql } from '../db/database.ts';
import { deliveries, type Delivery, UNANSWERED, type Webhook, webhooks } from './tables.ts';
import { eachAlone } from '../core/each-alone.ts';
import type { Services } from '../pipeline/services.ts';
import { targetReader } from './encryption.ts';
import { adjustPace, IS_WARNING, isNotifierBehind, restoreFullPace } from './pace.ts';

const HOUR = 3600;

/** The pause after each failed attempt, as the Standard Webhooks specification suggests. */
const RETRY_SECONDS = [5, 300, 1800, 2 * HOUR, 5 * HOUR, 10 * HOUR, 14 * HOUR, 20 * HOUR, 24 * HOUR];
const MAX_ATTEMPTS = RETRY_SECONDS.length + 1;
const ANSWER_SECONDS = 60;
const KEY_RETRY_SECONDS = 5;
const MAX_PER_SWEEP = 200;
const MAX_PURGED_PER_SWEEP = 5000;
const KEEP_SECONDS = 30 * 24 * HOUR;

const NO_STATUS: Record<Exclude<NotifyReply['outcome'], number>, string> = {
  refused: 'The target is not a public https address.',
  redirect: 'The receiver answered with a redirect, which is never followed.',
  timeout: 'The receiver did not answer in time.',
  unreachable: 'The receiver could not be reached, or its certificate is not valid.',
  too_large: 'The receiver sent too much.',
};
const NO_REPORT: Failure = {
  code: 'notifier_silent',
  message: 'The notifier never reported on the last attempt.',
};
const DISABLED: Failure = { code: 'gone', message: 'The receiver answered 410, so the webhook is disabled.' };
const UNREADABLE: Failure = {
  code: 'unreadable',
  message: 'The webhook cannot be decrypted. This waits until the right encryption key is back.',
};

type Schedule = Pick<Delivery, 'status' | 'attempts' | 'dueAt'>;

export interface Attempt {
  webhook: Webhook;
  delivery: Pick<Delivery, 'id' | 'attempts' | 'body'>;
}

const stillAt = (id: string, attempt: number): SQL | undefined =>
  and(eq(deliveries.id, id), eq(deliveries.status, 'pending'), eq(deliveries.attempts, attempt));

/** An attempt is counted before it is made, so one that is lost is followed by the next. */
const startAttempt = (attempts: number, now: Date): Schedule => ({
  status: 'pending',
  attempts,
  dueAt: addSeconds(now, Math.max(ANSWER_SECONDS, RETRY_SECONDS[attempts - 1] ?? 0)),
});

/** With no attempt counted, it is left to the sweeper. So is all that goes to an overloaded receiver. */
export function firstAttempt({ pace, pausedUntil }: Webhook, now: Date, atOnce: boolean): Schedule {
  if (atOnce && pace === null && !(pausedUntil && pausedUntil > now)) return startAttempt(1, now);
  return { status: 'pending', attempts: 0, dueAt: pausedUntil && pausedUntil > now ? pausedUntil : now };
}

export async function sendAttempts(services: Services, attempts: Attempt[]): Promise<void> {
  const counted = attempts.filter(({ delivery }) => delivery.attempts > 0);
  if (counted.length === 0) return;
  const { db, notify, runtime } = services;
  const [{ signedHeaders }, targetOf] = await Promise.all([import('./sign.ts'), targetReader(services)]);
  await eachAlone(counted, async ({ webhook, delivery: { id, attempts: attempt, body } }) => {
    const target = targetOf(webhook);
    if (target) {
      const headers = signedHeaders(target.secret, id, new Date(runtime.now()), body);
      return notify?.send({ v: 1, deliveryId: id, attempt, url: target.url, headers, body });
    }
    // The attempt is given back, so that a lost key loses no event.
    await db.sql
      .update(deliveries)
      .set({ attempts: attempt - 1, lastError: UNREADABLE, dueAt: inSeconds(KEY_RETRY_SECONDS) })
      .where(stillAt(id, attempt));
  });
}

async function giveUp(db: Sql, which: SQL | undefined, lastError: Failure): Promise<void> {
  await db.update(deliveries).set({ status: 'failed', dueAt: null, lastError }).where(which);
}

/** Of several sweepers, the one whose update still finds the row due makes the attempt. */
async function takeDue(db: Sql, webhook: Webhook, most: number): Promise<Attempt[]> {
  const due = await db
    .select({ id: deliveries.id, attempts: deliveries.attempts, isWarning: IS_WARNING, now: NOW })
    .from(deliveries)
    .where(and(eq(deliveries.webhookId, webhook.id), lte(deliveries.dueAt, NOW)))
    // The newest warning first: old ones can be redelivered without end.
    .orderBy(sql`case when ${IS_WARNING} then ${deliveries.serial} end desc nulls last`, deliveries.dueAt)
    .limit(Math.min(most, webhook.pace ?? most));
  // What is sent together races for the little that an overloaded receiver takes.
  const warningsAlone = webhook.pace !== null && due[0]?.isWarning === true;
  const taken: Attempt[] = [];
  for (const { id, attempts, isWarning, now } of due) {
    if (warningsAlone && !isWarning) break;
    const stillDue = and(stillAt(id, attempts), lte(deliveries.dueAt, NOW));
    if (webhook.status === 'disabled') await giveUp(db, stillDue, DISABLED);
    else if (attempts >= MAX_ATTEMPTS) await giveUp(db, stillDue, NO_REPORT);
    else {
      const [delivery] = await db
        .update(deliveries)
        .set(startAttempt(attempts + 1, now))
        .where(stillDue)
        .returning();
      if (delivery) taken.push({ webhook, delivery });
    }
  }
  return taken;
}

/** Each webhook gets an even share of the sweep, so that one's backlog holds up no other. */
export async function retryDeliveries(services: Services): Promise<void> {
  const db = services.db.sql;
  await restoreFullPace(db);
  const waiting = await db
    .select({ webhook: webhooks, backlog: count() })
    .from(deliveries)
    .innerJoin(webhooks, eq(webhooks.id, deliveries.webhookId))
    .where(and(lte(deliveries.dueAt, NOW), or(isNull(webhooks.pausedUntil), lte(webhooks.pausedUntil, NOW))))
    .groupBy(webhooks.id)
    .orderBy(min(deliveries.dueAt))
    .limit(MAX_PER_SWEEP);
  const taken: Attempt[] = [];
  for (const [place, { webhook }] of waiting.toSorted((a, b) => a.backlog - b.backlog).entries()) {
    const share = Math.floor((MAX_PER_SWEEP - taken.length) / (waiting.length - place));
    taken.push(...(await takeDue(db, webhook, share)));
  }
  await sendAttempts(services, taken);
}

export async function purgeDeliveries({ db }: Services): Promise<void> {
  const pending = db.sql
    .select({ id: deliveries.id })
    .from(deliveries)
    .where(and(eq(deliveries.webhookId, webhooks.id), isNotNull(deliveries.dueAt)));
  const finished = or(notExists(pending), lt(webhooks.removedAt, inSeconds(-KEEP_SECONDS)));
  await db.sql.delete(webhooks).where(and(isNotNull(webhooks.removedAt), finished));

  const old = db.sql
    .select({ id: deliveries.id })
    .from(deliveries)
    .where(and(lt(deliveries.createdAt, inSeconds(-KEEP_SECONDS)), isNull(deliveries.dueAt)))
    .limit(MAX_PURGED_PER_SWEEP)
    .for('update', { skipLocked: true });
  await db.sql.delete(deliveries).where(inArray(deliveries.id, old));
}

/** Starts its attempts afresh, under the same `webhook-id`. */
export async function redeliver(services: Services, ownerId: string, id: string): Promise<Delivery> {
  const db = services.db.sql;
  const [found] = await db
    .select({ webhook: webhooks, delivery: deliveries, now: NOW })
    .from(deliveries)
    .innerJoin(webhooks, eq(webhooks.id, deliveries.webhookId))
    .where(and(eq(deliveries.id, id), eq(webhooks.ownerId, ownerId), isNull(webhooks.removedAt)));
  if (!found) throw notFound('delivery');
  if (found.webhook.status === 'disabled')
    throw new Refusal(409, 'webhook_disabled', `${DISABLED.message} Add a new one.`);
  const [delivery] = await db
    .update(deliveries)
    .set({ ...firstAttempt(found.webhook, found.now, !(await isNotifierBehind(db))), lastError: null })
    .where(and(eq(deliveries.id, id), sql`not (${UNANSWERED})`))
    .returning();
  // It is on its way already. Asking again and again must not flood the receiver.
  if (!delivery) return found.delivery;
  await sendAttempts(services, [{ webhook: found.webhook, delivery }]);
  return delivery;
}

/** For the queue on which the notifier answers. A late failure undoes no success and no later attempt. */
export function createNotifyReplyHandler({ db: { sql: db } }: Services): MessageHandler {
  return async (message) => {
    const reply = notifyReplySchema.safeParse(message).data;
    if (!reply) throw new Error('The message is malformed, or of a version that this release cannot read.');
    const { deliveryId, attempt, outcome, retryAfterSeconds = 0 } = reply;
    await adjustPace(db, reply);
    const thisOne = eq(deliveries.id, deliveryId);
    if (typeof outcome === 'number' && outcome < 300) {
      await db.update(deliveries).set({ status: 'delivered', dueAt: null, lastError: null }).where(thisOne);
      return;
    }
    if (outcome === 410) {
      const itsWebhook = db.select({ id: deliveries.webhookId }).from(deliveries).where(thisOne);
      await db.update(webhooks).set({ status: 'disabled' }).where(inArray(webhooks.id, itsWebhook));
      return giveUp(db, and(thisOne, ne(deliveries.status, 'delivered')), DISABLED);
    }
    const lastError =
      typeof outcome === 'number'
        ? { code: 'bad_status', message: `The receiver answered ${outcome}.` }
        : { code: outcome, message: NO_STATUS[outcome] };
    const current = stillAt(deliveryId, attempt);
    const pause = RETRY_SECONDS[attempt - 1];
    if (pause === undefined) return giveUp(db, current, lastError);
    await db
      .update(deliveries)
      .set({ lastError, dueAt: inSeconds(Math.max(pause, retryAfterSeconds)) })
      .where(current);
  };
}
