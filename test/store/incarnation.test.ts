import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { PGlite } from '@electric-sql/pglite';
import { expect, onTestFinished, test } from 'vitest';
import { openPglite } from '../../lib/db/pglite.ts';

test(
  'a data folder has one incarnation while it is open, and another each time it is opened',
  { timeout: 60_000 },
  async () => {
    const folder = await mkdtemp(join(tmpdir(), 'purser-test-'));
    onTestFinished(() => rm(folder, { recursive: true }));
    const seen = [];
    for (let opened = 0; opened < 3; opened++) {
      const client = await PGlite.create(folder);
      const db = await openPglite(client);
      const read = async () => (await client.query('select database_incarnation() as it')).rows[0].it;
      seen.push(await read());
      expect(await read()).toBe(seen.at(-1));
      await db.close();
    }
    expect(new Set(seen).size).toBe(3);
  },
);
