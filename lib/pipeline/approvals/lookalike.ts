import { splitAsset, XLM } from '../../core/asset.ts';

/** An address's first character is its type and its second has four values, so they cost a forger nothing. */
const FREE_CHARACTERS = 2;

/** Two unrelated addresses share this many end characters about once in 250,000 pairs. */
const SUSPICIOUS_MATCH = 4;

function sharedRun(a: string, b: string, from: number, step: 1 | -1): number {
  let length = 0;
  while (length < a.length && a.at(from + length * step) === b.at(from + length * step)) length++;
  return length;
}

/** People check an address by its ends, so a forger grinds keys until the ends match a real payee's. */
function sameEnds(a: string, b: string): boolean {
  const start = Math.max(0, sharedRun(a, b, 0, 1) - FREE_CHARACTERS);
  return start + sharedRun(a, b, -1, -1) >= SUSPICIOUS_MATCH;
}

/** Other customers of one exchange have `M…` addresses that start alike, and count too: they are other people. */
export function addressesLookAlike(a: string, b: string): boolean {
  return a !== b && a[0] === b[0] && sameEnds(a, b);
}

const CONFUSABLE: Record<string, string> = { '0': 'O', '1': 'I', L: 'I', '5': 'S', '8': 'B', '2': 'Z' };

const skeleton = (asset: string): string =>
  splitAsset(asset)
    .code.toUpperCase()
    .replace(/[01L582]/g, (character) => CONFUSABLE[character] ?? character);

/** Anyone can issue "USDC", "U5DC" or even "XLM". Only the native asset cannot be the copy. */
export const assetImitates = (asset: string, known: string): boolean =>
  asset !== XLM && asset !== known && skeleton(asset) === skeleton(known);
