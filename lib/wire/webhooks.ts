import * as z from 'zod';
import { hashOf } from '../core/hash.ts';
import { failureSchema } from '../core/status.ts';
import { labelSchema } from '../core/text.ts';
import { EVENT_TYPES } from './events.ts';
import { time } from './time.ts';
import { pageQuery } from './pages.ts';

export const WEBHOOK_FORMATS = ['standard', 'slack'] as const;

export const DELIVERY_STATUSES = ['pending', 'delivered', 'failed'] as const;

export const newWebhookSchema = z.strictObject({
  url: labelSchema(2000).pipe(z.url({ protocol: /^https?$/, error: 'must be an https URL' })),
  format: z.enum(WEBHOOK_FORMATS).default('standard'),
  events: z
    .array(z.enum(EVENT_TYPES))
    .min(1)
    .max(EVENT_TYPES.length)
    .optional()
    .describe('The default is all.'),
});

export const urlHashOf = (id: string, url: string): string => hashOf('purser/webhook-url/1', [id, url]);

export const webhookViewSchema = z.object({
  id: z.string(),
  origin: z
    .string()
    .describe('The rest of the URL may be a secret, so it is never shown. Empty while "unreadable".'),
  urlHash: z.string().optional().describe('Lets "purser apply" tell whether it has a given URL.'),
  format: z.enum(WEBHOOK_FORMATS),
  events: z.array(z.string()),
  status: z
    .enum(['active', 'disabled', 'unreadable'])
    .describe('"unreadable": its encryption key is not there.'),
  createdAt: time,
});

export const deliveryViewSchema = z.object({
  id: z.string().describe('Its "webhook-id" header.'),
  webhookId: z.string(),
  event: z.string(),
  body: z.string(),
  status: z.enum(DELIVERY_STATUSES),
  attempts: z.int(),
  lastError: failureSchema.nullable(),
  nextAttemptAt: time.nullable(),
  createdAt: time,
});

export type WebhookView = z.output<typeof webhookViewSchema>;
export type DeliveryView = z.output<typeof deliveryViewSchema>;

export const createdWebhookSchema = webhookViewSchema.extend({
  secret: z.string().describe('Shown this once.'),
});

export const deliveryQuery = pageQuery.extend({ status: z.enum(DELIVERY_STATUSES).optional() });
