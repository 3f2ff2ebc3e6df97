import * as z from 'zod';
import { reachIntent } from '../../http/context.ts';
import { nameOf } from '../../kinds/kinds.ts';
import { isFinal } from '../../core/status.ts';
import { parseOrRefuse, Refusal } from '../../core/refusal.ts';
import { describeIntents } from '../../agents/described.ts';
import { one } from '../../db/database.ts';
import { reasonsToAsk } from '../../pipeline/approvals/reasons.ts';
import { cameFrom } from '../back.ts';
import type { Result } from '../results.ts';
import { cancelIntent, retryIntent } from '../../pipeline/cancel.ts';
import { checkWaiting } from '../../pipeline/check.ts';
import { readWaits } from '../../pipeline/waiting.ts';
import { findTask, taskIdOf } from '../../budgets/tasks.ts';
import { STATUS_TABLE } from '../../pipeline/status.ts';
import type * as Wallet from '../../pipeline/approvals/wallet.ts';
import { personSigns } from '../../db/agents.ts';
import { findApproval } from '../../db/approvals.ts';
import type { Agent } from '../../db/schema/agents.ts';
import type { StoredIntent } from '../../db/schema/intents.ts';
import { moment } from '../format.ts';
import { type Content, type Html, html, words } from '../html.ts';
import { DECIDERS, done, OWNER, type PageRoute, type View, type Visit } from '../page.ts';
import { announced, backTo, card, command, facts, heading } from '../parts/blocks.ts';
import { forecastNotice, LEDGER_PACE_SECONDS } from '../parts/forecast.ts';
import { button, confirmation, form, PROBLEM, scriptButton, walletButtons } from '../parts/forms.ts';
import { rowName } from '../parts/batch.ts';
import { timeline } from '../parts/gates.ts';
import { askerOf, claimsCard, effectCard, reviewLabel } from '../parts/intent.ts';
import { effectTitle, outcome } from '../parts/outcome.ts';
import { findRisks, readHistory } from '../../pipeline/approvals/risks.ts';
import { readSources } from '../../instructions/sources.ts';

/** It stays true while the envelope is built, so that the form outlasts the wallet's prompt. */
const wantsSignature = (agent: Agent, { status, signerReady }: StoredIntent): boolean =>
  personSigns(agent) &&
  (status === 'awaiting_signature' || status === 'signing' || (status === 'queued' && signerReady));

function signCard(visit: Visit, agent: Agent, { id }: StoredIntent): Html {
  const data = { address: agent.address, envelopePath: `/intents/${id}/envelope` };
  return html`<section class="card stack tight ballot">
    <h2>Your signature</h2>
    <p class="muted">
      The transaction is built and simulated when you press. Compare what your wallet shows with this page.
    </p>
    ${agent.signer === 'hardware' && html`<p>With your Ledger connected, run ${command(`purser sign ${id}`)}</p>`}
    ${form(
      visit,
      `/intents/${id}/signature`,
      html`<div class="stack tight">
        ${walletButtons('wallet-sign', data, 'Sign with', 'No Freighter, xBull or Hana wallet was found in this browser.')}
        ${scriptButton('wallet-link', data, 'Get a link for another wallet')}
        <a class="button primary" data-sep7 data-own hidden>Open in your wallet</a>
      </div>`,
      PROBLEM,
    )}
  </section>`;
}

export const cancelButton = (visit: Visit, id: string): Html =>
  confirmation(
    visit,
    { summary: 'Cancel…', action: `/intents/${id}/cancel` },
    html`<p>It will never be paid. Whoever asked for it would have to ask again.</p>`,
    button('Yes, cancel it', 'danger'),
  );

function actions(visit: Visit, { id, status, approvalId, batchId }: StoredIntent): Content {
  const owner = visit.caller.role === 'owner';
  return [
    status === 'awaiting_approval' &&
      html`<a class="button primary" href="/approvals/${approvalId}"
        >${reviewLabel(visit)}${batchId && ' its batch'}</a
      >`,
    owner && status === 'dead_letter' && form(visit, `/intents/${id}/retry`, button('Try again', 'primary')),
    owner && STATUS_TABLE[status]?.includes('cancelled') && cancelButton(visit, id),
  ];
}

