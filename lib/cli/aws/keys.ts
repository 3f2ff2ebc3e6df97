import { StrKey } from '@stellar/stellar-sdk/base';
import * as z from 'zod';
import { systemRuntime } from '../../core/runtime.ts';
import { aliasPrefix, keyDescription } from '../../signer/kms-names.ts';
import { CommandError } from '../exit.ts';
import { allPages, type AwsAccount, isAwsError } from './account.ts';

// What an administrator may do with the signer's keys. None of it can sign.

/** KMS's longest. It bills nothing for a key meanwhile, and the deletion can be cancelled. */
export const GRACE_DAYS = 30;
const SETTLING_PAUSES_MS = [1000, 2000, 5000, 15_000, 30_000];

export interface Key {
  id: string;
  /** A key that lost the race for its alias has none. */
  alias: string | undefined;
  state: string;
  createdAt: number;
}

export const isRetired = ({ state }: Key): boolean => state === 'PendingDeletion';

const paged = { NextMarker: z.string().nullish() };
const aliasesReply = z.object({
  Aliases: z.array(z.object({ AliasName: z.string(), TargetKeyId: z.string().optional() })),
  ...paged,
});
const keysReply = z.object({ Keys: z.array(z.object({ KeyId: z.string() })), ...paged });
const keyReply = z.object({
  KeyMetadata: z.object({
    Description: z.string().default(''),
    KeyState: z.string(),
    CreationDate: z.number(),
  }),
});

export async function listKeys(aws: AwsAccount, deployment: string): Promise<Key[]> {
  const prefix = aliasPrefix(deployment);
  const aliases = await allPages('Marker', async (marker) => {
    const page = aliasesReply.parse(await aws.json('kms', 'ListAliases', marker));
    return [page.Aliases.filter(({ AliasName }) => AliasName.startsWith(prefix)), page.NextMarker];
  });
  const aliasById = new Map(aliases.map(({ AliasName, TargetKeyId }) => [TargetKeyId, AliasName]));
  const all = await allPages('Marker', async (marker) => {
    const page = keysReply.parse(await aws.json('kms', 'ListKeys', marker));
    return [page.Keys, page.NextMarker];
  });
  const keys = [];
  for (const { KeyId: id } of all) {
    const alias = aliasById.get(id);
    const reply = await aws.json('kms', 'DescribeKey', { KeyId: id }).catch((error: unknown) => {
      // Another program's key may be shut to us. Purser's never are.
      if (alias || !isAwsError(error, /AccessDenied/)) throw error;
    });
    if (!reply) continue;
    const { Description, KeyState: state, CreationDate } = keyReply.parse(reply).KeyMetadata;
    if (alias || Description.startsWith(keyDescription(prefix)))
      keys.push({ id, alias, state, createdAt: CreationDate * 1000 });
  }
  return keys;
}

export async function addressOf(aws: AwsAccount, { id, alias, state }: Key): Promise<string> {
  if (state !== 'Enabled')
    throw new CommandError(
      `The key ${alias ?? id} is ${state}, so its account cannot be checked. Enable it first.`,
    );
  const { PublicKey } = z
    .object({ PublicKey: z.string() })
    .parse(await aws.json('kms', 'GetPublicKey', { KeyId: id }));
  return StrKey.encodeEd25519PublicKey(Buffer.from(PublicKey, 'base64').subarray(-32));
}

const policySchema = z.looseObject({
  Statement: z.array(
    z.looseObject({ Effect: z.string(), Action: z.union([z.string(), z.array(z.string())]).optional() }),
  ),
});

/** The key's policy denies these to everyone. Its denial of signing stays throughout. */
const DENIED = ['kms:ScheduleKeyDeletion', 'kms:DeleteAlias'];

/** Safe to run again. A key that keeps its alias keeps its name from being given to a new key. */
export async function retire(
  aws: AwsAccount,
  key: Key,
  { freeAlias }: { freeAlias: boolean },
): Promise<void> {
  const named = { KeyId: key.id, PolicyName: 'default' };
  const { Policy } = z.object({ Policy: z.string() }).parse(await aws.json('kms', 'GetKeyPolicy', named));
  const policy = policySchema.parse(JSON.parse(Policy));
  const Statement = policy.Statement.flatMap((statement) => {
    if (statement.Effect !== 'Deny' || !statement.Action) return statement;
    const Action = [statement.Action].flat().filter((action) => !DENIED.includes(action));
    return Action.length > 0 ? { ...statement, Action } : [];
  });

  async function onceAllowed(action: string, input: object): Promise<unknown> {
    for (const pause of SETTLING_PAUSES_MS) {
      try {
        return await aws.json('kms', action, input);
      } catch (error) {
        if (!isAwsError(error, /AccessDenied/)) throw error;
        await systemRuntime.sleep(pause);
      }
    }
    return aws.json('kms', action, input);
  }

  await aws.json('kms', 'PutKeyPolicy', { ...named, Policy: JSON.stringify({ ...policy, Statement }) });
  try {
    if (!isRetired(key))
      await onceAllowed('ScheduleKeyDeletion', { KeyId: key.id, PendingWindowInDays: GRACE_DAYS });
    if (freeAlias && key.alias) await onceAllowed('DeleteAlias', { AliasName: key.alias });
  } finally {
    await aws.json('kms', 'PutKeyPolicy', { ...named, Policy });
  }
}

export async function bringBack(aws: AwsAccount, key: Key): Promise<void> {
  if (isRetired(key)) await aws.json('kms', 'CancelKeyDeletion', { KeyId: key.id });
  await aws.json('kms', 'EnableKey', { KeyId: key.id });
}
