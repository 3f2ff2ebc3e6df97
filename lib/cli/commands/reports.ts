import type { Command } from 'commander';
import type { Dimension, SpendRow } from '../../client/index.ts';
import { type AgentOption, agentOption, type LimitOption, limitOption } from '../options.ts';
import type { Session } from '../session.ts';
import { type TagOption, tagOption } from '../tags.ts';
import { quoted, table } from '../text.ts';
import { assertOneFormat, type PeriodOptions, withPeriod } from './statement.ts';

type SpendOptions = PeriodOptions & TagOption & { by?: string; asset?: string };

export function addReportCommands(program: Command, session: Session): void {
  withPeriod(program.command('spend').description('what was spent in a period, by team, payee and more'))
    .option('--by <groups>', 'any of agent, payee, day, budget, task and tag:NAME, such as tag:team,payee')
    .addOption(tagOption('only what has this tag'))
    .option('--asset <asset>', 'only this asset')
    .action(async ({ agent, csv, by, ...filter }: SpendOptions) => {
      assertOneFormat(session, csv);
      const report = await session.client.reports.spend({
        ...filter,
        agentId: agent,
        by: by?.split(',') as Dimension[] | undefined,
      });
      session.tell(report.warnings.map(({ message }) => `Warning: ${message}`));
      if (csv) {
        const { spendCsv } = await import('../../statements/csv.ts');
        session.host.stdout.write(spendCsv(report));
        return;
      }
      const groups = report.columns.map((name) => [name, (row: SpendRow) => row.group[name]] as const);
      session.show(report, [
        `From ${report.from} to ${report.to}`,
        ...table(report.data, {
          ...Object.fromEntries(groups),
          amount: (row) => row.amount,
          count: (row) => row.count,
          asset: (row) => row.asset,
        }),
      ]);
    });

  program
    .command('deposits')
    .description('the money that has come in, newest first')
    .addOption(agentOption())
    .addOption(limitOption())
    .action(async ({ agent, limit }: AgentOption & LimitOption) =>
      session.showList(session.client.reports.deposits(await session.agentId(agent)), limit, {
        time: (row) => row.time,
        amount: (row) => row.amount,
        asset: (row) => row.asset,
        from: (row) => row.from,
        transaction: (row) => row.txHash,
        memo: (row) => quoted(row.memo?.value),
      }),
    );
}
