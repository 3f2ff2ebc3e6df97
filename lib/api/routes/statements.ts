import type { Context } from 'hono';
import { accepts } from 'hono/accepts';
import { type Call, type Route, route } from '../route.ts';
import { csvReply, statementsCsv } from '../../statements/csv.ts';
import { readStatements } from '../../statements/read.ts';
import {
  statementPageSchema,
  type StatementQuery,
  statementQuery,
  statementsSchema,
} from '../../wire/statements.ts';

export const OFFERS_CSV = {
  otherReplies: { 200: 'text/csv' },
  headers: { Accept: '`text/csv` does the same as `format=csv`.' },
} as const;

const shared = { ...OFFERS_CSV, method: 'GET', roles: ['owner'], query: statementQuery } as const;

export const wantsCsv = (c: Context, format: string | undefined): boolean =>
  format
    ? format === 'csv'
    : accepts(c, {
        header: 'Accept',
        supports: ['application/json', 'text/csv'],
        default: 'application/json',
      }) === 'text/csv';

async function answer(
  { c, services, caller, query }: Call<undefined, StatementQuery>,
  agentId?: string,
): Promise<Response> {
  const asCsv = wantsCsv(c, query.format);
  const { data, nextCursor } = await readStatements(
    services,
    caller,
    agentId,
    query,
    asCsv ? statementsCsv : undefined,
  );
  if (nextCursor !== null) {
    const next = new URLSearchParams({ ...c.req.query(), cursor: nextCursor });
    c.header('link', `<?${next.toString()}>; rel="next"`);
  }
  if (asCsv) return csvReply(c, data);
  return c.json(agentId === undefined ? { data, nextCursor } : { ...data[0], nextCursor });
}

export const statementRoutes: Route[] = [
  route({
    ...shared,
    path: '/v1/agents/:id/statement',
    summary: 'An agent’s statement: each balance, and all that changed it in a period',
    replies: { 200: statementPageSchema },
    handle: (call) => answer(call, call.id),
  }),
  route({
    ...shared,
    path: '/v1/statement',
    summary: 'The statements of all your agents',
    replies: { 200: statementsSchema },
    handle: (call) => answer(call),
  }),
];
