import * as z from 'zod';
import { assertReach, reachAgent } from '../../http/context.ts';
import { readBudget } from '../../agents/allowances.ts';
import { toStroops } from '../../core/amount.ts';
import { MAX_LENGTH } from '../../core/patterns.ts';
import { Refusal } from '../../core/refusal.ts';
import { nameSchema } from '../../core/text.ts';
import { updateAgent } from '../../agents/agents.ts';
import { dayOf, startOfDay } from '../../policy/windows.ts';
import type { Agent } from '../../db/schema/agents.ts';
import { address, moment, money, readable } from '../format.ts';
import { type Content, type Html, html, words } from '../html.ts';
import { DECIDERS, done, link, OWNER, type PageRoute, type View, type Visit } from '../page.ts';
import { balanceList, pauseOrResume, SIGNER_NAMES, tagLink } from '../parts/agent.ts';
import { backTo, badge, card, command, facts, heading, listCard, notice, tag } from '../parts/blocks.ts';
import { spendChart } from '../parts/chart.ts';
import { fundingCard } from '../parts/funding.ts';
import { allMeters } from '../parts/meters.ts';
import { NO_SPEND } from '../parts/trend.ts';
import { type AgentStanding, readAgentStandings } from '../../overview/room.ts';
import { TREND_DAYS, trendPeriod } from '../../overview/trend.ts';
import { connectCard } from '../parts/connect.ts';
import { custodyCard, recoveryKey, strandedNotice } from '../parts/custody.ts';
import { button, confirmation, filledIn, hidden, input } from '../parts/forms.ts';
import { intentRows, sweptSums } from '../parts/intent.ts';
import { cameFrom, thisList } from '../back.ts';
import { balancesIfKnown, ifKnown } from '../balances.ts';
import { parseForm } from '../faults.ts';
import { closingOf, type Described } from '../../agents/described.ts';
import { refusedByTreasury } from '../../custody/withdrawable.ts';
import { treasuryOf } from '../../kinds/pins.ts';
import { personSigns } from '../../db/agents.ts';
import { type DaySpend, findIntents, readDailySpend } from '../../agents/intents.ts';
import { agentView } from '../../agents/view.ts';

const RECENT = 6;

const closedNotice = (closing: Described): Html =>
  notice('warn', 'Its account is closed. Send nothing to its address.', [
    html`On ${moment(closing.stored.updatedAt)}, all that it held went to the treasury. `,
    sweptSums(closing),
    html`<a href="/intents/${closing.stored.id}">See the closing</a>`,
  ]);

function standing(agent: Agent): Content {
  const { status, pause, xlmNeeded, error } = agentView(agent);
  if (error) return notice('bad', 'Its key could not be made', error.message);
  if (status === 'deactivated') return null;
  if (status === 'unfunded' && agent.fundedBy !== null)
    return notice('info', 'Its funder is opening its account', 'It needs no XLM of its own.');
  if (xlmNeeded)
    return notice(
      'warn',
      'Its account needs funds',
      `Send at least ${readable(xlmNeeded)} XLM to the address below.`,
    );
  if (status === 'provisioning') return notice('info', 'Its key is being made');
  return pause && notice('warn', 'Paused', `${pause.message} Its requests are denied until you resume it.`);
}

function room(limits: AgentStanding, now: Date): Html {
  const budgets = limits.budgets.map(
    (name, index) => html`${index > 0 && ', '}<a href="/budgets/${name}">${words(name)}</a>`,
  );
  return html`<div class="stack">
    ${allMeters(limits, { now })} ${budgets.length > 0 && facts([['Budgets', budgets]])}
  </div>`;
}

async function today({ services }: Visit, agent: Agent, spend: Map<string, DaySpend[]>): Promise<Html> {
  const { fees } = await readBudget(services, agent);
  const spent = [...spend].flatMap(([asset, days]) => {
    const stroops = days.at(-1)?.stroops;
    return stroops ? html`<div>${money(stroops, asset)}</div>` : [];
  });
  return facts([
    ['Spent', spent.length > 0 ? spent : 'Nothing'],
    ['Network fees', toStroops(fees.spent) > 0n ? money(fees.spent, fees.asset) : 'Nothing'],
  ]);
}

function settings(visit: Visit, { id, name }: Agent, stranded: string[]): Html {
  const action = `/agents/${id}/name`;
  const rename = confirmation(
    visit,
    { summary: 'Rename…', action },
    input(
      { name: 'name', label: 'Name', required: true, maxLength: MAX_LENGTH.name },
      filledIn(visit, action, { name }),
    ),
    button('Save'),
  );
  const deactivate = confirmation(
    visit,
    { summary: 'Deactivate…', action: `/agents/${id}/status` },
    hidden('status', 'deactivated'),
    html`<p>This is final. Its waiting payments are cancelled, and it can never pay again.</p>`,
    strandedNotice(stranded),
    button('Deactivate for good', 'danger'),
  );
  return html`<div class="stack tight">
    <p class="muted">
      Keys and rules never reach a browser. Manage them in a terminal, with ${command('purser keys')} and
      ${command('purser policy')}.
    </p>
    ${rename} ${deactivate}
  </div>`;
}

