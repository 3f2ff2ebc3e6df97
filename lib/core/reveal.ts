import { HIDDEN_CHARACTERS } from './patterns.ts';

const codePoint = (character: string): string =>
  `⟨U+${(character.codePointAt(0) ?? 0).toString(16).toUpperCase().padStart(4, '0')}⟩`;

/** Spells out what would be invisible, reorder its neighbours or drive a terminal: `⟨U+202E⟩`. */
export const reveal = (text: string): string =>
  text
    .replaceAll('\r\n', '\n')
    .replace(HIDDEN_CHARACTERS, codePoint)
    .replace(/[\u2028\u2029]/g, codePoint);
