import { and, eq, inArray, isNull, or, sql } from 'drizzle-orm';
import type { Context } from 'hono';
import { sha256 } from '../../core/hash.ts';
import { notFound, parseOrRefuse, Refusal } from '../../core/refusal.ts';
import { changeAgents } from '../../pipeline/unit-of-work.ts';
import { revokeKey, withdrawVotes } from '../keys.ts';
import type { Services } from '../../pipeline/services.ts';
import { addSeconds, one } from '../../db/database.ts';
import { insertKey, keyDetails } from '../../db/keys.ts';
import { before, mapPage, type Page, type PageRequest, toPage } from '../../db/page.ts';
import {
  findPerson,
  invitedBy,
  isNameTaken,
  lockPeople,
  selectPasskeys,
  selectPeople,
  type StoredPerson,
} from '../people.ts';
import { apiKeys } from '../../db/schema/keys.ts';
import { passkeys, people } from '../../db/schema/people.ts';
import { assertReach, ownerIdOf, type RequestContext } from '../../http/context.ts';
import {
  type InvitationLink,
  newPersonSchema,
  type PasskeyView,
  personChangesSchema,
  type PersonView,
} from '../../wire/people.ts';
import type { AccessSettings } from '../settings.ts';
import { newToken } from './browser.ts';
import { requireSite, takesPasskeys } from './site.ts';
import { passkeyView, personView } from './views.ts';

const INVITATION_SECONDS = 3 * 86_400;

interface Invitation {
  ownerId: string;
  subject: string;
  agentIds: string[];
  expiresAt: string;
}

/** Those that change something throw 403 for anyone but an owner. */
export interface People {
  /** Checks `fields` itself. Someone with no OIDC subject and no wallet gets an invitation. */
  addPerson(
    c: Context,
    caller: RequestContext,
    fields: unknown,
  ): Promise<PersonView & { invitation: InvitationLink | null }>;
  /** A link for a first or a further passkey. It replaces any unused one. */
  invite(c: Context, caller: RequestContext, personId: string): Promise<InvitationLink>;
  /** Null when it is unknown, used or expired. Reading does not use it up. */
  readInvitation(token: string): Promise<Invitation | null>;
  listPeople(caller: RequestContext, page: PageRequest): Promise<Page<PersonView>>;
  readPerson(caller: RequestContext, personId: string): Promise<PersonView>;
  /** Checks `fields` itself. Their votes on the waiting intents of an agent that they lose are withdrawn. */
  changePerson(caller: RequestContext, personId: string, fields: unknown): Promise<PersonView>;
  /** Ends their sessions and withdraws their votes. */
  removePerson(caller: RequestContext, personId: string): Promise<void>;
  /** Those enrolled under the caller's subject, however the caller signed in. */
  passkeys(caller: RequestContext): Promise<PasskeyView[]>;
}

function ownerOnly(caller: RequestContext): string {
  if (caller.role !== 'owner') throw new Refusal(403, 'forbidden', 'This needs the role owner.');
  return ownerIdOf(caller);
}

function draftInvitation(c: Context, access: AccessSettings): { url: string; hash: string } {
  const url = new URL('/invite', requireSite(c, access));
  if (!access.publicUrl) url.hostname = 'localhost';
  if (!takesPasskeys(url)) throw new Refusal(503, 'not_configured', 'PUBLIC_URL: passkeys need a host name.');
  const token = newToken();
  url.searchParams.set('token', token);
  return { url: url.href, hash: sha256(token) };
}

