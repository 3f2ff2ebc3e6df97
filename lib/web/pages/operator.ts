import * as z from 'zod';
import { MAX_LENGTH } from '../../core/patterns.ts';
import { type Described, describeIntents } from '../../agents/described.ts';
import type { Services } from '../../pipeline/services.ts';
import { ifKnown } from '../balances.ts';
import { parseForm } from '../faults.ts';
import type { Result } from '../results.ts';
import { PAGING, readPage } from '../parts/lists.ts';
import { cancelButton } from './intent.ts';
import { textSchema } from '../../core/text.ts';
import { type Health, measureHealth } from '../../operator/health.ts';
import { readHold, setHold } from '../../operator/hold.ts';
import type { HoldView } from '../../wire/operator.ts';
import { setKillSwitch } from '../../operator/kill-switch.ts';
import { DEPLOYMENT_CHAIN } from '../../db/chain.ts';
import { readDeployment } from '../../db/deployment.ts';
import { listActivity, listIntents } from '../../db/lists.ts';
import { type Content, type Html, html, words } from '../html.ts';
import { done, type PageRoute, type View, type Visit } from '../page.ts';
import { announced, empty, gauges, heading, listCard, notice, type Row, tag } from '../parts/blocks.ts';
import { button, confirmation, filledIn, form, hidden, input } from '../parts/forms.ts';
import { intentRow } from '../parts/intent.ts';
import { recordRow } from './audit-log.ts';

const roles = ['operator'] as const;
const PAGE_SIZE = 25;
const RECORDS = 8;

/** The sweeper runs each minute on AWS. */
const LATE_SECONDS = 180;

const LEDGER_PATIENCE_MS = 1000;
/** Gate 5 sends nothing by a server that is further behind. */
const LAG_SECONDS = 45;

async function ledgerTrouble({ watch, runtime }: Services, now: Date): Promise<string | null> {
  const head = await Promise.race([ifKnown(watch.head()), runtime.sleep(LEDGER_PATIENCE_MS)]);
  if (!head) return 'The Stellar server does not answer';
  const lag = Math.floor(now.getTime() / 1000) - head.closeTime;
  return lag > LAG_SECONDS ? `The Stellar server is ${lag} s behind` : null;
}

function killSwitch(visit: Visit, engaged: boolean, reason: string | null, running: boolean): Html {
  const action = '/operator/kill-switch';
  const set = hidden('engaged', String(!engaged));
  const why = input(
    { name: 'reason', label: 'Why? (optional)', maxLength: MAX_LENGTH.reason },
    filledIn(visit, action),
  );
  return html`<section class="card stack">
    <div class="spread">
      <h2>Kill switch</h2>
      ${engaged ? tag('bad', 'Engaged') : tag('good', running ? 'Payments are running' : 'Released')}
    </div>
    <p class="muted">
      It stops every agent of every owner at once. Queued payments are denied; a transaction that has been
      sent may still land.
    </p>
    ${engaged && reason && html`<blockquote>${words(reason)}</blockquote>`}
    <div class="narrow">
      ${
        engaged
          ? confirmation(
              visit,
              { summary: 'Release…', action },
              set,
              button('Let payments run again', 'primary'),
            )
          : form(
              visit,
              action,
              set,
              why,
              html`<div class="actions">${button('Stop all payments', 'danger')}</div>`,
            )
      }
    </div>
  </section>`;
}

function holdCard(visit: Visit, { engaged, bySetting }: HoldView): Html {
  const action = '/operator/hold';
  const why = input(
    {
      name: 'reason',
      id: 'hold-reason',
      label: 'Reason for the hold (optional)',
      hint: 'Every owner and approver sees it.',
      maxLength: MAX_LENGTH.reason,
    },
    filledIn(visit, action),
  );
  const press = html`<div class="actions">${button(engaged ? 'Lift the hold' : 'Hold the pipeline')}</div>`;
  return html`<section class="card stack">
    <div class="spread">
      <h2>Hold</h2>
      ${engaged ? tag('bad', 'Held') : tag('good', 'Not held')}
    </div>
    <p class="muted">
      For maintenance. Payments are accepted and stay queued, and none is denied for it; those already built
      are followed to their end.
    </p>
    ${
      bySetting
        ? html`<p>The setting <code>HOLD=true</code> holds it, and cannot be lifted from here.</p>`
        : html`<div class="narrow">
            ${form(visit, action, hidden('engaged', String(!engaged)), !engaged && why, press)}
          </div>`
    }
  </section>`;
}

