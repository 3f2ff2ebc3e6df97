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

/** A character more cuts chance matches 32 times. Six are all that a shortened address shows of its own. */
const matchFor = (pairs: number): number =>
  SUSPICIOUS_MATCH + Number(pairs > 25_000) + Number(pairs > 800_000);

/**
 * For each address that resembles one of `known`, that one, in time linear in both. Among many, more must match,
 * or chance would bury a forgery in warnings.
 */
export function findLookalikes(addresses: string[], known: string[]): Map<string, string> {
  const match = matchFor(addresses.length * known.length);
  const endsOf = (address: string): string[] =>
    Array.from({ length: match + 1 }, (_, start) => {
      const head = address.slice(0, start === 0 ? 1 : FREE_CHARACTERS + start);
      return `${head}…${address.slice(address.length - match + start)}`;
    });
  // Two of each are enough, as one may be the address itself.
  const byEnds = new Map<string, string[]>();
  for (const address of new Set(known))
    for (const ends of endsOf(address)) byEnds.set(ends, [...(byEnds.get(ends) ?? []), address].slice(0, 2));
  return new Map(
    addresses.flatMap((address) => {
      const original = endsOf(address)
        .flatMap((ends) => byEnds.get(ends) ?? [])
        .find((each) => each !== address);
      return original ? [[address, original]] : [];
    }),
  );
}

const CONFUSABLE: Record<string, string> = { '0': 'O', '1': 'I', L: 'I', '5': 'S', '8': 'B', '2': 'Z' };

const skeleton = (asset: string): string =>
  splitAsset(asset)
    .code.toUpperCase()
    .replace(/[01L582]/g, (character) => CONFUSABLE[character] ?? character);

/** Anyone can issue "USDC", "U5DC" or even "XLM". Only the native asset cannot be the copy. */
export const assetImitates = (asset: string, known: string): boolean =>
  asset !== XLM && asset !== known && skeleton(asset) === skeleton(known);
