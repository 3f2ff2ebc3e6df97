import { createWriteStream } from 'node:fs';
import { rename, rm } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import type { ActivityRecord, List } from '../../client/index.ts';
import type { Session } from '../session.ts';
import { visible } from '../text.ts';
import { oldestFirst, progress } from './chain.ts';
import { headOf, readManifest, recordsOf } from './fleet.ts';

/** With no chain, it writes every agent's. */
export async function exportChain(
  session: Session,
  file: string,
  chain: List<ActivityRecord> | null,
): Promise<void> {
  const manifest = chain ? null : await readManifest(session.client);
  const records = chain ? oldestFirst(chain) : recordsOf(session.client, manifest?.chains ?? []);
  const result = { agents: manifest?.chains.length, records: 0, head: manifest && headOf(manifest) };
  async function* lines(): AsyncGenerator<string> {
    if (manifest) yield `${JSON.stringify(manifest)}\n`;
    for await (const record of records) {
      if (!manifest) result.head = record.hash;
      progress(session, ++result.records);
      yield `${visible(JSON.stringify(record))}\n`;
    }
  }
  // Half an export would verify, so it never gets the file's name.
  const partial = `${file}.${process.pid}.partial`;
  try {
    await pipeline(lines, createWriteStream(partial, { mode: 0o600 }));
    await rename(partial, file);
  } finally {
    await rm(partial, { force: true });
  }
  session.show(result, [
    `Wrote ${result.records} records${manifest ? ` of ${result.agents} agents` : ''}. Keep the head elsewhere, for a later "verify --head":`,
    `  ${result.head}`,
  ]);
}
