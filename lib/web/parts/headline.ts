import { isContract } from '../../core/address.ts';
import { splitAsset } from '../../core/asset.ts';
import type { AgentIntent } from '../../kinds/schema.ts';
import type { Leg } from '../../kinds/plan.ts';
import type { Phrase, Span } from '../../kinds/words.ts';
import { planOf, wordsOf } from '../../kinds/kinds.ts';
import { address, assetCode, assetName, figure, money, shortAddress } from '../format.ts';
import { type Content, type Html, html, words } from '../html.ts';
import { tag } from './blocks.ts';

export const MOVE_NAMES: Record<Leg['kind'], string> = {
  transfer: 'Transfer',
  approve: 'Allowance',
  burn: 'Burn',
};

export function assetInFull(asset: string): Content {
  if (isContract(asset)) return html`A token that the policy does not name, at ${address(asset)}`;
  const { code, issuer } = splitAsset(asset);
  return issuer === null ? 'XLM, Stellar’s own' : html`${code}, issued by ${address(issuer)}`;
}

function span(part: Span): Content {
  if (typeof part === 'string') return part;
  switch (part.as) {
    case 'address':
      return address(part.address);
    case 'shortAddress':
      return html`<code>${shortAddress(part.address)}</code>`;
    case 'assetCode':
      return assetCode(part.asset);
    case 'assetName':
      return assetName(part.asset);
    case 'assetInFull':
      return assetInFull(part.asset);
    case 'money':
      return money(part.amount, part.asset);
    case 'muted':
      return html`<span class="muted">${part.text}</span>`;
    case 'name':
      return words(part.text);
    case 'strongName':
      return html`<strong>${words(part.text)}</strong>`;
    case 'quotation':
      return html`<code class="quoted">${words(part.text)}</code>`;
  }
}

export const phrase = (parts: Phrase): Content => parts.map(span);

export const sum = (amount: bigint | string, asset: string): Html =>
  html`<p class="amount">${figure(amount)} <span>${assetCode(asset)}</span></p>`;

const line = (text: Content, at?: string): Html =>
  html`<p class="payee">${text}</p>
    ${at && address(at)}`;

function move({ kind, maxOut, asset, to }: Leg): Html {
  const where = {
    transfer: line('to this address', to),
    approve: line('may be taken by this address, later and without asking again', to),
    burn: line('is destroyed'),
  };
  return html`<div class="move">
    ${tag(kind === 'transfer' ? 'info' : 'warn', MOVE_NAMES[kind])} ${sum(maxOut, asset)} ${where[kind]}
    <div class="muted asset">${assetInFull(asset)}</div>
  </div>`;
}

/** What the intent does to the agent's money, before anything else about it. */
export function headline(intent: AgentIntent): Content {
  const { to, statement } = wordsOf(intent);
  return [
    planOf(intent).legs.map((leg) =>
      to && leg.kind === 'transfer' ? [sum(leg.maxOut, leg.asset), line(phrase(to), leg.to)] : move(leg),
    ),
    statement && html`<p class="amount">${phrase(statement.title)}</p>`,
    statement?.lines.map((each) => line(each.text, each.address)),
  ];
}
