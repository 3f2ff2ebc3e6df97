import { isContract } from '../../core/address.ts';
import { toStroops } from '../../core/amount.ts';
import { splitAsset } from '../../core/asset.ts';
import { REGISTRY_ACTIONS } from '../../kinds/describe.ts';
import { type Outflow, outflowsOf } from '../../kinds/outflow.ts';
import type { AgentIntent } from '../../kinds/schema.ts';
import { address, assetCode, readable, sentenceCase } from '../format.ts';
import { type Content, type Html, html, words } from '../html.ts';
import { tag } from './blocks.ts';

export const trustVerb = ({ limit }: { limit?: string | undefined }): string =>
  limit !== undefined && toStroops(limit) === 0n ? 'Stop holding' : 'Start holding';

export const MOVE_NAMES: Record<Outflow['kind'], string> = {
  transfer: 'Transfer',
  approve: 'Allowance',
  burn: 'Burn',
};

export function assetInFull(asset: string): Content {
  if (isContract(asset)) return html`A token that the policy does not name, at ${address(asset)}`;
  const { code, issuer } = splitAsset(asset);
  return issuer === null ? 'XLM, Stellar’s own' : html`${code}, issued by ${address(issuer)}`;
}

const sum = (amount: string | bigint, asset: string): Html =>
  html`<p class="amount">
    <span class="figure">${readable(amount)}</span> <span>${assetCode(asset)}</span>
  </p>`;

const statement = (title: string): Html => html`<p class="amount">${title}</p>`;

const line = (text: Content, at?: string): Html =>
  html`<p class="payee">${text}</p>
    ${at && address(at)}`;

function move({ kind, stroops, asset, destination }: Outflow): Html {
  const where = {
    transfer: line('to this address', destination),
    approve: line('may be taken by this address, later and without asking again', destination),
    burn: line('is destroyed'),
  };
  return html`<div class="move">
    ${tag(kind === 'transfer' ? 'info' : 'warn', MOVE_NAMES[kind])} ${sum(stroops, asset)} ${where[kind]}
    <div class="muted asset">${assetInFull(asset)}</div>
  </div>`;
}

const NO_MOVES = [
  statement('A contract call'),
  line(
    'Purser found no transfer, allowance or burn in it. A contract can still move what it already holds, or has an allowance for.',
  ),
];

/** What the intent does to the agent's money, before anything else about it. */
export function headline(intent: AgentIntent): Content {
  switch (intent.type) {
    case 'payment': {
      const name =
        intent.payee === undefined ? 'this address' : html`<strong>${words(intent.payee)}</strong>`;
      return [sum(intent.amount, intent.asset), line(['to ', name], intent.destination)];
    }
    case 'x402':
      return [sum(intent.amount, intent.asset), line('to this address, by x402', intent.destination)];
    case 'withdrawal':
      return [sum(intent.amount, intent.asset), line('to the treasury', intent.destination)];
    case 'contract_call': {
      const moves = outflowsOf(intent);
      return moves.length > 0 ? moves.map(move) : NO_MOVES;
    }
    case 'trustline':
      return [
        statement(`${trustVerb(intent)} ${assetCode(intent.asset)}`),
        line('A trustline. No money leaves the account, but for the fee.'),
      ];
    case 'close':
      return [
        statement('Close the account'),
        line('All that it holds goes to the treasury', intent.destination),
      ];
    case 'recovery_signer':
      return [
        statement(intent.replaces ? 'Remove the old recovery key' : 'Add the recovery key'),
        intent.replaces?.map((key) => line('This key will no longer sign for the account', key)),
        intent.signer && line('This key alone can then move the account’s funds', intent.signer),
      ];
    case 'upkeep':
      return [
        statement(intent.extendTo === undefined ? 'Restore the contract' : 'Keep the contract alive'),
        line('The fee pays its rent. No other money leaves the account', intent.contractId),
      ];
    case 'registry':
      return [
        statement(sentenceCase(REGISTRY_ACTIONS[intent.entry.action])),
        line('No money leaves the account, but for the fee.'),
      ];
  }
}
