import * as z from 'zod';
import { describeIntents } from '../../agents/described.ts';
import { listRows } from '../../batches/batches.ts';
import { INTENT_STATUSES } from '../../core/status.ts';
import { totalsOfBatch } from '../../db/batches.ts';
import type { PageRequest } from '../../db/page.ts';
import type { Agent } from '../../db/schema/agents.ts';
import type { Batch } from '../../db/schema/batches.ts';
import { thisList } from '../back.ts';
import { parseForm } from '../faults.ts';
import { counted, moment, money, shortAddress } from '../format.ts';
import { type Content, type Html, html, words } from '../html.ts';
import { link, type Visit } from '../page.ts';
import { badge, facts, listCard, type Row } from './blocks.ts';
import { assetInFull, sum } from './headline.ts';
import { icon } from './icons.ts';
import { intentRow } from './intent.ts';
import { filterBar, PAGING, readPage, searchFilter, searchSchema, statusFilter } from './lists.ts';
import { planOf } from '../../kinds/kinds.ts';

const PAGE_SIZE = 25;

/** A search or a turn of the page comes back to the list, which on a phone is screens down. */
export const ROWS = 'rows';

/** Its reference is its sender's word, so it never stands as the title. */
export const batchRow = (batch: Batch, agentName: string, list?: string): Row => ({
  id: batch.id,
  href: link(`/batches/${batch.id}`, { list }),
  title: `Batch of ${counted(batch.head.count, 'payment')}`,
  detail: html`${words(agentName)} ·
  ${moment(batch.createdAt)}${batch.reference && html` · ${words(batch.reference)}`}`,
  figure: Object.entries(totalsOfBatch(batch)).map(
    ([asset, total]) => html`<div>${money(total, asset)}</div>`,
  ),
  aside: badge(batch.status),
});

export function totalCard(
  title: string,
  agent: Agent,
  { count, totals }: { count: number; totals: Record<string, string> },
  more: [string, Content][],
): Html {
  return html`<section class="card effect" aria-labelledby="effect">
    <h2 id="effect">${icon('shield')}${title}</h2>
    <div class="headline">
      ${Object.entries(totals).map(([asset, total]) => sum(total, asset))}
      <p class="payee">in <strong>${counted(count, 'payment')}</strong></p>
      <small>The most that they spend, before network fees.</small>
    </div>
    ${facts([
      ...Object.keys(totals).map((asset): [string, Content] => ['Asset', assetInFull(asset)]),
      [
        'From',
        html`${words(agent.name)}
        ${agent.address && html`<code class="muted">${shortAddress(agent.address)}</code>`}`,
      ],
      ...more,
    ])}
  </section>`;
}

/** As in its file or its request, counted from 1. */
export const rowName = (index: number): string => `Row ${(index + 1).toLocaleString('en-US')}`;

const schema = z.object({ search: searchSchema, status: z.enum(INTENT_STATUSES).optional() });
export const ROWS_QUERY = [...Object.keys(schema.shape), ...PAGING];

async function found(visit: Visit, batch: Batch): Promise<Content> {
  const { sql } = visit.services.db;
  const filter = parseForm(schema, visit.address.query);
  const read = (page: PageRequest): ReturnType<typeof listRows> =>
    listRows(sql, batch.id, { ...page, ...filter });
  const { data, pager } = await readPage(visit, PAGE_SIZE, read, ROWS);
  const rows = (await describeIntents(sql, data)).map((described): Row => {
    const { batchIndex, reference, status, error } = described.stored;
    const [leg] = planOf(described.shown).legs;
    return {
      ...intentRow(described, thisList(visit)),
      detail: [
        rowName(batchIndex ?? 0),
        leg?.payee !== undefined && html` · <code>${shortAddress(leg.to)}</code>`,
        leg?.memo && html` · memo ${words(leg.memo.value)}`,
        reference && html` · ${words(reference)}`,
        error && (status === 'failed' || status === 'denied') && html`<div>${error.message}</div>`,
      ],
      aside: status !== 'awaiting_approval' && badge(status),
    };
  });
  const title =
    (filter.search ?? filter.status) ? 'Rows that match' : `All ${counted(batch.head.count, 'row')}`;
  return [listCard(title, rows, html`<p class="muted">None does. Try fewer words.</p>`), pager];
}

/** Its rows in their order, under a search. */
export async function rowsSection(visit: Visit, batch: Batch): Promise<Html> {
  const listed = await visit.faults.catching(() => found(visit, batch));
  const controls = [
    searchFilter(visit),
    batch.status !== 'awaiting_approval' && statusFilter(visit, INTENT_STATUSES),
  ];
  return html`<div id="${ROWS}" class="stack">${filterBar(visit, controls, { anchor: ROWS })}${listed}</div>`;
}
