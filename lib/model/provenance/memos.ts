import type { Memo } from '../../core/memo.ts';
import type { Term } from './mentions.ts';

const MEMO_TYPE = /^(?:text|id|hash|return)$/;
const FILLER = /^(?:is|of|)$/;
const QUOTE = /["'“”‘’«»`]/;

/** Whether the memo's value stands at `terms[at]`, as whole words or as all that a pair of quotes holds. */
function standsAt(memo: Memo, instruction: string, terms: readonly Term[], at: number): boolean {
  const first = terms[at];
  if (!first) return false;
  if (memo.type !== 'text') return first.key === memo.value;
  if (!instruction.startsWith(memo.value, first.start)) return false;
  const end = first.start + memo.value.length;
  if (QUOTE.test(first.before)) return QUOTE.test(instruction[end] ?? '');
  return terms.slice(at, at + memo.value.length).some(({ start, text }) => start + text.length === end);
}

/**
 * Whether the terms of one order ask for this memo, or for none if it is undefined. After the word
 * "memo" only what follows will do; without that word, any words that name nothing else.
 */
export function namesMemo(memo: Memo | undefined, instruction: string, terms: readonly Term[]): boolean {
  const keyword = terms.findIndex(({ key, taken }) => key === 'memo' && !taken);
  if (keyword === -1) {
    const isFree = ({ taken }: Term): boolean => !taken;
    return !memo || terms.some((term, at) => isFree(term) && standsAt(memo, instruction, terms, at));
  }
  const lead = terms.slice(Math.max(0, keyword - 2), keyword).map(({ key }) => key);
  if (/(?:^| )(?:no|without|without a|without any)$/.test(lead.join(' '))) return !memo;
  if (!memo) return false;

  let at = keyword + 1;
  const bareKey = (): string => (terms[at]?.before === '' ? terms[at]?.key : undefined) ?? '-';
  const type = MEMO_TYPE.test(bareKey())
    ? terms[at++]?.key
    : lead.slice(-1).find((key) => MEMO_TYPE.test(key));
  if (FILLER.test(bareKey())) at++;
  return (type ?? memo.type) === memo.type && standsAt(memo, instruction, terms, at);
}
