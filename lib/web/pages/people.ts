import type { ApiKey } from '../../db/schema/keys.ts';
import { type AgentChoice, agentChoices, liveAgentChoices } from '../../db/scope.ts';
import { MAX_LENGTH } from '../../core/patterns.ts';
import { ownerIdOf } from '../../http/context.ts';
import { listApproverKeys } from '../../identity/people.ts';
import type { InvitationLink, PersonView } from '../../wire/people.ts';
import { newPersonSchema } from '../../wire/people.ts';
import { faulty, parseForm } from '../faults.ts';
import { moment, shortAddress } from '../format.ts';
import { type Content, type Html, html, words } from '../html.ts';
import { createFromForm, formKey } from '../once.ts';
import { done, type Fields, OWNER, type PageRoute, type View, type Visit } from '../page.ts';
import { backTo, card, command, empty, heading, listCard, type Row, tag } from '../parts/blocks.ts';
import { button, checkbox, confirmation, copyable, filledIn, form, input } from '../parts/forms.ts';
import { PAGING, readPage } from '../parts/lists.ts';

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

const approvesFor = (agentIds: string[], names: Map<string, string>): Html =>
  html`Approves for ${agentIds.map((id, index) => [index > 0 && ', ', words(names.get(id) ?? id)])}`;

function personRow(visit: Visit, person: PersonView, agentNames: Map<string, string>): Row {
  const { id, subject, agentIds, passkeys } = person;
  const manage = [
    html`<a class="button" href="/people/${id}">Change their agents</a>`,
    form(visit, `/people/${id}/invite`, formKey(visit), button('New invitation link')),
    confirmation(
      visit,
      { summary: 'Remove…', action: `/people/${id}/remove` },
      html`<p>Their sessions end, and their votes on waiting payments are withdrawn.</p>`,
      button('Remove them', 'danger'),
    ),
  ];
  return {
    id,
    title: words(subject),
    detail: [
      approvesFor(agentIds, agentNames),
      passkeys.map(({ pin }) => html`<div>Pin: ${command(pin)}</div>`),
    ],
    tags: [waysIn(person, visit.now), html`<div class="actions below">${manage}</div>`],
  };
}

const keyRow = (
  { id, subject, agentIds, expiresAt }: ApiKey,
  agentNames: Map<string, string>,
  now: Date,
): Row => ({
  id,
  title: words(subject),
  detail: html`${approvesFor(agentIds, agentNames)}
    <div>To remove them: ${command(`purser keys revoke ${id}`)}</div>`,
  aside: expiresAt && expiresAt <= now ? tag('plain', 'Key expired') : tag('good', 'Key'),
});

function agentTicks({ faults }: Visit, choices: AgentChoice[], ticked: string[]): Html {
  const fault = faults.place('agentIds');
  return html`<fieldset ${fault && 'data-own'}>
    <legend>Approves for</legend>
    ${fault && html`<p class="fault" id="fault-agentIds">${fault}</p>`}
    ${choices.map(([id, name]) => checkbox(AGENT_FIELD + id, words(name), { checked: choices.length === 1 || ticked.includes(id) }))}
  </fieldset>`;
}

const tickedIn = (fields: Fields): string[] =>
  Object.keys(fields).flatMap((name) => (name.startsWith(AGENT_FIELD) ? name.slice(AGENT_FIELD.length) : []));

function chosenAgents({ fields }: Visit): string[] {
  const agentIds = tickedIn(fields);
  if (agentIds.length === 0) throw faulty({ agentIds: 'Choose at least one agent.' });
  return agentIds;
}

async function inviteForm(visit: Visit): Promise<Html> {
  const { c, services, signIn, caller, fields } = visit;
  const choices = await liveAgentChoices(services.db.sql, caller);
  if (choices.length === 0)
    return empty('agents', 'No agent to approve for', html`<a href="/agents/new">Create an agent</a> first.`);
  const filled = filledIn(visit, '/people');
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
      filled,
    ),
    agentTicks(visit, choices, tickedIn(fields)),
    input(
      {
        name: 'wallet',
        label: 'Their wallet’s address (optional)',
        hint: 'With this, they sign in by wallet and need no link.',
      },
      filled,
    ),
    signIn.methods(c).oidc &&
      input({ name: 'oidcSubject', label: 'Their single sign-on subject (optional)' }, filled),
    button('Invite', 'primary'),
  );
}

