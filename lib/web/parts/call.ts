import type { AuthorisedCall, Call } from '../../kinds/calls.ts';
import { describeValue } from '../../kinds/contract-value.ts';
import type { Invoke } from '../../kinds/plan.ts';
import { address } from '../format.ts';
import { type Content, type Html, html, words } from '../html.ts';
import { tag } from './blocks.ts';
import { MOVE_NAMES } from './headline.ts';

const call = ({ contractId, function: name, args }: Call, mark?: Content): Html =>
  html`<p><code class="quoted">${name}</code> ${mark}</p>
    <div class="muted">on the contract ${address(contractId)}</div>
    ${
      args.length > 0 &&
      html`<ol class="arguments">
        ${args.map((value) => html`<li><span class="muted">${value.type}</span> <code>${words(describeValue(value))}</code></li>`)}
      </ol>`
    }`;

const tree = (calls: AuthorisedCall[]): Content =>
  calls.length > 0 &&
  html`<ul class="calls">
    ${calls.map((each) => html`<li>${call(each, each.moves && tag('warn', MOVE_NAMES[each.moves.kind]))}${tree(each.calls)}</li>`)}
  </ul>`;

const isSame = (a: Call, b: Call): boolean =>
  a.contractId === b.contractId &&
  a.function === b.function &&
  a.args.map(describeValue).join() === b.args.map(describeValue).join();

/** A card of its own, since names and strings in a call are other people's words. */
export function callCard(invoke: Invoke): Html {
  const [first, ...others] = invoke.authorises;
  const root = first && others.length === 0 && isSame(first, invoke) ? first : null;
  const nested = root ? root.calls : invoke.authorises;
  return html`<section class="card stack tight" aria-labelledby="call">
    <h2 id="call">The call</h2>
    <div>${call(invoke, root?.moves && tag('warn', MOVE_NAMES[root.moves.kind]))}</div>
    <h3>
      ${nested.length > 0 ? 'Within it, the agent’s signature authorises' : 'Purser found no other call to authorise'}
    </h3>
    ${tree(nested)}
    <small>
      These are the values that are signed. The contract and the agent chose the names and the text, which
      prove nothing about what the contract does.
    </small>
  </section>`;
}
