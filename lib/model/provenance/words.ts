import { parseAmount } from '../../core/amount.ts';
import { normalise } from '../guard/filter.ts';

/** What lies between white space, less the punctuation around it. "INV-5" and "5.50" are one word each. */
export interface Word {
  text: string;
  /** For comparing without regard to letter case. */
  key: string;
  /** Where `text` starts. */
  start: number;
  before: string;
  after: string;
  endsLine: boolean;
}

const CHUNK = /\bmemo[:=](?=\S)|\S+/gi;
const LEADING = /^["'“‘«(`*@]{0,4}/;
const TRAILING = /["'”’»)`*.,;:=!?]{0,6}$/;
const LINE_END = /[^\S\n]*\n/y;

export const fold = (text: string): string => normalise(text).toLowerCase();

export function splitWords(text: string): Word[] {
  return Array.from(text.matchAll(CHUNK), ({ 0: chunk, index }) => {
    const before = LEADING.exec(chunk)?.[0] ?? '';
    const rest = chunk.slice(before.length);
    const after = TRAILING.exec(rest)?.[0] ?? '';
    const word = rest.slice(0, rest.length - after.length);
    LINE_END.lastIndex = index + chunk.length;
    return {
      text: word,
      key: fold(word),
      start: index + before.length,
      before,
      after,
      endsLine: LINE_END.test(text),
    };
  });
}

export const adjoins = (left: Word, right: Word): boolean =>
  left.after === '' && right.before === '' && !left.endsLine;

const GROUPED = /^[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?$/;

/** "1,500" is fifteen hundred. "1,5", "5k", "-5" and "$5" are no amount. */
export const amountOf = ({ text }: Pick<Word, 'text'>): bigint | null =>
  parseAmount(GROUPED.test(text) ? text.replaceAll(',', '') : text);

export const hasWord = (words: readonly Word[], pattern: RegExp): boolean =>
  words.some(({ key }) => pattern.test(key));
