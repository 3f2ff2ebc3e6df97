import * as z from 'zod';
import { isAccountId } from './address.ts';

export const XLM = 'XLM';

const NATIVE = /^(?:xlm|native)$/i;
const ISSUED = /^([A-Za-z0-9]{1,12}):(G[A-Z2-7]{55})$/;

/** The one spelling of an asset, `XLM` or `CODE:ISSUER`, or null. Codes are case-sensitive. */
export function parseAsset(text: string): string | null {
  if (NATIVE.test(text)) return XLM;
  const [, code = '', issuer] = ISSUED.exec(text) ?? [];
  // The Stellar SDK rewrites an issued "xlm" as "XLM", which is another asset.
  if (code !== XLM && code.toUpperCase() === XLM) return null;
  return issuer !== undefined && isAccountId(issuer) ? text : null;
}

export function splitAsset(asset: string): { code: string; issuer: string | null } {
  const [code = asset, issuer = null] = asset.split(':');
  return { code, issuer };
}

export const ASSET_FORM =
  'must be "XLM" or "CODE:ISSUER", with a code of 1 to 12 letters or digits and a G… issuer';

export const assetSchema = z
  .string()
  .trim()
  .describe('"XLM" or "CODE:ISSUER"')
  .transform((text, context) => {
    const asset = parseAsset(text);
    if (asset !== null) return asset;
    context.addIssue(ASSET_FORM);
    return z.NEVER;
  })
  .pipe(z.string());
