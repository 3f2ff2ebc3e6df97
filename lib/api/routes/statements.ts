import type { Context } from 'hono';
import { accepts } from 'hono/accepts';
import { type Route, route } from '../route.ts';
import { csvReply } from '../../statements/csv.ts';
import { readStatements } from '../../statements/read.ts';
import { statementQuery, statementSchema, statementsSchema } from '../../wire/statements.ts';

const shared = {
  method: 'GET',
  roles: ['owner'],
  query: statementQuery,
  otherReplies: { 200: 'text/csv' },
  headers: { Accept: '`text/csv` does the same as `format=csv`.' },
} as const;

const wantsCsv = (c: Context, format: string | undefined): boolean =>
  format
    ? format === 'csv'
    : accepts(c, {
        header: 'Accept',
        supports: ['application/json', 'text/csv'],
        default: 'application/json',
      }) === 'text/csv';

export const statementRoutes: Route[] = [
  route({
    ...shared,
    path: '/v1/agents/:id/statement',
    summary: 'An agent’s statement: each balance, and all that changed it in a period',
    replies: { 200: statementSchema },
    async handle({ c, services, caller, id, query }) {
      const statements = await readStatements(services, caller, id, query);
      return wantsCsv(c, query.format) ? csvReply(c, statements) : c.json(statements[0]);
    },
  }),
  route({
    ...shared,
    path: '/v1/statement',
    summary: 'The statements of all your agents',
    replies: { 200: statementsSchema },
    async handle({ c, services, caller, query }) {
      const statements = await readStatements(services, caller, undefined, query);
      return wantsCsv(c, query.format) ? csvReply(c, statements) : c.json({ data: statements });
    },
  }),
];
