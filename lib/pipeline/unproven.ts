import { Refusal } from '../core/refusal.ts';
import type { Failure } from '../core/status.ts';
import type { Agent } from '../db/schema/agents.ts';
import type { StoredIntent } from '../db/schema/intents.ts';

// What Purser cannot prove is a dead letter with one of these codes, and waits for a person's decision.

/** It may have been paid. */
export const UNPROVEN = 'unproven';
/** It was not paid, but may have been cancelled after the backup. */
export const RESTORED = 'restored';

const MAX_NAMED = 3;

export function unproven(why: string, hashes: string[] = []): Failure {
  const look = hashes.length > 0 ? ` Look for ${hashes.slice(-MAX_NAMED).join(', ')}.` : '';
  return {
    code: UNPROVEN,
    message: `${why}${look} It may have been paid. Retry it only if you know that it was not.`,
  };
}

export const isUnproven = ({ status, error }: StoredIntent): boolean =>
  status === 'dead_letter' && error?.code === UNPROVEN;

export function assertConfirmed({ unconfirmed }: { unconfirmed: boolean }): void {
  if (!unconfirmed) return;
  const detail =
    'The database has restarted, and the signer has not yet confirmed that it lost nothing. Until then nothing is signed. Try again.';
  throw new Refusal(503, 'signer_unavailable', detail, { retryAfterSeconds: 5 });
}

/** The database has been restored since it was made, and has yet to learn what became of it. */
export const isUnreconciled = ({ unreconciledSince }: Agent, { createdAt }: StoredIntent): boolean =>
  unreconciledSince !== null && createdAt <= unreconciledSince;
