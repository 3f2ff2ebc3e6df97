import * as z from 'zod';
import { MAX_LENGTH } from '../../core/patterns.ts';
import { parseOrRefuse, type Refusal } from '../../core/refusal.ts';
import { textSchema } from '../../core/text.ts';
import { type Health, measureHealth } from '../../operator/health.ts';
import { type Hold, readHold, setHold } from '../../operator/hold.ts';
import { setKillSwitch } from '../../operator/kill-switch.ts';
import { DEPLOYMENT_CHAIN } from '../../db/chain.ts';
import { readDeployment } from '../../db/deployment.ts';
import { listActivity, listIntents } from '../../db/lists.ts';
import type { StoredIntent } from '../../db/schema/intents.ts';
import { type Html, html, words } from '../html.ts';
import { goTo, pageFrom, type PageRoute, type View, type Visit } from '../page.ts';
import { card, empty, heading, live, pager, type Row, rows, tag } from '../parts/blocks.ts';
import { button, disclosure, form, hidden, input, refused } from '../parts/forms.ts';
import { intentRow } from '../parts/intent.ts';
import { recordRow } from './audit-log.ts';

const roles = ['operator'] as const;
const PAGE_SIZE = 25;
const RECORDS = 8;

/** The sweeper runs each minute on AWS. */
const LATE_SECONDS = 180;

function killSwitch(visit: Visit, engaged: boolean, reason: string | null, held: boolean): Html {
  const set = (value: boolean, ...body: Html[]): Html =>
    form(visit, '/operator/kill-switch', hidden('engaged', String(value)), body);
  const why = input({ name: 'reason', label: 'Why? (optional)', maxLength: MAX_LENGTH.reason });
  return html`<section class="card stack">
    <div class="spread">
      <h2>Kill switch</h2>
      ${engaged ? tag('bad', 'Engaged') : tag('good', held ? 'Released' : 'Payments are running')}
    </div>
    <p class="muted">
      It stops every agent of every owner at once. Queued payments are denied; a transaction that has been
      sent may still land.
    </p>
    ${engaged && reason && html`<blockquote>${words(reason)}</blockquote>`}
    <div class="narrow">
      ${
        engaged
          ? disclosure('Release…', set(false, button('Let payments run again', 'primary')))
          : set(true, why, html`<div class="actions">${button('Stop all payments', 'danger')}</div>`)
      }
    </div>
  </section>`;
}

function holdCard(visit: Visit, { engaged, bySetting, reason }: Hold): Html {
  const set = (value: boolean, label: string): Html =>
    form(visit, '/operator/hold', hidden('engaged', String(value)), button(label));
  return html`<section class="card stack">
    <div class="spread">
      <h2>Hold</h2>
      ${engaged ? tag('bad', 'Held') : tag('good', 'Not held')}
    </div>
    <p class="muted">
      For maintenance. Payments are accepted and stay queued, and none is denied for it; those already built
      are followed to their end.
    </p>
    ${reason && html`<blockquote>${words(reason)}</blockquote>`}
    ${
      bySetting
        ? html`<p>The setting <code>HOLD=true</code> holds it, and cannot be lifted from here.</p>`
        : set(!engaged, engaged ? 'Lift the hold' : 'Hold the pipeline')
    }
  </section>`;
}

function gauges(health: Health, hold: Hold): Html {
  const { secondsSinceSweep: swept, oldestUnfinishedSeconds: oldest } = health;
  const low = health.lowBalanceAgents + health.lowBalanceChannels;
  const gauge = (label: string, value: string | number, alarming: boolean): Html =>
    html`<div class="card">
      <dt>${label}</dt>
      <dd><span class="figure">${value}</span> ${alarming && tag('bad', 'Check')}</dd>
    </div>`;
  return html`<dl class="gauges">
    ${gauge('Pending approvals', health.pendingApprovals, false)} ${gauge('Queued', hold.queued, false)}
    ${gauge('Live envelopes', hold.liveEnvelopes, false)}
    ${gauge('Dead letters', health.deadLetters, health.deadLetters > 0)}
    ${gauge('Overdue envelopes', health.overdueEnvelopes, health.overdueEnvelopes > 0)}
    ${gauge('Low balances', low, low > 0)} ${gauge('Oldest unfinished', `${oldest} s`, oldest > LATE_SECONDS)}
    ${gauge('Last sweep', swept === null ? 'Never' : `${swept} s ago`, swept === null || swept > LATE_SECONDS)}
  </dl>`;
}

function deadLetter(visit: Visit, stored: StoredIntent): Row {
  const row = intentRow({ stored, agentName: stored.agentId }, visit.now);
  const act = (action: string, label: string): Html =>
    form(visit, `/intents/${stored.id}/${action}`, hidden('back', '/operator'), button(label));
  return {
    ...row,
    href: undefined,
    detail: html`${row.detail}
      <div>${stored.error?.message}</div>`,
    aside: null,
    tags: html`<div class="actions">${act('retry', 'Try again')}${act('cancel', 'Cancel')}</div>`,
  };
}

async function show(visit: Visit, refusal?: Refusal): Promise<View> {
  const { services, fields } = visit;
  const { sql } = services.db;
  const { killSwitch: engaged, killSwitchReason } = await readDeployment(sql);
  const hold = await readHold(services);
  const dead = await listIntents(sql, { status: 'dead_letter' }, pageFrom(fields, PAGE_SIZE));
  const records = (await listActivity(sql, DEPLOYMENT_CHAIN, { limit: RECORDS })).data;
  const none = empty(
    'check',
    'No dead letters',
    'A payment whose retries are used up waits here, to be tried again or cancelled.',
  );
  return {
    title: 'Operator',
    section: 'operator',
    body: [
      heading('Operator', 'The whole deployment. The operator can stop payments, and never make one.'),
      refused(refusal),
      live(
        'switch',
        killSwitch(visit, engaged, killSwitchReason, hold.engaged),
        `${engaged} ${hold.engaged}`,
      ),
      live('hold', holdCard(visit, hold), String(hold.engaged)),
      live('health', gauges(await measureHealth(services), hold)),
      live('dead-letters', [
        card(
          'Dead letters',
          dead.data.length > 0 ? rows(dead.data.map((stored) => deadLetter(visit, stored))) : none,
        ),
        pager('/operator', { cursor: fields.cursor }, dead.nextCursor),
      ]),
      live('records', records.length > 0 && card('Latest records', rows(records.map(recordRow)))),
    ],
  };
}

const switchSchema = z.object({ engaged: z.stringbool(), reason: textSchema(MAX_LENGTH.reason).optional() });

const switchRoute = (path: string, set: typeof setHold): PageRoute => ({
  method: 'POST',
  path,
  roles,
  async handle(visit) {
    const { engaged, reason } = parseOrRefuse(switchSchema, visit.fields, 'invalid_request');
    await set(visit.services, visit.caller, engaged, reason ?? null);
    return goTo(visit, '/operator');
  },
  onRefusal: show,
});

export const operatorPages: PageRoute[] = [
  { method: 'GET', path: '/operator', roles, handle: (visit) => show(visit) },
  switchRoute('/operator/kill-switch', setKillSwitch),
  switchRoute('/operator/hold', setHold),
];
