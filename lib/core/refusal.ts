import type * as z from 'zod';
import { findSecret, redactSecrets } from './secrets.ts';

/** An expected "no" to a caller. The code is stable; the message names the cause and the cure. */
export class Refusal extends Error {
  override readonly name = 'Refusal';
  readonly code: string;
  readonly status: number;
  readonly extras: Record<string, unknown>;

  constructor(status: number, code: string, detail: string, extras: Record<string, unknown> = {}) {
    super(redactSecrets(detail));
    this.status = status;
    this.code = code;
    this.extras = extras;
  }
}

export const notFound = (noun: string): Refusal => new Refusal(404, 'not_found', `There is no such ${noun}.`);

export const idempotencyMismatch = (noun: string): Refusal =>
  new Refusal(
    422,
    'idempotency_mismatch',
    `This Idempotency-Key was used with another body. Use a new key for a new ${noun}.`,
  );

const MAX_ISSUES_SHOWN = 5;
const MAX_ISSUE_LENGTH = 300;

/** Of a union's alternatives, the one of the right JSON type says what is really wrong. */
export function causesOf(issue: z.core.$ZodIssue): z.core.$ZodIssue[] {
  if (issue.code !== 'invalid_union') return [issue];
  const meant = issue.errors.find(
    (issues) => !issues.some(({ code, path }) => code === 'invalid_type' && path.length === 0),
  );
  return (
    meant?.flatMap(causesOf).map((cause) => ({ ...cause, path: [...issue.path, ...cause.path] })) ?? [issue]
  );
}

export function describeIssues(error: z.ZodError): string {
  return error.issues
    .flatMap(causesOf)
    .slice(0, MAX_ISSUES_SHOWN)
    .map(({ path, message }) =>
      redactSecrets(`${path.join('.') || 'body'}: ${message}`).slice(0, MAX_ISSUE_LENGTH),
    )
    .join('; ');
}

export function refuseSecrets(input: unknown, code: string): void {
  const secret = findSecret(input);
  if (secret !== null) {
    throw new Refusal(
      400,
      code,
      `Something in ${secret} looks like a key or seed phrase. Remove it: Purser takes none.`,
    );
  }
}

const isOverlongList = (issue: z.core.$ZodIssue): boolean =>
  issue.code === 'too_big' && (issue.origin === 'array' || issue.origin === 'record');

/** Checks input from outside against a schema, and for secrets. Throws a 400 with the given code. */
export function parseOrRefuse<Output>(schema: z.ZodType<Output>, input: unknown, code: string): Output {
  const parsed = schema.safeParse(input);
  // The schema refuses a list by its length, where the search would visit every item.
  if (!parsed.error?.issues.flatMap(causesOf).some(isOverlongList)) refuseSecrets(input, code);
  if (!parsed.success) throw new Refusal(400, code, describeIssues(parsed.error));
  return parsed.data;
}

/** For input that rightly holds what the search for secrets would refuse, such as a token. */
export function parseWithSecrets<Output>(schema: z.ZodType<Output>, input: unknown): Output {
  const parsed = schema.safeParse(input);
  if (!parsed.success) throw new Refusal(400, 'invalid_request', describeIssues(parsed.error));
  return parsed.data;
}
