import { and, eq, gt, isNotNull, lte, sql } from 'drizzle-orm';
import { hashOf } from '../core/hash.ts';
import { Refusal } from '../core/refusal.ts';
import type { EncryptionKey } from '../core/encryption.ts';
import { inSeconds, NOW } from '../db/database.ts';
import { creations } from '../db/schema/creations.ts';
import { atomically } from './atomically.ts';
import type { Services } from './services.ts';

/** A reply may hold a secret, which a credential that is stolen later must not fetch. */
const REPLAY_SECONDS = 24 * 3600;

export interface CreationRequest {
  /** Null for the operator. */
  ownerId: string | null;
  path: string;
  idempotencyKey: string;
  /** What the caller signed in with. */
  credential: string;
  /** As it was sent, so that a new default in a later release makes no other request of it. */
  request: unknown;
}

/** It must be JSON. Its `id`, if it has one, is stored in clear and for good. */
export type Made = object & { id?: string | undefined };

/** A reply opens only for the credential and the key that asked for it. */
const contextOf = ({ credential, idempotencyKey }: CreationRequest): string =>
  hashOf('purser/creation-reply/1', [credential, idempotencyKey]);

function unseal(key: EncryptionKey, asked: CreationRequest, sealed: string): Made | undefined {
  try {
    return JSON.parse(key.decrypt(sealed, contextOf(asked))) as Made;
  } catch {
    return undefined;
  }
}

function alreadyCreated(resourceId: string | null): Refusal {
  const detail =
    `This request has already created ${resourceId ?? 'what it asks for'}. Its reply is given again only for 24 hours, and ` +
    'only to the credential that sent it. If a key, secret or link in it was lost, issue a new one.';
  return new Refusal(409, 'already_created', detail, resourceId === null ? {} : { resourceId });
}

/**
 * Runs `create` once for each idempotency key, and gives a repeat the first result, secrets and all.
 * `create` must write through the services that it is given: see `atomically`.
 */
export async function createOnce<Result extends Made>(
  services: Services,
  asked: CreationRequest | undefined,
  create: (services: Services) => Promise<Result>,
): Promise<Result> {
  if (!asked) return create(services);
  const { ownerId, path, idempotencyKey, request } = asked;
  const keyHash = hashOf('purser/creation-key/1', [ownerId, path, idempotencyKey]);
  // With the key in it, a secret in the request cannot be guessed from its hash.
  const requestHash = hashOf('purser/creation/1', { idempotencyKey, request });
  const key = await services.encryptionKey();
  const ofKey = eq(creations.keyHash, keyHash);

  async function replay(): Promise<Result | undefined> {
    const fresh = sql<boolean>`${gt(creations.createdAt, inSeconds(-REPLAY_SECONDS))}`;
    const [found] = await services.db.sql.select({ earlier: creations, fresh }).from(creations).where(ofKey);
    if (!found || !asked) return undefined;
    const { earlier } = found;
    if (earlier.requestHash !== requestHash) {
      const detail = 'This Idempotency-Key was used with another body. Use a new key to create another.';
      throw new Refusal(422, 'idempotency_mismatch', detail);
    }
    const reply = found.fresh && earlier.sealedReply && unseal(key, asked, earlier.sealedReply);
    if (!reply) throw alreadyCreated(earlier.resourceId);
    return reply as Result;
  }

  const run = (): Promise<Result> =>
    atomically<Result>(
      services,
      {
        // A rival's insert waits here until this transaction ends, and fails if it commits.
        first: async (tx) => tx.insert(creations).values({ keyHash, requestHash, createdAt: NOW }),
        last: async (tx, made) =>
          tx
            .update(creations)
            .set({ resourceId: made.id, sealedReply: key.encrypt(JSON.stringify(made), contextOf(asked)) })
            .where(ofKey),
      },
      create,
    );

  // Whatever went wrong, the answer is that of the request which has the key, if one does.
  return (await replay()) ?? run().catch(async (error: unknown) => (await replay()) ?? Promise.reject(error));
}

export async function eraseOldReplies({ db }: Services): Promise<void> {
  await db.sql
    .update(creations)
    .set({ sealedReply: null })
    .where(and(isNotNull(creations.sealedReply), lte(creations.createdAt, inSeconds(-REPLAY_SECONDS))));
}
