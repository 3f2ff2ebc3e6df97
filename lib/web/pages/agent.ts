import * as z from 'zod';
import { assertReach, reachAgent } from '../../http/context.ts';
import { readBudget } from '../../agents/allowances.ts';
import { toStroops } from '../../core/amount.ts';
import { MAX_LENGTH } from '../../core/patterns.ts';
import { parseOrRefuse, Refusal } from '../../core/refusal.ts';
import { nameSchema } from '../../core/text.ts';
import { type AgentChanges, updateAgent } from '../../agents/agents.ts';
import { dayOf, startOfDay } from '../../budgets/budget.ts';
import type { Agent } from '../../db/schema/agents.ts';
import { address, moment, money, readable } from '../format.ts';
import { type Content, type Html, html, words } from '../html.ts';
import { DECIDERS, goTo, link, OWNER, type PageRoute, type View, type Visit } from '../page.ts';
import { balanceList, pauseOrResume, SIGNER_NAMES } from '../parts/agent.ts';
import { backTo, badge, card, command, empty, facts, heading, live, notice, rows } from '../parts/blocks.ts';
import { spendChart } from '../parts/chart.ts';
import { custodyCard, recoveryKey } from '../parts/custody.ts';
import { button, disclosure, form, hidden, input } from '../parts/forms.ts';
import { intentRow } from '../parts/intent.ts';
import { balancesIfKnown } from '../balances.ts';
import { findIntents, readDailySpend } from '../../agents/intents.ts';
import { agentView } from '../../agents/view.ts';

const CHART_DAYS = 30;
const RECENT = 6;

function standing(agent: Agent): Content {
  const { status, pause, xlmNeeded, error } = agentView(agent);
  if (error) return notice('bad', 'Its key could not be made', error.message);
  if (xlmNeeded)
    return notice(
      'warn',
      'Its account needs funds',
      `Send at least ${readable(xlmNeeded)} XLM to the address below.`,
    );
  if (status === 'provisioning') return notice('info', 'Its key is being made');
  return pause && notice('warn', 'Paused', `${pause.message} Its requests are denied until you resume it.`);
}

/** Never what remains, nor an asset that it has not used: either would give the policy away. */
async function today({ services }: Visit, agent: Agent): Promise<Html> {
  const { data, fees } = await readBudget(services, agent);
  const line = (lines: typeof data, part: 'spent' | 'held'): Content => {
    const used = lines.filter((entry) => toStroops(entry[part]) > 0n);
    return used.length > 0
      ? used.map((entry) => html`<div>${money(entry[part], entry.asset)}</div>`)
      : 'Nothing';
  };
  return facts([
    ['Spent', line(data, 'spent')],
    ['Held for open payments', line(data, 'held')],
    ['Network fees', line([fees], 'spent')],
  ]);
}

function settings(visit: Visit, { id, name }: Agent): Html {
  const rename = form(
    visit,
    `/agents/${id}/name`,
    input({ name: 'name', label: 'Name', required: true, maxLength: MAX_LENGTH.name }, { name }),
    button('Save'),
  );
  const warning = html`<p>This is final. Its waiting payments are cancelled, and it can never pay again.</p>`;
  const deactivate = form(
    visit,
    `/agents/${id}/status`,
    hidden('status', 'deactivated'),
    warning,
    button('Deactivate for good', 'danger'),
  );
  return html`<div class="stack tight">
    <p class="muted">
      Keys and rules never reach a browser. Manage them in a terminal, with ${command('purser keys')} and
      ${command('purser policy')}. An agent made here has no key until you issue one:
    </p>
    <pre>${`purser keys create agent --role agent --agent ${id}`}</pre>
    ${disclosure('Rename…', rename)} ${disclosure('Deactivate…', deactivate)}
  </div>`;
}

async function show(visit: Visit): Promise<View> {
  const { services, caller, id, now } = visit;
  const { sql } = services.db;
  const agent = await reachAgent(services, caller, id);
  const { status } = agentView(agent);
  const spend = await readDailySpend(sql, id, startOfDay(dayOf(now)), CHART_DAYS);
  const recent = (await findIntents(sql, caller, { agent: id, hideRoutine: true }, { limit: RECENT })).data;
  const pay =
    status === 'active' &&
    html`<a class="button primary" href="${link('/pay', { agent: id })}">New payment</a>`;
  const balances = await balancesIfKnown(services, agent);
  const charts = [...spend].map(([asset, days]) => spendChart(asset, days));
  const account = facts([
    ['Address', agent.address && address(agent.address)],
    ['Account contract', agent.contractAddress && address(agent.contractAddress)],
    ['Recovery key', recoveryKey(visit, agent)],
    ['Signed by', SIGNER_NAMES[agent.signer]],
    ['Id', html`<code>${id}</code>`],
    ['Policy', `Version ${agent.policyVersion}`],
    ['Created', moment(agent.createdAt)],
  ]);
  return {
    title: agent.name,
    section: 'agents',
    body: [
      backTo('/agents', 'Agents'),
      live(
        'summary',
        [
          heading(html`${words(agent.name)} ${badge(status)}`, null, [
            pauseOrResume(visit, agent, `/agents/${id}`),
            pay,
          ]),
          standing(agent),
        ],
        `${status}/${agent.pause?.code}`,
      ),
      html`<div class="columns">
        <div class="stack">
          ${live('balance', card('Balance', balanceList(balances)))}
          ${live(
            'spend',
            card(
              'Daily spend',
              charts.length > 0
                ? html`<div class="stack">${charts}</div>`
                : empty(
                    'activity',
                    `Nothing paid in ${CHART_DAYS} days`,
                    'Each confirmed payment adds to its day’s bar.',
                  ),
            ),
            [...spend.values()]
              .flat()
              .map(({ stroops }) => stroops)
              .join(),
          )}
          ${live('recent', recent.length > 0 && card('Latest', rows(recent.map((item) => intentRow(item, now)))))}
          <div class="actions">
            <a class="button" href="${link('/activity', { agent: id })}">All its activity</a>
            <a class="button" href="/agents/${id}/log">Audit log</a>
            <a class="button" href="${link('/statement', { agent: id })}">Statement</a>
          </div>
        </div>
        <div class="stack">
          ${live('today', [card('Today, UTC', await today(visit, agent)), card('Account', account)])}
          ${live('custody', custodyCard(visit, agent, balances), `${status}/${balances?.length === 0}`)}
          ${status !== 'deactivated' && card('Settings', settings(visit, agent))}
        </div>
      </div>`,
    ],
    paceSeconds: 10,
  };
}

const statusSchema = z.object({ status: z.enum(['active', 'paused', 'deactivated']) });

const changing =
  (schema: z.ZodType<AgentChanges>): PageRoute['handle'] =>
  async (visit) => {
    const { services, caller, id, fields } = visit;
    await assertReach(services, caller, id);
    const changes = parseOrRefuse(schema, fields, 'invalid_request');
    if (caller.role === 'approver' && changes.status !== 'paused')
      throw new Refusal(403, 'forbidden', 'An approver may only pause an agent.');
    await updateAgent(services, id, caller, changes);
    return goTo(visit, `/agents/${id}`);
  };

export const agentPages: PageRoute[] = [
  { method: 'GET', path: '/agents/:id', roles: OWNER, handle: show },
  { method: 'POST', path: '/agents/:id/status', roles: DECIDERS, handle: changing(statusSchema) },
  {
    method: 'POST',
    path: '/agents/:id/name',
    roles: OWNER,
    handle: changing(z.object({ name: nameSchema })),
  },
];
