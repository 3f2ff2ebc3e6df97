import type { Command } from 'commander';
import type { Task } from '../../client/index.ts';
import { keyed, type KeyOption, keyOption } from '../idempotency.ts';
import {
  limitedAsset,
  limitLines,
  type LimitOptions,
  noLimitGiven,
  whatIsLeft,
  windowsOf,
  withLimits,
} from '../limits.ts';
import { type AgentOption, agentOption, type LimitOption, limitOption, wholeNumber } from '../options.ts';
import type { Session } from '../session.ts';
import { fields, quoted } from '../text.ts';

type StartOptions = LimitOptions & AgentOption & KeyOption & { expiresIn: number; payee?: string[] };

export function addTaskCommands(program: Command, session: Session): void {
  const tasks = program.command('tasks').description('give a sub-agent a key with limits of its own');
  const show = (task: Task & { apiKey?: string }): void =>
    session.show(task, [
      ...fields({
        Task: task.id,
        Name: quoted(task.name),
        Status: task.status,
        Under: task.parentId,
        Payees: task.payees?.map(({ name, address }) => name ?? address).join(', '),
        Expires: task.expiresAt,
        'Key (shown this once)': task.apiKey,
      }),
      '',
      ...limitLines(task.usage),
    ]);

  withLimits(tasks.command('start <name>').description('start one, and show its key'))
    .option('--expires-in <seconds>', 'how long its key works', wholeNumber(1, 30 * 86_400), 3600)
    .option('--payee <names...>', 'it may pay only these')
    .addOption(agentOption())
    .addOption(keyOption())
    .action(async (name: string, options: StartOptions) => {
      const { expiresIn: expiresInSeconds, payee: payees, idempotencyKey } = options;
      const limits = windowsOf(options);
      if (Object.keys(limits).length === 0) throw noLimitGiven();
      const agentId = await session.agentId(options.agent);
      const { data } = await session.client.agents.budget(agentId);
      const asset = limitedAsset(
        options,
        data.map((each) => each.asset),
      );
      const task = { name, limits: { [asset]: limits }, expiresInSeconds, payees };
      show(await session.client.tasks.start(agentId, task, keyed(session, idempotencyKey)));
    });

  tasks
    .command('list')
    .description('newest first')
    .addOption(agentOption())
    .addOption(limitOption())
    .action(async ({ agent, limit }: AgentOption & LimitOption) =>
      session.showList(session.client.tasks.list(await session.agentId(agent)), limit, {
        id: (row) => row.id,
        status: (row) => row.status,
        expires: (row) => row.expiresAt,
        left: whatIsLeft,
        name: (row) => row.name,
      }),
    );

  tasks
    .command('show <id>')
    .description('what is spent, held and left')
    .action(async (id: string) => show(await session.client.tasks.get(id)));

  tasks
    .command('end <id>')
    .description('end it and those under it, and cancel their waiting intents')
    .action(async (id: string) => {
      await session.client.tasks.end(id);
      session.show({ id, ended: true }, [`Ended ${id}.`]);
    });
}
