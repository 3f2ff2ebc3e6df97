import { eq, sql } from 'drizzle-orm';
import { Refusal } from '../../intent/refusal.ts';
import { addSeconds, one } from '../../store/database.ts';
import type { StoredIntent } from '../../store/schema/intents.ts';
import { apiKeys } from '../../store/schema/keys.ts';
import { passkeys } from '../../store/schema/people.ts';
import type { Caller } from '../caller.ts';
import type { Change } from '../change.ts';

/**
 * An owner's key can make a second person at will, which loosens a policy that asks for two. So a new key,
 * approver or passkey waits out the policy delay before it counts as someone else.
 */
export async function assertNotJustMade(
  { books, services }: Change,
  intent: StoredIntent,
  voter: Caller,
): Promise<void> {
  const delay = services.config.policyDelaySeconds;
  if (delay === 0) return;
  const { required, forbidSelfApproval } = (await books.policy()).approvals;
  if (required < 2 && !forbidSelfApproval) return;
  // An owner's own vote has no key, and must not answer what a key of their making has asked for.
  const keyId = voter.keyId ?? (forbidSelfApproval ? intent.keyId : null);
  if (keyId === null) return;
  const newest = sql`max(greatest(${apiKeys.createdAt}, ${passkeys.createdAt}))`.mapWith(apiKeys.createdAt);
  const { madeAt } = one(
    await books.tx
      .select({ madeAt: newest })
      .from(apiKeys)
      .leftJoin(passkeys, eq(passkeys.personId, apiKeys.id))
      .where(eq(apiKeys.id, keyId)),
  );
  const from = addSeconds(madeAt, delay);
  if (from <= books.now) return;
  const whose = voter.keyId === null ? 'The key that submitted this' : 'Your key or passkey';
  throw new Refusal(
    403,
    'key_too_new',
    `This policy asks for a second person. ${whose} is newer than the policy delay, so you can approve from ${from.toISOString()}.`,
  );
}
