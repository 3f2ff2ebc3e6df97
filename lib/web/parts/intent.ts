import { XLM } from '../../core/asset.ts';
import { payerOf } from '../../kinds/bound.ts';
import { totalsOf } from '../../kinds/plan.ts';
import { nameOf, notesOf, planOf, wordsOf } from '../../kinds/kinds.ts';
import type { Failure, Simulation } from '../../core/status.ts';
import type { AgentIntent } from '../../kinds/schema.ts';
import type { Decision, Rule } from '../../policy/decision.ts';
import type { Agent } from '../../db/schema/agents.ts';
import { money, relative, shortAddress } from '../format.ts';
import { type Content, type Html, html, words } from '../html.ts';
import type { Listed } from '../../agents/intents.ts';
import type { Risk } from '../../pipeline/approvals/risks.ts';
import type { Source } from '../../instructions/sources.ts';
import { badge, facts, notice, type Row } from './blocks.ts';
import { callCard } from './call.ts';
import { assetInFull, headline, phrase } from './headline.ts';
import { icon } from './icons.ts';
import { riskNotice } from './risks.ts';

const APPROVAL_REASONS: Partial<Record<Rule, string>> = {
  approval_threshold: 'The amount is large enough to need a person.',
  destination: 'This address is not one of the agent’s payees.',
  contract: 'An address among the arguments is not one that the policy knows. Funds may be sent there.',
  untrusted_source:
    'The model chose a value that the instruction does not give, or repeated a recent payment.',
};

export const whyApproval = ({ result, rule }: Decision): Content =>
  result === 'requires_approval' && ((rule && APPROVAL_REASONS[rule]) ?? 'The policy asks for a person.');

export const intentTitle = (intent: AgentIntent): Content =>
  phrase(wordsOf(intent).title ?? [nameOf(intent)]);

const FIGURE_LABELS = { transfer: '', approve: 'Allowance of ', burn: 'Burn of ' };

function figureOf(intent: AgentIntent): Content {
  const { legs } = planOf(intent);
  if (legs.length === 0) return null;
  return Object.entries(FIGURE_LABELS).flatMap(([kind, label]) =>
    [...totalsOf(legs.filter((leg) => leg.kind === kind))].map(
      ([asset, stroops]) => html`<div>${legs.some((leg) => leg.delivers) ? 'At most ' : label}${money(stroops, asset)}</div>`,
    ),
  );
}

export function intentRow({ stored, agentName }: Listed, now: Date): Row {
  const { id, intent, reference } = stored;
  return {
    id,
    href: `/intents/${id}`,
    title: intentTitle(intent),
    detail: html`${words(agentName)} ·
    ${relative(stored.createdAt, now)}${reference && html` · ${words(reference)}`}`,
    figure: figureOf(intent),
    aside: badge(stored.status),
  };
}

function simulated({ ok, ledger }: Simulation): Content {
  return html`<span class="${ok ? 'passed' : 'problem'}">${ok ? 'Passed' : 'Failed'}</span> against ledger
    ${ledger}`;
}

export interface Effect {
  title: string;
  agent: Agent;
  intent: AgentIntent;
  decision: Decision;
  simulation?: Simulation | null;
  /** What the ledger charged, once it has. */
  fee?: bigint | null;
  risks?: Risk[];
  /** Newer than `simulation`, whose pass is then not shown. */
  wouldFail?: Failure | null;
}

/** What the signer checks the transaction against. The agent's own words never appear in it, but for the memo. */
export function effectCard({
  title,
  agent,
  intent,
  decision,
  simulation,
  fee,
  risks = [],
  wouldFail,
}: Effect): Html {
  const { carrier, call } = planOf(intent);
  const { asset, facts: told = [] } = wordsOf(intent);
  const payer = payerOf({ intent, agentAddress: agent.address ?? '' });
  const warnings = [
    ...risks.map(riskNotice),
    ...(simulation?.warnings ?? []).map(({ message }) => notice('info', message)),
  ];
  return html`<section class="card effect" aria-labelledby="effect">
      <h2 id="effect">${icon('shield')}${title}</h2>
      <div class="headline">${headline(intent)}</div>
      ${warnings.length > 0 && html`<div class="stack tight">${warnings}</div>`}
      ${facts([
        ['Asset', asset && assetInFull(asset)],
        ...told.map(([label, value]): [string, Content] => [label, phrase(value)]),
        [
          'From',
          html`${words(agent.name)}
          ${payer && html`<code class="muted" title="${payer}">${shortAddress(payer)}</code>`}`,
        ],
        [
          'Network fee',
          carrier.type !== 'entry' &&
            (typeof fee === 'bigint'
              ? money(fee, XLM)
              : simulation && html`About ${money(simulation.fee, XLM)}`),
        ],
        ['Simulation', !wouldFail && simulation && simulated(simulation)],
        ['Why approval', whyApproval(decision)],
      ])}
    </section>
    ${call && callCard(call)}`;
}

export function claimsCard(intent: AgentIntent, sources: Source[], speaker = 'the agent'): Content {
  if (planOf(intent).system) return null;
  const { reason, reference } = notesOf(intent);
  const resource = wordsOf(intent).sellerSays;
  return html`<section class="card claims" aria-labelledby="claims">
    <h2 id="claims">${icon('speech')}What ${speaker} says</h2>
    ${reason ? html`<blockquote>${words(reason)}</blockquote>` : html`<p class="muted">No reason was given.</p>`}
    ${reference !== undefined && facts([['Reference', words(reference)]])}
    ${
      resource &&
      html`<p>The seller calls what it sells:</p>
        <blockquote>${words(resource)}</blockquote>`
    }
    ${sources.map(
      ({ name, excerpt }) =>
        html`<p>It read outside text from <q>${words(name)}</q>.</p>
          ${excerpt && html`<blockquote>${words(excerpt)}</blockquote>`}`,
    )}
    <small>Not checked. None of this is part of the transaction.</small>
  </section>`;
}
