import { CreateAliasCommand, CreateKeyCommand } from '@aws-sdk/client-kms';
import { LRUCache } from 'lru-cache';
import type { Logger } from '../core/log.ts';
import { aliasOf, DEPLOYMENT_TAG, keyDescription } from './kms-names.ts';
import { keyPolicy } from './kms-policy.ts';
import { asRefusal, isKmsError, type KmsAccess, type KmsSigner, onceSettled, openKmsSigner } from './kms.ts';
import type { Keyring } from './signer.ts';

export interface KmsKeyringOptions extends KmsAccess {
  deployment: string;
  signerRoleArn: string;
  log: Logger;
}

type Making = { beforeMaking?: (() => Promise<void>) | undefined };
type Load = (alias: string, making: Making) => Promise<KmsSigner>;

export function createKmsKeyring(options: KmsKeyringOptions): Keyring {
  const { client, deployment, signerRoleArn, log } = options;
  const read = (alias: string): Promise<KmsSigner> =>
    onceSettled(options, () => openKmsSigner(options, alias));

  /** Keys made here that still lack their alias: the next attempt names them and makes no other. */
  const unnamed = new Map<string, string>();

  async function makeKey(alias: string): Promise<string> {
    const { KeyMetadata } = await client.send(
      new CreateKeyCommand({
        KeySpec: 'ECC_NIST_EDWARDS25519',
        KeyUsage: 'SIGN_VERIFY',
        Description: keyDescription(alias),
        Tags: [{ TagKey: DEPLOYMENT_TAG, TagValue: deployment }],
        Policy: JSON.stringify(keyPolicy(signerRoleArn)),
        // The check demands that the caller can rewrite the policy. The account can; the signer must not.
        BypassPolicyLockoutSafetyCheck: true,
      }),
    );
    if (KeyMetadata?.Arn === undefined) throw new Error('KMS made a key and did not name it.');
    return KeyMetadata.Arn;
  }

  async function readOrMake(alias: string, { beforeMaking }: Making): Promise<KmsSigner> {
    try {
      return await openKmsSigner(options, alias);
    } catch (error) {
      if (isKmsError(error, 'KMSInvalidStateException')) return read(alias);
      if (!isKmsError(error, 'NotFoundException')) throw error;
    }
    await beforeMaking?.();
    const keyArn = unnamed.get(alias) ?? (await makeKey(alias));
    unnamed.set(alias, keyArn);
    try {
      const command = new CreateAliasCommand({ AliasName: alias, TargetKeyId: keyArn });
      await onceSettled(options, () => client.send(command));
    } catch (error) {
      if (!isKmsError(error, 'AlreadyExistsException'))
        throw new Error('A new key has no alias yet.', { cause: error });
    }
    // Only the alias says whose key won, even when KMS took ours.
    const signer = await read(alias);
    unnamed.delete(alias);
    if (signer.keyArn !== keyArn) log.warn('kms_key_unused', { keyArn, alias });
    return signer;
  }

  // Not a refusal, which would fail the payment for good: a new alias can take minutes to reach all of KMS.
  const readExisting: Load = (alias) =>
    read(alias).catch((error: unknown) => {
      throw isKmsError(error, 'NotFoundException') ? new Error(`KMS has no key named ${alias} yet.`) : error;
    });

  // `fetch` lets simultaneous callers share one request, and remembers no failure.
  const signers = new LRUCache<string, KmsSigner, Making & { load: Load }>({
    max: 10_000,
    fetchMethod: (alias, _, { context }) => context.load(alias, context),
  });
  const get = (alias: string, load: Load, making: Making = {}): Promise<KmsSigner> =>
    signers.forceFetch(alias, { context: { load, ...making } }).catch((error: unknown) => {
      throw asRefusal(error, alias);
    });

  return {
    create: async (owner, beforeMaking) => get(aliasOf(deployment, owner), readOrMake, { beforeMaking }),
    open: async (owner) => get(aliasOf(deployment, owner), readExisting),
  };
}
