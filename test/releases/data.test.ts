import { mkdir, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { Keypair } from '@stellar/stellar-sdk/base';
import { readMigrationFiles } from 'drizzle-orm/migrator';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { ROUTES } from '../../lib/api/routes/index.ts';
import { oldestFirst, verifyChain } from '../../lib/cli/audit-log.ts';
import { createClient } from '../../lib/client/index.ts';
import { toStroops } from '../../lib/core/amount.ts';
import { intentHash } from '../../lib/kinds/bound.ts';
import { openLocalDatabase } from '../../lib/hosts/dev/database.ts';
import { startLocalPurser } from '../../lib/hosts/dev/server.ts';
import { readLocalSettings } from '../../lib/hosts/dev/settings.ts';
import { createLogger } from '../../lib/core/log.ts';
import { createLocalMemory } from '../../lib/signer/local-memory.ts';
import { MIGRATIONS_FOLDER } from '../../lib/db/database.ts';
import { caller, eventually, newKey } from '../support/http.ts';
import { missingPostgres, query, startPostgres } from '../support/postgres.ts';
import { WAIT } from '../support/purser.ts';
import { emptyTables, keptFile, readTables, RELEASES, REWRITE, run, THIS_RELEASE } from './kept.ts';

/** A Stellar secret key, a PEM key, an API key or a webhook's secret. */
const SECRET = /(?<![A-Za-z\d+/])S[A-D][A-Z2-7]{54}(?![A-Za-z\d+/])|PRIVATE KEY-|psk_[\w-]{20}|whsec_/;
const FINAL = ['confirmed', 'denied', 'failed', 'rejected', 'expired', 'cancelled'];

const inColumns = (rows, columns) =>
  rows.map((row) => JSON.stringify(columns.map((name) => [name, row[name]]))).toSorted();

test('a version is either in development or has fixtures', () =>
  expect(RELEASES.includes(THIS_RELEASE), REWRITE).toBe(!THIS_RELEASE.endsWith('-dev')));

function opensWhole(release, form) {
  const keys = { owner: newKey(), operator: newKey() };
  const logs = [];
  let dataDir, postgres, kept, migrated, local, owner, operator;

  beforeAll(async () => {
    kept = JSON.parse(gunzipSync(await readFile(keptFile(release, 'contents.json.gz'))));
    dataDir = await mkdtemp(join(tmpdir(), 'purser-test-'));
    await run('tar', ['-xJf', keptFile(release, `${form}.tar.xz`), '-C', dataDir]);
    if (form === 'postgres') {
      postgres = await startPostgres();
      await query(postgres.url, await readFile(join(dataDir, 'database.sql'), 'utf8'));
    }
    const settings = readLocalSettings({
      PORT: '0',
      PURSER_DATA_DIR: dataDir,
      DATABASE_URL: postgres?.url,
      API_KEYS: `${keys.owner}:acme:olivia`,
      OPERATOR_KEY: keys.operator,
      SANDBOX_CLOSE_MS: '100',
      SWEEP_SECONDS: '1',
    });
    const log = createLogger((line) => logs.push(JSON.parse(line)));
    const db = await openLocalDatabase(settings, log).catch((error) => {
      throw new Error(`${error.message}. Was a migration edited, or PGlite’s Postgres raised? ${REWRITE}`);
    });
    migrated = await readTables(db).finally(() => db.close());

    // The fixtures hold no key. This is where that release's signer would have put this agent's.
    await mkdir(join(dataDir, 'keys'));
    kept.keypair = Keypair.random();
    await writeFile(join(dataDir, `keys/agent-${kept.unprovisioned}.key`), `${kept.keypair.secret()}\n`, {
      mode: 0o600,
    });
    local = await startLocalPurser(settings, log);
    [owner, operator] = [caller(local.url, keys.owner), caller(local.url, keys.operator)];
  });
  afterAll(async () => {
    await local?.stop();
    await postgres?.stop();
    await rm(dataDir, { recursive: true, force: true });
  });

  const xlmOf = async (id) =>
    toStroops(
      (await owner.get(`/v1/agents/${id}/balances`)).body.data.find(({ asset }) => asset === 'XLM').balance,
    );

  test('holds no secret', async () => {
    const archive = keptFile(release, `${form}.tar.xz`);
    const { stdout } = await run('tar', ['-xJOf', archive], { encoding: 'latin1', maxBuffer: 2 ** 28 });
    expect(stdout).toContain(kept.unprovisioned);
    expect(SECRET.test(stdout)).toBe(false);
  });

  test('keeps every stored value through the migrations', () => {
    for (const [table, rows] of Object.entries(kept.tables)) {
      const columns = Object.keys(rows[0] ?? {});
      // An address that was only named gives up its lane.
      const unproved = ({ agent_id: id }) =>
        migrated.agents.some((agent) => agent.id === id && agent.address_unproved === 'true');
      const staying = table === 'lanes' ? rows.filter((row) => !unproved(row)) : rows;
      expect(inColumns(migrated[table] ?? [], columns), table).toEqual(inColumns(staying, columns));
    }
    if (release === THIS_RELEASE) expect(emptyTables(migrated), REWRITE).toEqual([]);
  });

  test('was made by migrations that have not been edited since', async () => {
    const { rows } = await local.services.db.sql.execute(
      'select hash from drizzle.__drizzle_migrations order by id',
    );
    const files = readMigrationFiles({ migrationsFolder: MIGRATIONS_FOLDER });
    expect(rows, REWRITE).toEqual(files.map(({ hash }) => ({ hash })));
  });

  test('keeps the signer’s memory, the ledger and the hold', async () => {
    const memory = createLocalMemory(join(dataDir, 'signer-memory.jsonl'));
    expect(Object.keys(kept.signerMemory)).not.toEqual([]);
    for (const [key, value] of Object.entries(kept.signerMemory)) expect(await memory.read(key)).toBe(value);
    expect(await xlmOf(kept.payee.id)).toBe(BigInt(kept.payee.stroops));
    expect((await operator.get('/v1/hold')).body).toMatchObject({ engaged: true, reason: 'For an upgrade' });
  });

  test('shows each intent as it was, under the hash that was approved', async () => {
    const [{ network }] = kept.tables.deployment;
    for (const row of kept.tables.intents) {
      const { body } = await owner.get(`/v1/intents/${row.id}`);
      expect(body).toMatchObject({ intent: JSON.parse(row.intent), decision: JSON.parse(row.decision) });
      if (FINAL.includes(row.status)) expect(body).toMatchObject({ status: row.status, txHash: row.tx_hash });
      const { address: agentAddress, id: agentId } = kept.tables.agents.find(({ id }) => id === row.agent_id);
      const bound = { network, agentId, agentAddress, intentId: row.id, intent: body.intent };
      expect([intentHash(bound), body.intentHash]).toEqual([row.intent_hash, row.intent_hash]);
    }
  });

  test('answers every route that reads, about every row, as its schema says', async () => {
    for (const { method, path, roles, replies } of ROUTES) {
      if (method !== 'GET' || !path.startsWith('/v1/')) continue;
      const rows = path.includes(':id') ? (kept.tables[path.split('/')[2]] ?? []) : [{}];
      const statuses = [];
      for (const { id } of rows) {
        const reply = await (roles.includes('owner') ? owner : operator).get(path.replace(':id', id));
        statuses.push(reply.status);
        expect(reply.status, `${path}: ${reply.text}`).toBeLessThan(500);
        if (reply.status === 200) expect(replies[200].safeParse(reply.body).error, path).toBeUndefined();
      }
      if (rows.length > 0) expect(statuses, path).toContain(200);
    }
  });

  test('pays from an old agent to another once the hold is released', async () => {
    const path = `/v1/agents/${kept.unprovisioned}`;
    expect((await operator.put('/v1/hold', { engaged: false })).status).toBe(200);
    await eventually(async () => (await owner.get(path)).body.status === 'active', 'the agent to be active');
    expect((await owner.get(path)).body.stellarAddress).toBe(kept.keypair.publicKey());
    const payment = { type: 'payment', destination: 'alice', asset: 'XLM', amount: '7' };
    expect((await owner.post(`${path}/intents`, payment, WAIT)).body.status).toBe('confirmed');
    expect(await xlmOf(kept.payee.id)).toBe(BigInt(kept.payee.stroops) + 70_000_000n);
    // The envelopes that were live then are rightly overdue by now.
    expect(logs.filter(({ level, event }) => level === 'error' && event !== 'envelopes_overdue')).toEqual([]);
  });

  test('carries each activity chain on from its old head', async () => {
    const [asOwner, asOperator] = [keys.owner, keys.operator].map((apiKey) =>
      createClient({ url: local.url, apiKey }),
    );
    for (const { id, chain_head: head } of [...kept.tables.agents, ...kept.tables.deployment]) {
      const lines = [];
      for await (const record of oldestFirst(
        id ? asOwner.agents.activity(id) : asOperator.operator.activity(),
      ))
        lines.push(JSON.stringify(record));
      expect((await verifyChain(lines, head, () => {})).broken).toBeNull();
    }
  });
}

describe.each(RELEASES)('what release %s wrote', (release) => {
  describe('in a data folder', () => opensWhole(release, 'data-folder'));
  describe.skipIf(missingPostgres())('in Postgres', () => opensWhole(release, 'postgres'));
});
