import { hashOf } from '../core/hash.ts';
import type { Plan } from './plan.ts';

// A pack is the intents that one envelope carries: one of any kind, or several plain payments of one batch.
//
// A pack of n takes n sequence numbers of its source. It is built on the first, and its last operation bumps the
// source to the last. If it succeeds, they are all gone. If it fails, only the first is, and its survivors go on the
// next with the same bump. So of all the envelopes that end on one number, at most one can succeed, whatever anyone
// says of the others. That source and last number are the pack's pair.

export const MAX_OPERATIONS = 100;

/** One of Stellar's operations, and no memo of its own. `PACKABLE` says the same to queries. */
export const isPackable = ({ carrier, operations, memo, system }: Plan): boolean =>
  carrier.type === 'classic' && operations.length === 1 && operations[0]?.type === 'pay' && !memo && !system;

/** What the transaction bears as its memo, unless its one intent has another. */
export const packHash = (intentHash: string, others: readonly { intentHash: string }[] = []): string =>
  others.length === 0
    ? intentHash
    : hashOf('purser/pack/1', [intentHash, ...others.map((other) => other.intentHash)]);
