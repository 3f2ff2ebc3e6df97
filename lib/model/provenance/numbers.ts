import { adjoins, type Word } from './words.ts';

const ONES = 'one two three four five six seven eight nine'.split(' ');
const TEENS = 'ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen'.split(' ');
const TENS = 'twenty thirty forty fifty sixty seventy eighty ninety'.split(' ');

const BELOW_100 = new Map<string, number>([
  ...[...ONES, ...TEENS].map((word, at) => [word, at + 1] as const),
  ...TENS.flatMap((tens, at) =>
    ['', ...ONES].map((ones, more) => [`${tens} ${ones}`.trim(), 20 + 10 * at + more] as const),
  ),
]);
const SCALES = { thousand: 1000, hundred: 100 };

/** With those that are not read, so that "zero point five" is no number, rather than five. */
const NUMBER_WORDS = new Set([
  ...BELOW_100.keys(),
  ...Object.keys(SCALES),
  ...'zero point dot minus half quarter dozen million billion'.split(' '),
]);

/** "nine hundred and ninety nine thousand nine hundred and ninety nine" */
const MAX_WORDS = 11;

/** "a hundred and five" is 105. Null for anything that is not exactly a whole number below a million. */
export function spelledValue(text: string): number | null {
  for (const [scale, size] of Object.entries(SCALES)) {
    const [count = '', rest, surplus] = text.split(scale).map((part) => part.trim());
    if (rest === undefined) continue;
    const times = count === 'a' ? 1 : spelledValue(count);
    const more = rest === '' ? 0 : spelledValue(rest.replace(/^and /, ''));
    const whole = surplus === undefined && times !== null && more !== null;
    return whole && times < size && more < size ? times * size + more : null;
  }
  return BELOW_100.get(text) ?? null;
}

function isPartOfNumber(words: readonly Word[], at: number): boolean {
  const key = words[at]?.key ?? '';
  if (key === 'a') return Object.hasOwn(SCALES, words[at + 1]?.key ?? '') || words[at - 1]?.key === 'half';
  if (key === 'and') return /(?:hundred|thousand|illion)$/.test(words[at - 1]?.key ?? '');
  return key.split('-').every((part) => NUMBER_WORDS.has(part));
}

/** The number that is spelled out just before `words[end]`, and the index of its first word. */
export function spelledBefore(words: readonly Word[], end: number): { value: number; start: number } | null {
  let start = end;
  for (; end - start <= MAX_WORDS; start--) {
    const [left, right] = [words[start - 1], words[start]];
    if (!left || !right || !adjoins(left, right) || !isPartOfNumber(words, start - 1)) break;
  }
  const keys = words.slice(start, end).map(({ key }) => key);
  const value = spelledValue(keys.join(' ').replaceAll('-', ' '));
  return value === null ? null : { value, start };
}
