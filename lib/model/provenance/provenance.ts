import { toStroops } from '../../core/amount.ts';
import { splitAsset } from '../../core/asset.ts';
import { sameMemo } from '../../core/memo.ts';
import type { ClassicRequest } from '../../kinds/schema.ts';
import { scrub } from '../guard/filter.ts';
import type { ContextItem } from '../messages.ts';
import { atConjunction, atSentence, incidentalSums, negatedTerms, splitAt } from './clauses.ts';
import { findMentions, type Term } from './mentions.ts';
import { findOrders } from './orders.ts';
import { createDirectory, type Payee } from './payees.ts';
import { type Payment, type PaymentField, type Reading, unnamedInPayment } from './payments.ts';
import { timesOf } from './repeats.ts';
import { contestedOrders } from './rivals.ts';
import { indexSources, type Origin, type Sources } from './sources.ts';
import { type TrustlineField, unnamedInTrustline } from './trustlines.ts';
import { splitWords } from './words.ts';

export interface UntrustedValue extends Origin {
  field: PaymentField | TrustlineField;
}

export interface ProvenanceInput {
  /** As stored, never as the planner repeats it. */
  instruction: string;
  context: readonly ContextItem[];
  /** All of one reply's proposals, in order. */
  proposals: readonly ClassicRequest[];
  payees: readonly Payee[];
  allowedAssets: readonly string[];
}

function originOf(
  field: UntrustedValue['field'],
  intent: ClassicRequest,
  payee: Payee | null,
  sources: Sources,
): Origin {
  if (field === 'asset') return sources.ofText(intent.asset, splitAsset(intent.asset).code);
  if (intent.type === 'trustline') {
    return field === 'limit' && intent.limit
      ? sources.ofAmount(intent.limit)
      : sources.ofText('trustline', 'trust');
  }
  if (field === 'amount') return sources.ofAmount(intent.amount);
  if (field === 'memo') return sources.ofText((intent.memo ?? payee?.memo)?.value);
  if (field === 'createAccount') return sources.ofText('createAccount', 'create');
  return sources.ofText(intent.destination, payee?.name, payee?.address);
}

/** A waiver is one sum for the whole reply, so that ten proposals cannot each draw it. */
function createWaivers(): (payment: Payment, payee: Payee | null) => boolean {
  const drawn = new Map<string, bigint>();
  return ({ asset, amount, memo }, payee) => {
    const limit = payee?.trustedUpTo?.[asset];
    if (!payee || limit === undefined || (memo && payee.memo && !sameMemo(memo, payee.memo))) return false;
    const key = JSON.stringify([payee.address, payee.memo?.value, asset]);
    const total = (drawn.get(key) ?? 0n) + toStroops(amount);
    if (total > toStroops(limit)) return false;
    drawn.set(key, total);
    return true;
  };
}

const countOf = (terms: readonly Term[], negated: ReadonlySet<Term>): number =>
  terms.some((term) => term.taken && negated.has(term)) ? 0 : timesOf(terms);

/**
 * For each proposal, the values that the caller's own instruction does not name, or null if it needs no
 * approval on that ground. A list is never empty.
 */
export function checkProvenance(input: ProvenanceInput): (UntrustedValue[] | null)[] {
  const instruction = scrub(input.instruction);
  const directory = createDirectory(input.payees);
  const terms = findMentions(splitWords(instruction), directory, input.allowedAssets);
  const negated = negatedTerms(terms);
  const incidental = incidentalSums(terms);
  const found = findOrders(terms);
  // The orders of a list share their terms, of which there may be thousands.
  const parts = new Set(found.map((order) => order.terms));
  const counts = new Map([...parts].map((part) => [part, countOf(part, negated)]));
  const contested = contestedOrders(found, terms, incidental, (order) => counts.get(order.terms) === 0);
  const orders = found
    .filter((order) => !incidental.has(order.sum) && !contested.has(order))
    .flatMap((order) => Array.from({ length: counts.get(order.terms) ?? 0 }, () => ({ ...order })));
  const reading: Reading = {
    instruction,
    orders: new Set(orders),
    unused: new Set(terms.filter((term) => !negated.has(term))),
  };
  const clauses = splitAt(terms, atSentence, atConjunction);
  const waive = createWaivers();
  const sources = indexSources(input.context);

  function unnamed(intent: ClassicRequest, payee: Payee | null): UntrustedValue['field'][] {
    if (intent.type === 'trustline') return unnamedInTrustline(intent, clauses, reading.unused);
    const fields = unnamedInPayment(intent, payee, reading);
    // A waiver is for what outside text says. With none, the model has made the value up.
    const waivable = input.context.length > 0 && fields.length > 0 && !fields.includes('createAccount');
    return waivable && waive(intent, payee) ? [] : fields;
  }

  return input.proposals.map((intent) => {
    const payee = intent.type === 'payment' ? directory.resolve(intent.destination, intent.memo) : null;
    const values = unnamed(intent, payee).map((field) => ({
      field,
      ...originOf(field, intent, payee, sources),
    }));
    return values.length > 0 ? values : null;
  });
}
