import * as z from 'zod';
import { reachAgent, reachApproval, reachIntent } from '../../http/context.ts';
import { approvalSignatureSchema } from '../../kinds/approval.ts';
import { MAX_LENGTH } from '../../core/patterns.ts';
import { parseOrRefuse, type Refusal } from '../../core/refusal.ts';
import { hashSchema, textSchema } from '../../core/text.ts';
import { checkWaiting } from '../../pipeline/check.ts';
import { pauseOf } from '../../pipeline/pause.ts';
import { type Ballot, vote } from '../../pipeline/approvals/approvals.ts';
import { messageToSign } from '../../pipeline/approvals/signed-approvals.ts';
import { relative } from '../format.ts';
import { html, words } from '../html.ts';
import { DECIDERS, goTo, type PageRoute, type View, type Visit } from '../page.ts';
import { ballot } from '../parts/ballot.ts';
import { backTo, badge, card, heading, live, notice } from '../parts/blocks.ts';
import { forecastNotice, LEDGER_PACE_SECONDS } from '../parts/forecast.ts';
import { button, form, hidden, refused } from '../parts/forms.ts';
import { votesOf } from '../parts/gates.ts';
import { claimsCard, effectCard } from '../parts/intent.ts';
import { effectTitle, outcome } from '../parts/outcome.ts';
import { findRisks, readHistory } from '../../pipeline/approvals/risks.ts';
import { readSources } from '../../instructions/sources.ts';

async function show(visit: Visit, refusal?: Refusal): Promise<View> {
  const { services, caller, id, now } = visit;
  const { sql } = services.db;
  const approval = await reachApproval(services, caller, id);
  const stored = await reachIntent(services, caller, approval.intentId);
  const agent = await reachAgent(services, caller, approval.agentId);
  const open = approval.status === 'pending';
  const voted = approval.votes.some(({ subject }) => subject === caller.subject);
  const risks = open ? await findRisks(sql, await readHistory(sql, caller), { ...stored, agent }) : [];
  const wouldFail = open ? await checkWaiting(services, stored) : null;

  const asked = html`${words(agent.name)} asked
  ${relative(approval.createdAt, now)}${open && html` · expires ${relative(approval.expiresAt, now)}`}`;
  const pause = form(
    visit,
    `/agents/${agent.id}/status`,
    hidden('status', 'paused'),
    hidden('back', `/approvals/${id}`),
    button('Pause this agent'),
  );
  const why = pauseOf(agent);
  const paused =
    why &&
    open &&
    notice(
      'warn',
      'This agent is paused',
      `${why.message} Until its owner resumes it, an approved payment is denied.`,
    );
  return {
    title: 'Approval',
    section: 'inbox',
    wallets: open,
    paceSeconds: open ? LEDGER_PACE_SECONDS : undefined,
    body: [
      backTo('/', 'Inbox'),
      live('summary', heading(open ? 'Approval needed' : 'Approval', asked, !open && badge(approval.status))),
      refused(refusal),
      html`<div role="status">
        ${live('outcome', open ? paused || forecastNotice(wouldFail) : outcome(stored, agent))}
      </div>`,
      html`<div class="columns">
        <div class="stack">
          ${live('facts', effectCard({ ...stored, title: effectTitle(stored), agent, risks, wouldFail }), open ? `open/${wouldFail?.code}` : stored.status)}
          ${claimsCard(stored.intent, await readSources(sql, stored))}
        </div>
        <div class="stack">
          ${live('ballot', open && (await ballot(visit, { approval, stored, agent }, risks, voted)), `${open}/${voted}`)}
          ${live('votes', approval.votes.length > 0 && card('Decisions', html`<div class="stack tight">${votesOf(approval)}</div>`))}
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
  return goTo(visit, `/approvals/${id}`);
}

const approveSchema = z.object({ intentHash: hashSchema, signature: approvalSignatureSchema.optional() });
const rejectSchema = z.object({ comment: textSchema(MAX_LENGTH.comment).optional() });

export const approvalPages: PageRoute[] = [
  { method: 'GET', path: '/approvals/:id', roles: DECIDERS, handle: (visit) => show(visit) },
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
    onRefusal: show,
  },
  {
    method: 'POST',
    path: '/approvals/:id/reject',
    roles: DECIDERS,
    handle: (visit) =>
      cast(visit, { decision: 'reject', ...parseOrRefuse(rejectSchema, visit.fields, 'invalid_request') }),
    onRefusal: show,
  },
];
