import { type Command, Option } from 'commander';
import type { Delivery, NewWebhook } from '../../client/index.ts';
import { EVENT_TYPES } from '../../wire/events.ts';
import { DELIVERY_STATUSES, WEBHOOK_FORMATS } from '../../wire/webhooks.ts';
import { keyed, type KeyOption, keyOption } from '../idempotency.ts';
import { type LimitOption, limitOption } from '../options.ts';
import type { Session } from '../session.ts';

export function addWebhookCommands(program: Command, session: Session): void {
  const webhooks = program.command('webhooks').description('be told of approvals, outcomes and halts');

  webhooks
    .command('list')
    .description('newest first')
    .addOption(limitOption())
    .action(({ limit }: LimitOption) =>
      session.showList(session.client.webhooks.list(), limit, {
        id: (row) => row.id,
        status: (row) => row.status,
        format: (row) => row.format,
        origin: (row) => row.origin,
        events: ({ events }) => (events.length === EVENT_TYPES.length ? 'all' : events.join(',')),
      }),
    );

  webhooks
    .command('create <url>')
    .description('add one, and show its signing secret once')
    .addOption(new Option('--format <format>', 'the form of its messages').choices(WEBHOOK_FORMATS))
    .addOption(new Option('--events <events...>', 'only these').choices(EVENT_TYPES))
    .addOption(keyOption())
    .action(async (url: string, { idempotencyKey, ...options }: Omit<NewWebhook, 'url'> & KeyOption) => {
      const webhook = await session.client.webhooks.create(
        { url, ...options },
        keyed(session, idempotencyKey),
      );
      session.show(webhook, [
        `Added ${webhook.id}. Its signing secret, which is shown only this once:`,
        `  ${webhook.secret}`,
      ]);
    });

  webhooks
    .command('remove <id>')
    .description('delete one, which is told so')
    .action(async (id: string) => {
      await session.client.webhooks.remove(id);
      session.show({ id, removed: true }, [`Removed ${id}.`]);
    });

  webhooks
    .command('deliveries <id>')
    .description('list what was sent to one')
    .addOption(new Option('--status <status>', 'only these').choices(DELIVERY_STATUSES))
    .addOption(limitOption())
    .action((id: string, { status, limit }: LimitOption & { status?: Delivery['status'] }) =>
      session.showList(session.client.webhooks.deliveries(id, { status }), limit, {
        id: (row) => row.id,
        created: (row) => row.createdAt,
        event: (row) => row.event,
        status: (row) => row.status,
        attempts: (row) => row.attempts,
        error: (row) => row.lastError?.message,
      }),
    );

  webhooks
    .command('redeliver <delivery>')
    .description('send a delivery again')
    .action(async (id: string) =>
      session.show(await session.client.webhooks.redeliver(id), [`Queued ${id} again.`]),
    );
}
