import type { Command } from 'commander';
import type { AgentBalances, Balance } from '../../client/index.ts';
import { agentOrAll, type AgentsOption, allOption } from '../all-agents.ts';
import { limitLines } from '../limits.ts';
import { type AgentOption, agentOption, type LimitOption, limitOption } from '../options.ts';
import type { Session } from '../session.ts';
import { type TagOption, tagOption } from '../tags.ts';
import { quoted, table } from '../text.ts';

async function showAllBalances(session: Session, { tag }: TagOption): Promise<void> {
  const all: AgentBalances[] = [];
  for await (const agent of session.client.reports.balances({ tag })) all.push(agent);
  const rows = all.flatMap((agent) =>
    (agent.balances.length > 0 ? agent.balances : [null]).map((held) => ({ agent, held })),
  );
  session.show(
    all,
    table(rows, {
      agent: ({ agent }) => quoted(agent.agentName),
      'as of': ({ agent }) => agent.asOf ?? 'not read yet',
      balance: ({ held }) => held?.balance,
      asset: ({ held }) => held && held.asset + (held.heldBy ? ` (${held.heldBy})` : ''),
    }),
  );
}

export function addFundCommands(program: Command, session: Session): void {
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
    session.show(budget, [...lines, '', 'Every limit that applies:', ...limitLines(budget.limits)]);
  });

  ofAgent('balances', 'what an account holds on the ledger, or what all held when they were last read')
    .addOption(allOption())
    .addOption(tagOption('only the agents with this tag').conflicts('agent'))
    .action(async (options: AgentsOption & TagOption) => {
      const agentId = options.tag ? undefined : await agentOrAll(session, options);
      if (agentId === undefined) return showAllBalances(session, options);
      const balances = await session.client.agents.balances(agentId);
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
