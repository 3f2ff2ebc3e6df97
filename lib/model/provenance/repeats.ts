import { MAX_COUNT } from '../../core/patterns.ts';
import type { Term } from './mentions.ts';
import { spelledValue } from './numbers.ts';
import { adjoins } from './words.ts';

// The words that make one sum stand for several payments.

const countOf = (term: Term | undefined): number | null =>
  term && !term.taken ? (/^[1-9]\d?$/.test(term.key) ? Number(term.key) : spelledValue(term.key)) : null;

/** "twice a month" and "each week" say when, not how many. */
function standsAlone(terms: readonly Term[], at: number): boolean {
  const [term, next] = [terms[at], terms[at + 1]];
  return (
    !term || !next || !adjoins(term, next) || !!next.taken || /^(?:to|for|with|memo|please)$/.test(next.key)
  );
}

function timesAt(terms: readonly Term[], at: number): number | null {
  const [before, term, next] = [terms[at - 1], terms[at], terms[at + 1]];
  if (next?.key === 'payments' && terms[at + 2]?.key === 'of' && terms[at + 3]?.sum) return countOf(term);
  if (!before?.taken || term?.taken) return null;
  if (term?.key === 'twice') return standsAlone(terms, at) ? 2 : null;
  return next?.key === 'times' && standsAlone(terms, at + 1) ? countOf(term) : null;
}

/** How often one order is to be paid: "alice 5 XLM twice", "… 3 times", "two payments of 5 XLM". */
export function timesOf(terms: readonly Term[]): number {
  const [times = 1] = terms.flatMap((_, at) => timesAt(terms, at) ?? []);
  return Math.min(times, MAX_COUNT.proposals);
}

/** "alice and bob 5 XLM each", "5 XLM to each of alice and bob": the payees are one unbroken list. */
export function paysEach(terms: readonly Term[]): boolean {
  const list = terms.slice(
    terms.findIndex(({ payee }) => payee),
    terms.findLastIndex(({ payee }) => payee),
  );
  const isEach = (term: Term, at: number): boolean =>
    !term.taken &&
    term.key === 'each' &&
    (terms[at + 1]?.key === 'of'
      ? terms[at + 2] === list[0]
      : !!terms[at - 1]?.taken && standsAlone(terms, at));
  return (
    list.every(({ taken, sum, key }) => !sum && (taken || /^(?:and|&)$/.test(key))) && terms.some(isEach)
  );
}
