import { sql } from 'drizzle-orm';
import { expect, onTestFinished, test } from 'vitest';
import { missingPostgres, query, startPostgres } from '../support/postgres.ts';
import { startPurser } from '../support/purser.ts';
import { keptFile, run } from './kept.ts';

test.skipIf(missingPostgres())('0.1.0 data in which two agents paid one reference still opens', async () => {
  const postgres = await startPostgres();
  const dump = await run(
    'tar',
    ['-xJOf', keptFile('0.1.0', 'postgres.tar.xz'), '--wildcards', '*database.sql'],
    {
      maxBuffer: 2 ** 28,
    },
  );
  await query(postgres.url, dump.stdout);
  const twice = await query(
    postgres.url,
    `update intents set reference = 'INV-1001', intent = intent || '{"reference": "INV-1001", "destination": "G"}'
     where id in (select min(intents.id) from intents join agents on agents.id = agent_id
                  where status = 'confirmed' and owner_id = 'acme' group by agent_id limit 2) returning id`,
  );
  expect(twice).toHaveLength(2);

  const purser = await startPurser({ env: { DATABASE_URL: postgres.url } });
  onTestFinished(async () => {
    await purser.stop();
    await postgres.stop();
  });
  const kept = await purser.services.db.sql.execute(sql`select id from intents where reference = 'INV-1001'`);
  expect(new Set(kept.rows.map(({ id }) => id))).toEqual(new Set(twice.map(({ id }) => id)));
});
