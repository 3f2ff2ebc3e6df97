import { encodeMuxedAccountToAddress } from '@stellar/stellar-sdk/base';
import type { xdr } from '@stellar/stellar-sdk/base';
import { XLM } from '../entries.ts';
import { baseAddressOf, codeOf, issuerOf } from '../names.ts';

export type Json = Record<string, unknown>;

export const PAGED = '{?cursor,limit,order}';

export function decimal(stroops: bigint): string {
  const digits = String(stroops).padStart(8, '0');
  return `${digits.slice(0, -7)}.${digits.slice(-7)}`;
}

export const timestamp = (seconds: number): string =>
  new Date(seconds * 1000).toISOString().replace('.000', '');

export function links(origin: string, paths: Record<string, string>): Json {
  return Object.fromEntries(
    Object.entries(paths).map(([name, path]) => [
      name,
      path.includes('{') ? { href: origin + path, templated: true } : { href: origin + path },
    ]),
  );
}

export function assetFields(asset: string, prefix = ''): Json {
  if (asset === XLM) return { [`${prefix}asset_type`]: 'native' };
  const code = codeOf(asset);
  return {
    [`${prefix}asset_type`]: `credit_alphanum${code.length > 4 ? 12 : 4}`,
    [`${prefix}asset_code`]: code,
    [`${prefix}asset_issuer`]: issuerOf(asset),
  };
}

/** Horizon gives the G address in `field`, and an M address beside it. */
export function accountFields(field: string, account: xdr.MuxedAccount, muxedPrefix = field): Json {
  const plain = { [field]: baseAddressOf(account) };
  if (account.type === 'keyTypeEd25519') return plain;
  return {
    ...plain,
    [`${muxedPrefix}_muxed`]: encodeMuxedAccountToAddress(account),
    [`${muxedPrefix}_muxed_id`]: String(account.med25519.id),
  };
}
