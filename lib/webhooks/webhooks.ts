import { and, eq, gt, isNull, type SQL, sql } from 'drizzle-orm';
import * as z from 'zod';
import { notFound, Refusal } from '../core/refusal.ts';
import { newWebhookSecret } from './sign.ts';
import { targetProblem } from './notifier/target.ts';
import { inSeconds, NOW, one, type Sql } from '../db/database.ts';
import { recordForDeployment } from '../db/deployment.ts';
import { deliveries, type Delivery, type Webhook, webhooks } from './tables.ts';
import type { Services } from '../pipeline/services.ts';
import type { Actor } from '../db/chain.ts';
import { newWebhookSchema } from '../wire/webhooks.ts';
import { type Page, type PageRequest, selectPage } from '../db/page.ts';
import { assertKeyInUse, encryptTarget, type Target } from './encryption.ts';
import { announce } from './outbox.ts';

const MAX_PER_OWNER = 10;
/** A deleted webhook is still sent to, so adding and deleting must not be a way around the limit. */
const MAX_ADDED_PER_HOUR = 50;

export const ownedBy = (ownerId: string): SQL | undefined =>
  and(eq(webhooks.ownerId, ownerId), isNull(webhooks.removedAt));

export async function createWebhook(
  services: Services,
  ownerId: string,
  { format, events, ...given }: z.output<typeof newWebhookSchema>,
): Promise<{ webhook: Webhook; target: Target }> {
  const url = new URL(given.url);
  const problem = targetProblem(url, services.webhooks?.allowPrivateTargets === true);
  if (problem !== null) throw new Refusal(400, 'invalid_request', `url: ${problem}`);
  const id = services.runtime.newId('whk');
  const key = await services.encryptionKey();
  const target = { url: url.href, secret: newWebhookSecret() };
  const webhook = await services.db.transaction(async (tx) => {
    // There is no row to lock, and simultaneous requests must not pass these checks together.
    await tx.execute(sql`select pg_advisory_xact_lock(hashtext('webhooks'))`);
    await assertKeyInUse(tx, key);
    if ((await tx.$count(webhooks, ownedBy(ownerId))) >= MAX_PER_OWNER)
      throw new Refusal(
        409,
        'too_many_webhooks',
        `An owner may have ${MAX_PER_OWNER} webhooks. Delete one first.`,
      );
    const recent = and(eq(webhooks.ownerId, ownerId), gt(webhooks.createdAt, inSeconds(-3600)));
    if ((await tx.$count(webhooks, recent)) >= MAX_ADDED_PER_HOUR)
      throw new Refusal(409, 'too_many_webhooks', `An owner may add ${MAX_ADDED_PER_HOUR} webhooks an hour.`);
    const row = {
      id,
      ownerId,
      ...encryptTarget(key, { id, ownerId }, target),
      format,
      events,
      createdAt: NOW,
    };
    return one(await tx.insert(webhooks).values(row).returning());
  });
  services.log.info('webhook_created', { webhookId: id, ownerId });
  return { webhook, target };
}

/** Its last delivery tells of this, and those that are pending still go out. The sweeper then erases it. */
export async function deleteWebhook(
  services: Services,
  actor: Actor,
  ownerId: string,
  id: string,
): Promise<void> {
  const thisOne = and(eq(webhooks.id, id), ownedBy(ownerId));
  const send = await services.db.transaction(async (tx) => {
    const found = await tx.select({ id: webhooks.id }).from(webhooks).where(thisOne).for('no key update');
    if (found.length === 0) throw notFound('webhook');
    await recordForDeployment(tx, actor, { event: 'webhook.removed', details: { webhookId: id, ownerId } });
    const data = { webhookId: id, removedBy: actor.subject };
    const tell = await announce(services, tx, 'webhook.removed', data, thisOne);
    await tx.update(webhooks).set({ removedAt: NOW }).where(thisOne);
    return tell;
  });
  services.log.info('webhook_deleted', { webhookId: id, ownerId });
  await send();
}

export const listWebhooks = (db: Sql, ownerId: string, page: PageRequest): Promise<Page<Webhook>> =>
  selectPage(db, webhooks, ownedBy(ownerId), page);

export async function listDeliveries(
  db: Sql,
  ownerId: string,
  webhookId: string,
  page: PageRequest & { status?: Delivery['status'] | undefined },
): Promise<Page<Delivery>> {
  if ((await db.$count(webhooks, and(eq(webhooks.id, webhookId), ownedBy(ownerId)))) === 0)
    throw notFound('webhook');
  const inStatus = page.status && eq(deliveries.status, page.status);
  return selectPage(db, deliveries, and(eq(deliveries.webhookId, webhookId), inStatus), page);
}
