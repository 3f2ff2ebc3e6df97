import type { Context } from 'hono';
import type { SignIn } from '../../identity/sign-in/index.ts';
import { chosenOwner, localPath } from '../../identity/sign-in/site.ts';
import type { Services } from '../../pipeline/services.ts';
import { moment } from '../format.ts';
import { html, words } from '../html.ts';
import { link, type View } from '../page.ts';
import { facts, notice } from '../parts/blocks.ts';
import { button, hidden, input, PROBLEM, scriptButton, walletButtons } from '../parts/forms.ts';
import { icon } from '../parts/icons.ts';
import { agentChoices } from '../../db/scope.ts';

// By code, so that a link cannot make this page say what its sender likes.
const ERRORS = new Map([
  ['unknown_person', 'Purser does not know that credential. Check it, or ask an owner to add you.'],
  ['agent_key', 'That is an agent’s key. Only people sign in here.'],
  ['oidc_failed', 'Single sign-on did not succeed. Try again.'],
  ['oidc_unavailable', 'The single sign-on provider does not answer.'],
  ['not_configured', 'That way of signing in is not set up here.'],
  ['choose_owner', 'More than one owner has named you. Choose the one that you know, and sign in again.'],
  ['rate_limited', 'Too many attempts. Wait a minute.'],
  ['signed_out', 'Your session had ended, so nothing was changed. Sign in and repeat it.'],
]);

export async function signInPage(c: Context, { config }: Services, signIn: SignIn): Promise<View> {
  const methods = signIn.methods(c);
  const next = localPath(c.req.query('next'));
  const owner = chosenOwner(c.req.query('owner'));
  const error = c.req.query('error');
  const choices = (error === 'choose_owner' ? signIn.ownersToChoose(c) : []).map(
    (name) =>
      html`<a class="button" href="${link('/sign-in', { next, owner: name })}">Sign in for ${name}</a>`,
  );
  return {
    title: 'Sign in',
    wallets: methods.wallet,
    body: html`<section class="card stack">
      <div>
        <h1>Sign in</h1>
        <p class="muted">To see and decide what your agents pay.</p>
      </div>
      ${error && html`<div role="alert">${notice('bad', ERRORS.get(error) ?? 'Signing in did not succeed. Try again.')}</div>`}
      ${choices}
      <form class="stack tight">
        ${methods.passkey && scriptButton('passkey-sign-in', { next }, [icon('key'), 'Sign in with a passkey'], 'primary')}
        ${methods.oidc && html`<a class="button" href="${link('/sign-in/oidc', { next, owner })}">Use single sign-on</a>`}
        ${methods.wallet && walletButtons('wallet-sign-in', { next, owner, networkPassphrase: config.networkPassphrase }, 'Sign in with')}
        ${PROBLEM}
      </form>
      <form class="stack" method="post" action="/sign-in/key">
        ${hidden('next', next)}
        ${input({ name: 'key', label: 'Key', type: 'password', required: true, hint: 'An owner’s, an approver’s, an auditor’s or the operator’s. It is swapped for a session.' })}
        ${button('Sign in with the key')}
      </form>
    </section>`,
  };
}

export async function invitationPage(c: Context, { db }: Services, signIn: SignIn): Promise<View> {
  const invitation = await signIn.readInvitation(c.req.query('token') ?? '');
  if (!invitation) {
    const body = html`<section class="card stack">
      <h1>This link no longer works</h1>
      <p>It has been used or has expired. Ask whoever invited you for a new one.</p>
      <a class="button" href="/sign-in">Sign in</a>
    </section>`;
    return { title: 'Invitation', status: 404, body };
  }
  const agents = await agentChoices(db.sql, invitation);
  return {
    title: 'Invitation',
    body: html`<form class="card stack">
      <div>
        <h1>You are invited to approve payments</h1>
        <p class="muted">
          Make a passkey on this device. You will use it to sign in, and to sign each approval.
        </p>
      </div>
      ${facts([
        ['As', words(invitation.subject)],
        ['From', words(invitation.ownerId)],
        ['For', agents.map(([, name]) => html`<div>${words(name)}</div>`)],
        ['Until', moment(new Date(invitation.expiresAt))],
      ])}
      ${scriptButton('passkey-enrol', null, [icon('key'), 'Make a passkey'], 'primary')} ${PROBLEM}
      <a href="/sign-in">I have one already: sign in</a>
    </form>`,
  };
}
