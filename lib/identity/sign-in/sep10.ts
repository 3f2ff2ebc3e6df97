import { randomBytes } from 'node:crypto';
import {
  Account,
  BASE_FEE,
  Keypair,
  Operation,
  Transaction,
  TransactionBuilder,
} from '@stellar/stellar-sdk/base';
import { isAccountId } from '../../core/address.ts';
import { Refusal } from '../../core/refusal.ts';
import type { LedgerAccount } from '../../stellar/ledger.ts';
import { verifySignature } from '../../core/verify.ts';
import { CHALLENGE_SECONDS } from './challenges.ts';

export interface Sep10Server {
  key: Keypair;
  domain: string;
  networkPassphrase: string;
}

export interface Answer {
  account: string;
  hash: Buffer;
  /** All but the server's. */
  signatures: Uint8Array[];
}

const MAX_DATA_NAME = 64;

const refuse = (problem: string): Refusal =>
  new Refusal(401, 'invalid_challenge', `transaction: ${problem}.`);

/** Its sequence number is 0, so no ledger will ever take it. */
export function buildChallenge({ key, domain, networkPassphrase }: Sep10Server, account: string): string {
  const name = `${domain} auth`;
  if (name.length > MAX_DATA_NAME)
    throw new Refusal(503, 'not_configured', 'PUBLIC_URL: its host is too long for SEP-10.');
  const now = Math.floor(Date.now() / 1000);
  const timebounds = { minTime: now, maxTime: now + CHALLENGE_SECONDS };
  const transaction = new TransactionBuilder(new Account(key.publicKey(), '-1'), {
    fee: BASE_FEE,
    networkPassphrase,
    timebounds,
  })
    .addOperation(Operation.manageData({ source: account, name, value: randomBytes(48).toString('base64') }))
    .addOperation(Operation.manageData({ source: key.publicKey(), name: 'web_auth_domain', value: domain }))
    .build();
  transaction.sign(key);
  return transaction.toXDR();
}

function decode(envelope: string, networkPassphrase: string): Transaction {
  try {
    return new Transaction(envelope, networkPassphrase);
  } catch {
    throw new Refusal(400, 'invalid_request', 'transaction: must be the signed challenge, as base64 XDR.');
  }
}

/** The server's key signs nothing but challenges, so its signature vouches for the transaction's whole shape. */
export function readAnswer({ key, domain, networkPassphrase }: Sep10Server, envelope: string): Answer {
  const transaction = decode(envelope, networkPassphrase);
  const hash = Buffer.from(transaction.hash());
  const all = transaction.signatures.map(({ signature }) => signature.toBytes());
  const signatures = all.filter((signature) => !verifySignature(key.publicKey(), hash, signature));
  const [first] = transaction.operations;
  if (
    signatures.length === all.length ||
    first?.type !== 'manageData' ||
    first.name !== `${domain} auth` ||
    !first.source
  )
    throw refuse('is not a challenge of this server');
  if (Number(transaction.timeBounds?.maxTime) * 1000 <= Date.now())
    throw refuse('has expired. Ask for a new challenge');
  return { account: first.source, hash, signatures };
}

/** It takes the weight that a payment would. An account that is not on the ledger has only its own key. */
export function assertControl(
  { account, hash, signatures }: Answer,
  onLedger: LedgerAccount | undefined,
): void {
  const signers = [...(onLedger?.signers ?? new Map([[account, 1]]))].filter(
    ([signer]) =>
      isAccountId(signer) && signatures.some((signature) => verifySignature(signer, hash, signature)),
  );
  if (signers.length !== signatures.length)
    throw refuse('has a signature that is repeated, or from no signer of the account');
  const weight = signers.reduce((sum, [, each]) => sum + each, 0);
  if (weight < Math.max(1, onLedger?.thresholds.medium ?? 0))
    throw refuse('needs signatures that reach the account’s medium threshold');
}

export const serverKeyFrom = (seed: Buffer): Keypair => Keypair.fromRawEd25519Seed(seed);
