import { chmod, mkdtemp, readFile, rm, stat, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { startLocalPurser } from '../../lib/hosts/dev/server.ts';
import { readLocalSettings } from '../../lib/hosts/dev/settings.ts';
import { newWebhookSecret } from '../../lib/webhooks/sign.ts';
import { createLogger } from '../../lib/core/log.ts';
import { keptFile, run } from '../releases/kept.ts';
import { caller, eventually, newKey } from '../support/http.ts';
import { missingPostgres, POSTGRES_BIN, query, startPostgres } from '../support/postgres.ts';
import { createTestAgent, startPurser } from '../support/purser.ts';
import { startReceiver } from './receiver.ts';

const dump = async (url) => (await run(join(POSTGRES_BIN, 'pg_dump'), [url], { maxBuffer: 2 ** 28 })).stdout;

async function emptyFolder() {
  const folder = await mkdtemp(join(tmpdir(), 'purser-test-'));
  onTestFinished(() => rm(folder, { recursive: true, force: true }));
  return folder;
}

describe.skipIf(missingPostgres())('Sealed: secrets at rest', () => {
  let postgres, purser, owner, agent, keyFile;

  beforeAll(async () => {
    postgres = await startPostgres();
    purser = await startPurser({ env: { API_KEYS: '', DATABASE_URL: postgres.url } });
    owner = purser.anonymous;
    agent = await createTestAgent({ ...purser, owner });
    keyFile = join(purser.dataDir, 'keys/encryption.key');
  });
  afterAll(async () => {
    await purser?.stop();
    await postgres?.stop();
  });

  /** Another process, in development mode. */
  async function start(DATABASE_URL, PURSER_DATA_DIR, env = { HORIZON_URL: purser.ledgerUrl }) {
    const settings = readLocalSettings({
      PORT: '0',
      SWEEP_SECONDS: '1',
      DATABASE_URL,
      PURSER_DATA_DIR,
      ...env,
    });
    const local = await startLocalPurser(
      settings,
      createLogger(() => {}),
    );
    onTestFinished(() => local.stop());
    return caller(local.url);
  }

  async function listen(who = owner) {
    const receiver = await startReceiver();
    const { body } = await who.post('/v1/webhooks', { url: receiver.url, events: ['intent.confirmed'] });
    onTestFinished(() =>
      query(postgres.url, 'update webhooks set removed_at = now(); delete from webhooks').then(receiver.stop),
    );
    const list = async () => (await who.get(`/v1/webhooks/${body.id}/deliveries`)).body.data;
    return Object.assign(receiver, { id: body.id, secret: body.secret, list });
  }

  test('a dump holds no webhook’s secret or URL, in its errors either, and not the key', async () => {
    const receiver = await listen();
    receiver.answer = () => [307, { location: receiver.url }];
    await agent.pay('1');
    await eventually(async () => (await receiver.list())[0]?.lastError, 'a failed attempt');
    const backup = await dump(postgres.url);
    expect(backup).toContain(receiver.id);
    for (const secret of [receiver.secret.slice(6), receiver.token, receiver.origin])
      expect(backup.includes(secret)).toBe(false);
    expect(backup.includes((await readFile(keyFile, 'utf8')).trim())).toBe(false);
    expect((await stat(keyFile)).mode & 0o777).toBe(0o600);
    expect((await owner.get('/v1/webhooks')).body.data).toMatchObject([{ origin: receiver.origin }]);
  });

  test('a URL that is copied to another row, or a row given to another owner, is sent nothing', async () => {
    const [first, second, third] = [await listen(), await listen(), await listen()];
    const copy = 'update webhooks set url = (select url from webhooks where id = $1) where id = $2';
    await query(postgres.url, copy, [first.id, second.id]);
    await query(postgres.url, `update webhooks set owner_id = 'globex' where id = $1`, [third.id]);
    const globex = await start(postgres.url, purser.dataDir, {
      HORIZON_URL: purser.ledgerUrl,
      DEV_OWNER_ID: 'globex',
    });
    expect((await globex.get('/v1/webhooks')).body.data).toMatchObject([
      { status: 'unreadable', origin: '' },
    ]);
    await agent.pay('2');
    await eventually(
      async () => (await second.list())[0]?.lastError?.code === 'unreadable',
      'its error',
      10_000,
    );
    expect(await first.accepted(1, first.secret)).toHaveLength(1);
  });

  test.each([
    ['lost', () => rm(keyFile), 'encryption_key_unreadable', 'ENOENT'],
    ['wrong', () => writeFile(keyFile, newKey()), 'encryption_key_wrong', 'Put the right one back'],
    ['exposed', () => chmod(keyFile, 0o644), 'encryption_key_unreadable', 'Set its mode to 0600'],
  ])('a key that is %s is named, stops no payment and loses no event', async (_, spoil, code, logged) => {
    const receiver = await listen();
    const key = await readFile(keyFile);
    const putBack = () => writeFile(keyFile, key).then(() => chmod(keyFile, 0o600));
    onTestFinished(putBack);
    await spoil();
    const paid = (await agent.pay('3')).body;
    expect(paid.status).toBe('confirmed');
    const waits = ({ lastError, attempts }) => lastError?.code === 'unreadable' && attempts === 0;
    await eventually(async () => (await receiver.list()).some(waits), 'the delivery to wait');
    expect((await owner.post('/v1/webhooks', { url: receiver.url })).body).toMatchObject({
      status: 503,
      code,
      detail: expect.stringContaining('keys/encryption.key'),
    });
    await eventually(() => purser.logs.some((line) => line.includes(logged)), 'the error in the log');

    await putBack();
    await query(postgres.url, 'update deliveries set due_at = now() where due_at is not null');
    expect(await receiver.accepted(1, receiver.secret)).toMatchObject([{ data: { intentId: paid.id } }]);
  });

  test('processes that start together share one key, and the database alone signs no challenge', async () => {
    const [url, folder, elsewhere] = [
      await postgres.createDatabase(),
      await emptyFolder(),
      await emptyFolder(),
    ];
    const [one, two, thief] = await Promise.all([
      start(url, folder),
      start(url, folder),
      start(url, elsewhere),
    ]);
    const signingKey = async (who) =>
      /SIGNING_KEY = "(\w+)"/.exec((await who.get('/.well-known/stellar.toml')).text)[1];
    expect(await signingKey(two)).toBe(await signingKey(one));
    expect(await signingKey(thief)).not.toBe(await signingKey(one));

    const receiver = await listen(one);
    expect((await two.get('/v1/webhooks')).body.data).toMatchObject([{ origin: receiver.origin }]);
    expect((await thief.post('/v1/webhooks', { url: receiver.url })).body.code).toBe('encryption_key_wrong');
    // The way on, when a key is lost for good.
    expect((await thief.delete(`/v1/webhooks/${receiver.id}`)).status).toBe(204);
    expect((await thief.post('/v1/webhooks', { url: receiver.url })).status).toBe(201);
  });

  test('a webhook from 0.1.0 is encrypted at the upgrade, and verifies with its old secret', async () => {
    const [url, folder, receiver] = [
      await postgres.createDatabase(),
      await emptyFolder(),
      await startReceiver(),
    ];
    onTestFinished(receiver.stop);
    const secret = newWebhookSecret();
    await run('tar', ['-xJf', keptFile('0.1.0', 'postgres.tar.xz'), '-C', folder]);
    await query(url, await readFile(join(folder, 'database.sql'), 'utf8'));
    await query(url, 'update deliveries set due_at = null');
    const [{ id }] = await query(url, 'update webhooks set url = $1, secret = $2 returning id', [
      receiver.url,
      secret,
    ]);
    expect(await dump(url)).toContain(secret);

    const acme = await start(url, folder, { DEV_OWNER_ID: 'acme' });
    await eventually(async () => !(await dump(url)).includes(secret), 'the secret to leave the dump', 10_000);
    expect((await dump(url)).includes(receiver.token)).toBe(false);
    const [delivery] = (await acme.get(`/v1/webhooks/${id}/deliveries`)).body.data;
    expect((await acme.post(`/v1/deliveries/${delivery.id}/redeliver`)).status).toBe(202);
    expect(await receiver.accepted(1, secret)).toEqual([JSON.parse(delivery.body)]);
  });
});
