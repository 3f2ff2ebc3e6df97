import { splitAsset, XLM } from '../../core/asset.ts';
import { treasuryOf } from '../../kinds/pins.ts';
import { personSigns } from '../../db/agents.ts';
import type { Agent } from '../../db/schema/agents.ts';
import { formatAmount } from '../../core/amount.ts';
import { mostToWithdraw } from '../../custody/withdrawable.ts';
import { formKey } from '../once.ts';
import { address, assetName, money, shortAddress } from '../format.ts';
import { type Content, html } from '../html.ts';
import type { Visit } from '../page.ts';
import type { BalanceView } from '../../wire/funds.ts';
import { card, command, notice, tag } from './blocks.ts';
import { button, confirmation, filledIn, input, select } from './forms.ts';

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

/** For assets that the treasury cannot take. */
export const strandedNotice = (assets: string[]): Content =>
  assets.length > 0 &&
  notice('warn', 'The treasury cannot take all that this agent holds', [
    assets.map((asset) => html`<div>${assetName(asset)}</div>`),
    'Withdrawing that, or closing the account, fails until the treasury has a trustline with room for it. A deactivated agent can pay it nowhere else.',
  ]);

function closing(visit: Visit, agent: Agent): Content {
  if (personSigns(agent)) return null;
  if (agent.standing !== 'deactivated')
    return html`<p class="muted">To take everything and close the account, deactivate the agent first.</p>`;
  const warning = html`<p>
    This is final. All that the account holds goes to the treasury, and the account is removed from the
    ledger.
  </p>`;
  const close = { summary: 'Close the account…', action: `/agents/${agent.id}/close` };
  return confirmation(visit, close, formKey(visit), warning, button('Close it for good', 'danger'));
}

function allOf({ services }: Visit, balance: BalanceView): Content {
  const most = mostToWithdraw(services, balance);
  return (
    most > 0n &&
    html`<button class="button" name="all" value="${balance.asset} ${formatAmount(most)}" formnovalidate>
      <span>Send all ${money(most, balance.asset)}</span>
    </button>`
  );
}

export function custodyCard(
  visit: Visit,
  agent: Agent,
  balances: BalanceView[] | null,
  stranded: string[],
): Content {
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
  const action = `/agents/${agent.id}/withdrawals`;
  const filled = filledIn(visit, action);
  const withdrawal = confirmation(
    visit,
    { summary: 'Withdraw…', action },
    formKey(visit),
    select(
      { name: 'asset', label: 'Asset' },
      (own?.map(({ asset }) => asset) ?? [XLM]).map(assetOption),
      filled,
    ),
    input({ name: 'amount', label: 'Amount', required: true, decimal: true }, filled),
    button('Send it to the treasury', 'primary'),
    own?.map((balance) => allOf(visit, balance)),
  );
  return card(
    'Treasury',
    html`<div class="stack tight">
      <div class="muted">
        Whatever the agent’s status and limits, its funds can go to ${address(treasury)}
      </div>
      ${agent.signer === 'contract' && html`<p class="muted">That covers its fee account. Only the account contract’s owner can withdraw from the contract: see ${command('purser contracts')}.</p>`}
      ${strandedNotice(stranded)} ${withdrawal} ${closing(visit, agent)}
    </div>`,
  );
}
