import { atComma, atSentence, splitAt } from './clauses.ts';
import type { Term } from './mentions.ts';
import type { Order } from './orders.ts';

// A second sum for one payee may add a payment, or may correct, recall or confirm the first. Only a plain list adds.

const LIST_WORDS = new Set([
  ...'pay send transfer give make please to and then also plus again another too each twice times'.split(' '),
  ...'a an the these following of payment payments now today thanks with without'.split(' '),
]);
/** A bullet, or an item's number. */
const MARK = /^[\d&•–—-]*$/;
/** What follows it in its clause is free text. */
const LABEL = /^(?:for|memo|ref|reference|invoice)$/;

function isPlain(terms: readonly Term[]): boolean {
  if (terms.some(({ after }) => after.includes('?'))) return false;
  return splitAt(terms, atSentence, atComma).every((clause) => {
    const label = clause.findIndex(({ key, taken }) => !taken && LABEL.test(key));
    // In "for May I paid alice 5 XLM" the words before the sum are more than a label.
    const free = label > clause.findLastIndex(({ sum }) => sum) ? label : clause.length;
    return clause.slice(0, free).every(({ key, taken }) => taken || LIST_WORDS.has(key) || MARK.test(key));
  });
}

/** "not 49 XLM", "instead of 49 XLM" and "total 9 XLM" replace no sum. */
const LEAVES_STANDING = /^(?:not|of|than|total|totals|totalling|totaling)$/;

/** The orders that a later sum without a payee may replace: "Pay alice 49 XLM. Make it 4 XLM". */
function corrected(orders: readonly Order[], terms: readonly Term[], incidental: Set<Term['sum']>): Order[] {
  const bySum = new Map<Term['sum'], Order[]>();
  for (const order of orders) bySum.set(order.sum, [...(bySum.get(order.sum) ?? []), order]);
  const latest = new Map<string | null, Order[]>();
  return terms.flatMap(({ sum }, at) => {
    if (!sum) return [];
    const own = bySum.get(sum);
    if (own) latest.set(sum.asset, own);
    const stands = terms.slice(Math.max(0, at - 2), at).some(({ key }) => LEAVES_STANDING.test(key));
    return own || stands || incidental.has(sum) ? [] : (latest.get(sum.asset) ?? []);
  });
}

/** The orders that another sum puts in doubt. `orders` are in the instruction's order, forbidden ones too. */
export function contestedOrders(
  orders: readonly Order[],
  terms: readonly Term[],
  incidental: Set<Term['sum']>,
  isForbidden: (order: Order) => boolean,
): Set<Order> {
  const groups = new Map<string, Order[]>();
  for (const order of orders) {
    const key = JSON.stringify([order.payee.address, order.payee.memo, order.sum.asset]);
    // What is forbidden before anything is ordered takes nothing back.
    if (groups.has(key)) groups.get(key)?.push(order);
    else if (!isForbidden(order)) groups.set(key, [order]);
  }
  // The orders of a list share their terms, of which there may be thousands.
  const unclear = new Set([...new Set(orders.map((order) => order.terms))].filter((part) => !isPlain(part)));
  const rivals = [...groups.values()].filter(
    (group) => group.length > 1 && group.some((order) => unclear.has(order.terms)),
  );
  return new Set([...rivals.flat(), ...corrected(orders, terms, incidental)]);
}
