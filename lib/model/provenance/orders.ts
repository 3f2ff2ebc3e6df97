import { atComma, atConjunction, atSentence, type Break, splitAt } from './clauses.ts';
import type { Term } from './mentions.ts';
import { type Payee, samePayee } from './payees.ts';
import { paysEach } from './repeats.ts';

/** One payment that the instruction spells out: a payee, its sum, and the words around them. */
export interface Order {
  payee: Payee;
  sum: NonNullable<Term['sum']>;
  terms: Term[];
}

const isMention = ({ payee, sum }: Term): boolean => payee !== undefined || sum !== undefined;

function soleOrder(terms: Term[]): Order | null {
  const [payee, ...otherPayees] = terms.flatMap((term) => term.payee ?? []);
  const [sum, ...otherSums] = terms.flatMap((term) => term.sum ?? []);
  const sole =
    payee && sum && otherSums.length === 0 && otherPayees.every((other) => samePayee(other, payee));
  return sole ? { payee, sum, terms } : null;
}

/** One sum for each payee of a list, or each of one payee's sums in "alice 5 XLM and 3 USDC". */
function listedOrders(terms: Term[]): Order[] {
  const payees = terms.flatMap((term) => term.payee ?? []);
  const sums = terms.flatMap((term) => term.sum ?? []);
  const between = terms.slice(
    terms.findIndex(({ sum }) => sum),
    terms.findLastIndex(({ sum }) => sum),
  );
  const listed =
    sums.length === 1
      ? paysEach(terms)
      : payees.length === 1 &&
        new Set(sums.map(({ asset }) => asset)).size === sums.length &&
        between.every(({ taken, payee, key }) => !payee && (taken || /^(?:and|plus|&)$/.test(key)));
  const distinct = new Map(payees.map((payee) => [JSON.stringify([payee.address, payee.memo]), payee]));
  return listed ? [...distinct.values()].flatMap((payee) => sums.map((sum) => ({ payee, sum, terms }))) : [];
}

/** A part without a payee or a sum, such as "memo 42", belongs to the part before it. */
function joinPlainParts(parts: Term[][]): Term[][] {
  const groups: Term[][][] = [[]];
  let mentioned = false;
  for (const part of parts) {
    if (part.some(isMention)) {
      if (mentioned) groups.push([]);
      mentioned = true;
    }
    groups.at(-1)?.push(part);
  }
  return groups.map((group) => group.flat());
}

/** "alice 5 XLM bob 40 XLM", with no punctuation to go by: the mentions must pair off exactly. */
function alternatingOrders(terms: Term[]): Order[] {
  const mentions = terms.filter(isMention);
  const starts = new Set(mentions.filter((_, at) => at > 0 && at % 2 === 0));
  const alternate = mentions.every((term, at) => at === 0 || !term.sum !== !mentions[at - 1]?.sum);
  if (!alternate || mentions.length % 2 !== 0) return [];
  return splitAt(terms, (_, next) => starts.has(next)).flatMap((part) => soleOrder(part) ?? []);
}

/** In "pay alice 5 XLM for hosting", a payee named "hosting" is only the reason. */
function withoutReasons(terms: Term[]): Term[] {
  return terms.filter(({ payee }, at) => !payee || terms[at - 1]?.key !== 'for');
}

/** Splits the instruction ever finer until each part has one payee and one sum. What stays unclear orders nothing. */
export function findOrders(terms: Term[], breaks: Break[] = [atSentence, atConjunction, atComma]): Order[] {
  const sole = soleOrder(terms);
  const listed = sole ? [sole] : listedOrders(terms);
  if (listed.length > 0) return listed;
  const [coarsest, ...finer] = breaks;
  if (!coarsest) {
    const order = soleOrder(withoutReasons(terms));
    return order ? [order] : alternatingOrders(terms);
  }
  const parts = joinPlainParts(splitAt(terms, coarsest));
  const has = (part: Term[], kind: 'payee' | 'sum'): boolean => part.some((term) => term[kind] !== undefined);
  // "alice and bob 5 XLM and 40 XLM": a payee and a sum are both left over, so the split paired wrongly.
  const strayPayee = parts.some((part) => has(part, 'payee') && !has(part, 'sum'));
  const straySum = parts.some((part) => has(part, 'sum') && !has(part, 'payee'));
  return strayPayee && straySum ? [] : parts.flatMap((part) => findOrders(part, finer));
}
