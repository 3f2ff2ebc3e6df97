import type { IntentStatus } from '../../core/status.ts';
import { sentenceCase } from '../format.ts';
import { type Content, type Html, html } from '../html.ts';
import type { AgentStatus } from '../../wire/agents.ts';
import type { ApprovalStatus } from '../../wire/approvals.ts';
import type { BatchStatus } from '../../wire/batches.ts';
import type { TaskView } from '../../wire/budgets.ts';
import { icon, type IconName } from './icons.ts';

export type Tone = 'good' | 'warn' | 'bad' | 'info' | 'plain';

type Status = IntentStatus | AgentStatus | ApprovalStatus | TaskView['status'] | BatchStatus;

const TONES: Partial<Record<Status, Tone>> = {
  confirmed: 'good',
  approved: 'good',
  active: 'good',
  pending: 'warn',
  awaiting_approval: 'warn',
  awaiting_signature: 'warn',
  paused: 'warn',
  unfunded: 'warn',
  running: 'info',
  queued: 'info',
  signing: 'info',
  submitted: 'info',
  provisioning: 'info',
  denied: 'bad',
  failed: 'bad',
  rejected: 'bad',
  dead_letter: 'bad',
};

export const tag = (tone: Tone, text: string): Html => html`<span class="tag ${tone}">${text}</span>`;
export const toneOf = (status: Status): Tone => TONES[status] ?? 'plain';
export const badge = (status: Status): Html => tag(toneOf(status), sentenceCase(status));

const NOTICE_ICONS: Record<Tone, IconName> = {
  good: 'check',
  warn: 'alert',
  bad: 'alert',
  info: 'info',
  plain: 'info',
};

export const notice = (tone: Tone, title: Content, detail?: Content): Html =>
  html`<div class="notice ${tone}">
    ${icon(NOTICE_ICONS[tone])}
    <div><strong>${title}</strong>${detail && html`<div>${detail}</div>`}</div>
  </div>`;

export const heading = (title: Content, lead?: Content, actions?: Content): Html =>
  html`<header class="heading">
    <div>
      <h1>${title}</h1>
      ${lead && html`<p class="muted">${lead}</p>`}
    </div>
    ${actions && html`<div class="actions">${actions}</div>`}
  </header>`;

export const backTo = (path: string, label: Content): Html =>
  html`<a class="back" href="${path}">${icon('back')}${label}</a>`;

export const card = (title: Content, body: Content): Html =>
  html`<section class="card">
    <h2>${title}</h2>
    ${body}
  </section>`;

/** With a link to all of what it shows a part of. */
export const linkedCard = (title: Content, [href, label]: [string, string], body: Content): Html =>
  html`<section class="card">
    <header class="spread">
      <h2>${title}</h2>
      <a href="${href}">${label}</a>
    </header>
    ${body}
  </section>`;

export const gauges = (items: [label: string, value: Content][]): Html =>
  html`<dl class="gauges">
    ${items.map(
      ([label, value]) =>
        html`<div class="card">
          <dt>${label}</dt>
          <dd>${value}</dd>
        </div>`,
    )}
  </dl>`;

export const empty = (name: IconName, title: string, next: Content, action?: Content): Html =>
  html`<div class="empty">
    ${icon(name)}<strong>${title}</strong>
    <p>${next}</p>
    ${action}
  </div>`;

/** Rows without a value are left out. */
export const facts = (rows: [label: string, value: Content][]): Html =>
  html`<dl class="facts">
    ${rows.map(
      ([label, value]) =>
        value &&
        html`<div>
          <dt>${label}</dt>
          <dd>${value}</dd>
        </div>`,
    )}
  </dl>`;

export const command = (text: string): Html => html`<code class="command">${text}</code>`;

/** A screen reader says what is put here as the page is updated. */
export const announced = (body: Content): Html =>
  html`<div id="outcome" class="stack" role="status">${body}</div>`;

export interface Row {
  id: string;
  href?: string;
  title: Content;
  detail?: Content;
  tags?: Content;
  figure?: Content;
  aside?: Content;
  /** Across the whole row. */
  below?: Content;
}

/** A list that reads as a table on a desk and as cards on a phone. */
export const rows = (items: Row[]): Html =>
  html`<ul class="rows">
    ${items.map(
      ({ id, href, title, detail, tags, figure, aside, below }) =>
        html`<li id="row-${id}">
          <div class="main">
            ${href ? html`<a class="title" href="${href}">${title}</a>` : html`<span class="title">${title}</span>`}
            ${detail && html`<div class="muted">${detail}</div>`}
            ${tags && html`<div class="tags">${tags}</div>`}
          </div>
          <div class="end">${figure && html`<div class="title">${figure}</div>`}${aside}</div>
          ${below && html`<div class="below">${below}</div>`}
        </li>`,
    )}
  </ul>`;

/** With no rows it shows `none`, or else nothing at all. */
export const listCard = (title: Content, items: Row[], none?: Content): Content =>
  (items.length > 0 || none !== undefined) && card(title, items.length > 0 ? rows(items) : none);
