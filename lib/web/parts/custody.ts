import { splitAsset, XLM } from '../../core/asset.ts';
import { treasuryOf } from '../../kinds/pins.ts';
import { personSigns } from '../../db/agents.ts';
import type { Agent } from '../../db/schema/agents.ts';
import { address, shortAddress } from '../format.ts';
import { type Content, type Html, html } from '../html.ts';
import type { Visit } from '../page.ts';
import type { BalanceView } from '../../wire/funds.ts';
import { card, command, tag } from './blocks.ts';
import { button, disclosure, form, hidden, input, select } from './forms.ts';

/** Null for a person's own account, to which Purser adds no key. */
export function recoveryKey({ services }: Visit, agent: Agent): Content {
  const pinned = services.config.pins.recovery;
  if (personSigns(agent)) return null;
  if (agent.recoveryAddress === null)
    return pinned === null ? 'None: this deployment pins none.' : tag('warn', 'Not on the account yet');
  const stale = pinned !== agent.recoveryAddress;
  return [
    stale ? tag('warn', 'An earlier key is on the account') : tag('good', 'On the account'),
    address(agent.recoveryAddress),
  ];
}

function assetOption(asset: string): [string, string] {
  const { code, issuer } = splitAsset(asset);
  return [asset, issuer ? `${code} by ${shortAddress(issuer)}` : code];
}

/** However often a form is sent, it is one intent. */
const once = ({ services }: Visit): Html => hidden('idempotencyKey', services.runtime.newId('web'));

function closing(visit: Visit, agent: Agent): Content {
  if (personSigns(agent)) return null;
  if (agent.standing !== 'deactivated')
    return html`<p class="muted">To take everything and close the account, deactivate the agent first.</p>`;
  const warning = html`<p>
    This is final. All that the account holds goes to the treasury, and the account is removed from the
    ledger.
  </p>`;
  return disclosure(
    'Close the account…',
    form(visit, `/agents/${agent.id}/close`, once(visit), warning, button('Close it for good', 'danger')),
  );
}

export function custodyCard(visit: Visit, agent: Agent, balances: BalanceView[] | null): Content {
  const treasury = treasuryOf(visit.services.config.pins, agent.ownerId);
  if (agent.address === null || balances?.every(({ heldBy }) => heldBy === 'contract')) return null;
  if (treasury === null)
    return card(
      'Treasury',
      html`<p class="muted">
        None is pinned for you, so nothing can be withdrawn here. The operator can add
        ${command(`${agent.ownerId}=ADDRESS`)} to ${command('TREASURY_ADDRESS')}.
      </p>`,
    );
  const own = balances?.filter(({ heldBy }) => heldBy !== 'contract');
  const withdrawal = form(
    visit,
    `/agents/${agent.id}/withdrawals`,
    once(visit),
    select({ name: 'asset', label: 'Asset' }, (own?.map(({ asset }) => asset) ?? [XLM]).map(assetOption)),
    input({ name: 'amount', label: 'Amount', required: true, decimal: true }),
    button('Send it to the treasury', 'primary'),
  );
  return card(
    'Treasury',
    html`<div class="stack tight">
      <div class="muted">
        Whatever the agent’s status and limits, its funds can go to ${address(treasury)}
      </div>
      ${agent.signer === 'contract' && html`<p class="muted">That covers its fee account. Only the account contract’s owner can withdraw from the contract: see ${command('purser contracts')}.</p>`}
      ${disclosure('Withdraw…', withdrawal)} ${closing(visit, agent)}
    </div>`,
  );
}
