import { relative } from '../format.ts';
import { type Content, html, words } from '../html.ts';
import { pageFrom, type PageRoute, PEOPLE, type Visit } from '../page.ts';
import { card, empty, heading, live, pager, type Row, rows } from '../parts/blocks.ts';
import { intentRow } from '../parts/intent.ts';
import { riskTags } from '../parts/risks.ts';
import { findIntents, findWaiting, type Waiting } from '../../agents/intents.ts';
import { findRisks, readHistory } from '../../pipeline/approvals/risks.ts';
import { agentChoices } from '../../db/scope.ts';

const PAGE_SIZE = 25;
const RECENT = 5;

async function waitingRows({ services: { db }, caller, now }: Visit, waiting: Waiting[]): Promise<Row[]> {
  const history = await readHistory(db.sql, caller);
  const listed: Row[] = [];
  for (const { approval, stored, agent } of waiting) {
    const risks = await findRisks(db.sql, history, { ...stored, agent });
    const voted = approval.votes.some(({ subject }) => subject === caller.subject);
    listed.push({
      ...intentRow({ stored, agentName: agent.name }, now),
      id: approval.id,
      href: `/approvals/${approval.id}`,
      detail: html`${words(agent.name)} · ${relative(approval.createdAt, now)}`,
      tags: risks.length > 0 && riskTags(risks),
      aside: html`<span class="muted"
        >${voted ? 'You approved' : html`Expires ${relative(approval.expiresAt, now)}`}</span
      >`,
    });
  }
  return listed;
}

async function nothingWaiting({ services, caller }: Visit): Promise<Content> {
  if (caller.role === 'owner' && (await agentChoices(services.db.sql, caller)).length === 0) {
    const action = html`<a class="button primary" href="/agents/new">Create an agent</a>`;
    return empty(
      'agents',
      'Start with an agent',
      'An agent has its own account, and rules for what it may pay.',
      action,
    );
  }
  return empty(
    'check',
    'Nothing needs your approval',
    'When an agent asks for a payment that needs a person, it appears here by itself.',
  );
}

export const inboxPage: PageRoute = {
  method: 'GET',
  path: '/',
  roles: PEOPLE,
  async handle(visit) {
    const { c, services, caller, fields, now } = visit;
    if (caller.role === 'operator') return c.redirect('/operator', 303);
    const { sql } = services.db;
    const waiting = await findWaiting(sql, caller, pageFrom(fields, PAGE_SIZE));
    const unsigned =
      caller.role === 'owner'
        ? (await findIntents(sql, caller, { status: 'awaiting_signature' }, { limit: PAGE_SIZE })).data
        : [];
    const recent = (
      await findIntents(sql, caller, { status: 'confirmed', hideRoutine: true }, { limit: RECENT })
    ).data;
    const list =
      waiting.data.length > 0 ? rows(await waitingRows(visit, waiting.data)) : await nothingWaiting(visit);
    return {
      title: 'Inbox',
      section: 'inbox',
      body: [
        heading('Inbox', 'Payments that wait for a person, oldest first.'),
        live('approvals', [card('To approve', list), pager('/', fields, waiting.nextCursor)]),
        live(
          'unsigned',
          unsigned.length > 0 &&
            card('To sign with your wallet', rows(unsigned.toReversed().map((item) => intentRow(item, now)))),
        ),
        live(
          'recent',
          recent.length > 0 && card('Recently confirmed', rows(recent.map((item) => intentRow(item, now)))),
        ),
      ],
    };
  },
};
