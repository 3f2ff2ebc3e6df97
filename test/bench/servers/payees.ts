import { createHash } from 'node:crypto';
import { StrKey } from '@stellar/stellar-sdk/base';

/** Accounts that the benchmark and its sandbox both know. Nobody has their keys. */
export const payeeAt = (n) =>
  StrKey.encodeEd25519PublicKey(createHash('sha256').update(`payee ${n}`).digest());
