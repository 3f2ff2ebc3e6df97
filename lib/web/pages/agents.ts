import { statusOf } from '../../db/agents.ts';
import * as z from 'zod';
import { ownerIdOf } from '../../http/context.ts';
import { ALARM_KINDS, findAgents } from '../../overview/fleet.ts';
import { type AgentStanding, readAgentStandings } from '../../overview/room.ts';
import { thisList } from '../back.ts';
import { parseForm } from '../faults.ts';
import { ALARM_NAMES } from '../parts/alarms.ts';
import { select } from '../parts/forms.ts';
import { briefMeters } from '../parts/meters.ts';
import type { Agent } from '../../db/schema/agents.ts';
import { shortAddress } from '../format.ts';
import { type Content, type Html, html, words } from '../html.ts';
import { link, OWNER, type PageRoute, type Visit } from '../page.ts';
import { balanceList, pauseOrResume, tagLink } from '../parts/agent.ts';
import { badge, empty, heading, tag } from '../parts/blocks.ts';
import { filterBar, PAGING, readPage, searchFilter, searchSchema } from '../parts/lists.ts';
import { closingOf } from '../../agents/described.ts';
import { balancesIfKnown } from '../balances.ts';

/** Each costs a request to the ledger, out of the allowance that payments need too. */
const PAGE_SIZE = 12;

async function agentCard(visit: Visit, agent: Agent, limits?: AgentStanding): Promise<Html> {
  const closed = (await closingOf(visit.services.db.sql, agent)) !== undefined;
  // An update leaves the balance that was read when the page was loaded.
  const keeps = visit.refreshing && !closed;
  const balances = keeps
    ? html`<p class="muted">Open it to see its balance.</p>`
    : balanceList(closed ? [] : await balancesIfKnown(visit.services, agent), closed);
  return html`<li id="row-${agent.id}" class="card stack">
    <div>
      <h2><a href="${link(`/agents/${agent.id}`, { list: thisList(visit) })}">${words(agent.name)}</a></h2>
      ${agent.address && html`<code class="muted">${shortAddress(agent.address)}</code>`}
      ${agent.tags.team !== undefined && tagLink('team', agent.tags.team)}
    </div>
    <div class="grow" ${keeps && 'data-own'}>${balances}</div>
    ${limits && briefMeters(limits)}
    <div class="spread">
      ${closed ? tag('plain', 'Closed') : badge(statusOf(agent))}${pauseOrResume(visit, agent)}
    </div>
  </li>`;
}

const schema = z.object({ search: searchSchema, alarm: z.enum(ALARM_KINDS).optional() });

async function results(visit: Visit): Promise<Content> {
  const { services, caller, fields, now } = visit;
  const { sql } = services.db;
  const filter = parseForm(schema, fields);
  const { data, pager } = await readPage(visit, PAGE_SIZE, (page) => findAgents(sql, caller, filter, page));
  const ids = data.map(({ id }) => id);
  const standings = await readAgentStandings(sql, ownerIdOf(caller), now, ids);
  const cards = await Promise.all(
    data.map((agent) =>
      agentCard(
        visit,
        agent,
        standings.find(({ id }) => id === agent.id),
      ),
    ),
  );
  if (cards.length > 0)
    return [
      html`<ul class="tiles">
        ${cards}
      </ul>`,
      pager,
    ];
  const none =
    (filter.search ?? filter.alarm)
      ? empty(
          'agents',
          'Nothing matches',
          'Try fewer words.',
          html`<a class="button" href="/agents">Clear the filters</a>`,
        )
      : empty('agents', 'No agents yet', 'Create one, and name the first payee that it may pay.');
  return html`<div class="card">${none}</div>`;
}

export const agentListPage: PageRoute = {
  method: 'GET',
  path: '/agents',
  roles: OWNER,
  query: [...Object.keys(schema.shape), ...PAGING],
  async handle(visit) {
    const found = await visit.faults.catching(() => results(visit));
    const create = html`<a class="button primary" href="/agents/new">New agent</a>`;
    const alarms = ALARM_KINDS.map((kind) => [kind, ALARM_NAMES[kind][1]] as const);
    return {
      title: 'Agents',
      section: 'agents',
      body: [
        heading('Agents', 'Each has its own account and its own rules.', create),
        filterBar(visit, [
          searchFilter(visit, 'Name, tag or address'),
          select({ name: 'alarm', label: 'Alarm' }, [['', 'With or without'], ...alarms], visit),
        ]),
        found,
      ],
    };
  },
};