async function show(visit: Visit): Promise<View> {
  const { services, caller, id, now } = visit;
  const { sql } = services.db;
  const agent = await reachAgent(services, caller, id);
  const { status } = agentView(agent);
  const spend = await readDailySpend(sql, id, startOfDay(dayOf(now)), TREND_DAYS);
  const recent = (await findIntents(sql, caller, { agent: id, hideRoutine: true }, { limit: RECENT })).data;
  const pay =
    status === 'active' &&
    html`<a class="button primary" href="${link('/pay', { agent: id })}">New payment</a>`;
  const balances = await balancesIfKnown(services, agent);
  const closing = await closingOf(sql, agent);
  const treasury = treasuryOf(services.config.pins, agent.ownerId);
  const own = balances?.filter(({ heldBy }) => heldBy !== 'contract') ?? [];
  const stranded = (treasury !== null && (await ifKnown(refusedByTreasury(services, treasury, own)))) || [];
  const live = status !== 'deactivated';
  const charts = [...spend].map(([asset, days]) =>
    spendChart('Spend by day', asset, trendPeriod(now).from, [
      { label: null, days: days.map(({ stroops }) => stroops) },
    ]),
  );
  const [limits] = await readAgentStandings(sql, agent.ownerId, now, [id]);
  const tags = Object.entries(agent.tags).map(([name, value]) => tagLink(name, value));
  const account = facts([
    ['Address', agent.address && address(agent.address)],
    ['Account contract', agent.contractAddress && address(agent.contractAddress)],
    ['Recovery key', recoveryKey(visit, agent)],
    ['Signed by', SIGNER_NAMES[agent.signer]],
    ['Tags', tags.length > 0 && html`<div class="tags">${tags}</div>`],
    ['Id', html`<code>${id}</code>`],
    ['Policy', `Version ${agent.policyVersion}`],
    ['Created', moment(agent.createdAt)],
  ]);
  return {
    title: agent.name,
    section: 'agents',
    body: [
      backTo(...cameFrom(visit, '/agents')),
      heading(html`${words(agent.name)} ${closing ? tag('plain', 'Closed') : badge(status)}`, null, [
        pauseOrResume(visit, agent),
        pay,
      ]),
      closing ? closedNotice(closing) : standing(agent),
      html`<div class="columns">
        <div class="stack">
          ${card('Balance', balanceList(balances, closing !== undefined))}
          ${live && connectCard(visit, agent, recent.length === 0)}
          ${card('Daily spend', charts.length > 0 ? html`<div class="stack">${charts}</div>` : NO_SPEND)}
          ${listCard('Latest', await intentRows(sql, recent, thisList(visit)))}
          <div class="actions">
            <a class="button" href="${link('/activity', { agent: id })}">All its activity</a>
            <a class="button" href="${link('/tasks', { agent: id })}">Tasks</a>
            <a class="button" href="${link('/deposits', { agent: id })}">Deposits</a>
            <a class="button" href="/agents/${id}/log">Audit log</a>
            <a class="button" href="${link('/statement', { agent: id })}">Statement</a>
          </div>
        </div>
        <div class="stack">
          ${limits && card('Spent, reserved and left', room(limits, now))}
          ${card('Today, UTC', await today(visit, agent, spend))} ${await fundingCard(visit, agent)}
          ${card('Account', account)} ${custodyCard(visit, agent, balances, stranded)}
          ${live && card('Settings', settings(visit, agent, personSigns(agent) ? [] : stranded))}
        </div>
      </div>`,
    ],
    paceSeconds: 10,
  };
}

const statusSchema = z.object({ status: z.enum(['active', 'paused', 'deactivated']) });

export const agentPages: PageRoute[] = [
  { method: 'GET', path: '/agents/:id', roles: OWNER, query: ['list'], handle: show },
  {
    method: 'POST',
    path: '/agents/:id/status',
    roles: DECIDERS,
    page: '/agents/:id',
    async handle(visit) {
      const { services, caller, id, fields } = visit;
      await assertReach(services, caller, id);
      const { status } = parseForm(statusSchema, fields);
      if (caller.role === 'approver' && status !== 'paused')
        throw new Refusal(403, 'forbidden', 'An approver may only pause an agent.');
      await updateAgent(services, id, caller, { status });
      return done(visit, status);
    },
  },
  {
    method: 'POST',
    path: '/agents/:id/name',
    roles: OWNER,
    page: '/agents/:id',
    async handle(visit) {
      const { services, caller, id, fields } = visit;
      await assertReach(services, caller, id);
      await updateAgent(services, id, caller, parseForm(z.object({ name: nameSchema }), fields));
      return done(visit, 'renamed');
    },
  },
];