async function show(visit: Visit): Promise<View> {
  const { services, caller, id } = visit;
  const { sql } = services.db;
  const stored = await reachIntent(services, caller, id);
  const described = one(await describeIntents(sql, [stored]));
  const { agent, shown } = described;
  const [list, listName] = cameFrom(visit, '/activity');
  const reasons = await reasonsToAsk(services, agent, stored);
  const approval = await findApproval(sql, stored.approvalId);
  const holdsKey = caller.role === 'owner' && personSigns(agent);
  const toSign = holdsKey && wantsSignature(agent, stored);
  const risks = toSign ? await findRisks(sql, await readHistory(sql, caller), { ...stored, agent }) : [];
  const waits = stored.status === 'awaiting_approval' || stored.status === 'awaiting_signature';
  const wouldFail = waits ? await checkWaiting(services, stored) : null;
  const [wait = null] = await readWaits(services, [stored]);
  const task = await findTask(sql, taskIdOf(stored) ?? '');
  const title = nameOf(stored.intent);
  const hashes = facts([
    [
      'Task',
      task &&
        (caller.role === 'approver'
          ? words(task.name)
          : html`<a href="/tasks/${task.id}">${words(task.name)}</a>`),
    ],
    [
      'Batch',
      stored.batchId && html`<a href="/batches/${stored.batchId}">${rowName(stored.batchIndex ?? 0)}</a>`,
    ],
    ['Transaction', stored.txHash && html`<code>${stored.txHash}</code>`],
    ['Intent', html`<code>${id}</code>`],
    ['Intent hash', html`<code>${stored.intentHash}</code>`],
    ['Request', stored.requestId && html`<code>${stored.requestId}</code>`],
  ]);
  return {
    title,
    section: 'activity',
    sectionHref: list.startsWith('/activity') ? list : undefined,
    wallets: holdsKey && !isFinal(stored.status),
    paceSeconds: waits ? LEDGER_PACE_SECONDS : undefined,
    body: [
      backTo(list, listName),
      heading(title, html`${words(agent.name)} · ${moment(stored.createdAt)}`),
      announced(forecastNotice(wouldFail) ?? outcome(stored, wait)),
      html`<div class="columns">
        <div class="stack">
          ${effectCard({ ...stored, ...described, intent: shown, title: effectTitle(stored), reasons, risks, wouldFail })}
          ${claimsCard(stored.intent, await readSources(sql, stored), askerOf(stored))}
        </div>
        <div class="stack">
          ${toSign && signCard(visit, agent, stored)} ${actions(visit, stored)}
          ${card('The eight gates', timeline(stored, approval, wait))} ${card('For the record', hashes)}
        </div>
      </div>`,
    ],
  };
}

const changing =
  (change: typeof cancelIntent, result: Result, tooLate: string): PageRoute['handle'] =>
  async (visit) => {
    const { services, caller, id } = visit;
    await change(services, await reachIntent(services, caller, id), caller).catch((error: unknown) => {
      throw error instanceof Refusal && error.code === 'wrong_status'
        ? new Refusal(409, error.code, tooLate)
        : error;
    });
    return done(visit, result);
  };

// It needs Stellar's XDR, which the api does not load until it must.
const loadWallet = (): Promise<typeof Wallet> => import('../../pipeline/approvals/wallet.ts');

const signedSchema = z.object({ envelopeXdr: z.base64() });

export const intentPages: PageRoute[] = [
  { method: 'GET', path: '/intents/:id', roles: DECIDERS, query: ['list'], handle: show },
  {
    method: 'POST',
    path: '/intents/:id/cancel',
    roles: ['owner', 'operator'],
    page: '/intents/:id',
    handle: changing(
      cancelIntent,
      'cancelled',
      'It is too late to cancel: this has been signed, or has ended.',
    ),
  },
  {
    method: 'POST',
    path: '/intents/:id/retry',
    roles: ['owner', 'operator'],
    page: '/intents/:id',
    handle: changing(retryIntent, 'retried', 'This is no longer stuck, so there is nothing to try again.'),
  },
  {
    method: 'POST',
    path: '/intents/:id/envelope',
    roles: OWNER,
    page: '/intents/:id',
    async handle({ c, services, caller, id }) {
      const { prepareEnvelope } = await loadWallet();
      const envelope = await prepareEnvelope(services, await reachIntent(services, caller, id), caller);
      if (envelope) return c.json(envelope);
      throw new Refusal(
        409,
        'not_ready',
        'An earlier transaction of this account is still open. Try again in a moment.',
      );
    },
  },
  {
    method: 'POST',
    path: '/intents/:id/signature',
    roles: OWNER,
    page: '/intents/:id',
    async handle(visit) {
      const { services, caller, id, fields } = visit;
      const intent = await reachIntent(services, caller, id);
      const { acceptWalletSignature } = await loadWallet();
      await acceptWalletSignature(
        services,
        intent,
        caller,
        parseOrRefuse(signedSchema, fields, 'invalid_request').envelopeXdr,
      );
      return done(visit, 'signed');
    },
  },
];