async function show(visit: Visit): Promise<View> {
  const { services, signIn, caller, now } = visit;
  const { data, pager } = await readPage(visit, PAGE_SIZE, (page) => signIn.listPeople(caller, page));
  const keys = await listApproverKeys(services.db.sql, ownerIdOf(caller), { limit: PAGE_SIZE });
  const names = new Map(await agentChoices(services.db.sql, caller));
  const none = empty(
    'people',
    'No approvers yet',
    'Invite someone. They get a link that works once, and set up a passkey there.',
  );
  const lists = [
    listCard(
      'Approvers',
      data.map((person) => personRow(visit, person, names)),
      keys.data.length === 0 ? none : undefined,
    ),
    pager,
    listCard(
      'Approvers with a key',
      keys.data.map((key) => keyRow(key, names, now)),
    ),
    keys.nextCursor &&
      html`<p>These are the newest ${PAGE_SIZE}. ${command('purser keys list')} has them all.</p>`,
  ];
  return {
    title: 'People',
    section: 'people',
    body: [
      heading(
        'People',
        'An approver can approve, reject and pause, and nothing else.',
        html`<a class="button" href="/account">Who is signed in</a>`,
      ),
      html`<div class="columns">
        <div class="stack">${lists}</div>
        ${card('Invite an approver', await inviteForm(visit))}
      </div>`,
    ],
  };
}

async function showPerson(visit: Visit): Promise<View> {
  const { services, signIn, caller, id } = visit;
  const { subject, agentIds } = await signIn.readPerson(caller, id);
  const ticks = agentTicks(visit, await agentChoices(services.db.sql, caller), agentIds);
  return {
    title: subject,
    section: 'people',
    body: html`<div class="stack narrow">
      ${backTo('/people', 'People')}
      ${heading(words(subject), 'Taking an agent away withdraws their votes on its waiting payments.')}
      <div class="card">${form(visit, `/people/${id}/agents`, ticks, button('Save', 'primary'))}</div>
    </div>`,
  };
}

const linkView = ({ url, expiresAt }: InvitationLink): View => ({
  title: 'Invitation',
  section: 'people',
  body: html`<div class="stack narrow">
    ${backTo('/people', 'People')}${heading('Send them this link', 'It is shown only now.')}
    <div class="card stack">
      ${copyable(url, 'invitation')}
      <p class="muted">
        It works once, until ${moment(new Date(expiresAt))}. Whoever opens it first can approve payments, so
        send it privately.
      </p>
    </div>
  </div>`,
});

async function add(visit: Visit): Promise<View | Response> {
  const { c, signIn, caller, fields } = visit;
  const { subject, wallet, oidcSubject } = fields;
  const person = parseForm(newPersonSchema, { subject, agentIds: chosenAgents(visit), wallet, oidcSubject });
  const { invitation } = await createFromForm(visit, (services) =>
    signIn.peopleIn(services).addPerson(c, caller, person),
  );
  return invitation ? linkView(invitation) : done(visit, 'added', '/people');
}

export const peoplePages: PageRoute[] = [
  { method: 'GET', path: '/people', roles: OWNER, query: PAGING, handle: show },
  { method: 'POST', path: '/people', roles: OWNER, handle: add, page: '/people' },
  { method: 'GET', path: '/people/:id', roles: OWNER, handle: showPerson },
  {
    method: 'POST',
    path: '/people/:id/agents',
    roles: OWNER,
    page: '/people/:id',
    async handle(visit) {
      await visit.signIn.changePerson(visit.caller, visit.id, { agentIds: chosenAgents(visit) });
      return done(visit, 'changed', '/people');
    },
  },
  {
    method: 'POST',
    path: '/people/:id/invite',
    roles: OWNER,
    page: '/people',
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
    page: '/people',
    async handle(visit) {
      await visit.signIn.removePerson(visit.caller, visit.id);
      return done(visit, 'removed');
    },
  },
];
