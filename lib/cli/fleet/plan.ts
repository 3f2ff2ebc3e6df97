import type { Agent, PurserClient } from '../../client/index.ts';
import type { Path } from '../files.ts';
import { indent } from '../text.ts';
import type { Fleet } from './file.ts';
import type { KeysFile } from './keys-file.ts';

export interface Planning {
  client: PurserClient;
  fleet: Fleet;
  keys: KeysFile | undefined;
  /** The file's agents by folded name: those that the plan finds, and then those that it creates. */
  agents: Map<string, Agent>;
}

export const READS_AT_ONCE = 8;

interface Named {
  kind: 'budget' | 'webhook' | 'agent' | 'top-up';
  name: string;
}

export interface Change extends Named {
  action: 'create' | 'change';
  lines: readonly string[];
  /** Where the file asks for it. */
  at: Path;
  /** Set if it yields a key: what the keys file calls it. */
  debt?: string | undefined;
  /** Returns when it takes effect, if that is not now. */
  make(): Promise<{ effectiveAt?: string | undefined; note?: string | undefined }>;
}

/** The plan for one kind of thing. */
export interface Part {
  changes: Change[];
  /** Already asked for, and waiting out the policy delay. */
  waiting: (Named & { effectiveAt: string })[];
  /** On the server, and not in the file. */
  unlisted: Named[];
}

export async function allOf<Item>(list: AsyncIterable<Item>): Promise<Item[]> {
  const items: Item[] = [];
  for await (const item of list) items.push(item);
  return items;
}

/** One line for all that have the same said of them, followed by what is said. */
function grouped<Item extends Named>(
  items: readonly Item[],
  say: (item: Item) => { before: string; lines?: readonly string[] },
): string[] {
  const groups = new Map<string, { heading: string; names: string[]; lines: readonly string[] }>();
  for (const item of items) {
    const { before, lines = [] } = say(item);
    const heading = `${before} ${item.kind}`;
    const key = JSON.stringify([heading, lines]);
    const group = groups.get(key) ?? { heading, names: [], lines };
    groups.set(key, group);
    group.names.push(item.name);
  }
  return [...groups.values()].flatMap(({ heading, names, lines }) => [
    `${heading}${names.length > 1 ? 's' : ''} ${names.join(', ')}`,
    ...indent([...lines]),
  ]);
}

export const waitingLines = (waiting: Part['waiting']): string[] =>
  // To the minute, so that one run's changes share a line.
  grouped(waiting, ({ effectiveAt }) => ({
    before: `Loosens, and so is not in force until ${effectiveAt.slice(0, 16)}Z:`,
  }));

export const planLines = ({ changes, waiting, unlisted }: Part): string[] => [
  ...grouped(changes, ({ action, lines }) => ({ before: action === 'create' ? 'Create' : 'Change', lines })),
  ...waitingLines(waiting),
  ...grouped(unlisted, () => ({ before: 'Not in the file, and left alone:' })),
  changes.length === 0 ? 'Nothing to do.' : `${changes.length} to create or change.`,
];
