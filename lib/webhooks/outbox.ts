import { and, eq, isNull, type SQL } from 'drizzle-orm';
import * as z from 'zod';
import type { AgentIntent } from '../kinds/schema.ts';
import { EVENT_TYPES, type EventType, WARNINGS, type WebhookEvent } from '../wire/events.ts';
import { batchSummarySchema } from '../wire/batches.ts';
import { limitViewSchema } from '../wire/budgets.ts';
import { slackMessage } from './slack.ts';
import type { LockedAgent } from '../pipeline/locked-agent.ts';
import type { Sql } from '../db/database.ts';
import { readDeployment } from '../db/deployment.ts';
import { deliveries, type Webhook, webhooks } from './tables.ts';
import { firstAttempt, sendAttempts } from './deliveries.ts';
import { isNotifierBehind } from './pace.ts';
import { recordsToTell } from '../pipeline/approvals/attention.ts';
import type { Services } from '../pipeline/services.ts';
import { sendHints } from '../pipeline/wake.ts';
import type { ActivityRecord } from '../db/chain.ts';
import { lowBalanceSchema } from '../wire/top-ups.ts';

/** One statement may have 65,535 parameters, and a deactivation may cancel any number of intents. */
const ROWS_PER_INSERT = 1000;
const MAX_SENT_AT_ONCE = 20;

const TYPE_OF_RECORD = new Map<string, EventType>([
  ...EVENT_TYPES.map((type) => [type, type] as const),
  ['intent.awaiting_approval', 'approval.requested'],
  ['batch.awaiting_approval', 'approval.requested'],
  ['key.issued', 'access.granted'],
  ['key.rotated', 'access.granted'],
  ['person.added', 'access.granted'],
  ['person.invited', 'access.granted'],
]);

const detailsSchema = z
  .object({
    approvalId: z.string(),
    batchId: z.string(),
    batch: batchSummarySchema,
    counts: z.record(z.string(), z.int()),
    instructionId: z.string(),
    scheduleId: z.string(),
    policyChangeId: z.string(),
    effectiveAt: z.string(),
    loosens: z.array(z.string()),
    limit: limitViewSchema,
    low: lowBalanceSchema,
  })
  .partial();

const grantSchema = z.object({ keyId: z.string(), role: z.string(), subject: z.string() }).partial();

function toEvent(
  services: Services,
  { agent }: LockedAgent,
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
      ...(type === 'access.granted' && grantSchema.parse(record.details)),
      approvalUrl: publicUrl && details.approvalId && `${publicUrl}/approvals/${details.approvalId}`,
    },
  };
}

type Send = () => Promise<void>;

function asksFor({ events, format }: Webhook, { type, data }: WebhookEvent): boolean {
  // People read a channel, so it hears of a batch and not of each row.
  if (format === 'slack' && data.batchId && data.intentId) return false;
  return type === 'webhook.removed' || (events?.includes(type) ?? true);
}

/** Writes a delivery for each event that one of these webhooks asks for. */
export async function enqueue(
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
    .where(and(whose, eq(webhooks.status, 'active'), isNull(webhooks.removedAt)))
    .for('key share');
  const wanted = events.flatMap((event) =>
    targets.flatMap((webhook) => (asksFor(webhook, event) ? { event, webhook } : [])),
  );
  if (wanted.length === 0) return [];
  const isBehind = await isNotifierBehind(tx);
  const made = wanted.map(({ event, webhook }, index) => ({
    webhook,
    delivery: {
      id: services.runtime.newId('msg'),
      webhookId: webhook.id,
      event: event.type,
      body: JSON.stringify(webhook.format === 'slack' ? slackMessage(event) : event),
      createdAt: now,
      // The caller waits for these sends, so the rest of a large batch is left to the sweeper.
      ...firstAttempt(webhook, now, index < MAX_SENT_AT_ONCE && (!isBehind || WARNINGS.includes(event.type))),
    },
  }));
  for (let start = 0; start < made.length; start += ROWS_PER_INSERT)
    await tx
      .insert(deliveries)
      .values(made.slice(start, start + ROWS_PER_INSERT).map(({ delivery }) => delivery));
  return [() => sendAttempts(services, made)];
}

/**
 * Fills the outbox inside the change's own transaction, and returns the sends to make once that has
 * committed. Without a record that a webhook could ask for, it makes no query.
 */
export async function fillOutbox(services: Services, locked: LockedAgent): Promise<Send[]> {
  const events = (await recordsToTell(locked)).flatMap((record) => {
    const type = TYPE_OF_RECORD.get(record.event);
    return type ? toEvent(services, locked, type, record) : [];
  });
  if (events.length === 0) return [];
  return enqueue(services, locked.tx, locked.now, events, eq(webhooks.ownerId, locked.agent.ownerId));
}

/**
 * Call it in the transaction that has made the event's record on the deployment's chain, and the result once
 * that has committed. The result never throws: the sweeper resends what was lost.
 */
export async function announce(
  services: Services,
  tx: Sql,
  type: EventType,
  data: Omit<WebhookEvent['data'], 'sequence'>,
  whose?: SQL,
): Promise<Send> {
  const { now, chainLength } = await readDeployment(tx);
  const event = { type, timestamp: now.toISOString(), data: { ...data, sequence: chainLength } };
  const sends = await enqueue(services, tx, now, [event], whose);
  return () => sendHints(services, sends);
}

/** Tells every owner, but not of the operator's reason. */
export const announceToAll = (
  services: Services,
  tx: Sql,
  type: `${'kill_switch' | 'hold'}.${'engaged' | 'released'}`,
): Promise<Send> => announce(services, tx, type, {});
