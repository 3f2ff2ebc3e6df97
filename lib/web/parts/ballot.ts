import { intentOf, needsSignatures } from '../../pipeline/approvals/asked.ts';
import { MAX_LENGTH } from '../../core/patterns.ts';
import { messageToSign } from '../../pipeline/approvals/signed-approvals.ts';
import { type Content, type Html, html } from '../html.ts';
import type { Visit } from '../page.ts';
import type { Waiting } from '../../agents/intents.ts';
import { stopOn } from '../../pipeline/stop.ts';
import { hashOf } from '../../core/hash.ts';
import { notice } from './blocks.ts';
import {
  button,
  checkbox,
  confirmation,
  filledIn,
  form,
  hidden,
  input,
  PROBLEM,
  scriptButton,
  walletButtons,
} from './forms.ts';
import { icon } from './icons.ts';

const NO_PINNED_KEY =
  'No Freighter or xBull wallet was found in this browser, and you have no pinned passkey.';

async function approveForm(
  visit: Visit,
  { approval, asked, agent }: Waiting,
  grave: object[],
): Promise<Html> {
  const { services, signIn, caller } = visit;
  const { approvers, networkPassphrase } = services.config;
  const mustSign = needsSignatures(approvers, asked);
  const message = messageToSign(services.config, agent, asked, approval);
  const passkeys = (await signIn.passkeys(caller))
    .filter(({ pin }) => !mustSign || approvers.people.has(pin))
    .map(({ credentialId, publicKey }) => ({ credentialId, publicKey }));
  const hasPasskey = passkeys.length > 0;
  // Under a grave warning, approving is not the button that the eye falls on.
  const emphasis = grave.length > 0 ? '' : 'primary';

  return form(
    visit,
    `/approvals/${approval.id}/approve`,
    hidden('intentHash', approval.intentHash),
    mustSign &&
      notice(
        'info',
        'This approval must be signed',
        'Use a passkey or a wallet that this deployment has pinned.',
      ),
    grave.length > 0 &&
      checkbox('checked', 'I have read the warnings and checked this another way.', {
        required: true,
        // A new warning takes the tick away.
        value: hashOf('purser/warnings/1', grave),
      }),
    html`<div class="stack tight">
      ${hasPasskey && scriptButton('passkey-approve', { message, passkeys }, [icon('key'), 'Approve with a passkey'], emphasis)}
      ${!mustSign && (hasPasskey ? button('Approve without signing') : button([icon('check'), 'Approve'], emphasis))}
      ${walletButtons('wallet-approve', { message, networkPassphrase }, 'Approve with', mustSign && !hasPasskey ? NO_PINNED_KEY : '')}
    </div>`,
    PROBLEM,
  );
}

/** The ways to decide that are open to this person. Someone who has approved may still reject. `grave` are the warnings to tick. */
export async function ballot(
  visit: Visit,
  waiting: Waiting,
  grave: object[],
  missing: number,
): Promise<Content> {
  const { approval, agent, asked } = waiting;
  const voted = approval.votes.some(({ subject }) => subject === visit.caller.subject);
  const stopped = stopOn({ agent, killSwitch: visit.killSwitch }, intentOf(asked)) !== null;
  const action = `/approvals/${approval.id}/reject`;
  const reject = confirmation(
    visit,
    { summary: 'Reject…', action, emphasis: grave.length > 0 ? 'danger' : '' },
    input(
      { name: 'comment', label: 'Why? (optional)', maxLength: MAX_LENGTH.comment },
      filledIn(visit, action),
    ),
    button('Reject it', 'danger'),
  );
  async function approving(): Promise<Content> {
    if (stopped) return html`<p class="muted">It can be approved once the agent can pay again.</p>`;
    if (voted && missing > 0) return notice('good', 'You approved this', 'It waits for another approver.');
    return [
      voted && notice('info', 'It now has enough approvals', 'Approve it again to send it.'),
      await approveForm(visit, waiting, grave),
    ];
  }
  return html`<section class="card stack tight ballot">
    <h2>Your decision</h2>
    ${await approving()} ${reject}
  </section>`;
}
