import { countIntents, findWaiting } from '../../agents/intents.ts';
import { onNetwork, parseAsset, XLM } from '../../core/asset.ts';
import { countPending, inScope } from '../../db/scope.ts';
import { ownerIdOf } from '../../http/context.ts';
import { countFleet, readAlarms, sumBalances, sumReserved } from '../../overview/fleet.ts';
import { readAgentStandings, readBudgetStandings } from '../../overview/room.ts';
import { readTrends, TREND_DAYS, trendPeriod } from '../../overview/trend.ts';
import { warningsOf } from '../../statements/spend.ts';
import { faulty } from '../faults.ts';
import { assetName, counted, headlineFigure } from '../format.ts';
import { type Content, type Html, html } from '../html.ts';
import { link, type PageRoute, PEOPLE, type View, type Visit } from '../page.ts';
import { alarmNotices } from '../parts/alarms.ts';
import { card, command, empty, gauges, heading, linkedCard, notice, rows } from '../parts/blocks.ts';
import { dailyTotals, sumOf } from '../parts/chart.ts';
import { PAGING } from '../parts/lists.ts';
import { meterRows } from '../parts/meters.ts';
import { type By, trendChart } from '../parts/trend.ts';
import { recently } from '../recent.ts';
import { budgetRow, NO_BUDGETS } from './budgets.ts';
import { NOTHING_WAITS, showInbox, waitingRows } from './inbox.ts';

// It asks the ledger nothing, and its length does not grow with the fleet.

const WAITING = 3;
const FULLEST = 5;
const ASSETS = 6;

const FIRST_VISIT: View = {
  title: 'Overview',
  section: 'overview',
  body: [
    heading('Overview'),
    html`<div class="card">
      ${empty(
        'agents',
        'Start with an agent',
        'An agent has its own account, and rules for what it may pay.',
        html`<a class="button primary" href="/agents/new">Create an agent</a>`,
      )}
    </div>`,
  ],
};

async function waitingCard(visit: Visit): Promise<Html> {
  const { services, caller } = visit;
  const { sql } = services.db;
  const [{ data }, pending, toSign] = await Promise.all([
    findWaiting(sql, caller, { limit: WAITING }),
    countPending(sql, caller),
    countIntents(sql, caller, { status: 'awaiting_signature' }, 1000),
  ]);
  const listed = await waitingRows(visit, data, false);
  if (toSign > 0)
    listed.push({
      id: 'sign',
      href: '/inbox',
      title: `${counted(toSign, 'request')} to sign with your wallet`,
    });
  const all = pending > data.length ? `All ${counted(pending, 'approval')}` : 'Inbox';
  return linkedCard('Waiting for you', ['/inbox', all], listed.length > 0 ? rows(listed) : NOTHING_WAITS);
}

function chosenAsset({ services, fields: { asset } }: Visit, known: string[]): string {
  if (asset === undefined || known.includes(asset)) return asset ?? known[0] ?? XLM;
  const parsed = onNetwork(services.config.networkPassphrase, () => parseAsset(asset));
  if (parsed) return parsed;
  throw faulty({ asset: 'The address names an asset that is not XLM, USDC, EURC or CODE:ISSUER.' });
}

const assetChoice = (assets: string[], chosen: string): Content =>
  assets.length > 1 &&
  html`<nav class="pills" aria-label="Asset">
    ${assets.map((asset) => html`<a href="${link('/', { asset })}" ${asset === chosen && html`aria-current="true"`}>${assetName(asset)}</a>`)}
  </nav>`;

