import { reachAgent } from '../../http/context.ts';
import { listActivity } from '../../db/lists.ts';
import { moment, sentenceCase } from '../format.ts';
import { type Content, html, words } from '../html.ts';
import { OWNER, type PageRoute } from '../page.ts';
import { backTo, heading, listCard, type Row } from '../parts/blocks.ts';
import { PAGING, readPage } from '../parts/lists.ts';
import type { ActivityRecord, Actor } from '../../db/chain.ts';

const PAGE_SIZE = 50;

function actorName({ role, subject }: Actor): Content {
  if (role === 'system') return 'Purser';
  return subject === role || (role === 'agent' && subject.startsWith('agent:'))
    ? `The ${role}`
    : html`${words(subject)} (${role})`;
}

/** Only Purser halts an agent. A record of an earlier release names whoever's request came last. */
const HALTED = 'agent.halted';

const pageOfBatch = (id: unknown): string | undefined =>
  typeof id === 'string' ? `/batches/${id}` : undefined;

/** A record's `details` stay out: those of an automatic pause, for one, give a rule away. */
export const recordRow = ({
  sequence,
  event,
  actor,
  time,
  intentId,
  error,
  hash,
  details,
}: ActivityRecord): Row => ({
  id: String(sequence),
  href: intentId ? `/intents/${intentId}` : pageOfBatch(details?.batchId),
  title: event === HALTED ? 'Paused automatically' : sentenceCase(event),
  detail: html`${event === HALTED ? 'Purser' : actorName(actor)} ·
  ${moment(new Date(time))}${error && html`<div>${error.message}</div>`}`,
  aside: html`<code class="muted" title="${hash}">#${sequence} ${hash.slice(0, 8)}</code>`,
});

export const auditLogPage: PageRoute = {
  method: 'GET',
  path: '/agents/:id/log',
  roles: OWNER,
  query: PAGING,
  async handle(visit) {
    const { services, caller, id } = visit;
    const agent = await reachAgent(services, caller, id);
    const { data, pager } = await readPage(visit, PAGE_SIZE, (page) =>
      listActivity(services.db.sql, id, page),
    );
    return {
      title: 'Audit log',
      section: 'agents',
      body: [
        backTo(`/agents/${id}`, words(agent.name)),
        heading('Audit log', 'Every change, newest first. Each record holds the hash of the one before it.'),
        listCard('Records', data.map(recordRow)),
        pager,
      ],
    };
  },
};
