import { GetPublicKeyCommand, KMSClient, SignCommand } from '@aws-sdk/client-kms';
import { StrKey } from '@stellar/stellar-sdk/base';
import type { Runtime } from '../core/runtime.ts';
import { attachSignature } from '../kinds/xdr/signatures.ts';
import { verifySignature } from '../core/verify.ts';
import { type KeySigner, SignerRefusal } from './signer.ts';

export interface KmsAccess {
  client: KMSClient;
  networkPassphrase: string;
  runtime: Pick<Runtime, 'sleep'>;
}

export interface KmsSigner extends KeySigner {
  keyArn: string;
}

/** The SDK retries throttling and server errors, with back-off. */
export function createKmsClient(): KMSClient {
  return new KMSClient({
    maxAttempts: 4,
    requestHandler: { connectionTimeout: 1000, requestTimeout: 3000, throwOnRequestTimeout: true },
  });
}

export const isKmsError = (error: unknown, ...names: string[]): boolean =>
  error instanceof Error && names.includes(error.name);

const SETTLING_PAUSES_MS = [250, 500, 1000, 2000];

/** KMS is eventually consistent: for a few seconds it may deny knowing a new key or alias. */
export async function onceSettled<Result>(kms: KmsAccess, call: () => Promise<Result>): Promise<Result> {
  for (const pause of SETTLING_PAUSES_MS) {
    try {
      return await call();
    } catch (error) {
      if (!isKmsError(error, 'NotFoundException', 'KMSInvalidStateException', 'AccessDeniedException')) {
        throw error;
      }
      await kms.runtime.sleep(pause);
    }
  }
  return call();
}

/** Denied access is not among these: a change of permissions takes minutes to spread. */
export function asRefusal(error: unknown, alias: string): unknown {
  if (isKmsError(error, 'DisabledException')) {
    return new SignerRefusal('key_disabled', `The KMS key ${alias} is disabled. Enable it to pay again.`);
  }
  if (isKmsError(error, 'KMSInvalidStateException')) {
    return new SignerRefusal('key_disabled', `The KMS key ${alias} is unusable: see if it awaits deletion.`);
  }
  return error;
}

const ED25519_SPKI = /^302a300506032b6570032100([0-9a-f]{64})$/;

/** The key behind `alias` now. It signs by the key's ARN, so it never follows the alias. */
export async function openKmsSigner(kms: KmsAccess, alias: string): Promise<KmsSigner> {
  const key = await kms.client.send(new GetPublicKeyCommand({ KeyId: alias }));
  const rawKey = ED25519_SPKI.exec(Buffer.from(key.PublicKey ?? []).toString('hex'))?.[1];
  if (rawKey === undefined || key.KeyId === undefined) {
    throw new SignerRefusal('key_unsuitable', `The KMS key ${alias} is not an Ed25519 key.`);
  }
  const accountId = StrKey.encodeEd25519PublicKey(Buffer.from(rawKey, 'hex'));

  async function signHash(hash: Uint8Array): Promise<Uint8Array> {
    const command = new SignCommand({
      KeyId: key.KeyId,
      Message: hash,
      MessageType: 'RAW',
      SigningAlgorithm: 'ED25519_SHA_512',
    });
    const { Signature: signature } = await onceSettled(kms, () => kms.client.send(command)).catch(
      (error: unknown) => {
        throw asRefusal(error, alias);
      },
    );
    if (signature === undefined || !verifySignature(accountId, hash, signature)) {
      throw new Error(`KMS gave a signature that does not verify for ${accountId}.`);
    }
    return signature;
  }

  return {
    keyArn: key.KeyId,
    getAccountId: () => accountId,
    getNetworkPassphrase: () => kms.networkPassphrase,
    signHash,
    async sign(transaction) {
      if (transaction.networkPassphrase !== kms.networkPassphrase) {
        throw new SignerRefusal('wrong_network', 'The transaction is for another network than this key.');
      }
      attachSignature(transaction, accountId, await signHash(transaction.hash()));
      return transaction;
    },
  };
}
