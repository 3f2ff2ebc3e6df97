import type { Agent } from '../../db/schema/agents.ts';
import { assetName, figure, readable } from '../format.ts';
import { type Content, type Html, html, words } from '../html.ts';
import { link, type Visit } from '../page.ts';
import type { BalanceView } from '../../wire/funds.ts';
import { button, form, hidden } from './forms.ts';

export const SIGNER_NAMES: Record<Agent['signer'], string> = {
  managed: 'Purser’s signer',
  testnet: 'The testnet key',
  wallet: 'Your own wallet',
  hardware: 'Your Ledger device',
  contract: 'Purser’s signer, within its account contract’s limits',
};

export function pauseOrResume(visit: Visit, { id, name, standing }: Agent): Content {
  if (standing === 'deactivated') return null;
  const [status, verb] = standing === 'active' ? ['paused', 'Pause'] : ['active', 'Resume'];
  const label = html`${verb}<span class="unseen"> ${words(name)}</span>`;
  return form(visit, `/agents/${id}/status`, hidden('status', status), button(label));
}

export const tagLink = (name: string, value: string): Html =>
  html`<a class="tag plain" href="${link('/agents', { search: `${name}:${value}` })}"
    >${words(`${name}: ${value}`)}</a
  >`;

const HOLDERS = { contract: 'in the account contract', fee_account: 'for network fees' };

export function balanceList(balances: BalanceView[] | null, closed: boolean): Html {
  if (closed && !balances?.length)
    return html`<p class="muted">Its account is closed. Send nothing to it.</p>`;
  if (balances === null)
    return html`<p class="muted">The ledger does not answer, so the balance is unknown.</p>`;
  if (balances.length === 0) return html`<p class="muted">Its account is not on the ledger yet.</p>`;
  return html`<ul class="balances">
    ${balances.map(
      ({ asset, balance, spendable, heldBy }) =>
        html`<li>
          ${figure(balance)} ${assetName(asset)} ${heldBy && html`<small>${HOLDERS[heldBy]}</small>`}
          ${heldBy !== 'fee_account' && spendable !== balance && html`<small>${readable(spendable)} spendable</small>`}
        </li>`,
    )}
  </ul>`;
}
