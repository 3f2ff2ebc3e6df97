import { createHash } from 'node:crypto';
import { Account, StrKey, TransactionBuilder, type xdr } from '@stellar/stellar-sdk/base';
import type { KeyOwner } from '../../lib/queue/messages.ts';
import { SANDBOX_PASSPHRASE } from '../../lib/sandbox/sandbox.ts';
import { TestnetLocalSigner } from '../../lib/signer/local.ts';
import type { Keyring } from '../../lib/signer/signer.ts';
import { bytesOf } from './random.ts';

const made = new Map<string, TestnetLocalSigner>();

/** Every key follows from its owner's name, so all seeds share them. */
export function keyOf(name: string) {
  const signer =
    made.get(name) ??
    new TestnetLocalSigner(StrKey.encodeEd25519SecretSeed(bytesOf(0, `key/${name}`)), SANDBOX_PASSPHRASE);
  made.set(name, signer);
  return signer;
}

export const addressOf = (name: string) => keyOf(name).getAccountId();

const open = async (owner: KeyOwner) => keyOf(owner.kind === 'channels' ? 'channels' : owner.agentId);
export const keyring: Keyring = { open, create: open };

/** SEP-53. */
export async function signMessage(name: string, message: string) {
  const digest = createHash('sha256').update(`Stellar Signed Message:\n${message}`).digest();
  const signature = Buffer.from(await keyOf(name).signHash(digest)).toString('base64');
  return { type: 'stellar' as const, publicKey: addressOf(name), signature };
}

/** A transaction made outside Purser, from the account of the first who signs. It outbids any surge. */
export async function signOutside(
  names: [string, ...string[]],
  sequence: bigint,
  operations: xdr.Operation[],
  sorobanData?: xdr.SorobanTransactionData,
) {
  const builder = new TransactionBuilder(new Account(addressOf(names[0]), String(sequence)), {
    networkPassphrase: SANDBOX_PASSPHRASE,
    fee: '2000000',
    timebounds: { minTime: 0, maxTime: 0 },
    sorobanData,
  });
  for (const operation of operations) builder.addOperation(operation);
  const transaction = builder.build();
  for (const name of names) await keyOf(name).sign(transaction);
  return { xdr: transaction.toXdr(), hash: Buffer.from(transaction.hash()).toString('hex') };
}
