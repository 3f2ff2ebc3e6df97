import { randomUUID } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { appendFile } from 'node:fs/promises';
import { createVolatileMemory, type SignerMemory } from './memory.ts';

type Operation = { key: string } & (
  { value: string; expected?: string | undefined } | { amount: string; ceiling: string }
);
type Line = Operation & { id: string };
type Outcomes = Map<string, string | boolean | undefined>;

/**
 * A journal that every process on the data folder appends to and replays. The order of its lines decides
 * each race, so no lock is needed.
 */
export function createLocalMemory(file: string): SignerMemory {
  const state = createVolatileMemory();
  let offset = 0;
  let last: Promise<unknown> = Promise.resolve();
  let next: { lines: Line[]; outcomes: Promise<Outcomes> } | undefined;

  function apply(line: Line): Promise<string | boolean | undefined> {
    if ('value' in line) return state.swap(line.key, line.expected, line.value);
    return state.addWithin(line.key, BigInt(line.amount), BigInt(line.ceiling), new Date());
  }

  async function appendAndReplay(lines: Line[]): Promise<Outcomes> {
    // The first newline ends a line that a crash cut short.
    const added = lines.map((line) => `\n${JSON.stringify(line)}\n`).join('');
    await appendFile(file, added, { mode: 0o600, flush: lines.length > 0 });
    const outcomes: Outcomes = new Map(lines.map(({ id }) => [id, undefined]));
    // Another process may be in the middle of the last line, which is left for the next replay.
    let unfinished = '';
    for await (const chunk of createReadStream(file, { start: offset, encoding: 'utf8' })) {
      const whole = (unfinished + chunk).split('\n');
      unfinished = whole.pop() ?? '';
      for (const json of whole) {
        offset += Buffer.byteLength(json) + 1;
        const line = json.endsWith('}') && parse(json);
        const outcome = line && (await apply(line));
        if (line && outcomes.has(line.id)) outcomes.set(line.id, outcome);
      }
    }
    return outcomes;
  }

  /** What is asked while the disk is busy shares the next write. */
  async function inTurn(operation: Operation | null): Promise<string | boolean | undefined> {
    if (!next) {
      const lines: Line[] = [];
      next = { lines, outcomes: last.then(() => ((next = undefined), appendAndReplay(lines))) };
      last = next.outcomes.catch(() => {});
    }
    const id = randomUUID();
    if (operation) next.lines.push({ id, ...operation });
    return (await next.outcomes).get(id);
  }

  return {
    read: (key) => inTurn(null).then(() => state.read(key)),
    writeOnce: async (key, value) => String(await inTurn({ key, value })),
    swap: async (key, expected, value) => (await inTurn({ key, expected, value })) as string | undefined,
    addWithin: async (key, amount, ceiling) =>
      (await inTurn({ key, amount: String(amount), ceiling: String(ceiling) })) === true,
  };
}

/** A value may be JSON itself, so a line that was cut short can end in a brace too. */
function parse(json: string): Line | undefined {
  try {
    return JSON.parse(json) as Line;
  } catch {
    return undefined;
  }
}
