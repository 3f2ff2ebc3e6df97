import { html as escapeAll } from 'hono/html';
import { HIDDEN_CHARACTERS } from '../core/patterns.ts';

export type Html = ReturnType<typeof escapeAll>;
export type Content = Html | string | number | false | null | undefined | readonly Content[];

const codePoint = (character: string): string =>
  `⟨U+${(character.codePointAt(0) ?? 0).toString(16).toUpperCase().padStart(4, '0')}⟩`;

/** Spells out what would be invisible, reorder its neighbours or drive a terminal: `⟨U+202E⟩`. */
export const reveal = (text: string): string =>
  text
    .replaceAll('\r\n', '\n')
    .replace(HIDDEN_CHARACTERS, codePoint)
    .replace(/[\u2028\u2029]/g, codePoint);

function revealIn(value: Content): Content {
  if (typeof value === 'string') return reveal(value);
  return Array.isArray(value) ? value.map(revealIn) : value;
}

/** The only way that text enters a page: every string is escaped and revealed, whoever wrote it. */
export const html = (strings: TemplateStringsArray, ...values: Content[]): Html =>
  escapeAll(strings, ...values.map(revealIn));

/** Someone else's words within ours. Right-to-left script in them cannot move the text around them. */
export const words = (text: string): Html => html`<bdi>${text}</bdi>`;

/** For the page's script, which needs the exact characters. */
export const scriptData = (value: unknown): string => encodeURIComponent(JSON.stringify(value));
