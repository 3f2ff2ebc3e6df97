import { canonicalJson } from '../core/hash.ts';

/** One line for each setting and each member of a list. A list's order decides nothing. */
function settings(value: unknown, path: string): string[] {
  if (Array.isArray(value)) return value.map((member) => `${path}: ${canonicalJson(member)}`);
  if (typeof value !== 'object' || value === null)
    return value === undefined ? [] : [`${path}: ${JSON.stringify(value)}`];
  return Object.entries(value).flatMap(([key, member]) => settings(member, path ? `${path}.${key}` : key));
}

export interface Difference {
  removed: string[];
  added: string[];
}

export function difference(before: object, after: object): Difference {
  const old = new Set(settings(before, ''));
  const next = new Set(settings(after, ''));
  return {
    removed: [...old].filter((line) => !next.has(line)),
    added: [...next].filter((line) => !old.has(line)),
  };
}

const pathOf = (line: string): string => line.slice(2, line.indexOf(': '));

export const differenceLines = ({ removed, added }: Difference): string[] =>
  [...removed.map((line) => `- ${line}`), ...added.map((line) => `+ ${line}`)].toSorted(
    (a, b) => Number(pathOf(a) > pathOf(b)) - Number(pathOf(a) < pathOf(b)),
  );

export const changedLines = (before: object, after: object): string[] =>
  differenceLines(difference(before, after));
