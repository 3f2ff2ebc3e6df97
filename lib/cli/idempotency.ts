import { randomUUID } from 'node:crypto';
import { Option } from 'commander';
import type { Session } from './session.ts';

export interface KeyOption {
  idempotencyKey?: string;
}

export const keyOption = (): Option =>
  new Option('--idempotency-key <key>', 'a repeat with the same key does nothing more');

/** The client's option. A new key is told before sending, so that even a command that is killed can be repeated safely. */
export function keyed(session: Session, given: string | undefined): { idempotencyKey: string } {
  const idempotencyKey = given ?? randomUUID();
  if (given === undefined)
    session.tell(`If this is interrupted, repeat it with --idempotency-key ${idempotencyKey}`);
  return { idempotencyKey };
}