async function show(visit: Visit): Promise<View> {
  const { services, caller, now } = visit;
  const { sql } = services.db;
  const ownerId = ownerIdOf(caller);
  const fleet = await countFleet(sql, caller);
  if (fleet.ever === 0) return FIRST_VISIT;

  const by: By = fleet.hasTeams ? 'tag:team' : 'agent';
  const period = trendPeriod(now);
  const [[byWho, byPayee, warnings], standings, budgets, alarms, balances, reserved, waiting] =
    await Promise.all([
      recently(visit, ['overview', by, period], () =>
        Promise.all([
          readTrends(sql, caller, period, by),
          readTrends(sql, caller, period, 'payee'),
          warningsOf(sql, inScope(caller), period),
        ]),
      ),
      readAgentStandings(sql, ownerId, now),
      readBudgetStandings(sql, ownerId, now),
      readAlarms(sql, caller),
      sumBalances(sql, caller),
      sumReserved(sql, caller),
      waitingCard(visit),
    ]);

  const assets = [...new Set([...byWho.keys(), ...balances.keys()])];
  const asset = chosenAsset(visit, assets);
  const days = dailyTotals(byWho.get(asset)?.series ?? []);
  const sum = (stroops = 0n): Content => [
    headlineFigure(stroops),
    html` <span class="unit">${assetName(asset)}</span>`,
  ];
  const notices = alarmNotices(alarms, budgets);
  const calm = empty(
    'shield',
    'All is well',
    'No agent is paused, stuck or short of funds, and no budget is low.',
  );
  const isBehind = warnings.some(({ code }) => code === 'ends_early');
  return {
    title: 'Overview',
    section: 'overview',
    paceSeconds: 5,
    body: [
      heading(
        'Overview',
        `${counted(fleet.live, 'agent')} and ${counted(budgets.length, 'shared budget')}`,
        assetChoice([...new Set([...assets.slice(0, ASSETS), asset])], asset),
      ),
      gauges([
        ['Spent today', sum(days.at(-1))],
        [`Spent in ${TREND_DAYS} days`, sum(sumOf(days))],
        ['Reserved', sum(reserved.get(asset))],
        ['In agents’ accounts', sum(balances.get(asset))],
      ]),
      html`<div class="halves">
        ${waiting}
        ${card('Alarms', notices.length > 0 ? html`<div class="stack tight">${notices}</div>` : calm)}
      </div>`,
      warnings.map(({ code, message }) => code === 'gap' && notice('warn', 'Some spend is missing', message)),
      html`<div class="halves">
        ${card(`Spend by ${fleet.hasTeams ? 'team' : 'agent'}`, trendChart(by, asset, byWho.get(asset), now))}
        ${card('Spend by payee', trendChart('payee', asset, byPayee.get(asset), now))}
      </div>`,
      html`<small>
        ${isBehind && html`<strong>The latest payments are still being read from the ledger.</strong>`} Spend
        and balances follow the ledger by a minute or two. Payments between your own agents are not spend.
        ${!fleet.hasTeams && html`Give agents a ${command('team')} tag to see it by team.`}
      </small>`,
      html`<div class="halves">
        ${linkedCard(
          budgets.length > FULLEST ? 'Fullest budgets' : 'Budgets',
          ['/budgets', 'All budgets'],
          budgets.length > 0 ? meterRows(budgets.slice(0, FULLEST).map(budgetRow)) : NO_BUDGETS,
        )}
        ${linkedCard(
          standings.length > FULLEST ? 'Agents nearest a limit' : 'Agents',
          ['/agents', 'All agents'],
          meterRows(
            standings.slice(0, FULLEST).map((standing) => ({ standing, href: `/agents/${standing.id}` })),
          ),
        )}
      </div>`,
    ],
  };
}

/** Each role's first page. */
export const homePage: PageRoute = {
  method: 'GET',
  path: '/',
  roles: PEOPLE,
  query: ['asset', ...PAGING],
  // The sweep books spend, and reads balances, without a record on any chain.
  alwaysFresh: ({ role }) => role !== 'approver',
  async handle(visit) {
    const { c, caller, fields } = visit;
    if (caller.role === 'operator') return c.redirect('/operator', 303);
    if (caller.role === 'approver') return showInbox(visit);
    if (fields.cursor ?? fields.earlier)
      return c.redirect(link('/inbox', { ...fields, asset: undefined }), 303);
    return show(visit);
  },
};
