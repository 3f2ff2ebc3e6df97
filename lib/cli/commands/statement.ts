import type { Command } from 'commander';
import type { AssetStatement, Statement } from '../../client/index.ts';
import { CommandError, EXIT } from '../exit.ts';
import type { Session } from '../session.ts';
import { fields, indent, quoted, table } from '../text.ts';

interface Options {
  agent?: string;
  from?: string;
  to?: string;
  csv?: boolean;
}

function assetText({ asset, heldBy, opening, closing, totals, lines }: AssetStatement): string[] {
  const listed = table(lines, {
    time: (line) => line.time,
    kind: (line) => line.kind,
    amount: (line) => line.amount,
    balance: (line) => line.balance,
    with: (line) => quoted(line.payee) ?? line.counterparty,
    reference: (line) => quoted(line.reference),
    'approved by': (line) => line.approvers.join(', ') || null,
  });
  const summary = fields({
    Opening: opening,
    In: totals.in,
    Out: totals.out,
    Fees: totals.fees,
    Closing: closing,
  });
  const title = heldBy === 'contract' ? `${asset}, in the account contract` : asset;
  return ['', title, ...indent(lines.length > 0 ? [...summary, '', ...listed] : summary)];
}

const statementText = ({ agentName, agentId, from, to, warnings, data }: Statement): string[] => [
  `${quoted(agentName)} (${agentId}), from ${from} to ${to}`,
  ...warnings.map(({ message }) => `Warning: ${message}`),
  ...data.flatMap(assetText),
  '',
];

export function addStatementCommand(program: Command, session: Session): void {
  program
    .command('statement')
    .description('each balance, and all that changed it in a period')
    .option('-a, --agent <id>', 'one agent, in place of all of yours')
    .option('--from <date>', 'the first UTC day, such as 2026-03-01; by default the first of the month')
    .option('--to <date>', 'the last UTC day; by default today')
    .option('--csv', 'for a spreadsheet')
    .action(async ({ agent, from, to, csv }: Options) => {
      if (csv && session.json) throw new CommandError('Choose one of --csv and --json.', EXIT.usage);
      const { books } = session.client;
      const statements =
        agent === undefined
          ? await books.statements({ from, to })
          : [await books.statement(agent, { from, to })];
      if (csv) {
        const { statementsCsv } = await import('../../statements/csv.ts');
        session.host.stdout.write(statementsCsv(statements));
      } else {
        const text = statements.length > 0 ? statements.flatMap(statementText) : ['You have no agents.'];
        session.show(agent === undefined ? statements : statements[0], text);
      }
    });
}
