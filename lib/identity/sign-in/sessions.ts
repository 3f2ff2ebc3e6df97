import { and, eq, isNull, type SQL, sql } from 'drizzle-orm';
import { sha256 } from '../../core/hash.ts';
import { notFound, Refusal } from '../../core/refusal.ts';
import type { Services } from '../../pipeline/services.ts';
import type { Sql } from '../../db/database.ts';
import { lockDeployment, recordForDeployment } from '../../db/deployment.ts';
import type { Page, PageRequest } from '../../db/page.ts';
import { findSession, insertSession, pageSessions, spendChallenge } from '../sessions.ts';
import type { RequestContext } from '../../http/context.ts';
import { createRateLimit } from '../../http/rate-limit.ts';
import type { SessionView } from '../../wire/people.ts';
import type { AccessSettings } from '../settings.ts';
import { sessions, type StoredSession } from '../tables.ts';
import type { Identify } from './identities.ts';
import { sessionView } from './views.ts';
import type { Proof } from './proof.ts';

// Each sign-in adds a record that can never be removed.
const SIGN_INS_PER_MINUTE = 30;

export interface Opening extends Proof {
  /** The challenge that was answered. It is spent together with the session's start. */
  challenge?: string;
}

type Door = StoredSession['door'];

export interface Sessions {
  open(door: Door, token: string, opening: Opening): Promise<void>;
  find(door: Door, token: string): Promise<{ stored: StoredSession; caller: RequestContext } | null>;
  list(caller: RequestContext, page: PageRequest): Promise<Page<SessionView>>;
  revoke(caller: RequestContext, id: string): Promise<void>;
  /** Ends the session with this token, if there is one. */
  close(token: string): Promise<void>;
}

export const unknownPerson = (): Refusal =>
  new Refusal(401, 'unknown_person', 'Purser does not know this credential. Ask an owner to add you.');

/** An owner's, and its auditor's, are those of all its people; anyone else's are their own. */
function reachOf({ role, ownerId, keyId }: RequestContext): SQL {
  if (ownerId === null) return isNull(sessions.ownerId);
  return role === 'owner' || role === 'auditor'
    ? eq(sessions.ownerId, ownerId)
    : sql`${sessions.keyId} = ${keyId}`;
}

const recordEnd = (
  tx: Sql,
  actor: RequestContext | StoredSession,
  { id, ownerId, subject }: StoredSession,
): Promise<void> =>
  recordForDeployment(tx, actor, { event: 'session.ended', details: { sessionId: id, ownerId, subject } });

export function createSessions(
  { db, runtime }: Services,
  access: AccessSettings,
  identify: Identify,
): Sessions {
  const limitSignIns = createRateLimit(Math.min(SIGN_INS_PER_MINUTE, access.rateLimitPerMinute));

  /** A session holds no rights of its own: they are looked up afresh, and must still be the same person's. */
  async function callerOf(stored: StoredSession): Promise<RequestContext | null> {
    const caller = await identify(stored);
    const same = (['role', 'ownerId', 'subject', 'keyId'] as const).every(
      (field) => caller?.[field] === stored[field],
    );
    return same ? caller : null;
  }

  // Whatever writes sessions locks the deployment's row first, so that no two can wait for each other.
  const end = (where: SQL | undefined, actor?: RequestContext): Promise<boolean> =>
    db.transaction(async (tx) => {
      await lockDeployment(tx);
      const [ended] = await tx.delete(sessions).where(where).returning();
      if (ended) await recordEnd(tx, actor ?? ended, ended);
      return ended !== undefined;
    });

  return {
    async open(door, token, { challenge, ...proof }) {
      const { method, identity } = proof;
      const caller = await identify(proof);
      if (!caller) throw unknownPerson();
      const { role, ownerId, subject, keyId } = caller;
      if (role === 'agent') throw new Refusal(403, 'agent_key', 'An agent’s key cannot sign in.');
      await limitSignIns(caller.credentialId);
      const id = runtime.newId('ses');
      await db.transaction(async (tx) => {
        await recordForDeployment(tx, caller, {
          event: 'session.started',
          details: { sessionId: id, ownerId, method, door },
        });
        if (challenge !== undefined && !(await spendChallenge(tx, sha256(challenge))))
          throw new Refusal(401, 'challenge_used', 'This challenge has been used. Ask for a new one.');
        const session = { id, hash: sha256(token), door, method, identity, role, ownerId, subject, keyId };
        await insertSession(tx, session, access.sessionSeconds);
      });
    },
    async find(door, token) {
      const stored = await findSession(db.sql, door, sha256(token));
      const caller = stored && (await callerOf(stored));
      return stored && caller ? { stored, caller } : null;
    },
    async list(caller, query) {
      const page = await pageSessions(db.sql, reachOf(caller), query);
      const data = [];
      for (const stored of page.data) if (await callerOf(stored)) data.push(sessionView(stored));
      return { ...page, data };
    },
    async revoke(caller, id) {
      if (!(await end(and(eq(sessions.id, id), reachOf(caller)), caller))) throw notFound('session');
    },
    async close(token) {
      await end(eq(sessions.hash, sha256(token)));
    },
  };
}
