import { csvReply } from '../../statements/csv.ts';
import { readStatements } from '../../statements/read.ts';
import {
  type AssetStatement,
  periodSchema,
  type Statement,
  type StatementLine,
} from '../../wire/statements.ts';
import { parseOrRefuse, Refusal } from '../../core/refusal.ts';
import { idSchema } from '../../core/text.ts';
import { assetName, moment, readable, sentenceCase, shortAddress } from '../format.ts';
import { type Content, type Html, html, words } from '../html.ts';
import { type Fields, link, OWNER, type PageRoute, type View, type Visit } from '../page.ts';
import { card, empty, facts, heading, notice, type Row, rows, tag } from '../parts/blocks.ts';
import { button, input, select } from '../parts/forms.ts';
import { icon } from '../parts/icons.ts';
import { agentChoices } from '../../db/scope.ts';

const MAX_LINES_SHOWN = 500;

const filterSchema = periodSchema.extend({ agent: idSchema.optional() });

async function read({ services, caller, fields }: Visit): Promise<Statement[]> {
  const filter = parseOrRefuse(filterSchema, fields, 'invalid_request');
  return (await readStatements(services, caller, filter.agent, filter)).data;
}

const signed = (amount: string): string =>
  amount.startsWith('-') ? `−${readable(amount.slice(1))}` : readable(amount);

function lineRow(line: StatementLine, id: string): Row {
  const { kind, payee, counterparty, reference, approvers, intentId } = line;
  const party = payee ? words(payee) : counterparty && shortAddress(counterparty);
  const details = [
    moment(new Date(line.time)),
    reference && html` · ${words(reference)}`,
    kind !== 'fee' && approvers.length > 0 && html` · approved by ${words(approvers.join(', '))}`,
  ];
  return {
    id,
    ...(intentId && { href: `/intents/${intentId}` }),
    title: html`${sentenceCase(kind)}${party && html` ${kind === 'clawback' ? 'by' : line.amount.startsWith('-') ? 'to' : 'from'} ${party}`}`,
    detail: details,
    tags: (kind === 'gap' || kind === 'unexplained') && tag('bad', 'No intent'),
    figure: html`<span class="figure">${signed(line.amount)}</span>`,
    aside: html`<small>Balance ${signed(line.balance)}</small>`,
  };
}

function assetCard({ agentId, agentName }: Statement, part: AssetStatement, withLines: boolean): Html {
  const { asset, heldBy, opening, closing, totals, lines } = part;
  const summary = facts([
    ['Opening balance', signed(opening)],
    ['In', signed(totals.in)],
    ['Out', signed(totals.out)],
    ['Fees', signed(totals.fees)],
    ['Closing balance', signed(closing)],
  ]);
  const listed =
    withLines &&
    lines.length > 0 &&
    rows(lines.map((line, index) => lineRow(line, `${agentId}-${heldBy ?? 'own'}-${asset}-${index}`)));
  return card(
    html`${words(agentName)}: ${assetName(asset)}${heldBy === 'contract' && ', in the account contract'}`,
    html`<div class="stack">${summary}${listed}</div>`,
  );
}

function present(statements: Statement[]): Content {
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
      statement.data.map((part) => assetCard(statement, part, withLines)),
    ]),
  ];
}

async function show(visit: Visit): Promise<View> {
  const { services, caller, fields } = visit;
  const found = await read(visit).catch((error: unknown) => {
    if (error instanceof Refusal && error.status === 400) return error;
    throw error;
  });
  const refused = found instanceof Refusal;
  const first = refused ? undefined : found[0];
  const shown: Fields = { from: first?.from.slice(0, 10), to: first?.to.slice(0, 10), ...fields };
  const { agent, from, to } = shown;
  const download = html`<a class="button" href="${link('/statement.csv', { agent, from, to })}"
    >${icon('download')}Export CSV</a
  >`;
  return {
    title: 'Statement',
    section: 'agents',
    status: refused ? 400 : 200,
    body: [
      heading('Statement', 'Each balance, and all that changed it on the ledger.', !refused && download),
      html`<form class="card filters" action="/statement">
        ${select({ name: 'agent', label: 'Agent' }, [['', 'All'], ...(await agentChoices(services.db.sql, caller))], shown)}
        ${input({ name: 'from', label: 'From (UTC)', type: 'date' }, shown)}
        ${input({ name: 'to', label: 'To (UTC)', type: 'date' }, shown)} ${button('Show')}
      </form>`,
      refused ? notice('bad', 'That statement cannot be shown', found.message) : present(found),
    ],
  };
}

export const statementPages: PageRoute[] = [
  { method: 'GET', path: '/statement', roles: OWNER, handle: show },
  {
    method: 'GET',
    path: '/statement.csv',
    roles: OWNER,
    handle: async (visit) => csvReply(visit.c, await read(visit)),
  },
];
