import { XLM } from '../../core/asset.ts';
import { payerOf } from '../../kinds/bound.ts';
import { totalsOf } from '../../kinds/plan.ts';
import { nameOf, notesOf, planOf, wordsOf } from '../../kinds/kinds.ts';
import { type Failure, type IntentStatus, isFinal, type Simulation } from '../../core/status.ts';
import type { AgentIntent } from '../../kinds/schema.ts';
import { type Asked, intentOf } from '../../pipeline/approvals/asked.ts';
import type { Sql } from '../../db/database.ts';
import { type Described, describeIntents } from '../../agents/described.ts';
import { link, type Visit } from '../page.ts';
import type { Agent } from '../../db/schema/agents.ts';
import { moment, money, shortAddress } from '../format.ts';
import { type Content, type Html, html, words } from '../html.ts';
import type { Listed } from '../../agents/intents.ts';
import type { Risk } from '../../pipeline/approvals/risks.ts';
import type { Source } from '../../instructions/sources.ts';
import { badge, facts, notice, type Row } from './blocks.ts';
import { callCard } from './call.ts';
import { assetInFull, headline, phrase } from './headline.ts';
import { icon } from './icons.ts';
import { riskNotice } from './risks.ts';

const FIGURE_LABELS = { transfer: '', approve: 'Allowance of ', burn: 'Burn of ' };

function figureOf(intent: AgentIntent): Content {
  const { legs } = planOf(intent);
  if (legs.length === 0) return null;
  return Object.entries(FIGURE_LABELS).flatMap(([kind, label]) =>
    [...totalsOf(legs.filter((leg) => leg.kind === kind))].map(
      ([asset, stroops]) =>
        html`<div>${legs.some((leg) => leg.delivers) ? 'At most ' : label}${money(stroops, asset)}</div>`,
    ),
  );
}

export const sweptSums = ({ swept }: Pick<Described, 'swept'>): Content =>
  swept.length > 0 && swept.map(({ amount, asset }) => html`<div>${money(amount, asset)}</div>`);

/** `list` is where its page leads back to. */
export function intentRow(described: Described, list?: string): Row {
  const { stored, agent, shown } = described;
  const { id, intent, reference } = stored;
  return {
    id,
    href: link(`/intents/${id}`, { list }),
    title: phrase(wordsOf(shown).title ?? [nameOf(shown)]),
    detail: html`${words(agent.name)} ·
    ${moment(stored.createdAt)}${reference && html` · ${words(reference)}`}`,
    figure: figureOf(intent) ?? sweptSums(described),
    aside: badge(stored.status),
  };
}

export async function intentRows(db: Sql, listed: Pick<Listed, 'stored'>[], list?: string): Promise<Row[]> {
  const described = await describeIntents(
    db,
    listed.map(({ stored }) => stored),
  );
  return described.map((each) => intentRow(each, list));
}

/** The person who asked, or null for the agent and for Purser. Only an owner has no key. */
export function askerOf(asked: Asked): string | null {
  const { keyId, submittedBy } = asked;
  const intent = intentOf(asked);
  return keyId === null && !submittedBy.startsWith('agent:') && !(intent && planOf(intent).system)
    ? submittedBy
    : null;
}

function simulated({ ok, ledger }: Simulation): Content {
  return html`<span class="${ok ? 'passed' : 'problem'}">${ok ? 'Passed' : 'Failed'}</span> against ledger
    ${ledger}`;
}

export interface Effect {
  title: string;
  agent: Agent;
  intent: AgentIntent;
  /** Why it needs a person. */
  reasons: Failure[];
  status?: IntentStatus;
  feePaidBy?: Described['feePaidBy'];
  swept?: Described['swept'];
  simulation?: Simulation | null;
  /** What the ledger charged, once it has. */
  fee?: bigint | null;
  risks?: Risk[];
  /** Newer than `simulation`, whose pass is then not shown. */
  wouldFail?: Failure | null;
}

const FEE_PAYERS = { agent: '', channel: ', paid by a channel account', funder: ', paid by its funder' };

function feeOf({ fee, feePaidBy, status, simulation }: Effect): Content {
  if (fee) return [money(fee, XLM), feePaidBy && FEE_PAYERS[feePaidBy]];
  if (status && isFinal(status)) return 'None was charged.';
  return simulation && html`About ${money(simulation.fee, XLM)}`;
}

export const whyApproval = (reasons: Failure[]): [string, Content] => [
  'Why approval',
  reasons.length > 0 && reasons.map(({ message }) => html`<div>${message}</div>`),
];

/** What the signer checks the transaction against. The agent's own words never appear in it, but for the memo. */
export function effectCard(effect: Effect): Html {
  const { title, agent, intent, reasons, simulation, risks = [], swept = [], wouldFail } = effect;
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
        ['Sent to the treasury', sweptSums({ swept })],
        ['Network fee', carrier.type !== 'entry' && feeOf(effect)],
        ['Simulation', !wouldFail && simulation && simulated(simulation)],
        whyApproval(reasons),
      ])}
    </section>
    ${call && callCard(call)}`;
}

/** The sender's own words, apart from all that Purser vouches for. */
export const saysCard = (
  { reason, reference }: { reason?: string | undefined; reference?: string | undefined },
  asker: string | null,
  more?: Content,
): Html =>
  html`<section class="card claims" aria-labelledby="claims">
    <h2 id="claims">
      ${icon('speech')}<span
        >What ${asker === null ? 'the agent' : html`${words(asker)}’s request`} says</span
      >
    </h2>
    ${reason ? html`<blockquote>${words(reason)}</blockquote>` : html`<p class="muted">No reason was given.</p>`}
    ${reference !== undefined && facts([['Reference', words(reference)]])} ${more}
    <small>Not checked. None of this is part of the transaction.</small>
  </section>`;

export function claimsCard(intent: AgentIntent, sources: Source[], asker: string | null): Content {
  if (planOf(intent).system) return null;
  const resource = wordsOf(intent).sellerSays;
  return saysCard(notesOf(intent), asker, [
    resource &&
      html`<p>The seller calls what it sells:</p>
        <blockquote>${words(resource)}</blockquote>`,
    sources.map(
      ({ name, excerpt }) =>
        html`<p>It read outside text from <q>${words(name)}</q>.</p>
          ${excerpt && html`<blockquote>${words(excerpt)}</blockquote>`}`,
    ),
  ]);
}

/** An auditor may read an approval, but not decide it. */
export const reviewLabel = ({ caller }: Visit): string =>
  caller.role === 'auditor' ? 'Review' : 'Review and decide';
