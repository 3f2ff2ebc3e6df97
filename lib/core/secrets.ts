import { wordlist } from '@scure/bip39/wordlists/english.js';
import {
  SECRET_FIELD_NAME,
  SECRET_KEY_CANDIDATE,
  SECRET_KEY_LENGTH,
  SECRET_PATTERNS,
  SEED_PHRASE_WORDS,
} from './patterns.ts';

const SEED_WORDS = new Set(wordlist);
export const REDACTED = '[redacted]';
const MAX_PATH_LENGTH = 200;

type Span = [start: number, end: number];

function seedPhrases(text: string): Span[] {
  const spans: Span[] = [];
  let run = 0;
  let start = 0;
  for (const { 0: word, index } of text.matchAll(/[a-z]+/gi)) {
    run = SEED_WORDS.has(word.toLowerCase()) ? run + 1 : 0;
    if (run === 1) start = index;
    if (run >= SEED_PHRASE_WORDS) spans.push([start, index + word.length]);
  }
  return spans;
}

const CRC_OF_FIVE_BITS = Uint16Array.from({ length: 32 }, (_, bits) => {
  let crc = bits << 11;
  for (let step = 0; step < 5; step++) crc = (crc << 1) ^ (crc & 0x8000 ? 0x1021 : 0);
  return crc;
});

/** In either letter case. */
function base32At(text: string, index: number): number {
  const code = text.charCodeAt(index);
  return code < 65 ? code - 24 : (code & 31) - 1;
}

/**
 * Whether the 56 base32 digits at `start` end in their own CRC16-XModem. The SDK's check throws inside
 * on each miss, which is too slow for text with a candidate at every other character.
 */
function hasKeyChecksum(text: string, start: number): boolean {
  const tailStart = start + SECRET_KEY_LENGTH - 3;
  let crc = 0;
  // A zero bit in front changes no CRC and makes the 264 checked bits whole groups of five.
  let carry = 0;
  for (let index = start; index < tailStart; index++) {
    const digit = base32At(text, index);
    crc = ((crc << 5) & 0xffff) ^ (CRC_OF_FIVE_BITS[(crc >> 11) ^ (carry << 4) ^ (digit >> 1)] ?? 0);
    carry = digit & 1;
  }
  let tail = carry;
  for (let index = tailStart; index < tailStart + 3; index++) tail = (tail << 5) | base32At(text, index);
  return crc === (((tail & 0xff) << 8) | (tail >> 8));
}

function secretSpans(text: string, morePatterns: readonly RegExp[]): Span[] {
  const suspect = WORTH_SEARCHING.test(text);
  const spans = suspect ? seedPhrases(text) : [];
  for (const pattern of suspect ? [...SECRET_PATTERNS, ...morePatterns] : morePatterns) {
    for (const { 0: match, index } of text.matchAll(pattern)) spans.push([index, index + match.length]);
  }
  for (const { index } of suspect ? text.matchAll(SECRET_KEY_CANDIDATE) : []) {
    if (hasKeyChecksum(text, index)) spans.push([index, index + SECRET_KEY_LENGTH]);
  }
  return spans;
}

// Most strings are ids, statuses and amounts; one combined look spares them the full search.
const WORTH_SEARCHING = new RegExp(
  [...SECRET_PATTERNS, SECRET_KEY_CANDIDATE].map(({ source }) => source).join('|') +
    `|(?:(?<![a-z])[a-z]{3,8}[^a-z]+){${SEED_PHRASE_WORDS - 1}}`,
  'i',
);

export const holdsSecretOr = (text: string, morePatterns: readonly RegExp[]): boolean =>
  secretSpans(text, morePatterns).length > 0;

export const holdsSecret = (text: string): boolean => holdsSecretOr(text, []);

/** All matches are found before any is replaced, so that removing one cannot hide part of another. */
export function redactSecretsAnd(text: string, morePatterns: readonly RegExp[]): string {
  const spans = secretSpans(text, morePatterns);
  if (spans.length === 0) return text;
  let clean = '';
  let position = 0;
  for (const [start, end] of spans.toSorted((a, b) => a[0] - b[0])) {
    if (start >= position) clean += text.slice(position, start) + REDACTED;
    position = Math.max(position, end);
  }
  clean += text.slice(position);
  return holdsSecretOr(clean, morePatterns) ? REDACTED : clean;
}

/** The result never holds a secret, so text from outside cannot make a record fail. */
export const redactSecrets = (text: string): string => redactSecretsAnd(text, []);

/** The path of a field that is named like a secret or holds one, or null. */
export function findSecret(root: unknown, rootPath = ''): string | null {
  // A list in place of recursion: a request body can nest deeper than the call stack.
  const pending: [unknown, string][] = [[root, rootPath]];
  const seen = new Set<object>();
  for (const [value, path] of pending) {
    if (typeof value === 'string' && holdsSecret(value)) return path || 'the text';
    if (typeof value !== 'object' || value === null || seen.has(value)) continue;
    seen.add(value);
    if (Array.isArray(value)) {
      // An index is no secret, and nor is a number. A body may hold a million of them.
      const mayHold = (child: unknown): boolean => typeof child === 'string' || typeof child === 'object';
      value.forEach((child: unknown, index) => {
        if (child && mayHold(child))
          pending.push([child, path.length > MAX_PATH_LENGTH ? path : `${path && `${path}.`}${index}`]);
      });
      continue;
    }
    for (const [key, child] of Object.entries(value)) {
      if (holdsSecret(key)) return `a field name${path && ` in ${path}`}`;
      const childPath =
        path.length > MAX_PATH_LENGTH ? path : `${path && `${path}.`}${key.slice(0, MAX_PATH_LENGTH)}`;
      if (SECRET_FIELD_NAME.test(key)) return childPath;
      pending.push([child, childPath]);
    }
  }
  return null;
}

export function assertNoSecrets(value: unknown): void {
  const path = findSecret(value);
  if (path !== null) throw new Error(`Refused to record what looks like a secret, in ${path}.`);
}
