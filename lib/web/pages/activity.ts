import * as z from 'zod';
import { describeIntents } from '../../agents/described.ts';
import { countIntents, findIntents, type IntentFilter } from '../../agents/intents.ts';
import { dayOf } from '../../policy/windows.ts';
import { Refusal } from '../../core/refusal.ts';
import { INTENT_STATUSES } from '../../core/status.ts';
import { thisList } from '../back.ts';
import { intentsCsv } from '../csv.ts';
import { counted } from '../format.ts';
import { type Content, html } from '../html.ts';
import { DECIDERS, type PageRoute, type View, type Visit } from '../page.ts';
import { empty, heading, listCard } from '../parts/blocks.ts';
import { intentRows } from '../parts/intent.ts';
import {
  agentFilter,
  dayFilters,
  filterBar,
  filterSchema,
  PAGING,
  readFilter,
  readPage,
  searchFilter,
  searchSchema,
  statusFilter,
} from '../parts/lists.ts';

const PAGE_SIZE = 50;

// Lambda cannot answer with more than 6 MB, and its JSON escapes each quote.
const MAX_EXPORT_ROWS = 5000;
const MAX_EXPORT_BYTES = 4_000_000;

const schema = filterSchema.extend({
  status: z.enum(INTENT_STATUSES).optional(),
  search: searchSchema,
});
const FILTERS = Object.keys(schema.shape);

const requests = (count: number): string =>
  count > MAX_EXPORT_ROWS ? `More than ${counted(MAX_EXPORT_ROWS, 'request')}` : counted(count, 'request');

async function results(visit: Visit, filter: IntentFilter): Promise<Content> {
  const { services, caller } = visit;
  const { sql } = services.db;
  const { data, pager } = await readPage(visit, PAGE_SIZE, (page) => findIntents(sql, caller, filter, page));
  const count = pager ? await countIntents(sql, caller, filter, MAX_EXPORT_ROWS + 1) : data.length;
  const clear = html`<a class="button" href="/activity">Clear the filters</a>`;
  const nothing =
    Object.keys(filter).length > 0
      ? empty('activity', 'Nothing matches', 'Try other dates or fewer filters.', clear)
      : empty(
          'activity',
          'No activity yet',
          'Everything that an agent asks for is listed here, whether it is paid or denied.',
        );
  return [listCard(requests(count), await intentRows(sql, data, thisList(visit)), nothing), pager];
}

async function show(visit: Visit): Promise<View> {
  const found = await visit.faults.catching(async () => results(visit, await readFilter(visit, schema)));
  const controls = [
    searchFilter(visit),
    await agentFilter(visit),
    statusFilter(visit, INTENT_STATUSES),
    dayFilters(visit),
  ];
  return {
    title: 'Activity',
    section: 'activity',
    body: [
      heading('Activity', 'Everything that was asked for, newest first.'),
      filterBar(visit, controls, { csv: '/activity.csv' }),
      found,
    ],
  };
}

function fileName({ agent, status, from, to, search }: IntentFilter, now: Date): string {
  const parts = [agent, status, search && 'search', from && `from-${from}`, `to-${to ?? dayOf(now)}`];
  return `purser-activity-${parts.filter(Boolean).join('-')}.csv`;
}

/** Refuses rather than cut it short: a part of the books must not pass for the whole. */
async function exportCsv(visit: Visit): Promise<Response> {
  const { c, services, caller, now } = visit;
  const filter = await readFilter(visit, schema);
  const { data, nextCursor } = await findIntents(services.db.sql, caller, filter, { limit: MAX_EXPORT_ROWS });
  const all = data.map(({ stored }) => stored);
  const csv = nextCursor === null ? intentsCsv(await describeIntents(services.db.sql, all)) : null;
  if (csv === null || Buffer.byteLength(csv) > MAX_EXPORT_BYTES) {
    const detail = `An export holds up to ${MAX_EXPORT_ROWS} intents and ${MAX_EXPORT_BYTES / 1e6} MB. Choose fewer days, or one agent.`;
    throw new Refusal(400, 'export_too_large', detail);
  }
  return c.body(csv, 200, {
    'content-type': 'text/csv; charset=utf-8',
    'content-disposition': `attachment; filename="${fileName(filter, now)}"`,
  });
}

export const activityPages: PageRoute[] = [
  { method: 'GET', path: '/activity', roles: DECIDERS, query: [...FILTERS, ...PAGING], handle: show },
  {
    method: 'GET',
    path: '/activity.csv',
    roles: DECIDERS,
    query: FILTERS,
    page: '/activity',
    handle: exportCsv,
  },
];
