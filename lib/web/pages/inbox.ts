import { moment, relative } from '../format.ts';
import { type Content, html, words } from '../html.ts';
import { DECIDERS, link, type PageRoute, type View, type Visit } from '../page.ts';
import { empty, heading, listCard, type Row, tag } from '../parts/blocks.ts';
import { batchRow } from '../parts/batch.ts';
import { PAGING, readPage } from '../parts/lists.ts';
import { describeIntents } from '../../agents/described.ts';
import { one } from '../../db/database.ts';
import type { IntentStatus } from '../../core/status.ts';
import { askerOf, intentRow, intentRows } from '../parts/intent.ts';
import { riskTags } from '../parts/risks.ts';
import { findIntents, findWaiting, type Waiting } from '../../agents/intents.ts';
import { findRisks, readHistory } from '../../pipeline/approvals/risks.ts';

const PAGE_SIZE = 25;
const RECENT = 5;

/** Finding the warnings reads the owner's history, which a page that only points here leaves out. */
export async function waitingRows(
  { services: { db }, caller, now }: Visit,
  waiting: Waiting[],
  warn = true,
): Promise<Row[]> {
  if (waiting.length === 0) return [];
  const described = await describeIntents(
    db.sql,
    waiting.flatMap(({ asked }) => ('head' in asked ? [] : [asked])),
  );
  const history = warn && (await readHistory(db.sql, caller));
  const listed: Row[] = [];
  for (const { approval, asked, agent } of waiting) {
    const risks = history && 'intent' in asked ? await findRisks(db.sql, history, { ...asked, agent }) : [];
    const voted = approval.votes.some(({ subject }) => subject === caller.subject);
    const asker = askerOf(asked);
    listed.push({
      ...('head' in asked
        ? batchRow(asked, agent.name)
        : intentRow(one(described.filter(({ stored }) => stored === asked)))),
      id: approval.id,
      href: `/approvals/${approval.id}`,
      detail: html`${words(agent.name)} ·
      ${moment(approval.createdAt)}${asker && html` · asked by ${words(asker)}`}`,
      // A batch's warnings take all of its rows to find.
      tags:
        'head' in asked
          ? warn && tag('info', 'Open it to see what is unusual')
          : risks.length > 0 && riskTags(risks),
      aside: html`<span class="muted"
        >${voted ? 'You approved' : html`Expires ${relative(approval.expiresAt, now)}`}</span
      >`,
    });
  }
  return listed;
}

export const NOTHING_WAITS = empty(
  'check',
  'Nothing needs your approval',
  'When an agent asks for a payment that needs a person, it appears here by itself.',
);

/** The newest that have this status, with a link to the rest. */
async function withStatus(
  { services, caller }: Visit,
  title: string,
  status: IntentStatus,
): Promise<Content> {
  const { data, nextCursor } = await findIntents(services.db.sql, caller, { status }, { limit: PAGE_SIZE });
  return [
    listCard(title, await intentRows(services.db.sql, data.toReversed())),
    nextCursor &&
      html`<a href="${link('/activity', { status })}">These are the newest ${PAGE_SIZE}. See them all</a>`,
  ];
}

export async function showInbox(visit: Visit): Promise<View> {
  const { services, caller } = visit;
  const { sql } = services.db;
  const owner = caller.role === 'owner';
  const { data, pager } = await readPage(visit, PAGE_SIZE, (page) => findWaiting(sql, caller, page));
  const recent = await findIntents(
    sql,
    caller,
    { status: 'confirmed', hideRoutine: true },
    { limit: RECENT },
  );
  const others = [
    await withStatus(
      visit,
      `Stuck, until ${owner ? 'you try again or cancel' : 'the owner acts'}`,
      'dead_letter',
    ),
    owner && (await withStatus(visit, 'To sign with your wallet', 'awaiting_signature')),
  ];
  const nothing = data.length === 0 && NOTHING_WAITS;
  const approvals = [listCard('To approve', await waitingRows(visit, data), nothing), pager];
  return {
    title: 'Inbox',
    section: 'inbox',
    body: [
      heading('Inbox', 'Payments that wait for a person, oldest first.'),
      nothing ? [others, approvals] : [approvals, others],
      listCard('Recently confirmed', await intentRows(sql, recent.data)),
    ],
  };
}

export const inboxPage: PageRoute = {
  method: 'GET',
  path: '/inbox',
  roles: DECIDERS,
  query: PAGING,
  handle: showInbox,
};
