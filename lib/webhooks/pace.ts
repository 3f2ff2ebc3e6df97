import { and, eq, inArray, isNotNull, lte, notExists, type SQL, sql } from 'drizzle-orm';
import { WARNINGS } from '../wire/events.ts';
import type { NotifyReply } from '../queue/notifications.ts';
import { inSeconds, NOW, one, type Sql } from '../db/database.ts';
import { deliveries, UNANSWERED, webhooks } from './tables.ts';

// A receiver that is overloaded is left alone for a while. Then only the sweeper sends to it, at a pace that
// each success raises and each overload halves, until its backlog is gone. Warnings go first, so that a
// flood of other events cannot keep one from it.

const OVERLOADED: NotifyReply['outcome'][] = [429, 502, 504, 'timeout'];
const DEFAULT_PAUSE_SECONDS = 5;
const FULL_PACE = 200;
const MAX_UNANSWERED = 1000;

export const IS_WARNING: SQL = inArray(deliveries.event, WARNINGS);

export async function adjustPace(
  db: Sql,
  { deliveryId, outcome, retryAfterSeconds }: NotifyReply,
): Promise<void> {
  const itsWebhook = inArray(
    webhooks.id,
    db.select({ id: deliveries.webhookId }).from(deliveries).where(eq(deliveries.id, deliveryId)),
  );
  if (typeof outcome === 'number' && outcome < 300) {
    await db
      .update(webhooks)
      .set({ pace: sql`nullif(pace + 1, ${FULL_PACE})` })
      .where(and(itsWebhook, isNotNull(webhooks.pace)));
  } else if (retryAfterSeconds !== undefined || OVERLOADED.includes(outcome)) {
    const until = inSeconds(retryAfterSeconds ?? DEFAULT_PAUSE_SECONDS);
    await db
      .update(webhooks)
      .set({ pace: sql`greatest(pace / 2, 1)`, pausedUntil: sql`greatest(paused_until, ${until})` })
      .where(itsWebhook);
  }
}

export async function restoreFullPace(db: Sql): Promise<void> {
  const itsOwn = eq(deliveries.webhookId, webhooks.id);
  const warnings = db
    .select({ id: deliveries.id })
    .from(deliveries)
    .where(and(itsOwn, isNotNull(deliveries.dueAt), IS_WARNING));
  const due = db
    .select({ id: deliveries.id })
    .from(deliveries)
    .where(and(itsOwn, lte(deliveries.dueAt, NOW)))
    .limit(FULL_PACE);
  await db
    .update(webhooks)
    .set({ pace: null })
    .where(
      and(
        isNotNull(webhooks.pace),
        lte(webhooks.pausedUntil, NOW),
        notExists(warnings),
        sql`(select count(*) from ${due} as due) <= ${webhooks.pace}`,
      ),
    );
}

/** Slow receivers could otherwise fill the notifier's queue, and a warning would wait behind it all. */
export async function isNotifierBehind(db: Sql): Promise<boolean> {
  const unanswered = db
    .select({ id: deliveries.id })
    .from(deliveries)
    .where(UNANSWERED)
    .limit(MAX_UNANSWERED);
  const { count } = one(
    await db.select({ count: sql`count(*)`.mapWith(Number) }).from(unanswered.as('some')),
  );
  return count >= MAX_UNANSWERED;
}
