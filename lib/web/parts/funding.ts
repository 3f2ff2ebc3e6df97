import { readTopUp } from '../../agents/top-ups/top-ups.ts';
import { findAgent } from '../../db/agents.ts';
import type { Agent } from '../../db/schema/agents.ts';
import { money } from '../format.ts';
import { type Content, html, words } from '../html.ts';
import type { Visit } from '../page.ts';
import { card, facts, notice } from './blocks.ts';

/** Nothing for an agent that has neither a funder nor a top-up. */
export async function fundingCard({ services: { db } }: Visit, agent: Agent): Promise<Content> {
  const topUp = await readTopUp(db.sql, agent);
  if (agent.fundedBy === null && !topUp) return null;
  const named = async (id: string | null | undefined): Promise<Content> => {
    const other = id && (await findAgent(db.sql, id));
    return other && html`<a href="/agents/${other.id}">${words(other.name)}</a>`;
  };
  const [funder, payer] = await Promise.all([named(agent.fundedBy), named(topUp?.from)]);
  const below = topUp && html`Below ${money(topUp.below, topUp.asset)}, `;
  const rule =
    topUp && payer && topUp.to
      ? html`${below}${payer} pays it up to ${money(topUp.to, topUp.asset)}.`
      : html`${below}it raises an alarm. Nobody pays it.`;
  return card(
    'Funding',
    html`<div class="stack tight">
      ${topUp?.error && notice('bad', 'Its top-up is failing', topUp.error.message)}
      ${facts([
        ['Funder', funder && html`${funder} holds its reserves and pays its network fees.`],
        ['Top-up', topUp && rule],
        [
          'Last top-up',
          topUp?.lastIntentId && html`<a href="/intents/${topUp.lastIntentId}">See the payment</a>`,
        ],
      ])}
    </div>`,
  );
}
