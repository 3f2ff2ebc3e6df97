import * as z from 'zod';
import { isAccountId } from './address.ts';
import { PASSPHRASES } from './networks.ts';

export const XLM = 'XLM';

const NATIVE = /^(?:xlm|native)$/i;
const ISSUED = /^([A-Za-z0-9]{1,12}):(G[A-Z2-7]{55})$/;

/** Stands in for Circle on the sandbox. */
export const PRACTICE_ISSUER = 'GAU7LNRFIVSLMWXEPCW24ISFYO354FJG4HEHG6S7IEW47FEHU6RZRHAN';

const issuedBy = (usdc: string, eurc: string): Record<string, string> => ({
  USDC: `USDC:${usdc}`,
  EURC: `EURC:${eurc}`,
});

const NAMED = {
  [PASSPHRASES.pubnet]: issuedBy(
    'GA5ZSEJYB37JRC5AVCIA5MOP4RHTM335X2KGX3IHOJAPP5RE34K4KZVN',
    'GDHU6WRG4IEQXM5NZ4BMPKOXHW76MZM4Y2IEMFDVXBSDP6SJY4ITNPP2',
  ),
  [PASSPHRASES.testnet]: issuedBy(
    'GBBD47IF6LWK7P7MDEVSCWR7DPUWV3NY3DTQEVFL4NAT4AQH3ZLLFLA5',
    'GB3Q6QDZYTHWT7E5PVS3W7FUT5GVAFC5KSZFFLPU25GO7VTC3NM2ZTVO',
  ),
  [PASSPHRASES.sandbox]: issuedBy(PRACTICE_ISSUER, PRACTICE_ISSUER),
};

/** Circle's assets on the network with this passphrase, by name. */
export const namedAssets = (passphrase: string): Readonly<Record<string, string>> => NAMED[passphrase] ?? {};

let names: Readonly<Record<string, string>> = {};

/**
 * While `parse` runs, which must not wait for anything, "USDC" and "EURC" are read as this network's. At any
 * other time they are no assets, so what is stored or signed always has its issuer.
 */
export function onNetwork<Result>(passphrase: string, parse: () => Result): Result {
  const outer = names;
  names = namedAssets(passphrase);
  try {
    return parse();
  } finally {
    names = outer;
  }
}

/** The one spelling of an asset, `XLM` or `CODE:ISSUER`, or null. Codes are case-sensitive. */
export function parseAsset(text: string): string | null {
  if (NATIVE.test(text)) return XLM;
  const named = names[text.toUpperCase()];
  if (named !== undefined) return named;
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
  'must be "XLM", "USDC", "EURC" or "CODE:ISSUER", with a code of 1 to 12 letters or digits and a G… issuer';

export const assetSchema = z
  .string()
  .trim()
  .describe('"XLM" or "CODE:ISSUER". A request may say "USDC" or "EURC" for Circle’s.')
  .transform((text, context) => {
    const asset = parseAsset(text);
    if (asset !== null) return asset;
    context.addIssue(ASSET_FORM);
    return z.NEVER;
  })
  .pipe(z.string());
