import { type Memo, sameMemo } from '../../core/memo.ts';
import { isAddress } from '../../core/address.ts';
import { splitWords, type Word } from './words.ts';

export interface Payee {
  address: string;
  name?: string | undefined;
  memo?: Memo | undefined;
  /** The owner's waiver: by asset, how much one reply may pay this payee on the word of outside text. */
  trustedUpTo?: Readonly<Record<string, string>> | undefined;
}

export interface Directory {
  /** The payee whose name or address starts at `at`, and how many words it takes. The longest name wins. */
  mentionAt(words: readonly Word[], at: number): { payee: Payee; length: number } | null;
  /** Null for a name that no payee has, or that several have. */
  resolve(destination: string, memo: Memo | undefined): Payee | null;
}

const keyOf = (words: readonly Word[]): string => words.map(({ key }) => key).join(' ');

export const samePayee = (a: Payee, b: Payee): boolean => a.address === b.address && sameMemo(a.memo, b.memo);

export function createDirectory(payees: readonly Payee[]): Directory {
  const byName = new Map<string, Payee | null>();
  const byAddress = new Map<string, Payee[]>();
  const beginnings = new Set<string>();
  for (const payee of payees) {
    if (!byAddress.has(payee.address)) byAddress.set(payee.address, []);
    byAddress.get(payee.address)?.push(payee);
    const words = splitWords(payee.name ?? '');
    const key = keyOf(words);
    if (key !== '') byName.set(key, byName.has(key) ? null : payee);
    for (let length = 1; length < words.length; length++) beginnings.add(keyOf(words.slice(0, length)));
  }

  /** An exchange's address can be several payees, which only the memo tells apart. */
  function atAddress(address: string, memo: Memo | undefined): Payee {
    const sharing = byAddress.get(address) ?? [];
    return (
      (sharing.length === 1 ? sharing[0] : sharing.find((payee) => sameMemo(payee.memo, memo))) ?? { address }
    );
  }

  return {
    mentionAt(words, at) {
      const text = words[at]?.text ?? '';
      if (isAddress(text)) return { payee: atAddress(text, undefined), length: 1 };
      let longest = null;
      for (let length = 1; at + length <= words.length; length++) {
        const key = keyOf(words.slice(at, at + length));
        const name = byName.has(key) ? key : key.replace(/['’]s$/, '');
        const payee = byName.get(name);
        if (payee !== undefined) longest = payee && { payee, length };
        if (!beginnings.has(key)) break;
      }
      return longest;
    },
    resolve: (destination, memo) =>
      isAddress(destination)
        ? atAddress(destination, memo)
        : (byName.get(keyOf(splitWords(destination))) ?? null),
  };
}
