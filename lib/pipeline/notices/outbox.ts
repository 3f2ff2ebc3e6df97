import { and, eq, type SQL } from 'drizzle-orm';
import * as z from 'zod';
import type { AgentIntent } from '../../intent/schema.ts';
import { EVENT_TYPES, type EventType, type WebhookEvent } from '../../notify/events.ts';
import { slackMessage } from '../../notify/slack.ts';
import { describeError } from '../../platform/log.ts';
import type { Books } from '../../store/books.ts';
import type { ActivityRecord } from '../../store/chain.ts';
import type { Sql } from '../../store/database.ts';
import { readDeployment } from '../../store/deployment.ts';
import { deliveries, webhooks } from '../../store/schema/webhooks.ts';
import { sendAttempt, startAttempt } from './deliveries.ts';
import { recordsToTell } from '../people/attention.ts';
import type { Services } from '../services.ts';

/** One statement may have 65,535 parameters, and a deactivation may cancel any number of intents. */
const ROWS_PER_INSERT = 1000;
const MAX_SENT_AT_ONCE = 20;

const TYPE_OF_RECORD = new Map<string, EventType>(
  EVENT_TYPES.map((type) => [type === 'approval.requested' ? 'intent.awaiting_approval' : type, type]),
);

const detailsSchema = z
  .object({
    approvalId: z.string(),
    instructionId: z.string(),
    scheduleId: z.string(),
    policyChangeId: z.string(),
    effectiveAt: z.string(),
    loosens: z.array(z.string()),
  })
  .partial();

function toEvent(
  services: Services,
  { agent }: Books,
  type: EventType,
  record: ActivityRecord,
): WebhookEvent {
  const { sequence, intentId, intentHash } = record;
  const details = detailsSchema.parse(record.details ?? {});
  const publicUrl = services.webhooks?.publicUrl;
  return {
    type,
    timestamp: record.time,
    data: {
      agentId: agent.id,
      agentName: agent.name,
      sequence,
      intentId,
      intent: record.intent as AgentIntent | undefined,
      intentHash,
      rule: record.decision?.rule ?? undefined,
      txHash: record.txHash ?? undefined,
      error: record.error ?? undefined,
      ...details,
      approvalUrl: publicUrl && details.approvalId && `${publicUrl}/approvals/${details.approvalId}`,
    },
  };
}

type Send = () => Promise<void>;

/** Writes a delivery for each event that one of these webhooks asks for. */
async function enqueue(
  services: Services,
  tx: Sql,
  now: Date,
  events: WebhookEvent[],
  whose?: SQL,
): Promise<Send[]> {
  // The lock keeps a webhook that is being deleted from failing the change on the foreign key.
  const targets = await tx
    .select()
    .from(webhooks)
    .where(and(whose, eq(webhooks.status, 'active')))
    .for('key share');
  const wanted = events.flatMap((event) =>
    targets.flatMap((webhook) => (webhook.events?.includes(event.type) === false ? [] : { event, webhook })),
  );
  const made = wanted.map(({ event, webhook }, index) => ({
    webhook,
    row: {
      id: services.runtime.newId('msg'),
      webhookId: webhook.id,
      event: event.type,
      body: JSON.stringify(webhook.format === 'slack' ? slackMessage(event) : event),
      createdAt: now,
      // The caller waits for these sends, so the rest of a large batch is left to the sweeper.
      ...(index < MAX_SENT_AT_ONCE ? startAttempt(1, now) : { ...startAttempt(0, now), dueAt: now }),
    },
  }));
  for (let start = 0; start < made.length; start += ROWS_PER_INSERT)
    await tx.insert(deliveries).values(made.slice(start, start + ROWS_PER_INSERT).map(({ row }) => row));
  return made.slice(0, MAX_SENT_AT_ONCE).map(
    ({ webhook, row }) =>
      () =>
        sendAttempt(services, webhook, row),
  );
}

/**
 * Fills the outbox inside the change's own transaction, and returns the sends to make once that has
 * committed. Without a record that a webhook could ask for, it makes no query.
 */
export async function fillOutbox(services: Services, books: Books): Promise<Send[]> {
  const events = (await recordsToTell(books)).flatMap((record) => {
    const type = TYPE_OF_RECORD.get(record.event);
    return type ? toEvent(services, books, type, record) : [];
  });
  if (events.length === 0) return [];
  return enqueue(services, books.tx, books.now, events, eq(webhooks.ownerId, books.agent.ownerId));
}

/**
 * Tells every owner, but not of the operator's reason. Call it in the switch's transaction, after its record,
 * and the result once that has committed. The result never throws: the sweeper resends what was lost.
 */
export async function announceToAll(
  services: Services,
  tx: Sql,
  type: `${'kill_switch' | 'hold'}.${'engaged' | 'released'}`,
): Promise<Send> {
  const { now, chainLength } = await readDeployment(tx);
  const event = { type, timestamp: now.toISOString(), data: { sequence: chainLength } };
  const sends = await enqueue(services, tx, now, [event]);
  const lost = (error: unknown): void => services.log.warn('hint_lost', { error: describeError(error) });
  return async () => {
    await Promise.all(sends.map((send) => send().catch(lost)));
  };
}
