import { type Command, Option } from 'commander';
import { INTENT_STATUSES, type IntentStatus } from '../../core/status.ts';
import { agentOrAll, type AgentsOption, allOption } from '../all-agents.ts';
import { describeIntent, evenIfLate, INTENT_COLUMNS, showOutcome } from '../intent-text.ts';
import { agentOption, type LimitOption, limitOption, type WaitOption, waitOption } from '../options.ts';
import type { Session } from '../session.ts';
import { type TagOption, tagOption } from '../tags.ts';

export function addIntentCommands(program: Command, session: Session): void {
  const intents = program.command('intents').description('list, follow, cancel and retry intents');

  intents
    .command('list')
    .description('newest first')
    .addOption(agentOption())
    .addOption(new Option('--status <status>', 'only these').choices(INTENT_STATUSES))
    .option('--reference <text>', 'only those with this reference')
    .addOption(tagOption('only those with this tag, or whose agent has it'))
    .addOption(allOption())
    .addOption(limitOption())
    .action(
      async (
        options: AgentsOption & LimitOption & TagOption & { status?: IntentStatus; reference?: string },
      ) => {
        const { status, reference, tag, limit } = options;
        const agentId = await agentOrAll(session, options);
        const { intents: api } = session.client;
        if (agentId !== undefined)
          return session.showList(api.list(agentId, { status, reference, tag }), limit, INTENT_COLUMNS);
        return session.showList(api.listAll({ status, reference, tag }), limit, {
          agent: (row) => row.agentId,
          ...INTENT_COLUMNS,
        });
      },
    );

  const actions = [
    ['show', 'get', 'show one'],
    ['cancel', 'cancel', 'cancel one that has not gone to be signed'],
    ['retry', 'retry', 'queue a dead letter again'],
  ] as const;
  for (const [name, method, description] of actions) {
    intents
      .command(`${name} <id>`)
      .description(description)
      .action(async (id: string) => {
        const intent = await session.client.intents[method](id);
        session.show(intent, describeIntent(intent));
      });
  }

  intents
    .command('wait <id>')
    .description('wait until one is final, through its approval too')
    .addOption(waitOption(600))
    .action(async (id: string, { wait }: WaitOption) =>
      showOutcome(
        session,
        await session.client.intents.wait(id, { until: 'final', timeoutMs: wait * 1000 }).catch(evenIfLate),
      ),
    );
}
