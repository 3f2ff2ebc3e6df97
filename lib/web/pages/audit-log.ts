import { reachAgent } from '../../http/context.ts';
import { listActivity } from '../../db/lists.ts';
import { moment, sentenceCase } from '../format.ts';
import { type Content, html, words } from '../html.ts';
import { OWNER, pageFrom, type PageRoute } from '../page.ts';
import { backTo, card, heading, live, pager, type Row, rows } from '../parts/blocks.ts';
import type { ActivityRecord, Actor } from '../../db/chain.ts';

const PAGE_SIZE = 50;

function actorName({ role, subject }: Actor): Content {
  if (role === 'system') return 'Purser';
  return subject === role || (role === 'agent' && subject.startsWith('agent:'))
    ? `The ${role}`
    : html`${words(subject)} (${role})`;
}

/** A record's `details` stay out: those of an automatic pause, for one, give a rule away. */
export const recordRow = ({ sequence, event, actor, time, intentId, error, hash }: ActivityRecord): Row => ({
  id: String(sequence),
  href: intentId && `/intents/${intentId}`,
  title: sentenceCase(event),
  detail: html`${actorName(actor)} · ${moment(new Date(time))}${error && html`<div>${error.message}</div>`}`,
  aside: html`<code class="muted" title="${hash}">#${sequence} ${hash.slice(0, 8)}</code>`,
});

export const auditLogPage: PageRoute = {
  method: 'GET',
  path: '/agents/:id/log',
  roles: OWNER,
  async handle({ services, caller, id, fields }) {
    const agent = await reachAgent(services, caller, id);
    const { data, nextCursor } = await listActivity(services.db.sql, id, pageFrom(fields, PAGE_SIZE));
    return {
      title: 'Audit log',
      section: 'agents',
      body: [
        backTo(`/agents/${id}`, words(agent.name)),
        heading('Audit log', 'Every change, newest first. Each record holds the hash of the one before it.'),
        live('records', [
          card('Records', rows(data.map(recordRow))),
          pager(`/agents/${id}/log`, fields, nextCursor),
        ]),
      ],
    };
  },
};
