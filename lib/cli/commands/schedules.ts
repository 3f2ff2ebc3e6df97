import type { Command } from 'commander';
import type { Intent, Schedule } from '../../client/index.ts';
import { keyed, type KeyOption, keyOption } from '../idempotency.ts';
import { summary } from '../intent-text.ts';
import { type AgentOption, agentOption, type LimitOption, limitOption } from '../options.ts';
import type { Session } from '../session.ts';
import { fields } from '../text.ts';
import { paymentOf, type PaymentOptions, withPayment } from './pay.ts';

type CreateOptions = PaymentOptions & AgentOption & KeyOption & { cron: string; timeZone: string };

const what = ({ intent }: Schedule): string => summary(intent as Intent['intent']);
const when = ({ cron, timeZone }: Schedule): string => `${cron} (${timeZone})`;

export function addScheduleCommands(program: Command, session: Session): void {
  const schedules = program.command('schedules').description('set and cancel recurring payments');
  const show = (schedule: Schedule): void =>
    session.show(
      schedule,
      fields({
        Schedule: schedule.id,
        Status: schedule.status,
        Intent: what(schedule),
        When: when(schedule),
        'Next run': schedule.nextRunAt,
        'Last run': schedule.lastRunAt,
        'Last intent': schedule.lastIntentId,
        'Last error': schedule.lastError?.message,
      }),
    );

  schedules
    .command('list')
    .description('newest first')
    .addOption(agentOption())
    .addOption(limitOption())
    .action(async ({ agent, limit }: AgentOption & LimitOption) =>
      session.showList(session.client.schedules.list(await session.agentId(agent)), limit, {
        id: (row) => row.id,
        status: (row) => row.status,
        when,
        next: (row) => row.nextRunAt,
        intent: what,
      }),
    );

  withPayment(schedules.command('create').description('set a recurring payment'))
    .requiredOption('--cron <expression>', 'such as "0 9 1 * *"')
    .option('--time-zone <zone>', 'such as Europe/Paris', 'UTC')
    .option('--reference <text>', 'each run adds its time to it')
    .addOption(agentOption())
    .addOption(keyOption())
    .action(async (amount: string, destination: string, options: CreateOptions) => {
      const agentId = await session.agentId(options.agent);
      options.asset = await session.asset(agentId, options.asset);
      const schedule = {
        cron: options.cron,
        timeZone: options.timeZone,
        intent: paymentOf(amount, destination, options),
      };
      show(await session.client.schedules.create(agentId, schedule, keyed(session, options.idempotencyKey)));
    });

  schedules
    .command('show <id>')
    .description('show one')
    .action(async (id: string) => show(await session.client.schedules.get(id)));

  schedules
    .command('cancel <id>')
    .description('stop it; intents that it has made go on')
    .action(async (id: string) => {
      await session.client.schedules.cancel(id);
      session.show({ id, cancelled: true }, [`Cancelled ${id}.`]);
    });
}
