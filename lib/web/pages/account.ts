import type { PasskeyView, SessionView } from '../../identity/sign-in/index.ts';
import { moment, relative, sentenceCase } from '../format.ts';
import { html, words } from '../html.ts';
import { goTo, pageFrom, type PageRoute, PEOPLE, type View, type Visit } from '../page.ts';
import { card, empty, heading, live, notice, pager, type Row, rows, tag } from '../parts/blocks.ts';
import { button, form } from '../parts/forms.ts';

const PAGE_SIZE = 50;

const METHODS: Record<SessionView['method'], string> = {
  key: 'a key',
  oidc: 'single sign-on',
  wallet: 'a wallet',
  passkey: 'a passkey',
};

const sessionRow = (
  visit: Visit,
  { id, subject, role, method, door, createdAt, expiresAt }: SessionView,
): Row => ({
  id,
  title: words(subject),
  detail: html`${sentenceCase(role)}, by ${METHODS[method]}${door === 'api' && ', to the API'} · began
  ${relative(new Date(createdAt), visit.now)} · ends ${relative(new Date(expiresAt), visit.now)}`,
  aside:
    id === visit.session.id
      ? tag('info', 'This browser')
      : form(visit, `/sessions/${id}/revoke`, button('End it')),
});

const passkeyRow = ({ pin, rpId, createdAt }: PasskeyView, index: number): Row => ({
  id: `passkey-${index}`,
  title: html`For ${rpId}, since ${moment(new Date(createdAt))}`,
  detail: html`To have the signer check your approvals, the operator pins this public key:
    <code>${pin}</code>`,
});

async function show(visit: Visit): Promise<View> {
  const { signIn, session, caller, fields } = visit;
  const { data, nextCursor } = await signIn.listSessions(caller, pageFrom(fields, PAGE_SIZE));
  const passkeys = await signIn.passkeys(caller);
  const development = session.id === null;
  const sessions =
    data.length > 0
      ? rows(data.map((item) => sessionRow(visit, item)))
      : empty('account', 'Nobody is signed in', 'Each sign-in is listed here, and can be ended.');
  return {
    title: 'Account',
    section: 'account',
    body: [
      heading(
        words(caller.subject),
        `Signed in as ${caller.role === 'operator' ? 'the' : 'an'} ${caller.role}.`,
        !development && form(visit, '/sign-out', button('Sign out')),
      ),
      development &&
        notice(
          'info',
          'Development mode',
          'Anyone on this computer is the owner. Set API_KEYS to ask for a sign-in.',
        ),
      live('sessions', [
        card('Sessions', sessions),
        pager('/account', { cursor: fields.cursor }, nextCursor),
      ]),
      passkeys.length > 0 && card('Your passkeys', rows(passkeys.map(passkeyRow))),
    ],
  };
}

export const accountPages: PageRoute[] = [
  { method: 'GET', path: '/account', roles: PEOPLE, handle: show },
  {
    method: 'POST',
    path: '/sessions/:id/revoke',
    roles: PEOPLE,
    async handle(visit) {
      await visit.signIn.revokeSession(visit.caller, visit.id);
      return goTo(visit, '/account');
    },
  },
];
