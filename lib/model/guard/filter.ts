import { CONTROL_TOKEN, HIDDEN_CHARACTERS, MAX_LENGTH, SURPLUS_MARKS } from '../../core/patterns.ts';
import { stripTokens } from './strip.ts';

export interface Filtered {
  text: string;
  /** Control tokens removed. */
  tokens: number;
  cut: boolean;
  /** A token outlived the strip, so the whole text was dropped. */
  withheld: boolean;
}

export const scrub = (text: string): string => text.replace(HIDDEN_CHARACTERS, '');

export const normalise = (text: string): string =>
  scrub(scrub(text).replace(SURPLUS_MARKS, '$1').normalize('NFKC'));

/** Never leaves half a surrogate pair at the end. */
export const cutAt = (text: string, length: number): string =>
  text.slice(0, (text.codePointAt(length - 1) ?? 0) > 0xffff ? length - 1 : length);

/** The strip comes last, because each transform can put a token together. */
export function filterText(raw: string, maxLength: number = MAX_LENGTH.untrustedText): Filtered {
  // Normalising can make a text eighteen times longer, hence the second cut.
  const normalised = normalise(cutAt(raw, maxLength));
  const { text, tokens } = stripTokens(cutAt(normalised, maxLength));
  const withheld = CONTROL_TOKEN.test(text);
  const cut = raw.length > maxLength || normalised.length > maxLength;
  return { text: withheld ? '' : text, tokens, cut, withheld };
}
