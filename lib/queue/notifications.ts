import * as z from 'zod';
import { idSchema } from '../core/text.ts';

const attemptFields = { v: z.literal(1), deliveryId: idSchema, attempt: z.int().min(1).max(1000) };

/** To the notifier: one attempt, already signed. It holds the URL, so it must never be logged. */
export const notifyRequestSchema = z.object({
  ...attemptFields,
  url: z.url({ protocol: /^https?$/ }),
  headers: z.record(z.string(), z.string()),
  body: z.string(),
});
export type NotifyRequest = z.output<typeof notifyRequestSchema>;

export const MAX_RETRY_AFTER_SECONDS = 86_400;

/** From the notifier: the receiver's status, or why there is none. */
export const notifyReplySchema = z.object({
  ...attemptFields,
  outcome: z.union([
    z.int().min(200).max(599),
    z.enum(['refused', 'redirect', 'timeout', 'unreachable', 'too_large']),
  ]),
  retryAfterSeconds: z.int().min(0).max(MAX_RETRY_AFTER_SECONDS).optional(),
});
export type NotifyReply = z.output<typeof notifyReplySchema>;
