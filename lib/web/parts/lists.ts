import * as z from 'zod';
import { MAX_LENGTH } from '../../core/patterns.ts';
import { idSchema, textSchema } from '../../core/text.ts';
import type { Page, PageRequest } from '../../db/page.ts';
import { agentChoices } from '../../db/scope.ts';
import { assertReach } from '../../http/context.ts';
import { faulty, parseForm } from '../faults.ts';
import { sentenceCase } from '../format.ts';
import { type Content, type Html, html } from '../html.ts';
import { link, type PageRoute, type Section, type Visit } from '../page.ts';
import { heading } from './blocks.ts';
import { button, type Filled, hidden, input, select } from './forms.ts';
import { icon } from './icons.ts';

/** The query parameters of a page that calls `readPage`. */
export const PAGING = ['cursor', 'earlier'] as const;

/** Previous goes back this far, and First is always there. */
const MAX_EARLIER = 20;
const NOT_OURS = 'The address names a page that this list does not have.';

const pagingSchema = z.object({
  cursor: z
    .string()
    .regex(/^\d{1,15}$/, NOT_OURS)
    .optional(),
  earlier: z
    .string()
    .regex(/^\d{1,15}(?:\.\d{1,15}){0,99}$/, NOT_OURS)
    .optional(),
});

/** One page of a list, with its links. A later page that has lost its last row gives way to the first. */
export async function readPage<Item>(
  { address: { path, query } }: Visit,
  limit: number,
  read: (page: PageRequest) => Promise<Page<Item>>,
  anchor?: string,
): Promise<{ data: Item[]; pager: Content }> {
  let { cursor, earlier } = parseForm(pagingSchema, query);
  let page = await read({ limit, cursor: cursor === undefined ? undefined : Number(cursor) });
  if (cursor !== undefined && page.data.length === 0 && page.nextCursor === null)
    [cursor, earlier, page] = [undefined, undefined, await read({ limit })];

  const trail = [...(earlier?.split('.') ?? []), ...(cursor === undefined ? [] : [cursor])];
  const to = (label: string, cursors: string[]): Html => {
    const place = { cursor: cursors.at(-1), earlier: cursors.slice(-MAX_EARLIER, -1).join('.') || undefined };
    return html`<a class="button" href="${link(path, { ...query, ...place })}${anchor && `#${anchor}`}"
      >${label}</a
    >`;
  };
  const links = [
    trail.length > 1 && to('First', []),
    trail.length > 0 && to('Previous', trail.slice(0, -1)),
    page.nextCursor !== null && to('Next', [...trail, page.nextCursor]),
  ];
  return {
    data: page.data,
    pager: links.some(Boolean) && html`<nav class="actions" aria-label="Pages">${links}</nav>`,
  };
}

/** For `readPage`, of a list that is at hand. */
export const pageOf =
  <Item>(all: Item[]) =>
  async ({ limit, cursor = 0 }: PageRequest): Promise<Page<Item>> => ({
    data: all.slice(cursor, cursor + limit),
    nextCursor: cursor + limit < all.length ? String(cursor + limit) : null,
  });

/** With `csv`, Export sends the controls as they stand, whether or not they have been applied. */
export const filterBar = (
  { address }: Visit,
  controls: Content,
  { csv, anchor }: { csv?: string; anchor?: string } = {},
): Html =>
  html`<form class="card filters" action="${address.path}${anchor && `#${anchor}`}" role="search">
    ${address.query.list && hidden('list', address.query.list)}${controls}
    <div class="actions">
      ${button('Show', 'primary')}
      ${csv && html`<button class="button" formaction="${csv}">${icon('download')}Export CSV</button>`}
    </div>
  </form>`;

export const agentFilter = async (visit: Visit): Promise<Html> =>
  select(
    { name: 'agent', label: 'Agent' },
    [['', 'All'], ...(await agentChoices(visit.services.db.sql, visit.caller))],
    visit,
  );

export const statusFilter = (filled: Filled, statuses: readonly string[]): Html =>
  select(
    { name: 'status', label: 'Status' },
    [['', 'All'], ...statuses.map((status) => [status, sentenceCase(status)] as const)],
    filled,
  );

export const dayFilters = (filled: Filled): Content => [
  input({ name: 'from', label: 'From (UTC)', type: 'date' }, filled),
  input({ name: 'to', label: 'To (UTC)', type: 'date' }, filled),
];

const MAX_SEARCH = MAX_LENGTH.reference;
const MAX_SEARCH_WORDS = 12;

export const searchSchema = textSchema(MAX_SEARCH)
  .refine((text) => text.split(/[\s·]+/).length <= MAX_SEARCH_WORDS, `Use at most ${MAX_SEARCH_WORDS} words.`)
  .optional();

export const searchFilter = (filled: Filled, label = 'Payee, amount, address or reference'): Html =>
  input({ name: 'search', label, type: 'search', maxLength: MAX_SEARCH }, filled);

const daySchema = z.iso
  .date('must be a date such as 2026-03-31')
  .refine((day) => day >= '1970', 'must be in 1970 or later');

/** For `agentFilter` and `dayFilters`. Extend it with a page's own. */
export const filterSchema = z.object({
  agent: idSchema.optional(),
  from: daySchema.optional(),
  to: daySchema.optional(),
});

/** A filter that could match nothing is a mistake, and is named as one. */
export async function readFilter<Filter extends z.output<typeof filterSchema>>(
  { services, caller, fields }: Visit,
  schema: z.ZodType<Filter>,
): Promise<Filter> {
  const filter = parseForm(schema, fields);
  const { agent, from, to } = filter;
  if (from && to && from.slice(0, 10) > to.slice(0, 10))
    throw faulty({ from: 'From is after To. Choose an earlier day.' });
  if (agent) await assertReach(services, caller, agent);
  return filter;
}

export interface StatusFilter<Status> {
  agent?: string | undefined;
  status?: Status | undefined;
}

/** The page of a list that is filtered by agent and by status. */
export function statusList<Status extends string>(
  route: Pick<PageRoute, 'path' | 'roles'>,
  { title, lead, section }: { title: string; lead: string; section: Section },
  statuses: readonly Status[],
  results: (visit: Visit, filter: StatusFilter<Status>) => Promise<Content>,
): PageRoute {
  const schema = z.object({ agent: idSchema.optional(), status: z.literal(statuses).optional() });
  return {
    ...route,
    method: 'GET',
    query: [...Object.keys(schema.shape), ...PAGING],
    async handle(visit) {
      const found = await visit.faults.catching(async () => results(visit, await readFilter(visit, schema)));
      const controls = [await agentFilter(visit), statusFilter(visit, statuses)];
      return { title, section, body: [heading(title, lead), filterBar(visit, controls), found] };
    },
  };
}
