import { and, eq, lt } from 'drizzle-orm';
import { Hono } from 'hono';
import * as z from 'zod';
import { sha256 } from '../../core/hash.ts';
import { Refusal } from '../../core/refusal.ts';
import { changeAgents } from '../../pipeline/unit-of-work.ts';
import { NOW } from '../../db/database.ts';
import { findPerson, invitedBy, selectPasskeys, type StoredPerson } from '../people.ts';
import { passkeys, people } from '../../db/schema/people.ts';
import { keyDetails } from '../../db/keys.ts';
import { CHALLENGE_SECONDS } from './challenges.ts';
import { unknownPerson } from './sessions.ts';
import { assertOwnPage, localPath, requireSite } from './site.ts';
import { type Parts, readJson } from './steps.ts';
import type { NewPasskey } from './webauthn.ts';

const ES256 = -7;
const EDDSA = -8;
const SIGN_IN = 'passkey sign-in';
const timeout = CHALLENGE_SECONDS * 1000;

const credential = z.looseObject({ id: z.string().regex(/^[\w-]{1,1364}$/, 'must be base64url') });
const invitationSchema = z.object({ token: z.string() });
const enrolmentSchema = invitationSchema.extend({ credential });
const assertionSchema = z.object({ credential, next: z.unknown().optional() });

const invitationGone = (): Refusal =>
  new Refusal(410, 'invitation_gone', 'This invitation has been used or has expired. Ask for a new one.');

function refusePasskey(): never {
  throw new Refusal(
    401,
    'invalid_passkey',
    'The passkey was not accepted. Try again, and unlock it with a PIN, face or finger.',
  );
}

export function passkeySteps({ services, access, browser, challenges }: Parts): Hono {
  const { db } = services;
  const enrolling = (token: string): string => `passkey enrolment ${sha256(token)}`;
  const issue = async (purpose: string): Promise<string> =>
    (await challenges.issue(purpose)).toString('base64url');

  async function invitee(token: string): Promise<StoredPerson> {
    const found = await findPerson(db.sql, invitedBy(sha256(token)));
    if (!found) throw invitationGone();
    return found;
  }

  const enrol = ({ key }: StoredPerson, token: string, passkey: NewPasskey): Promise<void> =>
    changeAgents(services, key.agentIds, key, async (tx, changes) => {
      // Again, now under the agents' locks, which a removal and another enrolment also take.
      if (!(await findPerson(tx, invitedBy(sha256(token))))) throw invitationGone();
      await tx
        .update(people)
        .set({ invitationHash: null, invitationExpiresAt: null })
        .where(eq(people.id, key.id));
      const added = await tx
        .insert(passkeys)
        .values({ ...passkey, personId: key.id, createdAt: NOW })
        .onConflictDoNothing()
        .returning();
      if (added.length === 0) throw new Refusal(409, 'already_added', 'This passkey is already enrolled.');
      const details = { ...keyDetails(key), pin: `passkey:${passkey.publicKey}` };
      for (const { locked } of changes) locked.record({ event: 'person.passkey_enrolled', details });
    });

  return new Hono()
    .post('/invite/options', async (c) => {
      assertOwnPage(c, access);
      const { token } = await readJson(c, invitationSchema);
      const { key } = await invitee(token);
      const enrolled = await selectPasskeys(db.sql, eq(passkeys.personId, key.id));
      return c.json({
        challenge: await issue(enrolling(token)),
        rp: { id: requireSite(c, access).hostname, name: 'Purser' },
        user: {
          id: Buffer.from(key.id).toString('base64url'),
          name: `${key.subject} (${key.ownerId})`,
          displayName: key.subject,
        },
        pubKeyCredParams: [ES256, EDDSA].map((alg) => ({ type: 'public-key', alg })),
        authenticatorSelection: {
          residentKey: 'required',
          requireResidentKey: true,
          userVerification: 'required',
        },
        excludeCredentials: enrolled.map(({ credentialId }) => ({ type: 'public-key', id: credentialId })),
        attestation: 'none',
        timeout,
      });
    })
    .post('/invite/passkey', async (c) => {
      assertOwnPage(c, access);
      const { token, credential } = await readJson(c, enrolmentSchema);
      const person = await invitee(token);
      const { verifyEnrolment } = await import('./webauthn.ts');
      const passkey = await verifyEnrolment(requireSite(c, access), credential, (challenge) =>
        challenges.isFresh(enrolling(token), Buffer.from(challenge, 'base64url')),
      ).catch(refusePasskey);
      await enrol(person, token, passkey);
      await browser.signIn(c, { method: 'passkey', identity: passkey.credentialId });
      return c.json({ next: '/' });
    })
    .post('/sign-in/passkey/options', async (c) => {
      assertOwnPage(c, access);
      const rpId = requireSite(c, access).hostname;
      return c.json({ challenge: await issue(SIGN_IN), rpId, userVerification: 'required', timeout });
    })
    .post('/sign-in/passkey', async (c) => {
      assertOwnPage(c, access);
      const { credential, next } = await readJson(c, assertionSchema);
      const isThisOne = eq(passkeys.credentialId, credential.id);
      const [passkey] = await selectPasskeys(db.sql, isThisOne);
      if (!passkey) throw unknownPerson();
      const { verifyAssertion } = await import('./webauthn.ts');
      let answered = Buffer.alloc(0);
      const isFresh = (challenge: string): Promise<boolean> => {
        answered = Buffer.from(challenge, 'base64url');
        return challenges.isFresh(SIGN_IN, answered);
      };
      const counter = await verifyAssertion(requireSite(c, access), credential, isFresh, passkey).catch(
        refusePasskey,
      );
      await db.sql
        .update(passkeys)
        .set({ counter })
        .where(and(isThisOne, lt(passkeys.counter, counter)));
      await browser.signIn(c, {
        method: 'passkey',
        identity: passkey.credentialId,
        challenge: answered.toString('hex'),
      });
      return c.json({ next: localPath(next) });
    });
}
