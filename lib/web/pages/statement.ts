import { countFleet } from '../../overview/fleet.ts';
import { csvReply } from '../../statements/csv.ts';
import { readStatements } from '../../statements/read.ts';
import {
  type AssetStatement,
  periodSchema,
  type Statement,
  type StatementLine,
} from '../../wire/statements.ts';
import { idSchema } from '../../core/text.ts';
import { assetName, figure, moment, sentenceCase, shortAddress } from '../format.ts';
import { type Content, type Html, html, words } from '../html.ts';
import { here, link, OWNER, type PageRoute, type View, type Visit } from '../page.ts';
import { card, empty, facts, heading, notice, type Row, rows, tag } from '../parts/blocks.ts';
import { agentFilter, dayFilters, filterBar, readFilter } from '../parts/lists.ts';

const MAX_LINES_SHOWN = 500;
const MAX_AGENTS_SHOWN = 50;

const filterSchema = periodSchema.extend({ agent: idSchema.optional() });

const query = Object.keys(filterSchema.shape);

async function read(visit: Visit): Promise<Statement[]> {
  const filter = await readFilter(visit, filterSchema);
  return (await readStatements(visit.services, visit.caller, filter.agent, filter)).data;
}

const signed = (amount: string): Html =>
  amount.startsWith('-') ? figure(amount.slice(1), '−') : figure(amount);

function lineRow(line: StatementLine, id: string, list: string): Row {
  const { kind, payee, counterparty, reference, approvers, intentId } = line;
  const party = payee ? words(payee) : counterparty && shortAddress(counterparty);
  const details = [
    moment(new Date(line.time)),
    reference && html` · ${words(reference)}`,
    kind !== 'fee' && approvers.length > 0 && html` · approved by ${words(approvers.join(', '))}`,
  ];
  return {
    id,
    ...(intentId && { href: link(`/intents/${intentId}`, { list }) }),
    title: html`${sentenceCase(kind)}${party && html` ${kind === 'clawback' ? 'by' : line.amount.startsWith('-') ? 'to' : 'from'} ${party}`}`,
    detail: details,
    tags: (kind === 'gap' || kind === 'unexplained') && tag('bad', 'No intent'),
    figure: signed(line.amount),
    aside: html`<small>Balance ${signed(line.balance)}</small>`,
  };
}

function assetCard({ agentId, agentName }: Statement, part: AssetStatement, list: string | null): Html {
  const { asset, heldBy, opening, closing, totals, lines } = part;
  const summary = facts([
    ['Opening balance', signed(opening)],
    ['In', signed(totals.in)],
    ['Out', signed(totals.out)],
    ['Fees', signed(totals.fees)],
    ['Closing balance', signed(closing)],
  ]);
  const listed =
    list !== null &&
    lines.length > 0 &&
    rows(lines.map((line, index) => lineRow(line, `${agentId}-${heldBy ?? 'own'}-${asset}-${index}`, list)));
  return card(
    html`${words(agentName)}: ${assetName(asset)}${heldBy === 'contract' && ', in the account contract'}`,
    html`<div class="stack">${summary}${listed}</div>`,
  );
}

function present(statements: Statement[], list: string): Content {
  if (statements.length === 0)
    return empty('activity', 'No agents yet', 'Each agent’s account has a statement.');
  const count = statements.flatMap(({ data }) => data.flatMap(({ lines }) => lines)).length;
  const withLines = count <= MAX_LINES_SHOWN;
  return [
    !withLines &&
      notice('info', `There are ${count} lines`, 'Export the CSV to see them, or choose fewer days.'),
    statements.map((statement) => [
      statement.warnings.map(({ code, message }) =>
        notice(code === 'gap' ? 'bad' : 'info', words(statement.agentName), message),
      ),
      statement.data.map((part) => assetCard(statement, part, withLines ? list : null)),
    ]),
  ];
}

async function show(visit: Visit): Promise<View> {
  const { services, caller, fields, faults } = visit;
  const mustChoose = !fields.agent && (await countFleet(services.db.sql, caller)).ever > MAX_AGENTS_SHOWN;
  const found = mustChoose ? null : await faults.catching(() => read(visit));
  const period = { from: found?.[0]?.from.slice(0, 10), to: found?.[0]?.to.slice(0, 10) };
  const controls = [await agentFilter(visit), dayFilters({ faults, fields: { ...period, ...fields } })];
  return {
    title: 'Statement',
    section: 'activity',
    // Drawing it reads the ledger's history.
    paceSeconds: 30,
    body: [
      heading('Statement', 'Each balance, and all that changed it on the ledger.'),
      filterBar(visit, controls, { csv: '/statement.csv' }),
      mustChoose &&
        empty('agents', 'Choose an agent', 'There are too many to show at once. An export can hold more.'),
      found && present(found, here(visit)),
    ],
  };
}

export const statementPages: PageRoute[] = [
  { method: 'GET', path: '/statement', roles: OWNER, query, handle: show },
  {
    method: 'GET',
    path: '/statement.csv',
    query,
    page: '/statement',
    roles: OWNER,
    handle: async (visit) => csvReply(visit.c, await read(visit)),
  },
];
