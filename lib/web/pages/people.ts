import type { InvitationLink, PersonView } from '../../identity/sign-in/index.ts';
import { MAX_LENGTH } from '../../core/patterns.ts';
import { Refusal } from '../../core/refusal.ts';
import { moment, shortAddress } from '../format.ts';
import { type Content, type Html, html, words } from '../html.ts';
import { createFromForm, formKey } from '../once.ts';
import { goTo, OWNER, pageFrom, type PageRoute, type View, type Visit } from '../page.ts';
import { backTo, card, empty, heading, live, pager, type Row, rows, tag } from '../parts/blocks.ts';
import { button, checkbox, disclosure, form, input, PROBLEM, refused, scriptButton } from '../parts/forms.ts';
import { agentChoices, liveAgentChoices } from '../../db/scope.ts';

const PAGE_SIZE = 50;
const AGENT_FIELD = 'agent:';

function waysIn({ passkeys, wallet, oidcSubject, invitationExpiresAt }: PersonView, now: Date): Content {
  const invited = invitationExpiresAt !== null && new Date(invitationExpiresAt) > now;
  return [
    passkeys.length > 0 && tag('good', passkeys.length === 1 ? 'Passkey' : `${passkeys.length} passkeys`),
    wallet && tag('good', `Wallet ${shortAddress(wallet)}`),
    oidcSubject && tag('good', 'Single sign-on'),
    invitationExpiresAt && (invited ? tag('warn', 'Invited') : tag('plain', 'Invitation expired')),
  ];
}

function personRow(visit: Visit, person: PersonView, agentNames: Map<string, string>): Row {
  const { id, subject, agentIds } = person;
  const remove = form(
    visit,
    `/people/${id}/remove`,
    html`<p>Their sessions end, and their votes on waiting payments are withdrawn.</p>`,
    button('Remove them', 'danger'),
  );
  const manage = [
    form(visit, `/people/${id}/invite`, formKey(visit), button('New invitation link')),
    disclosure('Remove…', remove),
  ];
  return {
    id,
    title: words(subject),
    detail: html`Approves for
    ${agentIds.map((agentId, index) => [index > 0 && ', ', words(agentNames.get(agentId) ?? agentId)])}`,
    tags: [waysIn(person, visit.now), html`<div class="actions below">${manage}</div>`],
  };
}

async function inviteForm(visit: Visit): Promise<Html> {
  const { c, services, signIn, caller, fields } = visit;
  const choices = await liveAgentChoices(services.db.sql, caller);
  if (choices.length === 0)
    return empty('agents', 'No agent to approve for', html`<a href="/agents/new">Create an agent</a> first.`);
  return form(
    visit,
    '/people',
    formKey(visit),
    input(
      {
        name: 'subject',
        label: 'Name',
        required: true,
        maxLength: MAX_LENGTH.subject,
        hint: 'As it will appear in decisions and records.',
      },
      fields,
    ),
    html`<fieldset>
      <legend>Approves for</legend>
      ${choices.map(([id, name]) => checkbox(AGENT_FIELD + id, words(name), { checked: choices.length === 1 || AGENT_FIELD + id in fields }))}
    </fieldset>`,
    input(
      {
        name: 'wallet',
        label: 'Their wallet’s address (optional)',
        hint: 'With this, they sign in by wallet and need no link.',
      },
      fields,
    ),
    signIn.methods(c).oidc &&
      input({ name: 'oidcSubject', label: 'Their single sign-on subject (optional)' }, fields),
    button('Invite', 'primary'),
  );
}

async function show(visit: Visit, refusal?: Refusal): Promise<View> {
  const { services, signIn, caller, fields } = visit;
  const { data, nextCursor } = await signIn.listPeople(caller, pageFrom(fields, PAGE_SIZE));
  const names = new Map(await agentChoices(services.db.sql, caller));
  const list =
    data.length > 0
      ? rows(data.map((person) => personRow(visit, person, names)))
      : empty(
          'people',
          'No approvers yet',
          'Invite someone. They get a link that works once, and set up a passkey there.',
        );
  const state = data.map(({ id, passkeys }) => `${id}/${passkeys.length}`).join();
  return {
    title: 'People',
    section: 'people',
    body: [
      heading(
        'People',
        'An approver can approve, reject and pause, and nothing else.',
        html`<a class="button" href="/account">Who is signed in</a>`,
      ),
      refused(refusal),
      html`<div class="columns">
        ${live('people', [card('Approvers', list), pager('/people', { cursor: fields.cursor }, nextCursor)], state)}
        ${card('Invite an approver', await inviteForm(visit))}
      </div>`,
    ],
  };
}

const linkView = ({ url, expiresAt }: InvitationLink): View => ({
  title: 'Invitation',
  section: 'people',
  body: html`<div class="stack narrow">
    ${backTo('/people', 'People')}${heading('Send them this link', 'It is shown only now.')}
    <form class="card stack">
      <code class="command" id="invitation">${url}</code>
      <p class="muted">
        It works once, until ${moment(new Date(expiresAt))}. Whoever opens it first can approve payments, so
        send it privately.
      </p>
      <div class="actions">${scriptButton('copy', url, 'Copy the link', 'primary')}</div>
      ${PROBLEM}
    </form>
  </div>`,
});

async function add(visit: Visit): Promise<View | Response> {
  const { c, signIn, caller, fields } = visit;
  const agentIds = Object.keys(fields).flatMap((name) =>
    name.startsWith(AGENT_FIELD) ? name.slice(AGENT_FIELD.length) : [],
  );
  if (agentIds.length === 0)
    throw new Refusal(400, 'invalid_request', 'Choose at least one agent for them to approve for.');
  const { subject, wallet, oidcSubject } = fields;
  const { invitation } = await createFromForm(visit, (services) =>
    signIn.peopleIn(services).addPerson(c, caller, { subject, agentIds, wallet, oidcSubject }),
  );
  return invitation ? linkView(invitation) : goTo(visit, '/people');
}

export const peoplePages: PageRoute[] = [
  { method: 'GET', path: '/people', roles: OWNER, handle: (visit) => show(visit) },
  { method: 'POST', path: '/people', roles: OWNER, handle: add, onRefusal: show },
  {
    method: 'POST',
    path: '/people/:id/invite',
    roles: OWNER,
    async handle(visit) {
      const { c, signIn, caller, id } = visit;
      return linkView(
        await createFromForm(visit, (services) => signIn.peopleIn(services).invite(c, caller, id)),
      );
    },
  },
  {
    method: 'POST',
    path: '/people/:id/remove',
    roles: OWNER,
    async handle(visit) {
      await visit.signIn.removePerson(visit.caller, visit.id);
      return goTo(visit, '/people');
    },
  },
];
