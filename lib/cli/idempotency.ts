import { Option } from 'commander';
import type { SubmitOptions } from '../client/index.ts';
import { announceKey } from './commands/pay.ts';
import type { Session } from './session.ts';

export interface KeyOption {
  idempotencyKey?: string;
}

export const keyOption = (): Option =>
  new Option('--idempotency-key <key>', 'a repeat with the same key creates nothing more');

/** The client's options for a command that creates. */
export const keyed = (session: Session, given: string | undefined): SubmitOptions => ({
  idempotencyKey: announceKey(session, given),
});