export function createPeople(services: Services, access: AccessSettings): People {
  const { db } = services;

  async function reachPerson(ownerId: string, id: string): Promise<StoredPerson> {
    const found = await findPerson(db.sql, and(eq(people.id, id), eq(apiKeys.ownerId, ownerId)));
    if (!found) throw notFound('person');
    return found;
  }

  const readPerson: People['readPerson'] = async (caller, id) =>
    personView(
      await reachPerson(ownerIdOf(caller), id),
      await selectPasskeys(db.sql, eq(passkeys.personId, id)),
    );

  return {
    readPerson,
    async changePerson(caller, personId, fields) {
      const { key } = await reachPerson(ownerOnly(caller), personId);
      const { agentIds } = parseOrRefuse(personChangesSchema, fields, 'invalid_request');
      for (const agentId of agentIds) await assertReach(services, caller, agentId);
      await changeAgents(
        services,
        [...new Set([...key.agentIds, ...agentIds])],
        caller,
        async (tx, changes) => {
          const changed = await tx
            .update(apiKeys)
            .set({ agentIds })
            .where(and(eq(apiKeys.id, key.id), eq(apiKeys.agentIds, key.agentIds), isNull(apiKeys.revokedAt)))
            .returning({ id: apiKeys.id });
          if (changed.length === 0)
            throw new Refusal(409, 'person_changed', 'This person has been changed meanwhile. Look again.');
          for (const { locked } of changes) {
            const details = keyDetails(key);
            if (!key.agentIds.includes(locked.agent.id)) locked.record({ event: 'person.added', details });
            if (agentIds.includes(locked.agent.id)) continue;
            locked.record({ event: 'person.removed', details });
            await withdrawVotes(locked, key.id);
          }
        },
      );
      return readPerson(caller, personId);
    },
    async addPerson(c, caller, fields) {
      const ownerId = ownerOnly(caller);
      const { subject, agentIds, oidcSubject, wallet } = parseOrRefuse(
        newPersonSchema,
        fields,
        'invalid_request',
      );
      if (oidcSubject && !access.oidc)
        throw new Refusal(400, 'invalid_request', 'oidcSubject: OIDC_ISSUER is not set.');
      for (const agentId of agentIds) await assertReach(services, caller, agentId);
      const draft = oidcSubject || wallet ? null : draftInvitation(c, access);
      const oidcIssuer = oidcSubject && access.oidc?.issuer;

      return changeAgents(services, agentIds, caller, async (tx, changes) => {
        await lockPeople(tx, ownerId);
        const sameIdentity = or(
          sql`${people.wallet} = ${wallet ?? null}`,
          sql`(${people.oidcIssuer} = ${oidcIssuer ?? null} and ${people.oidcSubject} = ${oidcSubject ?? null})`,
        );
        if (await findPerson(tx, and(eq(apiKeys.ownerId, ownerId), sameIdentity)))
          throw new Refusal(
            409,
            'already_added',
            'You have an approver with this wallet or OIDC subject. Remove them first.',
          );
        if (await isNameTaken(tx, ownerId, subject)) {
          const detail =
            'subject: is already an approver’s name. Choose another, or change that person’s agents.';
          throw new Refusal(409, 'name_taken', detail);
        }
        const { now } = one(changes).locked;
        const id = services.runtime.newId('person');
        const { key } = await insertKey(tx, {
          id,
          ownerId,
          role: 'approver',
          subject,
          agentIds,
          createdAt: now,
        });
        const expiresAt = addSeconds(now, INVITATION_SECONDS);
        const invited = draft && { invitationHash: draft.hash, invitationExpiresAt: expiresAt };
        const person = one(
          await tx
            .insert(people)
            .values({ id, oidcIssuer, oidcSubject, wallet, ...invited })
            .returning(),
        );
        for (const { locked } of changes)
          locked.record({ event: 'person.added', details: { ...keyDetails(key), oidcSubject, wallet } });
        return {
          ...personView({ key, person }, []),
          invitation: draft && { url: draft.url, expiresAt: expiresAt.toISOString() },
        };
      });
    },
    async invite(c, caller, personId) {
      const { key } = await reachPerson(ownerOnly(caller), personId);
      const { url, hash } = draftInvitation(c, access);
      return changeAgents(services, key.agentIds, caller, async (tx, changes) => {
        const expiresAt = addSeconds(one(changes).locked.now, INVITATION_SECONDS);
        await tx
          .update(people)
          .set({ invitationHash: hash, invitationExpiresAt: expiresAt })
          .where(eq(people.id, key.id));
        for (const { locked } of changes)
          locked.record({ event: 'person.invited', details: keyDetails(key) });
        return { url, expiresAt: expiresAt.toISOString() };
      });
    },
    async readInvitation(token) {
      const found = await findPerson(db.sql, invitedBy(sha256(token)));
      if (!found?.person.invitationExpiresAt) return null;
      const { ownerId, subject, agentIds } = found.key;
      return { ownerId, subject, agentIds, expiresAt: found.person.invitationExpiresAt.toISOString() };
    },
    async listPeople(caller, query) {
      const own = and(eq(apiKeys.ownerId, ownerIdOf(caller)), before(apiKeys.serial, query));
      const page = toPage(await selectPeople(db.sql, own, query.limit + 1), query, ({ key }) => key.serial);
      const enrolled = await selectPasskeys(
        db.sql,
        inArray(
          passkeys.personId,
          page.data.map(({ key }) => key.id),
        ),
      );
      return mapPage(page, (found) =>
        personView(
          found,
          enrolled.filter(({ personId }) => personId === found.key.id),
        ),
      );
    },
    async removePerson(caller, personId) {
      await revokeKey(services, caller, (await reachPerson(ownerOnly(caller), personId)).key);
    },
    async passkeys({ ownerId, subject }) {
      if (ownerId === null) return [];
      return (
        await selectPasskeys(db.sql, and(eq(apiKeys.ownerId, ownerId), eq(apiKeys.subject, subject)))
      ).map(passkeyView);
    },
  };
}
