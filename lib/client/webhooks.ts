import { type List, list } from './paging.ts';
import { at, create, remove, type Send, type SubmitOptions } from './transport.ts';
import type { Delivery, NewWebhook, Webhook } from './types.ts';

export interface Webhooks {
  /** The signing secret is shown this once. */
  create(webhook: NewWebhook, options?: SubmitOptions): Promise<Webhook & { secret: string }>;
  list(): List<Webhook>;
  remove(id: string): Promise<void>;
  deliveries(id: string, filter?: { status?: Delivery['status'] | undefined }): List<Delivery>;
  redeliver(deliveryId: string): Promise<Delivery>;
}

export const webhooksOf = (send: Send): Webhooks => ({
  create: (body, options) => create(send, '/v1/webhooks', body, options),
  list: () => list(send, '/v1/webhooks'),
  remove: async (id) => remove(send, at`/v1/webhooks/${id}`),
  deliveries: (id, filter) => list(send, at`/v1/webhooks/${id}/deliveries`, filter),
  redeliver: async (id) =>
    (await send<Delivery>({ method: 'POST', path: at`/v1/deliveries/${id}/redeliver` })).body,
});
