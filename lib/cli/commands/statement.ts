import { once } from 'node:events';
import type { Command } from 'commander';
import type { AssetStatement, Statement } from '../../client/index.ts';
import { CommandError, EXIT } from '../exit.ts';
import type { Session } from '../session.ts';
import { fields, indent, quoted, table } from '../text.ts';

export interface PeriodOptions {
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
    'sent by': (line) => quoted(line.submittedBy),
    reason: (line) => quoted(line.reason),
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

export const withPeriod = (command: Command): Command =>
  command
    .option('-a, --agent <agent>', 'one agent, in place of all of yours')
    .option('--from <date>', 'the first UTC day, such as 2026-03-01; by default the first of the month')
    .option('--to <date>', 'the last UTC day; by default today')
    .option('--csv', 'for a spreadsheet');

export function assertOneFormat(session: Session, csv: boolean | undefined): void {
  if (csv && session.json) throw new CommandError('Choose one of --csv and --json.', EXIT.usage);
}

export function addStatementCommand(program: Command, session: Session): void {
  withPeriod(
    program.command('statement').description('each balance, and all that changed it in a period'),
  ).action(async ({ agent, from, to, csv }: PeriodOptions) => {
    assertOneFormat(session, csv);
    const { books } = session.client;
    const { stdout } = session.host;
    if (session.json)
      return session.show(
        await (agent === undefined ? books.statements({ from, to }) : books.statement(agent, { from, to })),
        [],
      );
    const { statementsCsv } = await import('../../statements/csv.ts');
    let begun = false;
    for await (const part of books.statementParts({ agentId: agent, from, to })) {
      if (csv) stdout.write(statementsCsv([part], begun));
      else session.show(part, statementText(part));
      begun = true;
      if (stdout.writableNeedDrain) await once(stdout, 'drain');
    }
    if (!begun) stdout.write(csv ? statementsCsv([]) : 'You have no agents.\n');
  });
}
