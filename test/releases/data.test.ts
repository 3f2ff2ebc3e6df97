import { join } from 'node:path';
import { readMigrationFiles } from 'drizzle-orm/migrator';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { ROUTES } from '../../lib/api/routes/index.ts';
import { createClient } from '../../lib/client/index.ts';
import { toStroops } from '../../lib/core/amount.ts';
import { intentHash } from '../../lib/kinds/bound.ts';
import { SANDBOX_PASSPHRASE } from '../../lib/sandbox/index.ts';
import { createLocalMemory } from '../../lib/signer/local-memory.ts';
import { MIGRATIONS_FOLDER } from '../../lib/db/database.ts';
import { eventually } from '../support/http.ts';
import { accepted } from '../support/lived-in.ts';
import { missingPostgres } from '../support/postgres.ts';
import { WAIT } from '../support/purser.ts';
import { XLM } from '../support/stellar.ts';
import { expectChainFrom } from './chains.ts';
import { cleanUp, keptFile, readKept, RELEASES, REWRITE, run, THIS_RELEASE } from './kept.ts';
import { openKept, startAsItWas } from './opened.ts';
import { lasting, readAs, rowsAt } from './replies.ts';

/** A Stellar secret key, a PEM key, an API key or a webhook's secret. */
const SECRET = /(?<![A-Za-z\d+/])S[A-D][A-Z2-7]{54}(?![A-Za-z\d+/])|PRIVATE KEY-|psk_[\w-]{20}|whsec_/;

/** Replies that have changed on purpose, as the changelog says. */
function amend(release, replies) {
  if (release !== '0.1.0') return replies;
  const named = replies['/v1/agents?limit=200'].data.find(({ signer }) => signer === 'wallet');
  const lanes = replies['/v1/lanes?limit=200'];
  // An address that was only named gives up its lane.
  lanes.data = lanes.data.filter(({ agentId }) => agentId !== named.id);
  return replies;
}

test('a version is either in development or has fixtures', () =>
  expect(RELEASES.includes(THIS_RELEASE), REWRITE).toBe(!THIS_RELEASE.endsWith('-dev')));

