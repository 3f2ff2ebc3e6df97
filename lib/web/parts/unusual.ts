import * as z from 'zod';
import { WARNING_LABELS } from '../../batches/unusual.ts';
import { type BatchReview, ROW_WARNINGS, type RowSummary } from '../../wire/batches.ts';
import { parseForm } from '../faults.ts';
import { address, counted, money, shortAddress } from '../format.ts';
import { type Content, type Html, html, words } from '../html.ts';
import { link, type Visit } from '../page.ts';
import { rowName, ROWS } from './batch.ts';
import { card, listCard, notice, type Row, rows, tag, type Tone } from './blocks.ts';
import { pageOf, readPage } from './lists.ts';
import { isGrave } from './risks.ts';

// What an approver looks at first, among more rows than anyone reads.

const SHOWN_OF_A_KIND = 3;
const PAGE_SIZE = 50;

const KINDS = [...ROW_WARNINGS, 'failing'] as const;
type Kind = (typeof KINDS)[number];

const LABELS: Record<Kind, string> = { ...WARNING_LABELS, failing: 'Would fail' };

/** Where the heading says it all, a row does not say it again. */
const SELF_EVIDENT: Kind[] = ['first_payment', 'new_memo'];

function summaryRow(
  kind: string,
  { index, payee, destination, amount, asset }: RowSummary,
  more?: Content,
): Row {
  const short = html`<code>${shortAddress(destination)}</code>`;
  return {
    id: `${kind}-${index}`,
    title: payee === undefined ? short : words(payee),
    detail: [rowName(index), payee !== undefined && html` · ${short}`],
    below: more,
    figure: money(amount, asset),
  };
}

/** So that the two can be compared, group by group. */
const withAddresses = (text: string): Content =>
  text.split(/\b([GMC][A-Z2-7]{55,68})\b[,.]? ?/).map((part, index) => (index % 2 ? address(part) : part));

function rowsOf({ warnings, failing }: BatchReview, kind: Kind): Row[] {
  if (kind === 'failing')
    return failing.map(({ index, detail }) => ({ id: `${kind}-${index}`, title: rowName(index), detail }));
  return warnings
    .filter(({ code }) => code === kind)
    .map((warning) =>
      summaryRow(
        kind,
        warning,
        !SELF_EVIDENT.includes(kind) && [
          kind === 'lookalike_address' && address(warning.destination),
          withAddresses(
            warning.detail.replace(`${LABELS[kind]}: `, '').replace(/^./, (first) => first.toUpperCase()),
          ),
        ],
      ),
    );
}

const toneOf = (kind: Kind): Tone => (kind !== 'failing' && isGrave({ kind }) ? 'bad' : 'warn');

export function unusualCards({ address: { path } }: Visit, review: BatchReview): Content {
  const cards = KINDS.flatMap((kind) => {
    const all = rowsOf(review, kind);
    if (all.length === 0) return [];
    const rest = {
      id: `all-${kind}`,
      href: `${link(path, { warning: kind })}#${ROWS}`,
      title: html`<span class="link">See all ${counted(all.length, 'row')}</span>`,
    };
    return card(
      html`${LABELS[kind]} ${tag(toneOf(kind), counted(all.length, 'row'))}`,
      rows(all.length > SHOWN_OF_A_KIND + 1 ? [...all.slice(0, SHOWN_OF_A_KIND), rest] : all),
    );
  });
  return [
    cards.length > 0
      ? cards
      : notice('good', 'Nothing unusual was found', 'No new payee, look-alike, duplicate or repeat.'),
    listCard(
      'The largest',
      review.largest.map((each) => summaryRow('largest', each)),
    ),
  ];
}

/** One line on each kind, for the top of the page. */
export const unusualTags = (review: BatchReview): Html[] =>
  KINDS.flatMap((kind) => {
    const { length } =
      kind === 'failing' ? review.failing : review.warnings.filter(({ code }) => code === kind);
    return length > 0 ? [tag(toneOf(kind), `${LABELS[kind]}: ${length.toLocaleString('en-US')}`)] : [];
  });

const schema = z.object({ warning: z.enum(KINDS).optional() });

/** Every row with the warning that the address names, if it names one. */
export async function warnedSection(visit: Visit, review: BatchReview): Promise<Html | null> {
  const { path, query } = visit.address;
  const { warning } = parseForm(schema, query);
  if (!warning) return null;
  const all = rowsOf(review, warning);
  const { data, pager } = await readPage(visit, PAGE_SIZE, pageOf(all), ROWS);
  return html`<div id="${ROWS}" class="stack">
    <div class="actions"><a class="button" href="${path}#${ROWS}">Search all its rows</a></div>
    ${listCard(`${LABELS[warning]}: ${counted(all.length, 'row')}`, data, html`<p class="muted">None is left.</p>`)}
    ${pager}
  </div>`;
}
