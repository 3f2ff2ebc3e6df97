import type { Account } from '../entries.ts';
import type { Draft } from '../state.ts';

/** Results that any operation may have. */
export type Refusal = 'opTooManySubentries' | 'opExceededWorkLimit';

/** How one operation behaves. `Result` is its own XDR result type. */
export interface Rules<Result> {
  threshold: keyof Account['thresholds'];
  /** The account it names, besides its source. */
  counterparty?: string;
  success: Result;
  /** What is wrong with the operation whatever the state. */
  invalid: Result | undefined;
  /** The draft is thrown away unless the result is a success. */
  apply(draft: Draft, source: Account): Result | Refusal;
}
