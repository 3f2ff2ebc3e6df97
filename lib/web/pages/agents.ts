import { statusOf } from '../../db/agents.ts';
import { listAgents } from '../../db/lists.ts';
import type { Agent } from '../../db/schema/agents.ts';
import { shortAddress } from '../format.ts';
import { type Html, html, words } from '../html.ts';
import { OWNER, type PageRoute, type Visit } from '../page.ts';
import { balanceList, pauseOrResume } from '../parts/agent.ts';
import { badge, empty, heading, tag } from '../parts/blocks.ts';
import { PAGING, readPage } from '../parts/lists.ts';
import { closingOf } from '../../agents/described.ts';
import { balancesIfKnown } from '../balances.ts';

/** Each costs a request to the ledger, out of the allowance that payments need too. */
const PAGE_SIZE = 12;

async function agentCard(visit: Visit, agent: Agent): Promise<Html> {
  const closed = (await closingOf(visit.services.db.sql, agent)) !== undefined;
  // An update leaves the balance that was read when the page was loaded.
  const keeps = visit.refreshing && !closed;
  const balances = keeps
    ? html`<p class="muted">Open it to see its balance.</p>`
    : balanceList(closed ? [] : await balancesIfKnown(visit.services, agent), closed);
  return html`<li id="row-${agent.id}" class="card stack">
    <div>
      <h2><a href="/agents/${agent.id}">${words(agent.name)}</a></h2>
      ${agent.address && html`<code class="muted">${shortAddress(agent.address)}</code>`}
    </div>
    <div class="grow" ${keeps && 'data-own'}>${balances}</div>
    <div class="spread">
      ${closed ? tag('plain', 'Closed') : badge(statusOf(agent))}${pauseOrResume(visit, agent)}
    </div>
  </li>`;
}

export const agentListPage: PageRoute = {
  method: 'GET',
  path: '/agents',
  roles: OWNER,
  query: PAGING,
  async handle(visit) {
    const { services, caller } = visit;
    const { data, pager } = await readPage(visit, PAGE_SIZE, (page) =>
      listAgents(services.db.sql, caller, page),
    );
    const cards = await Promise.all(data.map((agent) => agentCard(visit, agent)));
    const create = html`<a class="button primary" href="/agents/new">New agent</a>`;
    return {
      title: 'Agents',
      section: 'agents',
      body: [
        heading('Agents', 'Each has its own account and its own rules.', create),
        cards.length > 0
          ? html`<ul class="tiles">
              ${cards}
            </ul>`
          : html`<div class="card">
              ${empty('agents', 'No agents yet', 'Create one, and name the first payee that it may pay.')}
            </div>`,
        pager,
      ],
    };
  },
};
