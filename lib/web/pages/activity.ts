import * as z from 'zod';
import { MAX_LENGTH } from '../../core/patterns.ts';
import { INTENT_STATUSES } from '../../core/status.ts';
import { parseOrRefuse, Refusal } from '../../core/refusal.ts';
import { idSchema, textSchema } from '../../core/text.ts';
import { dayOf } from '../../budgets/budget.ts';
import { intentsCsv } from '../csv.ts';
import { sentenceCase } from '../format.ts';
import { type Html, html } from '../html.ts';
import { DECIDERS, link, pageFrom, type PageRoute, type View, type Visit } from '../page.ts';
import { card, empty, heading, live, pager, rows } from '../parts/blocks.ts';
import { button, input, select } from '../parts/forms.ts';
import { icon } from '../parts/icons.ts';
import { intentRow } from '../parts/intent.ts';
import { findIntents } from '../../agents/intents.ts';
import { agentChoices } from '../../db/scope.ts';

const PAGE_SIZE = 50;

// Lambda cannot answer with more than 6 MB, and its JSON escapes each quote.
const MAX_EXPORT_ROWS = 5000;
const MAX_EXPORT_BYTES = 4_000_000;

const daySchema = z.iso
  .date('must be a date such as 2026-03-31')
  .refine((day) => day >= '1970', 'must be in 1970 or later');

const filterSchema = z.object({
  agent: idSchema.optional(),
  status: z.enum(INTENT_STATUSES).optional(),
  from: daySchema.optional(),
  to: daySchema.optional(),
  search: textSchema(MAX_LENGTH.reference).optional(),
});

async function filters({ services, caller, fields }: Visit): Promise<Html> {
  const agents = await agentChoices(services.db.sql, caller);
  const statuses = INTENT_STATUSES.map((status) => [status, sentenceCase(status)] as const);
  return html`<form class="card filters" action="/activity" role="search">
    ${input({ name: 'search', label: 'Payee, address or reference', type: 'search', maxLength: MAX_LENGTH.reference }, fields)}
    ${select({ name: 'agent', label: 'Agent' }, [['', 'All'], ...agents], fields)}
    ${select({ name: 'status', label: 'Status' }, [['', 'All'], ...statuses], fields)}
    ${input({ name: 'from', label: 'From (UTC)', type: 'date' }, fields)}
    ${input({ name: 'to', label: 'To (UTC)', type: 'date' }, fields)} ${button('Filter')}
  </form>`;
}

async function show(visit: Visit): Promise<View> {
  const { services, caller, fields, now } = visit;
  const filter = parseOrRefuse(filterSchema, fields, 'invalid_request');
  const { data, nextCursor } = await findIntents(
    services.db.sql,
    caller,
    filter,
    pageFrom(fields, PAGE_SIZE),
  );
  const nothing =
    Object.keys(filter).length > 0
      ? empty(
          'activity',
          'Nothing matches',
          'Try other dates or fewer filters.',
          html`<a class="button" href="/activity">Clear the filters</a>`,
        )
      : empty(
          'activity',
          'No activity yet',
          'Everything that an agent asks for is listed here, whether it is paid or denied.',
        );
  const download = html`<a class="button" href="${link('/activity.csv', filter)}"
    >${icon('download')}Export CSV</a
  >`;
  return {
    title: 'Activity',
    section: 'activity',
    body: [
      heading('Activity', 'Everything that was asked for, newest first.', download),
      await filters(visit),
      live('intents', [
        card('Requests', data.length > 0 ? rows(data.map((item) => intentRow(item, now))) : nothing),
        pager('/activity', { ...filter, cursor: fields.cursor }, nextCursor),
      ]),
    ],
  };
}

/** Refuses rather than cut it short: a part of the books must not pass for the whole. */
async function exportCsv({ c, services, caller, fields, now }: Visit): Promise<Response> {
  const filter = parseOrRefuse(filterSchema, fields, 'invalid_request');
  const { data, nextCursor } = await findIntents(services.db.sql, caller, filter, { limit: MAX_EXPORT_ROWS });
  const csv = nextCursor === null ? intentsCsv(data) : null;
  if (csv === null || Buffer.byteLength(csv) > MAX_EXPORT_BYTES) {
    const detail = `An export holds up to ${MAX_EXPORT_ROWS} intents and ${MAX_EXPORT_BYTES / 1e6} MB. Choose fewer days, or one agent.`;
    throw new Refusal(400, 'export_too_large', detail);
  }
  return c.body(csv, 200, {
    'content-type': 'text/csv; charset=utf-8',
    'content-disposition': `attachment; filename="purser-activity-${dayOf(now)}.csv"`,
  });
}

export const activityPages: PageRoute[] = [
  { method: 'GET', path: '/activity', roles: DECIDERS, handle: show },
  { method: 'GET', path: '/activity.csv', roles: DECIDERS, handle: exportCsv },
];
