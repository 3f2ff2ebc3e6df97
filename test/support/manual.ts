import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));

export const filesIn = (folder, ending) =>
  readdirSync(join(ROOT, folder), { recursive: true })
    .filter((name) => name.endsWith(ending))
    .map((name) => join(folder, name));

const BESIDE_CODE = [
  'contracts/README.md',
  'examples/README.md',
  'infra/README.md',
  ...filesIn('lib', '.md'),
  ...filesIn('test', '.md'),
];

export const PAGES = ['README.md', 'CONTRIBUTING.md', ...filesIn('docs', '.md'), ...BESIDE_CODE];

export const read = (path) => readFileSync(join(ROOT, path), 'utf8');

const FENCE = /^( *)```(\w*)\n([^]*?)\n\1```$/gm;

/** A block inside a list loses that list's indent. */
export const blocksOf = (page) =>
  [...read(page).matchAll(FENCE)].map(([, indent, language, text]) => ({
    language,
    text: text.replace(new RegExp(`^${indent}`, 'gm'), ''),
  }));

export const proseOf = (page) => read(page).replace(FENCE, '');

export const spansIn = (prose) =>
  [...prose.matchAll(/`([^`]+)`/g)].map(([, span]) => span.replace(/\s+/g, ' '));

export const sectionOf = (page, heading) =>
  proseOf(page)
    .split(/^#+ /m)
    .find((section) => section.startsWith(`${heading}\n`));

const isRule = (line) => line?.startsWith('| -');

/** The cells of each row below a table's header. */
export const rowsIn = (prose) =>
  prose
    .split('\n')
    .filter((line, index, lines) => line.startsWith('|') && !isRule(line) && !isRule(lines[index + 1]))
    .map((line) => line.split(/(?<!\\)\|/).slice(1, -1));
