import type { ActivityRecord, List } from '../../client/index.ts';
import { recordHash } from '../../db/chain.ts';
import { activityRecordSchema } from '../../wire/activity.ts';
import { CommandError } from '../exit.ts';
import type { Session } from '../session.ts';

const PAGE = 200;
const PROGRESS_EVERY = 10_000;

/** Purser lists newest first, but an activity cursor is a sequence number, so pages can be taken in any order. */
export async function* oldestFirst(
  activity: List<ActivityRecord>,
  upTo?: number,
): AsyncGenerator<ActivityRecord> {
  const length = upTo ?? (await activity.page({ limit: 1 })).data[0]?.sequence ?? 0;
  for (let done = 0; done < length; done += PAGE) {
    const limit = Math.min(PAGE, length - done);
    yield* (await activity.page({ limit, cursor: String(done + limit + 1) })).data.toReversed();
  }
}

export interface Fault {
  kind: 'unreadable' | 'edited' | 'removed' | 'reordered' | 'replaced' | 'rewritten' | 'cut_off';
  message: string;
}

export interface Break extends Fault {
  line: number;
}

/** Evidence from outside the file. It sees each record that holds together with those before it. */
export interface Witness {
  see(record: ActivityRecord): Promise<Fault | null>;
  end(): Fault | null;
}

export interface Verification {
  /** How many records hold together, from the first. */
  records: number;
  head: string | null;
  broken: Break | null;
}

const linkSchema = activityRecordSchema.pick({ sequence: true, previousHash: true, hash: true });

/** The record as it was written, since every field counts toward its hash, known to this version or not. */
function readRecord(line: string): { record: ActivityRecord; intact: boolean } | null {
  try {
    const record = JSON.parse(line) as ActivityRecord;
    return { record, intact: linkSchema.parse(record).hash === recordHash(record) };
  } catch {
    return null;
  }
}

/** Checks a chain in one pass and constant memory. `earlierHead` must be the hash of one of its records. */
export async function verifyChain(
  lines: AsyncIterable<string>,
  earlierHead: string | undefined,
  onRecord: (count: number) => void,
  witness?: Witness,
): Promise<Verification> {
  let [records, line, metHead] = [0, 0, earlierHead === undefined];
  let head: string | null = null;
  let gap: number | null = null;
  const broken = (kind: Break['kind'], message: string): Verification => ({
    records,
    head,
    broken: { kind, line: gap ?? line, message },
  });

  for await (const text of lines) {
    line++;
    if (text.trim() === '') continue;
    const read = readRecord(text.trim());
    const due = records + 1;
    if (gap !== null) {
      if (read?.record.sequence === due)
        return broken('reordered', `Record ${due} belongs here, but is on line ${line}.`);
      continue;
    }
    if (!read)
      return broken(
        'unreadable',
        'This is not a record. An export is UTF-8, with one whole JSON record on each line.',
      );
    const { record, intact } = read;
    if (!intact) return broken('edited', `Record ${due} was edited: it does not match its hash.`);
    if (record.sequence < due) return broken('reordered', `Record ${record.sequence} appears again.`);
    if (record.sequence > due) gap = line;
    else if (record.previousHash !== head)
      return broken(
        'replaced',
        `Record ${due} does not follow the one before it: one of the two was rewritten.`,
      );
    else {
      const fault = await witness?.see(record);
      if (fault) return broken(fault.kind, fault.message);
      [records, head] = [due, record.hash];
      metHead ||= head === earlierHead;
      onRecord(records);
    }
  }
  if (gap !== null) return broken('removed', `Record ${records + 1} was removed.`);
  if (!metHead)
    return broken(
      'cut_off',
      'No record has the earlier head’s hash: the tail was cut off, or the chain was rewritten.',
    );
  if (records === 0) throw new CommandError('The file holds no records.');
  const fault = witness?.end();
  return fault ? broken(fault.kind, fault.message) : { records, head, broken: null };
}

export function progress(session: Session, count: number): void {
  if (count % PROGRESS_EVERY === 0) session.tell(`${count} records so far`);
}