function healthGauges(health: Health, hold: HoldView): Html {
  const { secondsSinceSweep: swept, oldestUnfinishedSeconds: oldest } = health;
  const low = health.lowBalanceAgents + health.lowBalanceChannels;
  const gauge = (label: string, value: string | number, alarming = false): [string, Content] => [
    label,
    html`<span class="figure">${value}</span> ${alarming && tag('bad', 'Check')}`,
  ];
  return gauges([
    gauge('Pending approvals', health.pendingApprovals),
    gauge('Queued', hold.queued),
    gauge('Live envelopes', hold.liveEnvelopes),
    gauge('Dead letters', health.deadLetters, health.deadLetters > 0),
    gauge('Overdue envelopes', health.overdueEnvelopes, health.overdueEnvelopes > 0),
    gauge('Low balances', low, low > 0),
    gauge('Oldest unfinished', `${oldest} s`, oldest > LATE_SECONDS),
    gauge('Last sweep', swept === null ? 'Never' : `${swept} s ago`, swept === null || swept > LATE_SECONDS),
  ]);
}

function deadLetter(visit: Visit, { stored, agent }: Described): Row {
  // An agent's name, and its policy's names, are its owner's.
  const row = intentRow({
    stored,
    agent: { ...agent, name: agent.id },
    shown: stored.intent,
    feePaidBy: null,
    swept: [],
  });
  const retry = form(visit, `/intents/${stored.id}/retry`, button('Try again'));
  return {
    ...row,
    href: undefined,
    detail: html`${row.detail}
      <div>${stored.error?.message}</div>`,
    aside: null,
    tags: html`<div class="actions">${retry}${cancelButton(visit, stored.id)}</div>`,
  };
}

async function show(visit: Visit): Promise<View> {
  const { services, now } = visit;
  const { sql } = services.db;
  const { killSwitch: engaged, killSwitchReason } = await readDeployment(sql);
  const hold = await readHold(services);
  const dead = await readPage(visit, PAGE_SIZE, (page) => listIntents(sql, { status: 'dead_letter' }, page));
  const trouble = await ledgerTrouble(services, now);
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
      announced(
        trouble &&
          notice('bad', trouble, 'Payments wait for it, and become dead letters after about eight minutes.'),
      ),
      killSwitch(visit, engaged, killSwitchReason, !hold.engaged && trouble === null),
      holdCard(visit, hold),
      healthGauges(await measureHealth(services), hold),
      listCard(
        'Dead letters',
        (await describeIntents(sql, dead.data)).map((each) => deadLetter(visit, each)),
        none,
      ),
      dead.pager,
      listCard('Latest records', records.map(recordRow)),
    ],
  };
}

const switchSchema = z.object({ engaged: z.stringbool(), reason: textSchema(MAX_LENGTH.reason).optional() });

const switchRoute = (path: string, set: typeof setHold, on: Result, off: Result): PageRoute => ({
  method: 'POST',
  path,
  roles,
  async handle(visit) {
    const { engaged, reason } = parseForm(switchSchema, visit.fields);
    await set(visit.services, visit.caller, engaged, reason ?? null);
    return done(visit, engaged ? on : off);
  },
  page: '/operator',
});

export const operatorPages: PageRoute[] = [
  { method: 'GET', path: '/operator', roles, query: PAGING, alwaysFresh: () => true, handle: show },
  switchRoute('/operator/kill-switch', setKillSwitch, 'stopped', 'released'),
  switchRoute('/operator/hold', setHold, 'held', 'lifted'),
];
