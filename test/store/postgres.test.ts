import { Keypair } from '@stellar/stellar-sdk/base';
import { Client } from 'pg';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { LockedAgent } from '../../lib/pipeline/locked-agent.ts';
import { pinNetwork } from '../../lib/db/deployment.ts';
import { eventually } from '../support/http.ts';
import {
  DEPLOYED_BIN,
  missingDeployedPostgres,
  missingPostgres,
  POSTGRES_BIN,
  query,
  startServer,
} from '../support/postgres.ts';
import { startPurser } from '../support/purser.ts';

describe.skipIf(missingPostgres())('Postgres', () => storeTests(POSTGRES_BIN));
describe.skipIf(missingDeployedPostgres())('the Postgres that the stack deploys', () =>
  storeTests(DEPLOYED_BIN),
);

function storeTests(bin) {
  let postgres;
  let url;
  let purser;
  let agent;

  beforeAll(async () => {
    // Far from UTC, so that a day or a time read in the server's zone would show.
    postgres = await startServer({ bin, settings: { fsync: 'off', timezone: 'Pacific/Kiritimati' } });
    url = await postgres.createDatabase();
    purser = await startPurser({ env: { DATABASE_URL: url } });
    agent = await purser.agent();
    await agent.pay('1');
  });
  afterAll(async () => {
    await purser.stop();
    await postgres.stop();
  });

  test.each([
    `update activity set record = '{}'`,
    'delete from activity',
    'truncate activity',
    `insert into activity select * from activity on conflict (chain, sequence) do update set record = '{}'`,
    `update policies set policy = '{}'`,
    'delete from policies',
    `update agents set address = 'other'`,
  ])('Recorded: itself refuses "%s"', async (statement) => {
    await expect(query(url, statement)).rejects.toThrow(/is refused/);
  });

  test('Sealed: a record that holds a secret is not written, nor is its change', async () => {
    const write = purser.services.db.transaction(async (tx) => {
      const books = await LockedAgent.open(tx, agent.id, { role: 'system', subject: 'test' });
      await books.changeAgent({ name: 'changed' });
      books.record({ event: 'agent.updated', details: { note: Keypair.random().secret() } });
      await books.close();
    });
    await expect(write).rejects.toThrow(/secret/i);
    expect((await purser.owner.get(agent.path)).body.name).toBe('test');
  });

  test('Bounded: an intent waits for the agent’s row lock, and is judged by what the holder committed', async () => {
    const own = await purser.agent();
    const holder = new Client(url);
    await holder.connect();
    try {
      await holder.query('begin');
      await holder.query(`update agents set standing = 'paused' where id = $1`, [own.id]);
      const reply = own.submit('1');
      await eventually(
        async () => (await query(url, 'select from pg_locks where not granted')).length,
        'a wait',
      );
      await holder.query('commit');
      expect((await reply).body.rule).toBe('agent_status');
    } finally {
      await holder.end();
    }
  });

  test('keeps times and the budget’s day in UTC', async () => {
    const { createdAt } = (await agent.pay('2')).body;
    const [{ spent, resetsAt }] = (await agent.budget()).data;
    const hoursAhead = (time) => (Date.parse(time) - Date.now()) / 3_600_000;
    expect(Math.abs(hoursAhead(createdAt))).toBeLessThan(1);
    const midnight = new Date(new Date(createdAt).setUTCHours(24, 0, 0, 0));
    expect(resetsAt).toBe(midnight.toISOString());
    expect(Number(spent)).toBeGreaterThanOrEqual(2);
  });

  test('serves one network for good', async () => {
    await expect(pinNetwork(purser.services.db.sql, 'Another network')).rejects.toThrow(/^STELLAR_NETWORK/);
  });

  test('may crash: the same process goes on paying afterwards', async () => {
    await postgres.restart();
    await eventually(async () => (await purser.anonymous.get('/health')).status === 200, 'health');
    expect((await agent.pay('1')).body.status).toBe('confirmed');
  });
}
