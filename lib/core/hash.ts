import { hash } from 'node:crypto';

/** JSON with sorted keys, no spaces and no undefined members, so that equal values hash alike. */
export function canonicalJson(value: unknown): string {
  if (typeof value !== 'object' || value === null) return JSON.stringify(value);
  if (Array.isArray(value)) return `[${value.map(canonicalJson).join(',')}]`;
  const members = Object.entries(value)
    .filter(([, member]) => member !== undefined)
    .toSorted(([a], [b]) => (a < b ? -1 : 1))
    .map(([key, member]) => `${JSON.stringify(key)}:${canonicalJson(member)}`);
  return `{${members.join(',')}}`;
}

export const sha256 = (text: string): string => hash('sha256', text);

/** The label keeps a hash made for one purpose from passing for another. */
export const hashOf = (label: string, value: unknown): string => sha256(`${label}\n${canonicalJson(value)}`);
