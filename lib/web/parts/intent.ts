import { isContract, splitAddress } from '../../core/address.ts';
import { XLM } from '../../core/asset.ts';
import { TYPE_NAMES } from '../../kinds/describe.ts';
import { payerOf } from '../../core/hash.ts';
import { isSystemIntent, type RegistryEntry } from '../../kinds/system.ts';
import { outflowsOf, totalsOf } from '../../kinds/outflow.ts';
import type { Failure, Simulation } from '../../core/status.ts';
import type { AgentIntent, PaymentIntent } from '../../kinds/schema.ts';
import type { Decision, Rule } from '../../policy/decision.ts';
import type { Agent } from '../../db/schema/agents.ts';
import { address, assetName, money, relative, shortAddress } from '../format.ts';
import { type Content, type Html, html, words } from '../html.ts';
import type { Listed } from '../../agents/intents.ts';
import type { Risk } from '../../pipeline/approvals/risks.ts';
import type { Source } from '../../instructions/sources.ts';
import { badge, facts, notice, type Row } from './blocks.ts';
import { callCard } from './call.ts';
import { assetInFull, headline, trustVerb } from './headline.ts';
import { icon } from './icons.ts';
import { riskNotice } from './risks.ts';

const APPROVAL_REASONS: Partial<Record<Rule, string>> = {
  approval_threshold: 'The amount is large enough to need a person.',
  destination: 'This address is not one of the agent’s payees.',
  contract: 'An address among the arguments is not one that the policy knows. Funds may be sent there.',
  untrusted_source: 'The model chose a value that the instruction does not give.',
};

export const whyApproval = ({ result, rule }: Decision): Content =>
  result === 'requires_approval' && ((rule && APPROVAL_REASONS[rule]) ?? 'The policy asks for a person.');

const REGISTRY_TITLES: Record<RegistryEntry['action'], string> = {
  register: 'Registration',
  anchor: 'Audit log anchor',
  deactivate: 'Registry tombstone',
};

export function intentTitle(intent: AgentIntent): Content {
  const short = (text: string): Html => html`<code>${shortAddress(text)}</code>`;
  switch (intent.type) {
    case 'payment':
      return intent.payee === undefined ? short(intent.destination) : words(intent.payee);
    case 'trustline':
      return html`${trustVerb(intent)} ${assetName(intent.asset)}`;
    case 'x402':
      return html`x402 to ${short(intent.destination)}`;
    case 'contract_call':
      return html`Call to ${short(intent.contractId)}`;
    case 'registry':
      return REGISTRY_TITLES[intent.entry.action];
    default:
      return TYPE_NAMES[intent.type];
  }
}

const FIGURE_LABELS = { transfer: '', approve: 'Allowance of ', burn: 'Burn of ' };

function figureOf(intent: AgentIntent): Content {
  const outflows = outflowsOf(intent);
  if (outflows.length === 0) return null;
  return Object.entries(FIGURE_LABELS).flatMap(([kind, label]) =>
    [...totalsOf(outflows.filter((outflow) => outflow.kind === kind))].map(
      ([asset, stroops]) => html`<div>${label}${money(stroops, asset)}</div>`,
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

type Fact = [label: string, value: Content];

function paymentFacts({ destination, memo, createAccount, account: payer }: PaymentIntent): Fact[] {
  const { account, id } = splitAddress(destination);
  const byContract = payer !== undefined || isContract(destination);
  return [
    ['Held at', id !== null && html`Customer ${id} of ${address(account)}`],
    [
      'Memo',
      memo
        ? html`<code class="quoted">${words(memo.value)}</code> <span class="muted">${memo.type}</span>`
        : !byContract && html`None given <span class="muted">(the intent’s hash is used)</span>`,
    ],
    ['New account', createAccount && 'Creates the destination if it does not exist.'],
  ];
}

function factsOf(intent: AgentIntent): Fact[] {
  switch (intent.type) {
    case 'payment':
      return paymentFacts(intent);
    case 'trustline':
      return [['Up to', intent.limit && money(intent.limit, intent.asset)]];
    case 'x402':
      return [['Settled by', 'The seller, who pays the network’s fee. Purser cannot see what it delivers.']];
    case 'close':
      return intent.assets.map((asset) => ['Trustline removed', assetInFull(asset)]);
    case 'registry':
      return [['Registry', address(intent.contractId)]];
    default:
      return [];
  }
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
        ['Asset', 'asset' in intent && assetInFull(intent.asset)],
        ...factsOf(intent),
        [
          'From',
          html`${words(agent.name)}
          ${payer && html`<code class="muted" title="${payer}">${shortAddress(payer)}</code>`}`,
        ],
        [
          'Network fee',
          intent.type !== 'x402' &&
            (typeof fee === 'bigint'
              ? money(fee, XLM)
              : simulation && html`About ${money(simulation.fee, XLM)}`),
        ],
        ['Simulation', !wouldFail && simulation && simulated(simulation)],
        ['Why approval', whyApproval(decision)],
      ])}
    </section>
    ${intent.type === 'contract_call' && callCard(intent)}`;
}

export function claimsCard(intent: AgentIntent, sources: Source[], speaker = 'the agent'): Content {
  if (isSystemIntent(intent)) return null;
  const { reason, reference } = intent;
  const resource = intent.type === 'x402' && intent.resource;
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
