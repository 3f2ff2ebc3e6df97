import type { RowFault } from '../wire/index.ts';
import type { Decision, Intent, Rule } from './types.ts';

export class PurserError extends Error {
  override readonly name: string = 'PurserError';
}

type Denial = Pick<Decision, 'scope' | 'scopeName' | 'asset' | 'remaining' | 'retryAt'>;

export interface Problem extends Denial {
  code: string;
  detail: string;
  rule?: Rule;
  intentId?: string;
  rows?: RowFault[];
}

/** Purser answered "no". `code` is stable; the message names the cause and the cure. */
export class ApiError extends PurserError {
  override readonly name: string = 'ApiError';
  readonly status: number;
  readonly code: string;
  readonly intentId: string | undefined;
  /** For a batch: every row at fault. */
  readonly rows: RowFault[] | undefined;

  constructor(status: number, problem: Problem) {
    super(problem.detail);
    this.status = status;
    this.code = problem.code;
    this.intentId = problem.intentId;
    this.rows = problem.rows;
  }
}

/** The policy denied the intent, and the denial is on record. Sending it again will not help before `retryAt`. */
export class PolicyDeniedError extends ApiError {
  override readonly name = 'PolicyDeniedError';
  readonly rule: Rule | undefined;
  readonly scope: Denial['scope'];
  readonly scopeName: string | undefined;
  readonly asset: string | undefined;
  readonly remaining: string | undefined;
  readonly retryAt: string | undefined;

  constructor(status: number, problem: Problem) {
    super(status, problem);
    this.rule = problem.rule;
    this.scope = problem.scope;
    this.scopeName = problem.scopeName;
    this.asset = problem.asset;
    this.remaining = problem.remaining;
    this.retryAt = problem.retryAt;
  }
}

/** The intent `intentId` has this reference, and has paid or still may. */
export class DuplicateReferenceError extends ApiError {
  override readonly name = 'DuplicateReferenceError';
}

/** No usable answer came, to a request that changes nothing. */
export class UnreachableError extends PurserError {
  override readonly name = 'UnreachableError';
}

/** The request may have taken effect. If it has an `idempotencyKey`, repeat it with that key and no other. */
export class UnknownOutcomeError extends PurserError {
  override readonly name = 'UnknownOutcomeError';
  readonly idempotencyKey: string | undefined;

  constructor(idempotencyKey: string | undefined, cause: unknown) {
    const cure =
      idempotencyKey === undefined
        ? 'Look before you repeat it.'
        : `To find out, repeat it with the idempotency key ${idempotencyKey}.`;
    const why = cause instanceof Error ? `${cause.message} ` : '';
    super(`${why}The request may have taken effect. ${cure}`, { cause });
    this.idempotencyKey = idempotencyKey;
  }
}

/** The time to wait ran out. The intent has not failed: it goes on. */
export class WaitTimeoutError extends PurserError {
  override readonly name = 'WaitTimeoutError';
  readonly intent: Intent;

  constructor(intent: Intent) {
    super(`Intent ${intent.id} is still ${intent.status}. It may yet pay, so do not send it again.`);
    this.intent = intent;
  }
}

export type X402Problem = 'not_signed' | 'timeout' | 'asset_changed' | 'redirected';

/** A 402 was not paid: no header went to the seller. */
export class X402Error extends PurserError {
  override readonly name = 'X402Error';
  readonly code: X402Problem;
  readonly intent: Intent | null;

  constructor(code: X402Problem, message: string, intent: Intent | null = null) {
    super(`${message} Nothing was paid.`);
    this.code = code;
    this.intent = intent;
  }
}

/** The request that bore the payment got no answer. The seller may have taken it: `intent` will show. */
export class PaidRequestError extends PurserError {
  override readonly name = 'PaidRequestError';
  readonly intent: Intent;

  constructor(intent: Intent, cause: unknown) {
    super(
      `The seller did not answer, and may have been paid. Follow intent ${intent.id} before you ask again.`,
      { cause },
    );
    this.intent = intent;
  }
}

export function apiError(status: number, problem: Problem): ApiError {
  if (problem.code === 'policy_denied') return new PolicyDeniedError(status, problem);
  if (problem.code === 'duplicate_reference') return new DuplicateReferenceError(status, problem);
  return new ApiError(status, problem);
}