// The tests of one form are one story, in order.
function opensWhole(release, form) {
  const cleanups = [];
  let opened, kept, replies, purser, intents;

  beforeAll(async () => {
    opened = await openKept(release, form, cleanups);
    ({ kept } = opened);
    replies = amend(release, await readKept(release, 'replies'));
    intents = kept.tables.intents.map(({ id }) => replies[`/v1/intents/${id}?`]);
    purser = await startAsItWas(opened, cleanups);
  });
  afterAll(() => cleanUp(cleanups));

  const get = async (path) => (await readAs(purser, path)).body;
  const xlmOf = async (id) =>
    toStroops((await get(`/v1/agents/${id}/balances`)).data.find(({ asset }) => asset === 'XLM').balance);

  test('holds no secret', async () => {
    const archive = keptFile(release, `${form}.tar.xz`);
    const { stdout } = await run('tar', ['-xJOf', archive], { encoding: 'latin1', maxBuffer: 2 ** 28 });
    expect(stdout).toContain(kept.unprovisioned);
    expect(SECRET.test(stdout + JSON.stringify(replies))).toBe(false);
  });

  test('shows, on the day, everything that the release itself showed', async () => {
    expect(Object.keys(replies).length).toBeGreaterThan(kept.tables.intents.length);
    for (const [path, reply] of Object.entries(replies)) {
      const was = lasting(JSON.stringify(reply), kept);
      const read = async () => lasting((await readAs(purser, path)).text, kept);
      // The last ledgers before the stop have yet to be read.
      if (path.includes('statement'))
        await expect.poll(read, { message: path, timeout: 20_000 }).toMatchObject(was);
      else expect(await read(), path).toMatchObject(was);
    }
  });

  test('binds each intent by the hash that was approved', async () => {
    for (const { id: intentId, agentId, intentHash: approved } of intents) {
      const { stellarAddress: agentAddress } = await get(`/v1/agents/${agentId}`);
      const { intent } = await get(`/v1/intents/${intentId}`);
      expect(intentHash({ network: SANDBOX_PASSPHRASE, agentId, agentAddress, intentId, intent })).toBe(
        approved,
      );
    }
  });

  test('counts the day’s spending toward the month', async () => {
    const path = `/v1/agents/${kept.payee.id}`;
    const { spent, held } = replies[`${path}/budget?`].data[0];
    const policy = await get(`${path}/policy`);
    policy.limits.XLM = { ...policy.limits.XLM, dailySpendingLimit: '1000', monthlySpendingLimit: '1000' };
    await accepted(purser.owner.put(`${path}/policy`, policy));
    const { window, remaining } = (await get(`${path}/budget`)).data[0];
    expect([window, toStroops(remaining)]).toEqual(['month', XLM(1000) - toStroops(spent) - toStroops(held)]);
  });

  test('counts what was paid toward the hour, the week and the total', async () => {
    const path = `/v1/agents/${kept.payee.id}`;
    const policy = await get(`${path}/policy`);
    const added = { hourlySpendingLimit: '1000', weeklySpendingLimit: '1000', totalSpendingLimit: '1000' };
    await accepted(
      purser.owner.put(`${path}/policy`, {
        ...policy,
        limits: { ...policy.limits, XLM: { ...policy.limits.XLM, ...added } },
      }),
    );
    const { spent, held } = replies[`${path}/budget?`].data[0];
    expect(toStroops(spent)).toBeGreaterThan(0n);
    const limits = (await get(`${path}/budget`)).limits.filter(({ asset }) => asset === 'XLM');
    expect(limits).toMatchObject([
      // Postgres migrated today, when that hour was long over.
      { window: 'hour', held, ...(form !== 'postgres' && { spent }) },
      ...['day', 'week', 'month', 'total'].map((window) => ({ window, spent, held })),
    ]);
  });

  test('sends the envelope that was signed, with no key to sign another', async () => {
    const { id, agentId, txHash, intent } = intents.find(({ status }) => status === 'submitted');
    purser.proxy.intercept(null);
    await expect
      .poll(() => get(`/v1/intents/${id}`), { timeout: 30_000 })
      .toMatchObject({ status: 'confirmed', txHash });
    const { data, fees } = await get(`/v1/agents/${agentId}/budget`);
    expect([data[0].spent, toStroops(data[0].held), toStroops(fees.held)]).toEqual([intent.amount, 0n, 0n]);
  });

  describe('and today', () => {
    beforeAll(async () => {
      await purser.stop();
      opened.logs.length = 0;
      purser = await opened.start(cleanups);
    });

    test('was made by migrations that have not been edited since', async () => {
      const { rows } = await purser.services.db.sql.execute(
        'select hash from drizzle.__drizzle_migrations order by id',
      );
      const files = readMigrationFiles({ migrationsFolder: MIGRATIONS_FOLDER });
      expect(rows, REWRITE).toEqual(files.map(({ hash }) => ({ hash })));
    });

    test('keeps the signer’s memory, the ledger and the hold', async () => {
      const memory = createLocalMemory(join(opened.dataDir, 'signer-memory.jsonl'));
      expect(Object.keys(kept.signerMemory)).not.toEqual([]);
      for (const [key, value] of Object.entries(kept.signerMemory))
        expect(await memory.read(key)).toBe(value);
      expect(await xlmOf(kept.payee.id)).toBe(BigInt(kept.payee.stroops));
      expect(await get('/v1/hold')).toMatchObject({ engaged: true, reason: 'For an upgrade' });
    });

    test('answers every route that reads, about every row, as its schema says', async () => {
      for (const { method, path, replies: schemas } of ROUTES) {
        if (method !== 'GET' || !path.startsWith('/v1/')) continue;
        const rows = path.includes(':id') ? rowsAt(path, kept.tables) : [{}];
        const statuses = [];
        for (const { id } of rows) {
          const reply = await readAs(purser, path.replace(':id', id));
          statuses.push(reply.status);
          expect(reply.status, `${path}: ${reply.text}`).toBeLessThan(500);
          if (reply.status === 200) expect(schemas[200].safeParse(reply.body).error, path).toBeUndefined();
        }
        if (rows.length > 0) expect(statuses, path).toContain(200);
      }
    });

    test('pays from an old agent to another once the hold is released', async () => {
      const path = `/v1/agents/${kept.unprovisioned}`;
      await accepted(purser.operator.put('/v1/hold', { engaged: false }));
      await eventually(async () => (await get(path)).status === 'active', 'the agent to be active');
      expect((await get(path)).stellarAddress).toBe(opened.keypair.publicKey());
      const payment = { type: 'payment', destination: 'alice', asset: 'XLM', amount: '7' };
      expect((await purser.owner.post(`${path}/intents`, payment, WAIT)).body.status).toBe('confirmed');
      expect(await xlmOf(kept.payee.id)).toBe(BigInt(kept.payee.stroops) + XLM(7));
      // The envelope that was never signed is rightly overdue by now.
      const errors = opened.logs.filter(
        ({ level, event }) => level === 'error' && event !== 'envelopes_overdue',
      );
      expect(errors).toEqual([]);
    });

    test('carries each activity chain on from its old head', async () => {
      const [asOwner, asOperator] = [purser.owner, purser.operator].map(({ key }) =>
        createClient({ url: purser.url, apiKey: key }),
      );
      for (const { id, chain_head: head } of [...kept.tables.agents, ...kept.tables.deployment])
        await expectChainFrom(id ? asOwner.agents.activity(id) : asOperator.operator.activity(), head);
    });
  });
}

describe.each(RELEASES)('what release %s wrote', (release) => {
  describe('in a data folder', () => opensWhole(release, 'data-folder'));
  describe.skipIf(missingPostgres())('in Postgres', () => opensWhole(release, 'postgres'));
});
