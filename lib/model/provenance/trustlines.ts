import { toStroops } from '../../core/amount.ts';
import type { ClassicRequest } from '../../kinds/schema.ts';
import type { Term } from './mentions.ts';
import { amountOf, hasWord } from './words.ts';

type Trustline = Extract<ClassicRequest, { type: 'trustline' }>;
export type TrustlineField = 'type' | 'asset' | 'limit';

const TRUSTS = /^(?:trust|trustlines?|untrust)$/;
const REMOVES = /^(?:remove|delete|close|drop|untrust)$/;

function namesLimit({ limit }: Trustline, clause: readonly Term[]): boolean {
  const numbers = clause.flatMap((term) => amountOf(term) ?? []);
  if (hasWord(clause, REMOVES)) return limit !== undefined && toStroops(limit) === 0n;
  return limit === undefined ? numbers.length === 0 : numbers.length === 1 && numbers[0] === toStroops(limit);
}

/** The fields of a trustline that the instruction does not name. Uses up the asset's mention. */
export function unnamedInTrustline(
  trustline: Trustline,
  clauses: readonly Term[][],
  unused: Set<Term>,
): TrustlineField[] {
  const isMention = (term: Term): boolean => term.asset === trustline.asset && unused.has(term);
  const asking = clauses.filter((clause) => hasWord(clause, TRUSTS) && !clause.some(({ payee }) => payee));
  const clause = asking.find((terms) => terms.some(isMention));
  if (!clause) {
    if (asking.length > 0) return ['asset'];
    return [...unused].some(isMention) ? ['type'] : ['type', 'asset'];
  }
  for (const term of clause.filter(isMention)) unused.delete(term);
  return namesLimit(trustline, clause) ? [] : ['limit'];
}
