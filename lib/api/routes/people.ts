import { type Route, route } from '../route.ts';
import { pageOf, pageQuery } from '../../wire/pages.ts';
import {
  addedPersonSchema,
  invitationLinkSchema,
  newPersonSchema,
  personChangesSchema,
  personViewSchema,
  sessionViewSchema,
} from '../../wire/people.ts';

export const peopleRoutes: Route[] = [
  route({
    method: 'POST',
    path: '/v1/people',
    creates: true,
    summary: 'Add an approver: by OIDC subject, by wallet, or with an invitation to enrol a passkey',
    roles: ['owner'],
    body: { schema: newPersonSchema },
    replies: { 201: addedPersonSchema },
    handle: async ({ c, signIn, services, caller, body }) =>
      c.json(await signIn.peopleIn(services).addPerson(c, caller, body), 201),
  }),
  route({
    method: 'GET',
    path: '/v1/people',
    summary: 'List the approvers who sign in, with their passkeys',
    roles: ['owner'],
    query: pageQuery,
    replies: { 200: pageOf(personViewSchema) },
    handle: async ({ c, signIn, caller, query }) => c.json(await signIn.listPeople(caller, query)),
  }),
  route({
    method: 'POST',
    path: '/v1/people/:id/invitation',
    creates: true,
    summary: 'Make a one-time link for enrolling a passkey, in place of any unused one',
    roles: ['owner'],
    replies: { 201: invitationLinkSchema },
    handle: async ({ c, signIn, services, caller, id }) =>
      c.json(await signIn.peopleIn(services).invite(c, caller, id), 201),
  }),
  route({
    method: 'PATCH',
    path: '/v1/people/:id',
    summary: 'Replace the agents that an approver approves for',
    roles: ['owner'],
    body: { schema: personChangesSchema },
    replies: { 200: personViewSchema },
    handle: async ({ c, signIn, caller, id, body }) => c.json(await signIn.changePerson(caller, id, body)),
  }),
  route({
    method: 'DELETE',
    path: '/v1/people/:id',
    summary: 'Remove an approver, with their sessions and their votes',
    roles: ['owner'],
    replies: { 204: null },
    async handle({ c, signIn, caller, id }) {
      await signIn.removePerson(caller, id);
      return c.body(null, 204);
    },
  }),
  route({
    method: 'GET',
    path: '/v1/sessions',
    summary: 'List live sessions: for an owner those of all its people, for others their own',
    roles: ['approver', 'owner', 'operator'],
    query: pageQuery,
    replies: { 200: pageOf(sessionViewSchema) },
    handle: async ({ c, signIn, caller, query }) => c.json(await signIn.listSessions(caller, query)),
  }),
  route({
    method: 'DELETE',
    path: '/v1/sessions/:id',
    summary: 'End a session',
    roles: ['approver', 'owner', 'operator'],
    replies: { 204: null },
    async handle({ c, signIn, caller, id }) {
      await signIn.revokeSession(caller, id);
      return c.body(null, 204);
    },
  }),
];
