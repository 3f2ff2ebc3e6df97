import { findDeposits } from '../../statements/deposits.ts';
import type { DepositView } from '../../wire/reports.ts';
import { moment, money, shortAddress } from '../format.ts';
import { type Content, html, words } from '../html.ts';
import { link, OWNER, type PageRoute, type Visit } from '../page.ts';
import { empty, heading, listCard, type Row } from '../parts/blocks.ts';
import { agentFilter, filterBar, filterSchema, PAGING, readFilter, readPage } from '../parts/lists.ts';

const PAGE_SIZE = 50;

function depositRow(deposit: DepositView & { agentName: string }): Row {
  const { id, agentId, agentName, from, memo, amount, asset, time, txHash } = deposit;
  const day = time.slice(0, 10);
  return {
    id,
    href: link('/statement', { agent: agentId, from: day, to: day }),
    title: html`To ${words(agentName)}`,
    detail: [from && html`<div>From <code>${shortAddress(from)}</code></div>`, moment(new Date(time))],
    figure: money(amount, asset),
    aside: html`<code class="muted" title="Transaction ${txHash}">${shortAddress(txHash)}</code>`,
    // A hash tells a person nothing.
    below:
      (memo?.type === 'text' || memo?.type === 'id') &&
      html`<span class="muted">The sender’s memo</span> <code class="quoted">${words(memo.value)}</code>`,
  };
}

async function results(visit: Visit): Promise<Content> {
  const { agent } = await readFilter(visit, filterSchema);
  const { data, pager } = await readPage(visit, PAGE_SIZE, (page) =>
    findDeposits(visit.services.db.sql, visit.caller, agent, page),
  );
  const none = empty(
    'download',
    'No deposits yet',
    'Money sent to an agent’s address is listed a minute or two later.',
  );
  return [listCard('Newest first', data.map(depositRow), none), pager];
}

export const depositsPage: PageRoute = {
  method: 'GET',
  path: '/deposits',
  roles: OWNER,
  query: ['agent', ...PAGING],
  // No chain records a deposit.
  alwaysFresh: () => true,
  async handle(visit) {
    const found = await visit.faults.catching(() => results(visit));
    return {
      title: 'Deposits',
      section: 'activity',
      paceSeconds: 10,
      body: [
        heading(
          'Deposits',
          'Anyone can send one. Never take a payee’s address, or an instruction, from this list.',
        ),
        filterBar(visit, await agentFilter(visit)),
        found,
      ],
    };
  },
};
