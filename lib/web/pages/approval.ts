import * as z from 'zod';
import { reachAgent, reachApproval, reachBatch, reachIntent } from '../../http/context.ts';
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
import { counted, moment, relative } from '../format.ts';
import { type Content, html, words } from '../html.ts';
import { DECIDERS, done, type PageRoute, type View, type Visit } from '../page.ts';
import { ballot } from '../parts/ballot.ts';
import { announced, backTo, badge, card, heading, notice } from '../parts/blocks.ts';
import { forecastNotice, LEDGER_PACE_SECONDS } from '../parts/forecast.ts';
import { button, confirmation, hidden } from '../parts/forms.ts';
import { votesOf } from '../parts/gates.ts';
import { askerOf, claimsCard, effectCard, saysCard, whyApproval } from '../parts/intent.ts';
import { batchOutcome, effectTitle, outcome } from '../parts/outcome.ts';
import { findRisks, readHistory } from '../../pipeline/approvals/risks.ts';
import { readSources } from '../../instructions/sources.ts';
import { batchView } from '../../batches/batches.ts';
import { reviewBatch } from '../../batches/review.ts';
import type { Failure } from '../../core/status.ts';
import type { Agent } from '../../db/schema/agents.ts';
import type { Asked } from '../../pipeline/approvals/asked.ts';
import { ROWS_QUERY, rowsSection, totalCard } from '../parts/batch.ts';
import { isGrave } from '../parts/risks.ts';
import { unusualCards, unusualTags, warnedSection } from '../parts/unusual.ts';
import { recently } from '../recent.ts';

/** What differs between the approval of an intent and of a batch. */
interface Subject {
  asked: Asked;
  /** What will happen, and what its sender says. */
  cards: Content;
  /** The warnings that must be ticked. */
  grave: object[];
  wouldFail: Failure | null;
  outcome: Content;
  progressPath: string;
  /** Under the decision. */
  rows?: Content;
}

async function ofIntent({ services, caller }: Visit, id: string, open: boolean): Promise<Subject> {
  const { sql } = services.db;
  const stored = await reachIntent(services, caller, id);
  const described = one(await describeIntents(sql, [stored]));
  const { agent, shown } = described;
  const risks = open ? await findRisks(sql, await readHistory(sql, caller), { ...stored, agent }) : [];
  const wouldFail = open ? await checkWaiting(services, stored) : null;
  const reasons = await reasonsToAsk(services, agent, stored);
  return {
    asked: stored,
    cards: [
      effectCard({
        ...stored,
        ...described,
        intent: shown,
        title: effectTitle(stored),
        reasons,
        risks,
        wouldFail,
      }),
      claimsCard(stored.intent, await readSources(sql, stored), askerOf(stored)),
    ],
    grave: risks.filter(isGrave),
    wouldFail,
    outcome: outcome(stored, one(await readWaits(services, [stored]))),
    progressPath: `/intents/${id}`,
  };
}

async function ofBatch(visit: Visit, id: string, agent: Agent, open: boolean): Promise<Subject> {
  const { services, caller } = visit;
  const batch = await reachBatch(services, caller, id);
  const view = await batchView(services.db.sql, batch);
  const says = saysCard(view, askerOf(batch));
  const subject = {
    asked: batch,
    outcome: batchOutcome(view, visit.hold !== null),
    progressPath: `/batches/${id}`,
  };
  if (!open) {
    const cards = [totalCard('What was asked for', agent, view, []), says];
    return { ...subject, cards, grave: [], wouldFail: null, rows: await rowsSection(visit, batch) };
  }
  const about = ['review', id, agent.version, agent.policyVersion, view.counts.awaiting_approval];
  const review = await recently(visit, about, () => reviewBatch(services, caller, batch));
  const gone = view.count - review.count;
  const tags = unusualTags(review);
  return {
    ...subject,
    cards: [
      totalCard('What will happen', agent, review, [
        ['Look at', tags.length > 0 && html`<div class="tags">${tags}</div>`],
        [
          'Cancelled',
          gone > 0 && `${counted(gone, 'more row')}. A signature covers the batch as it was sent.`,
        ],
        whyApproval(review.reasons),
      ]),
      unusualCards(visit, review),
      says,
    ],
    grave: review.warnings
      .filter(({ code }) => isGrave({ kind: code }))
      .map(({ code, index }) => ({ code, index })),
    wouldFail: review.wouldFail,
    rows: (await warnedSection(visit, review)) ?? (await rowsSection(visit, batch)),
  };
}

async function show(visit: Visit): Promise<View> {
  const { services, caller, id, now } = visit;
  const approval = await reachApproval(services, caller, id);
  const agent = await reachAgent(services, caller, approval.agentId);
  const open = approval.status === 'pending';
  const subject = await (approval.batchId === null
    ? ofIntent(visit, approval.intentId ?? '', open)
    : ofBatch(visit, approval.batchId, agent, open));
  const { asked, wouldFail } = subject;
  const voted = approval.votes.some((each) => each.subject === caller.subject);
  const missing = open ? (await readQuorum(services, asked)) - approval.votes.length : 0;

  const asker = askerOf(asked);
  const lead = [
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
      : !visit.killSwitch && forecastNotice(wouldFail, 'head' in asked),
    voted && missing > 0 && notice('info', 'You approved this', `It waits for ${missing} more.`),
  ];
  return {
    title: 'Approval',
    section: 'inbox',
    wallets: open,
    paceSeconds: open ? LEDGER_PACE_SECONDS : undefined,
    body: [
      backTo('/inbox', 'Inbox'),
      heading(open ? 'Approval needed' : 'Approval', lead, !open && badge(approval.status)),
      announced(open ? standing : subject.outcome),
      html`<div class="columns">
        <div class="stack">${subject.cards}</div>
        <div class="stack">
          ${open && (await ballot(visit, { approval, asked, agent }, subject.grave, missing))}
          ${approval.votes.length > 0 && card('Decisions', html`<div class="stack tight">${votesOf(approval)}</div>`)}
          <details class="card">
            <summary>The text that a signature covers</summary>
            <pre>${messageToSign(services.config, agent, asked, approval)}</pre>
          </details>
          <div class="actions">
            <a class="button" href="${subject.progressPath}">Follow its progress</a
            >${agent.standing === 'active' && pause}
          </div>
        </div>
      </div>`,
      subject.rows,
    ],
  };
}

async function cast(visit: Visit, decision: Ballot): Promise<Response> {
  const { services, caller, id } = visit;
  await vote(services, await reachApproval(services, caller, id), caller, decision);
  // Not to the search that it was sent from, which would hide the outcome's rows.
  return done(visit, decision.decision === 'approve' ? 'approved' : 'rejected', `/approvals/${id}`);
}

const approveSchema = z.object({ intentHash: hashSchema, signature: approvalSignatureSchema.optional() });
const rejectSchema = z.object({ comment: textSchema(MAX_LENGTH.comment).optional() });

export const approvalPages: PageRoute[] = [
  { method: 'GET', path: '/approvals/:id', roles: DECIDERS, query: [...ROWS_QUERY, 'warning'], handle: show },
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
