import { findIntents } from '../../agents/intents.ts';
import { mapPage } from '../../db/page.ts';
import { assertReach, type RequestContext } from '../../http/context.ts';
import type { Services } from '../../pipeline/services.ts';
import { listBalances } from '../../statements/balances.ts';
import { csvFile, spendCsv } from '../../statements/csv.ts';
import { listDeposits } from '../../statements/deposits.ts';
import { reportSpend } from '../../statements/spend.ts';
import { allIntentsQuery, intentViewSchema } from '../../wire/intents.ts';
import { pageOf, pageQuery } from '../../wire/pages.ts';
import {
  agentBalancesSchema,
  balancesQuery,
  depositViewSchema,
  spendQuery,
  spendReportSchema,
} from '../../wire/reports.ts';
import { type Route, route } from '../route.ts';
import { readIntentPage } from '../views.ts';
import { OFFERS_CSV, wantsCsv } from './statements.ts';

/** A mistyped id must not read as an agent that has spent nothing. */
async function assertFilter(
  services: Services,
  caller: RequestContext,
  agentId: string | undefined,
): Promise<void> {
  if (agentId !== undefined) await assertReach(services, caller, agentId);
}

export const reportRoutes: Route[] = [
  route({
    method: 'GET',
    path: '/v1/agents/:id/deposits',
    summary: 'List the money that has come in',
    roles: ['agent', 'owner'],
    query: pageQuery,
    replies: { 200: pageOf(depositViewSchema) },
    async handle({ c, services, caller, id, query }) {
      await assertReach(services, caller, id);
      return c.json(await listDeposits(services.db.sql, id, query));
    },
  }),
  route({
    method: 'GET',
    path: '/v1/intents',
    summary: 'List the intents of all your agents',
    roles: ['approver', 'owner'],
    query: allIntentsQuery,
    replies: { 200: pageOf(intentViewSchema) },
    async handle({ c, services, caller, query }) {
      await assertFilter(services, caller, query.agentId);
      const page = await findIntents(services.db.sql, caller, { ...query, agent: query.agentId }, query);
      return c.json(
        await readIntentPage(
          services,
          mapPage(page, ({ stored }) => stored),
        ),
      );
    },
  }),
  route({
    method: 'GET',
    path: '/v1/balances',
    summary: 'List the balances of all your agents, as they were last read',
    roles: ['owner'],
    query: balancesQuery,
    replies: { 200: pageOf(agentBalancesSchema) },
    async handle({ c, services, caller, query }) {
      await assertFilter(services, caller, query.agentId);
      return c.json(await listBalances(services, caller, query));
    },
  }),
  route({
    ...OFFERS_CSV,
    method: 'GET',
    path: '/v1/spend',
    summary: 'What your agents spent in a period, by tag, payee, agent, day, budget or task',
    roles: ['owner'],
    query: spendQuery,
    replies: { 200: spendReportSchema },
    async handle({ c, services, caller, query }) {
      await assertFilter(services, caller, query.agentId);
      const report = await reportSpend(services, caller, query);
      const name = `spend-${report.from.slice(0, 10)}-${report.to.slice(0, 10)}`;
      return wantsCsv(c, query.format) ? csvFile(c, name, spendCsv(report)) : c.json(report);
    },
  }),
];
