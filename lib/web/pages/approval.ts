import * as z from 'zod';
import { reachApproval, reachIntent } from '../../http/context.ts';
import { approvalSignatureSchema } from '../../kinds/approval.ts';
import { MAX_LENGTH } from '../../core/patterns.ts';
import { parseOrRefuse } from '../../core/refusal.ts';
import { describeIntents } from '../../agents/described.ts';
import { one } from '../../db/database.ts';
import { reasonsToAsk } from '../../pipeline/approvals/reasons.ts';
import { parseForm } from '../faults.ts';
import { hashSchema, textSchema } from '../../core/text.ts';
import { checkWaiting } from '../../pipeline/check.ts';
import { readWaits } from '../../pipeline/waiting.ts';
import { pauseOf } from '../../pipeline/pause.ts';
import { type Ballot, readQuorum, vote } from '../../pipeline/approvals/approvals.ts';
import { messageToSign } from '../../pipeline/approvals/signed-approvals.ts';
import { moment, relative } from '../format.ts';
import { html, words } from '../html.ts';
import { DECIDERS, done, type PageRoute, type View, type Visit } from '../page.ts';
import { ballot } from '../parts/ballot.ts';
import { announced, backTo, badge, card, heading, notice } from '../parts/blocks.ts';
import { forecastNotice, LEDGER_PACE_SECONDS } from '../parts/forecast.ts';
import { button, confirmation, hidden } from '../parts/forms.ts';
import { votesOf } from '../parts/gates.ts';
import { askerOf, claimsCard, effectCard } from '../parts/intent.ts';
import { effectTitle, outcome } from '../parts/outcome.ts';
import { findRisks, readHistory } from '../../pipeline/approvals/risks.ts';
import { readSources } from '../../instructions/sources.ts';

async function show(visit: Visit): Promise<View> {
  const { services, caller, id, now } = visit;
  const { sql } = services.db;
  const approval = await reachApproval(services, caller, id);
  const stored = await reachIntent(services, caller, approval.intentId ?? '');
  const described = one(await describeIntents(sql, [stored]));
  const { agent, shown } = described;
  const open = approval.status === 'pending';
  const voted = approval.votes.some(({ subject }) => subject === caller.subject);
  const risks = open ? await findRisks(sql, await readHistory(sql, caller), { ...stored, agent }) : [];
  const wouldFail = open ? await checkWaiting(services, stored) : null;
  const missing = open ? (await readQuorum(services, stored)) - approval.votes.length : 0;
  const reasons = await reasonsToAsk(services, agent, stored);

  const asker = askerOf(stored);
  const asked = [
    asker === null
      ? html`${words(agent.name)} asked`
      : html`${words(asker)} asked, for ${words(agent.name)},`,
    html` on ${moment(approval.createdAt)}${open && html` · expires ${relative(approval.expiresAt, now)}`}`,
  ];
  const pause = confirmation(
    visit,
    { summary: 'Pause this agent…', action: `/agents/${agent.id}/status` },
    hidden('status', 'paused'),
    html`<p>Its queued and new payments are denied, and only its owner can resume it.</p>`,
    button('Yes, pause it', 'danger'),
  );
  const why = pauseOf(agent);
  const standing = [
    why
      ? notice('warn', 'This agent is paused', `${why.message} This keeps waiting, until it expires.`)
      : !visit.killSwitch && forecastNotice(wouldFail),
    voted && missing > 0 && notice('info', 'You approved this', `It waits for ${missing} more.`),
  ];
  return {
    title: 'Approval',
    section: 'inbox',
    wallets: open,
    paceSeconds: open ? LEDGER_PACE_SECONDS : undefined,
    body: [
      backTo('/inbox', 'Inbox'),
      heading(open ? 'Approval needed' : 'Approval', asked, !open && badge(approval.status)),
      announced(open ? standing : outcome(stored, one(await readWaits(services, [stored])))),
      html`<div class="columns">
        <div class="stack">
          ${effectCard({ ...stored, ...described, intent: shown, title: effectTitle(stored), reasons, risks, wouldFail })}
          ${claimsCard(stored.intent, await readSources(sql, stored), asker)}
        </div>
        <div class="stack">
          ${open && (await ballot(visit, { approval, stored, agent }, risks, missing))}
          ${approval.votes.length > 0 && card('Decisions', html`<div class="stack tight">${votesOf(approval)}</div>`)}
          <details class="card">
            <summary>The text that a signature covers</summary>
            <pre>${messageToSign(services.config, agent, stored, approval)}</pre>
          </details>
          <div class="actions">
            <a class="button" href="/intents/${stored.id}">Follow its progress</a
            >${agent.standing === 'active' && pause}
          </div>
        </div>
      </div>`,
    ],
  };
}

async function cast(visit: Visit, decision: Ballot): Promise<Response> {
  const { services, caller, id } = visit;
  await vote(services, await reachApproval(services, caller, id), caller, decision);
  return done(visit, decision.decision === 'approve' ? 'approved' : 'rejected');
}

const approveSchema = z.object({ intentHash: hashSchema, signature: approvalSignatureSchema.optional() });
const rejectSchema = z.object({ comment: textSchema(MAX_LENGTH.comment).optional() });

export const approvalPages: PageRoute[] = [
  { method: 'GET', path: '/approvals/:id', roles: DECIDERS, handle: show },
  {
    method: 'POST',
    path: '/approvals/:id/approve',
    roles: DECIDERS,
    handle(visit) {
      // A signature's parts come as fields of the form.
      const { intentHash, checked: _, ...parts } = visit.fields;
      const given = { intentHash, signature: parts.type === undefined ? undefined : parts };
      return cast(visit, { decision: 'approve', ...parseOrRefuse(approveSchema, given, 'invalid_request') });
    },
    page: '/approvals/:id',
  },
  {
    method: 'POST',
    path: '/approvals/:id/reject',
    roles: DECIDERS,
    handle: (visit) => cast(visit, { decision: 'reject', ...parseForm(rejectSchema, visit.fields) }),
    page: '/approvals/:id',
  },
];
