import { html as escapeAll } from 'hono/html';
import { reveal } from '../core/reveal.ts';

export type Html = ReturnType<typeof escapeAll>;
export type Content = Html | string | number | false | null | undefined | readonly Content[];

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
