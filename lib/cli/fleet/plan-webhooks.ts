import type { Webhook } from '../../client/index.ts';
import { sha256 } from '../../core/hash.ts';
import { EVENT_TYPES } from '../../wire/events.ts';
import { urlHashOf } from '../../wire/webhooks.ts';
import { changedLines } from '../policy-diff.ts';
import type { WantedWebhook } from './file.ts';
import { allOf, type Change, type Part, type Planning } from './plan.ts';

function termsOf({
  format,
  events = EVENT_TYPES,
}: {
  format: string;
  events?: readonly string[] | undefined;
}): object {
  return { format, events: EVENT_TYPES.every((type) => events.includes(type)) ? 'all' : events };
}

/** A webhook cannot be edited, so one that differs is replaced: the new one first, so that no event is missed. */
function changeFor(
  { client, keys }: Planning,
  wanted: WantedWebhook,
  atUrl: Webhook[],
  place: number,
): Change | null {
  const name = new URL(wanted.url).origin;
  // Slack checks no signature, so its secret is of no use.
  const debt = wanted.format === 'slack' ? undefined : `webhook ${sha256(wanted.url).slice(0, 16)}`;
  const isOwed = debt !== undefined && keys?.owed.has(debt) === true;
  const fits = (webhook: Webhook): boolean =>
    !isOwed && webhook.status === 'active' && changedLines(termsOf(webhook), termsOf(wanted)).length === 0;
  const stale = atUrl.filter((webhook) => !fits(webhook));
  const creates = !atUrl.some(fits);
  if (!creates && stale.length === 0) return null;
  const removal = ({ id }: Webhook): string =>
    `${creates ? 'replaces, with a new secret,' : 'removes'} ${id}`;
  return {
    kind: 'webhook',
    name,
    action: atUrl.length > 0 ? 'change' : 'create',
    lines: [...changedLines(stale[0] ? termsOf(stale[0]) : {}, termsOf(wanted)), ...stale.map(removal)],
    at: ['webhooks', place],
    debt: creates ? debt : undefined,
    async make() {
      const made = creates && (await client.webhooks.create(wanted));
      if (made && debt) await keys?.add({ webhook: name, id: made.id, secret: made.secret, for: debt });
      for (const { id } of stale) await client.webhooks.remove(id);
      return { note: made ? made.id : undefined };
    },
  };
}

export async function planWebhooks(planning: Planning): Promise<Part> {
  const { client, fleet } = planning;
  const existing = await allOf(client.webhooks.list());
  const isAt = ({ id, urlHash }: Webhook, { url }: WantedWebhook): boolean => urlHash === urlHashOf(id, url);
  return {
    changes: fleet.webhooks.flatMap((wanted, place) => {
      const atUrl = existing.filter((webhook) => isAt(webhook, wanted));
      return changeFor(planning, wanted, atUrl, place) ?? [];
    }),
    waiting: [],
    unlisted: existing
      .filter((webhook) => !fleet.webhooks.some((wanted) => isAt(webhook, wanted)))
      .map(({ id, origin }) => ({ kind: 'webhook', name: `${id} (${origin})` })),
  };
}
