import { type Command, Option } from 'commander';
import type { Balance } from '../../client/index.ts';
import { INTENT_STATUSES, type IntentStatus } from '../../core/status.ts';
import { describeIntent, evenIfLate, INTENT_COLUMNS, showOutcome } from '../intent-text.ts';
import {
  type AgentOption,
  agentOption,
  type LimitOption,
  limitOption,
  type WaitOption,
  waitOption,
} from '../options.ts';
import { limitLines } from '../limits.ts';
import type { Session } from '../session.ts';
import { quoted, table } from '../text.ts';

function addFundCommands(program: Command, session: Session): void {
  const ofAgent = (name: string, description: string): Command =>
    program.command(name).description(description).addOption(agentOption());

  ofAgent('budget', 'what is spent today, held and left').action(async ({ agent }: AgentOption) => {
    const budget = await session.client.agents.budget(await session.agentId(agent));
    const lines = table([...budget.data, { ...budget.fees, asset: 'fees' }], {
      spent: (row) => row.spent,
      held: (row) => row.held,
      remaining: (row) => row.remaining,
      window: (row) => row.window,
      resets: (row) => row.resetsAt,
      asset: (row) => row.asset,
    });
    session.show(budget, [...lines, '', ...limitLines(budget.limits)]);
  });

  ofAgent('balances', 'what the account holds on the ledger').action(async ({ agent }: AgentOption) => {
    const balances = await session.client.agents.balances(await session.agentId(agent));
    session.show(
      balances,
      table(balances, {
        balance: (row) => row.balance,
        spendable: (row) => row.spendable,
        asset: (row) => row.asset,
        ...(balances.some(({ heldBy }) => heldBy) && { in: (row: Balance) => row.heldBy }),
      }),
    );
  });

  ofAgent('payees', 'the names that an agent can pay')
    .addOption(limitOption())
    .action(async ({ agent, limit }: AgentOption & LimitOption) =>
      session.showList(session.client.agents.payees(await session.agentId(agent)), limit, {
        name: (row) => quoted(row.name),
      }),
    );
}

export function addIntentCommands(program: Command, session: Session): void {
  const intents = program.command('intents').description('list, follow, cancel and retry intents');

  intents
    .command('list')
    .description('newest first')
    .addOption(agentOption())
    .addOption(new Option('--status <status>', 'only these').choices(INTENT_STATUSES))
    .option('--reference <text>', 'only those with this reference')
    .addOption(limitOption())
    .action(
      async ({
        agent,
        status,
        reference,
        limit,
      }: AgentOption & LimitOption & { status?: IntentStatus; reference?: string }) =>
        session.showList(
          session.client.intents.list(await session.agentId(agent), { status, reference }),
          limit,
          INTENT_COLUMNS,
        ),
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

  addFundCommands(program, session);
}
