import {
  Address,
  buildAuthorizationEntryPreimage,
  hash,
  inspectAuthEntry,
  StrKey,
  xdr,
} from '@stellar/stellar-sdk/base';
import type { AuthorisedCall } from '../calls.ts';
import { toInvocation, toScVal } from './values.ts';

type Entry = xdr.SorobanAuthorizationEntry;

/** Valid only inside the envelope that carries it, by that envelope's signature. */
export const sourceEntry = (call: AuthorisedCall): Entry =>
  new xdr.SorobanAuthorizationEntry({
    credentials: xdr.SorobanCredentials.sorobanCredentialsSourceAccount(),
    rootInvocation: toInvocation(call),
  });

export interface EntryTerms {
  payer: string;
  nonce: bigint;
  expiresAtLedger: number;
}

/** Once signed it is tied to no transaction: whoever holds it can use it, once, until it expires. */
export function bearerEntry(
  call: AuthorisedCall,
  { payer, nonce, expiresAtLedger }: EntryTerms,
  signed?: { publicKey: string; signature: Uint8Array },
): Entry {
  const field = (name: string, bytes: Uint8Array): xdr.ScMapEntry =>
    new xdr.ScMapEntry({ key: toScVal({ type: 'symbol', value: name }), val: xdr.ScVal.scvBytes(bytes) });
  const signature = signed
    ? xdr.ScVal.scvVec([
        xdr.ScVal.scvMap([
          field('public_key', StrKey.decodeEd25519PublicKey(signed.publicKey)),
          field('signature', signed.signature),
        ]),
      ])
    : xdr.ScVal.scvVoid();
  const address = new Address(payer).toScAddress();
  return new xdr.SorobanAuthorizationEntry({
    // The first version of address credentials, which every facilitator reads.
    credentials: xdr.SorobanCredentials.sorobanCredentialsAddress(
      new xdr.SorobanAddressCredentials({
        address,
        nonce,
        signatureExpirationLedger: expiresAtLedger,
        signature,
      }),
    ),
    rootInvocation: toInvocation(call),
  });
}

/** The 32 bytes that a key signs for a bearer entry. */
export const payloadOf = (entry: Entry, expiresAtLedger: number, network: string): Buffer =>
  Buffer.from(hash(buildAuthorizationEntryPreimage(entry, expiresAtLedger, network).toXdr()));

/** Compared as bytes, since decoding may lose what an intent cannot hold. */
export const authorisesExactly = (entries: readonly Entry[], calls: readonly AuthorisedCall[]): boolean =>
  entries.length === calls.length &&
  calls.every(
    (call, index) => toInvocation(call).toXdr('base64') === entries[index]?.rootInvocation.toXdr('base64'),
  );

/** Null for the operation's source. */
export const signerOf = (entry: Entry): string | null => inspectAuthEntry(entry).address;

export const isBySource = (entry: Entry): boolean =>
  entry.credentials.type === 'sorobanCredentialsSourceAccount';
