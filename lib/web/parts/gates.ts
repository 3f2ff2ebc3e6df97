import { XLM } from '../../core/asset.ts';
import { planOf } from '../../kinds/kinds.ts';
import { STAGES, type Wait } from '../../core/progress.ts';
import { isFinal } from '../../core/status.ts';
import type { ApprovalRecord } from '../../db/schema/approvals.ts';
import type { StoredIntent } from '../../db/schema/intents.ts';
import { duration, moment, money } from '../format.ts';
import { type Content, type Html, html, words } from '../html.ts';
import { icon } from './icons.ts';

const GATES = ['Validate', 'Policy', 'Authorise', 'Build', 'Simulate', 'Sign', 'Submit', 'Record'] as const;
type Gate = (typeof GATES)[number];

const isAuthorised = ({ decision }: StoredIntent, approval?: ApprovalRecord): boolean =>
  decision.result === 'allow' || approval?.status === 'approved';

function failedAt({ ledger, simulation, envelopeCount, error }: StoredIntent): Gate {
  if (error?.code === 'invalid_intent') return 'Validate';
  if (ledger !== null) return 'Submit';
  if (error?.code.startsWith('signer_')) return 'Sign';
  return simulation?.ok === false || envelopeCount === 0 ? 'Simulate' : 'Sign';
}

/** Where the intent stands, or where it ended. Null once it is through all eight. */
function gateOf(intent: StoredIntent, approval?: ApprovalRecord): Gate | null {
  if (intent.error?.code === 'not_settled') return 'Submit';
  switch (intent.status) {
    case 'confirmed':
      return null;
    case 'denied':
      return 'Policy';
    case 'awaiting_approval':
    case 'rejected':
      return 'Authorise';
    case 'awaiting_signature':
    case 'signing':
      return 'Sign';
    case 'submitted':
      return 'Submit';
    case 'failed':
      return failedAt(intent);
    default:
      return isAuthorised(intent, approval) ? 'Build' : 'Authorise';
  }
}

export const votesOf = ({ votes }: ApprovalRecord): Html[] =>
  votes.map(
    ({ subject, decision, comment, at }) =>
      html`<div>
        ${decision === 'approve' ? 'Approved' : 'Rejected'} by ${words(subject)}, ${moment(new Date(at))}
        ${comment && html`<blockquote>${words(comment)}</blockquote>`}
      </div>`,
  );

const ENTRY_NOTES: Partial<Record<Gate, string>> = {
  Build: 'One authorisation, which can be used once.',
  Record: 'The seller paid the network’s fee.',
};

function passedNote(gate: Gate, intent: StoredIntent, approval?: ApprovalRecord): Content {
  const { decision, simulation, ledger, fee, envelopeCount } = intent;
  const { carrier, system } = planOf(intent.intent);
  if (carrier.type === 'entry' && gate in ENTRY_NOTES) return ENTRY_NOTES[gate];
  if (system && gate === 'Policy')
    return 'No policy applies. It is signed only for the address that this deployment pins.';
  const notes: Record<Gate, Content> = {
    Validate: html`From
    ${intent.submittedBy === `agent:${intent.agentId}` ? 'the agent' : words(intent.submittedBy)},
    ${moment(intent.createdAt)}`,
    Policy: html`Allowed by version
    ${decision.policyVersion}${decision.result === 'requires_approval' && ', with approval'}.`,
    Authorise: approval?.status === 'approved' ? votesOf(approval) : 'No approval was needed.',
    Build:
      envelopeCount > 1
        ? `Built ${envelopeCount} times. The earlier ones can never land.`
        : 'One transaction.',
    Simulate: simulation && `Passed against ledger ${simulation.ledger}.`,
    Sign: 'The signature was verified.',
    Submit: `Taken into ledger ${ledger}.`,
    Record: fee !== null && html`Fee ${money(fee, XLM)}, ${moment(intent.updatedAt)}`,
  };
  // A wallet's transaction is built and simulated only when its holder is ready.
  return intent.status === 'awaiting_signature' && gate === 'Build'
    ? 'Built afresh when you sign.'
    : notes[gate];
}

/** The wait between gates, and the whole. Nothing for an intent from before timings were kept. */
function totals({ timings }: StoredIntent): Content {
  const all = STAGES.reduce((sum, stage) => sum + (timings?.[stage] ?? 0), 0);
  const queued = timings?.queue && `, with ${duration(timings.queue)} in the queue`;
  return all > 0 && html`<small class="below">${duration(all)} in all${queued || ''}.</small>`;
}

/** Each gate with what it found and how long it took, and what the intent now waits for. */
export function timeline(
  intent: StoredIntent,
  approval: ApprovalRecord | undefined,
  wait: Wait | null,
): Html {
  const current = gateOf(intent, approval);
  const reached = current === null ? GATES.length : GATES.indexOf(current);
  const stopped = isFinal(intent.status) || intent.status === 'dead_letter';
  const step = (state: string, label: string, mark: Content, gate: Gate, note?: Content): Html => {
    const took = state !== 'ahead' && intent.timings?.[gate.toLowerCase() as Lowercase<Gate>];
    return html`<li class="${state}">
      <span class="mark" aria-hidden="true">${mark}</span>
      <div class="grow">
        <div class="spread">
          <span><strong>${gate}</strong><span class="unseen">: ${label}</span></span>
          ${typeof took === 'number' && state !== 'warn' && html`<small class="figure">${duration(took)}</small>`}
        </div>
        <div class="muted">${note}</div>
      </div>
    </li>`;
  };

  return html`<ol class="gates">
      ${GATES.map((gate, index) => {
        if (index < reached)
          return step('good', 'passed', icon('check'), gate, passedNote(gate, intent, approval));
        if (index > reached) return step('ahead', 'not reached', index + 1, gate);
        const note = [
          intent.error && html`<div>${intent.error.message}</div>`,
          wait && html`<div>${wait.message} Since ${moment(intent.updatedAt)}.</div>`,
          gate === 'Authorise' && approval && votesOf(approval),
        ];
        return stopped
          ? step('bad', 'stopped here', icon('cross'), gate, note)
          : step('warn', 'waiting', index + 1, gate, note);
      })}
    </ol>
    ${stopped && totals(intent)}`;
}
