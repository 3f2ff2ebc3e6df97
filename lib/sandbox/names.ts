import { createHash } from 'node:crypto';
import { Asset, StrKey, xdr } from '@stellar/stellar-sdk/base';
import { XLM } from './entries.ts';

export const sha256 = (data: Uint8Array | string): Buffer => createHash('sha256').update(data).digest();
export const base64 = (bytes: Uint8Array): string => Buffer.from(bytes).toString('base64');

/** One character per byte, so that no two names read alike. */
export const textOf = (text: xdr.XdrString): string => Buffer.from(text.bytes).toString('latin1');
export const isPrintable = (text: string): boolean => /^[ -~]*$/.test(text);

export const addressOf = (id: xdr.PublicKey): string => StrKey.encodeEd25519PublicKey(id.ed25519.toBytes());

export const accountIdOf = (address: string): xdr.PublicKey =>
  xdr.PublicKey.publicKeyTypeEd25519(StrKey.decodeEd25519PublicKey(address));

/** The G address inside a muxed account. */
export function baseAddressOf(account: xdr.MuxedAccount): string {
  const key = account.type === 'keyTypeEd25519' ? account.ed25519 : account.med25519.ed25519;
  return StrKey.encodeEd25519PublicKey(key.toBytes());
}

/** XLM or CODE:ISSUER; null for an asset code that the network refuses. */
export function assetName(asset: xdr.Asset | xdr.ChangeTrustAsset | xdr.TrustLineAsset): string | null {
  if (asset.type === 'assetTypeNative') return XLM;
  if (asset.type === 'assetTypePoolShare') return null;
  const [credit, validCode] =
    asset.type === 'assetTypeCreditAlphanum4'
      ? [asset.alphaNum4, /^[a-zA-Z0-9]{1,4}$/]
      : [asset.alphaNum12, /^[a-zA-Z0-9]{5,12}$/];
  const bytes = credit.assetCode.toBytes();
  const code = Buffer.from(bytes).toString('latin1', 0, bytes.findLastIndex((byte) => byte !== 0) + 1);
  return validCode.test(code) ? `${code}:${addressOf(credit.issuer)}` : null;
}

export const codeOf = (asset: string): string => asset.slice(0, asset.indexOf(':'));
export const issuerOf = (asset: string): string => asset.slice(asset.indexOf(':') + 1);

/** For a name from outside: it is CODE:ISSUER. */
export const isIssued = (name: string): boolean =>
  /^[a-z\d]{1,12}:/i.test(name) && StrKey.isValidEd25519PublicKey(issuerOf(name));

export const sdkAsset = (asset: string): Asset =>
  asset === XLM ? Asset.native() : new Asset(codeOf(asset), issuerOf(asset));

export const assetOf = (asset: string): xdr.Asset => sdkAsset(asset).toXdrObject();
