import type { PasskeyView, SessionView } from '../../wire/people.ts';
import { moment, sentenceCase } from '../format.ts';
import { html, words } from '../html.ts';
import { done, type PageRoute, PEOPLE, type View, type Visit } from '../page.ts';
import { empty, heading, listCard, notice, type Row, tag } from '../parts/blocks.ts';
import { PAGING, readPage } from '../parts/lists.ts';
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
  ${moment(new Date(createdAt))} · ends ${moment(new Date(expiresAt))}`,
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
  const { signIn, session, caller } = visit;
  const { data, pager } = await readPage(visit, PAGE_SIZE, (page) => signIn.listSessions(caller, page));
  const passkeys = await signIn.passkeys(caller);
  const development = session.id === null;
  const none = empty('account', 'Nobody is signed in', 'Each sign-in is listed here, and can be ended.');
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
      listCard(
        'Sessions',
        data.map((item) => sessionRow(visit, item)),
        none,
      ),
      pager,
      listCard('Your passkeys', passkeys.map(passkeyRow)),
    ],
  };
}

export const accountPages: PageRoute[] = [
  { method: 'GET', path: '/account', roles: PEOPLE, query: PAGING, handle: show },
  {
    method: 'POST',
    path: '/sessions/:id/revoke',
    roles: PEOPLE,
    page: '/account',
    async handle(visit) {
      await visit.signIn.revokeSession(visit.caller, visit.id);
      return done(visit, 'ended');
    },
  },
];
