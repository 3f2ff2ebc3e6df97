import { eq, sql } from 'drizzle-orm';
import { issuedKeyOf } from '../../budgets/tasks.ts';
import { Refusal } from '../../core/refusal.ts';
import { addSeconds, one } from '../../db/database.ts';
import { rotatedAtOf } from '../../db/keys.ts';
import { apiKeys } from '../../db/schema/keys.ts';
import { passkeys } from '../../db/schema/people.ts';
import type { Asked } from './asked.ts';
import type { Caller } from '../caller.ts';
import type { UnitOfWork } from '../unit-of-work.ts';

/**
 * An owner's key can make a second person at will, which loosens a policy that asks for two. So a new key,
 * approver or passkey, or a rotated key's new secret, waits out the policy delay before it counts as someone else.
 */
export async function assertNotJustMade(
  { locked, services }: UnitOfWork,
  asked: Asked,
  voter: Caller,
): Promise<void> {
  const delay = services.config.policyDelaySeconds;
  if (delay === 0) return;
  const { required, forbidSelfApproval } = (await locked.policy()).approvals;
  if (required < 2 && !forbidSelfApproval) return;
  // An owner's own vote has no key, and must not answer what a key of their making has asked for.
  const keyId = voter.keyId ?? (forbidSelfApproval ? await issuedKeyOf(locked.tx, asked) : null);
  if (keyId === null) return;
  // An intent does not say which secret submitted it, so there the newest counts.
  const rotatedAt = voter.keyHash
    ? sql`${(await rotatedAtOf(locked.tx, voter.keyHash))?.toISOString() ?? null}::timestamptz`
    : apiKeys.rotatedAt;
  const newest = sql`max(greatest(${apiKeys.createdAt}, ${passkeys.createdAt}, ${rotatedAt}))`.mapWith(
    apiKeys.createdAt,
  );
  const { madeAt } = one(
    await locked.tx
      .select({ madeAt: newest })
      .from(apiKeys)
      .leftJoin(passkeys, eq(passkeys.personId, apiKeys.id))
      .where(eq(apiKeys.id, keyId)),
  );
  const from = addSeconds(madeAt, delay);
  if (from <= locked.now) return;
  const whose = voter.keyId === null ? 'The key that submitted this' : 'Your key or passkey';
  throw new Refusal(
    403,
    'key_too_new',
    `This policy asks for a second person. ${whose} is newer than the policy delay, so you can approve from ${from.toISOString()}.`,
  );
}
