import { STROOPS_PER_UNIT } from '../../core/amount.ts';
import { parseAsset, splitAsset, XLM } from '../../core/asset.ts';
import { spelledBefore } from './numbers.ts';
import type { Directory, Payee } from './payees.ts';
import { adjoins, amountOf, type Word } from './words.ts';

/** A word of the instruction, with what it names. A mention sits on its first word. */
export interface Term extends Word {
  payee?: Payee;
  asset?: string;
  /** A number counts as an amount only beside its asset, which rules out dates and invoice numbers. */
  sum?: { stroops: bigint; asset: string | null };
  /** Part of a payee's name or of a sum, and so not free to be a memo. */
  taken?: boolean;
  /** The payee's name, or the number, goes on in the next word. */
  continues?: boolean;
}

/** A bare code names an asset only if the policy allows just one with that code; else its entry is null. */
function assetsByCode(allowedAssets: readonly string[]): Map<string, string | null> {
  const byCode = new Map<string, string | null>();
  for (const asset of new Set(allowedAssets)) {
    const code = splitAsset(asset).code.toLowerCase();
    byCode.set(code, byCode.has(code) ? null : asset);
  }
  for (const word of ['xlm', 'lumen', 'lumens']) byCode.set(word, XLM);
  return byCode;
}

/** The "500" of "1 500". */
const isDigitGroup = (previous: Word | undefined, word: Word): boolean =>
  previous !== undefined &&
  adjoins(previous, word) &&
  /^\d{1,3}$/.test(previous.text) &&
  /^\d{3}(?!\d)/.test(word.text);

/** Where the amount for the asset at `at` stands: "5 XLM", or else "XLM 5" with nothing like "days" to follow. */
function amountBeside(terms: readonly Term[], at: number, asset: Term): Term | undefined {
  const [left, right, beyond] = [terms[at - 1], terms[at + 1], terms[at + 2]];
  if (left && !left.taken && adjoins(left, asset) && /^\W?\d/.test(left.text)) {
    return isDigitGroup(terms[at - 2], left) ? undefined : left;
  }
  if (!right || !adjoins(asset, right) || left?.key === 'in') return undefined;
  return !beyond || !adjoins(right, beyond) || /^(?:to|for|and|with|memo)$/.test(beyond.key)
    ? right
    : undefined;
}

/** The amount that goes with the asset at `at`, and the words that give it. */
function numberFor(terms: Term[], at: number, asset: Term): { stroops: bigint | null; words: Term[] } {
  const spelled = spelledBefore(terms, at);
  if (spelled)
    return { stroops: BigInt(spelled.value) * STROOPS_PER_UNIT, words: terms.slice(spelled.start, at) };
  const number = amountBeside(terms, at, asset);
  return number ? { stroops: amountOf(number), words: [number] } : { stroops: null, words: [] };
}

/** "5XLM" */
const JOINED = /^([\d.,]+)([a-z][a-z\d]*)$/i;

function markSum(terms: Term[], at: number, term: Term, byCode: Map<string, string | null>): void {
  const apart = term.text.includes(':') ? (parseAsset(term.text) ?? undefined) : byCode.get(term.key);
  const [, digits = '', code = ''] = JOINED.exec(term.text) ?? [];
  const asset = apart === undefined ? byCode.get(code.toLowerCase()) : apart;
  if (asset === undefined) return;
  if (asset !== null) term.asset = asset;
  const { stroops, words } =
    apart === undefined
      ? { stroops: isDigitGroup(terms[at - 1], term) ? null : amountOf({ text: digits }), words: [term] }
      : numberFor(terms, at, term);
  if (stroops === null || !words[0]) return;
  words[0].sum = { stroops, asset };
  for (const word of [...words, term]) word.taken = true;
  for (const word of words.slice(0, -1)) word.continues = true;
}

export function findMentions(
  words: readonly Word[],
  directory: Directory,
  allowedAssets: readonly string[],
): Term[] {
  const terms: Term[] = words.map((word) => ({ ...word }));
  const byCode = assetsByCode(allowedAssets);
  for (const [at, term] of terms.entries()) markSum(terms, at, term, byCode);
  for (const [at, term] of terms.entries()) {
    const mention = term.taken ? null : directory.mentionAt(terms, at);
    const name = terms.slice(at, at + (mention?.length ?? 0));
    if (!mention || name.some(({ taken }) => taken)) continue;
    term.payee = mention.payee;
    for (const part of name) {
      part.taken = true;
      part.continues = part !== name.at(-1);
      // The full stop of "Acme Inc." ends no sentence.
      if (mention.payee.name?.endsWith(part.text + part.after)) part.after = '';
    }
  }
  return terms;
}
