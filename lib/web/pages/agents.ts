import { statusOf } from '../../db/agents.ts';
import { listAgents } from '../../db/lists.ts';
import type { Agent } from '../../db/schema/agents.ts';
import { shortAddress } from '../format.ts';
import { type Html, html, words } from '../html.ts';
import { link, OWNER, pageFrom, type PageRoute, type Visit } from '../page.ts';
import { balanceList, pauseOrResume } from '../parts/agent.ts';
import { badge, empty, heading, live, pager } from '../parts/blocks.ts';
import { balancesIfKnown } from '../balances.ts';

/** Each costs a request to the ledger, out of the allowance that payments need too. */
const PAGE_SIZE = 12;

async function agentCard(visit: Visit, agent: Agent): Promise<Html> {
  const back = link('/agents', { cursor: visit.fields.cursor });
  const status = statusOf(agent);
  return html`<li class="card stack">
    <div>
      <h2><a href="/agents/${agent.id}">${words(agent.name)}</a></h2>
      ${agent.address && html`<code class="muted">${shortAddress(agent.address)}</code>`}
    </div>
    <div class="grow">${!visit.refreshing && balanceList(await balancesIfKnown(visit.services, agent))}</div>
    ${live(`status-${agent.id}`, html`<div class="spread">${badge(status)}${pauseOrResume(visit, agent, back)}</div>`, status)}
  </li>`;
}

export const agentListPage: PageRoute = {
  method: 'GET',
  path: '/agents',
  roles: OWNER,
  async handle(visit) {
    const { services, caller, fields } = visit;
    const { data, nextCursor } = await listAgents(services.db.sql, caller, pageFrom(fields, PAGE_SIZE));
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
        pager('/agents', fields, nextCursor),
      ],
    };
  },
};
