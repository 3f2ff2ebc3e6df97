import { readSharedBudget } from '../../agents/shared-budgets.ts';
import { notFound } from '../../core/refusal.ts';
import { ownerIdOf } from '../../http/context.ts';
import { type BudgetStanding, readAgentStandings, readBudgetStandings } from '../../overview/room.ts';
import { readTrends, trendPeriod } from '../../overview/trend.ts';
import { counted, relative } from '../format.ts';
import { html, words } from '../html.ts';
import { OWNER, type PageRoute, type View, type Visit } from '../page.ts';
import { backTo, card, command, empty, heading, notice } from '../parts/blocks.ts';
import { pageOf, PAGING, readPage } from '../parts/lists.ts';
import { allMeters, type Metered, meterRows } from '../parts/meters.ts';
import { NO_SPEND, trendChart } from '../parts/trend.ts';
import { recently } from '../recent.ts';

const PAGE_SIZE = 25;

export const NO_BUDGETS = empty('overview', 'No shared budgets', [
  'Several agents can share one limit. Make one in a terminal, with ',
  command('purser budgets'),
]);

export const budgetRow = (standing: BudgetStanding): Metered => ({
  standing,
  href: `/budgets/${standing.name}`,
  detail: standing.parent !== null && html`Under ${words(standing.parent)}`,
});

async function list(visit: Visit): Promise<View> {
  const { services, caller, now } = visit;
  const all = await readBudgetStandings(services.db.sql, ownerIdOf(caller), now);
  const { data, pager } = await readPage(visit, PAGE_SIZE, pageOf(all));
  return {
    title: 'Budgets',
    section: 'agents',
    body: [
      heading('Budgets', 'Limits that several agents share, the fullest first.'),
      card(counted(all.length, 'budget'), all.length > 0 ? meterRows(data.map(budgetRow)) : NO_BUDGETS),
      pager,
    ],
  };
}

async function show(visit: Visit): Promise<View> {
  const { services, caller, id: name, now } = visit;
  const { sql } = services.db;
  const ownerId = ownerIdOf(caller);
  const { id, parent, effectiveAt } = await readSharedBudget(sql, ownerId, name);
  const period = trendPeriod(now);
  const [budgets, agents, trends] = await Promise.all([
    readBudgetStandings(sql, ownerId, now),
    readAgentStandings(sql, ownerId, now),
    recently(visit, ['budget', id, period], () => readTrends(sql, caller, period, 'agent', id)),
  ]);
  const standing = budgets.find((each) => each.id === id);
  if (!standing) throw notFound('budget');
  const under = budgets.filter((each) => each.parent === name);
  const members = agents.filter((each) => each.budgets.includes(name));
  const { data, pager } = await readPage(visit, PAGE_SIZE, pageOf(members));
  const charts = [...trends].map(([asset, trend]) => trendChart('agent', asset, trend, now));
  return {
    title: name,
    section: 'agents',
    paceSeconds: 5,
    body: [
      backTo('/budgets', 'Budgets'),
      heading(words(name), [
        'A shared budget',
        parent !== null && html`, under <a href="/budgets/${parent}">${words(parent)}</a>`,
      ]),
      effectiveAt &&
        notice('info', html`A change that loosens it applies ${relative(effectiveAt, now)}`, [
          'Read or cancel it in a terminal, with ',
          command('purser budgets'),
        ]),
      html`<div class="halves">
        ${card('Spent, reserved and left', allMeters(standing, { now }))}
        ${card('Spend by agent', charts.length > 0 ? html`<div class="stack">${charts}</div>` : NO_SPEND)}
      </div>`,
      under.length > 0 &&
        card(`${counted(under.length, 'budget')} under it`, meterRows(under.map(budgetRow))),
      card(
        `${counted(members.length, 'agent')} in it`,
        data.length > 0
          ? meterRows(data.map((each) => ({ standing: each, href: `/agents/${each.id}` })))
          : html`<p class="muted">An agent joins it through its policy.</p>`,
      ),
      pager,
    ],
  };
}

export const budgetPages: PageRoute[] = [
  { method: 'GET', path: '/budgets', roles: OWNER, query: PAGING, handle: list },
  { method: 'GET', path: '/budgets/:id', roles: OWNER, query: PAGING, handle: show },
];
