import type { Term } from './mentions.ts';

export type Break = (term: Term, next: Term) => boolean;

const CONJUNCTION = /^(?:and|then|but|or|also|plus|&)$/;

export const atSentence: Break = ({ after, endsLine }) => endsLine || /[.;!?]/.test(after);
export const atConjunction: Break = (_, { key }) => CONJUNCTION.test(key);
export const atComma: Break = ({ after }) => after.includes(',');

export function splitAt(terms: readonly Term[], ...breaks: Break[]): Term[][] {
  const parts: Term[][] = [];
  for (const [at, term] of terms.entries()) {
    const previous = terms[at - 1];
    if (!previous || (!previous.continues && breaks.some((isBreak) => isBreak(previous, term))))
      parts.push([]);
    parts.at(-1)?.push(term);
  }
  return parts;
}

const NEGATION =
  /^(?:not|never|nothing|none|neither|nor|cannot|dont|\w+n['’]t|except|instead|cancel|stop|skip|reject|refuse|ignore)$/;

/** "No memo", "invoice no 7", "no later than" and "don't forget" forbid no payment. */
function negates({ key, taken }: Term, next: Term | undefined): boolean {
  if (taken || (/^(?:later|forget)$/.test(next?.key ?? '') && /^(?:no|not|dont|don['’]t)$/.test(key)))
    return false;
  return NEGATION.test(key) || (key === 'no' && next !== undefined && !/^memo$|\d/.test(next.key));
}

/** The terms of every clause such as "do not pay bob 40 XLM". */
export const negatedTerms = (terms: readonly Term[]): Set<Term> =>
  new Set(
    splitAt(terms, atSentence, atConjunction, atComma)
      .filter((clause) => clause.some((term, at) => negates(term, clause[at + 1])))
      .flat(),
  );

const ABOUT_PAYING = /^(?:pay|send|transfer|give|amount|total|sum|price|owes?|due|it['’]s|make)$/;
const FRACTION = /^(?:half|thirds?|quarters?|percent|part|some|.*%)$/;

/** Sums that are mentioned, and not asked for: "…; I have 100 XLM", "half of 40 XLM". */
export function incidentalSums(terms: readonly Term[]): Set<Term['sum']> {
  const sums = splitAt(terms, atSentence, atConjunction, atComma).flatMap((clause) => {
    const asks = clause.some(({ payee, key }) => payee ?? ABOUT_PAYING.test(key));
    const leads = (at: number): boolean => at === 0 || (at === 1 && CONJUNCTION.test(clause[0]?.key ?? ''));
    const isShared = (at: number): boolean =>
      clause[at - 1]?.key === 'of' && FRACTION.test(clause[at - 2]?.key ?? '');
    return clause.flatMap(({ sum }, at) => (sum && (isShared(at) || !(asks || leads(at))) ? sum : []));
  });
  return new Set(sums);
}
