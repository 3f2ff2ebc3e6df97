import { hashOf } from '../core/hash.ts';
import { assertNoSecrets } from '../core/secrets.ts';
import type { ActivityRecord, Actor } from '../wire/activity.ts';

export type { ActivityRecord, Actor };

export const DEPLOYMENT_CHAIN = 'deployment';

/** What the writer of a record supplies; the chain adds the rest. */
export type ActivityEvent = Omit<
  ActivityRecord,
  'sequence' | 'agentId' | 'ownerId' | 'actor' | 'time' | 'previousHash' | 'hash'
>;

export interface ChainEnd {
  chainLength: number;
  chainHead: string | null;
}

export const recordHash = (record: Omit<ActivityRecord, 'hash'>): string =>
  hashOf('purser/activity/1', { ...record, hash: undefined });

/** Makes the record that follows `end`, and moves `end` past it. */
export function extendChain(
  end: ChainEnd,
  content: Omit<ActivityRecord, 'sequence' | 'previousHash' | 'hash'>,
): ActivityRecord {
  assertNoSecrets(content);
  const unsealed = { ...content, sequence: end.chainLength + 1, previousHash: end.chainHead };
  const record = { ...unsealed, hash: recordHash(unsealed) };
  end.chainLength = record.sequence;
  end.chainHead = record.hash;
  return record;
}
