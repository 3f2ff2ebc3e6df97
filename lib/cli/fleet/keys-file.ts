import { existsSync } from 'node:fs';
import { type FileHandle, open } from 'node:fs/promises';
import * as z from 'zod';
import { CommandError } from '../exit.ts';

// One JSON object a line, and only ever added to. What is about to be created is noted first, so that a run which
// dies between a creation and its reply leaves word that a key is owed.

const lineSchema = z.union([
  z.object({ creating: z.array(z.string()) }),
  z.object({ agent: z.string(), id: z.string(), apiKey: z.string() }),
  z.object({ webhook: z.string(), id: z.string(), secret: z.string(), for: z.string() }),
]);
export type KeysLine = z.output<typeof lineSchema>;

export const agentDebt = (name: string): string => `agent ${name}`;

async function openPrivate(path: string, flags: string): Promise<FileHandle> {
  const file = await open(path, flags, 0o600);
  const stats = await file.stat();
  // Windows has no modes.
  if (stats.isFile() && (process.platform === 'win32' || (stats.mode & 0o077) === 0)) return file;
  await file.close();
  throw new CommandError(`${path}: must be a file that only you can read. Name a new one, or chmod 600 it.`);
}

function readLine(path: string, text: string, place: number): KeysLine | undefined {
  try {
    return lineSchema.parse(JSON.parse(text));
  } catch (error) {
    // A crash may have cut it short.
    if (error instanceof SyntaxError && /^(?:$|\{"[acw])/.test(text)) return undefined;
    throw new CommandError(
      `${path}, line ${place + 1}: "purser apply" did not write this. Name another file.`,
    );
  }
}

export class KeysFile {
  /** What an earlier run began to create, and wrote no key for. */
  readonly owed = new Set<string>();
  readonly path: string;
  #isTorn = false;

  constructor(path: string) {
    this.path = path;
  }

  async read(): Promise<this> {
    if (!existsSync(this.path)) return this;
    const file = await openPrivate(this.path, 'r');
    const lines = (await file.readFile('utf8').finally(() => file.close())).split('\n');
    this.#isTorn = lines.at(-1) !== '';
    for (const line of lines.map((text, place) => readLine(this.path, text.trim(), place))) {
      if (!line) continue;
      if ('creating' in line) for (const debt of line.creating) this.owed.add(debt);
      else this.owed.delete('agent' in line ? agentDebt(line.agent) : line.for);
    }
    return this;
  }

  /** Returns once it is on the disk. */
  async add(line: KeysLine): Promise<void> {
    const text = `${this.#isTorn ? '\n' : ''}${JSON.stringify(line)}\n`;
    this.#isTorn = false;
    const file = await openPrivate(this.path, 'a');
    try {
      await file.appendFile(text);
      await file.sync();
    } finally {
      await file.close();
    }
  }
}
