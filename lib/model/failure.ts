export const PLAN_ERROR_CODES = [
  'unusable_reply',
  'model_unreachable',
  'model_timeout',
  'model_error',
  'model_cut_short',
  'invalid_plan_request',
] as const;
export type PlanErrorCode = (typeof PLAN_ERROR_CODES)[number];

/** An outage, or a model that reasons at length, is not the agent's doing, so it does not pause the agent. */
export const countsTowardPause = (code: PlanErrorCode): boolean => code === 'unusable_reply';

/** Its message is shown to the caller, so it never quotes the model or its server. */
export class PlanError extends Error {
  override readonly name = 'PlanError';
  readonly code: PlanErrorCode;

  constructor(code: PlanErrorCode, message: string) {
    super(message);
    this.code = code;
  }
}

export const unusableReply = (why: string): PlanError =>
  new PlanError('unusable_reply', `The model’s reply ${why}. Nothing was paid.`);

/** Client libraries wrap what their `fetch` throws. */
export function toPlanError(error: unknown): PlanError {
  if (error instanceof PlanError) return error;
  if (error instanceof Error && error.cause instanceof PlanError) return error.cause;
  const kind = error instanceof Error ? error.name : 'unknown error';
  return new PlanError('model_error', `The call to the model failed (${kind}). Check the model’s settings.`);
}
