import { StrKey, type xdr } from '@stellar/stellar-sdk/base';
import { XLM } from '../core/asset.ts';
import type { Memo } from '../core/memo.ts';
import { SignerRefusal } from './signer.ts';

// Comparisons use the raw XDR: the SDK's friendlier views round off details such as an asset code's case.

export const hex = (bytes: Uint8Array): string => Buffer.from(bytes).toString('hex');

export function mustMatch(matches: boolean, what: string): asserts matches {
  if (!matches)
    throw new SignerRefusal('envelope_mismatch', `The envelope differs from the intent in its ${what}.`);
}

export function addressOf(account: xdr.MuxedAccount | xdr.PublicKey): string {
  if (account.type !== 'keyTypeMuxedEd25519') return StrKey.encodeEd25519PublicKey(account.ed25519.toBytes());
  const id = Buffer.alloc(8);
  id.writeBigUInt64BE(account.med25519.id);
  return StrKey.encodeMed25519PublicKey(Buffer.concat([account.med25519.ed25519.toBytes(), id]));
}

export function assetOf(asset: xdr.Asset | xdr.ChangeTrustAsset): string | null {
  if (asset.type === 'assetTypeNative') return XLM;
  if (asset.type === 'assetTypePoolShare') return null;
  const short = asset.type === 'assetTypeCreditAlphanum4';
  const { assetCode, issuer } = short ? asset.alphaNum4 : asset.alphaNum12;
  const code = Buffer.from(assetCode.toBytes()).toString('latin1').replace(/\0+$/, '');
  return short === code.length <= 4 ? `${code}:${addressOf(issuer)}` : null;
}

export function memoMatches(memo: xdr.Memo, wanted: Memo): boolean {
  switch (wanted.type) {
    case 'text':
      return memo.type === 'memoText' && Buffer.from(wanted.value).equals(memo.text.bytes);
    case 'id':
      return memo.type === 'memoId' && memo.id === BigInt(wanted.value);
    case 'hash':
      return memo.type === 'memoHash' && hex(memo.hash.toBytes()) === wanted.value;
    case 'return':
      return memo.type === 'memoReturn' && hex(memo.retHash.toBytes()) === wanted.value;
  }
}
