import { sql, type SQL } from 'drizzle-orm';
import { canonicalJson, hashOf } from '../core/hash.ts';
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

const LABEL = 'purser/activity/1';

export const recordHash = (record: Omit<ActivityRecord, 'hash'>): string =>
  hashOf(LABEL, { ...record, hash: undefined });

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

/** A record's canonical JSON, cut where its place in the chain and its time belong. It holds no secret. */
export function cutRecord(
  content: Omit<ActivityRecord, 'sequence' | 'previousHash' | 'hash' | 'time'>,
): string[] {
  // JSON escapes a quote inside text, so only the record's own fields can look like these.
  const text = canonicalJson({ ...content, previousHash: 0, sequence: 0, time: 0 });
  const [place, time] = ['"previousHash":0,"sequence":0', '"time":0'];
  const [placeAt, timeAt] = [text.lastIndexOf(place), text.lastIndexOf(time)];
  return [
    text.slice(0, placeAt),
    text.slice(placeAt + place.length, timeAt),
    text.slice(timeAt + time.length),
  ];
}

/** `extendChain` in SQL, for a statement that learns the chain's end only once it has the lock. */
export const extendChainSql = (cut: SQL[], end: { length: SQL; head: SQL }, time: SQL): SQL => sql`
  select ${end.length} + 1 as sequence, hash, (left(body, -1) || ',"hash":"' || hash || '"}')::jsonb as record
  from concat(
    ${cut[0]}::text, '"previousHash":', coalesce('"' || ${end.head} || '"', 'null'), ',"sequence":', ${end.length} + 1,
    ${cut[1]}::text, '"time":', to_char(${time} at time zone 'UTC', '\\"YYYY-MM-DD"T"HH24:MI:SS.MS"Z"\\"'),
    ${cut[2]}::text) as body,
  encode(sha256(convert_to(${sql.raw(`'${LABEL}'`)} || chr(10) || body, 'UTF8')), 'hex') as hash`;
