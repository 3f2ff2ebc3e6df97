import { randomUUID } from 'node:crypto';
import { Operation } from '@stellar/stellar-sdk/base';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { ROUTES } from '../../lib/api/routes/index.ts';
import { commandsFor } from '../cli/terminal.ts';
import { readTables } from '../releases/kept.ts';
import { startFaultProxy } from '../support/fault-proxy.ts';
import { caller, eventually, newKey } from '../support/http.ts';
import { startModelServer } from '../support/model-server.ts';
import { missingPostgres, query, startPostgres } from '../support/postgres.ts';
import { startPurser } from '../support/purser.ts';

const rows = Object.values(import.meta.glob('./rows/*.ts', { eager: true })).flatMap((module) => module.rows);

/** Every other POST must answer a repeat as it answered the first. */
const CREATES_NOTHING = [
  'POST /mcp',
  'POST /v1/agents/:id/batches/check',
  'POST /v1/agents/:id/intents/check',
  'POST /v1/agents/:id/policy/replay',
  'POST /v1/approvals/:id/approve',
  'POST /v1/approvals/:id/reject',
  'POST /v1/batches/:id/cancel',
  // A row is retried once, with no key.
  'POST /v1/batches/:id/retry',
  'POST /v1/deliveries/:id/redeliver',
  // Practice money only.
  'POST /v1/faucet',
  'POST /v1/intents/:id/cancel',
  'POST /v1/intents/:id/envelope',
  'POST /v1/intents/:id/match',
  'POST /v1/intents/:id/retry',
  'POST /v1/intents/:id/signature',
  'POST /v1/lanes/key',
  'POST /v1/reconcile',
];
const creating = ROUTES.map((route) => ({ ...route, name: `${route.method} ${route.path}` })).filter(
  ({ method, name }) => method === 'POST' && !CREATES_NOTHING.includes(name),
);

const withoutPostgres = missingPostgres();
const keys = { owner: newKey(), partner: newKey(), stranger: newKey() };
let postgres, model, purser, agent, partner;
beforeAll(async () => {
  postgres = withoutPostgres ? null : await startPostgres();
  model = await startModelServer();
  model.script = { intents: [] };
  const API_KEYS = `${keys.owner}:acme:olivia,${keys.partner}:acme:pat,${keys.stranger}:globex:gus`;
  purser = await startPurser({ env: { ...model.env.ollama, DATABASE_URL: postgres?.url, API_KEYS } });
  const [owner, stranger] = [caller(purser.url, keys.owner), caller(purser.url, keys.stranger)];
  Object.assign(purser, { owner, stranger });
  partner = caller(purser.url, keys.partner);
  agent = await purser.agent();
});
afterAll(async () => {
  await purser.stop();
  await Promise.all([model.close(), postgres?.stop()]);
});

const underKey = (key = randomUUID()) => ({ 'idempotency-key': key });
const named = async (name, who = purser.owner) =>
  (await who.get('/v1/agents?limit=200')).body.data.filter((each) => each.name === name);
const whoIs = async (apiKey) => (await caller(purser.url, apiKey).get('/v1/me')).body;

async function newChannel() {
  const { address: key } = (await purser.operator.post('/v1/lanes/key')).body;
  const account = purser.others.account();
  await purser.others.run(account, Operation.setOptions({ signer: { ed25519PublicKey: key, weight: 1 } }));
  return { body: { address: account.publicKey() } };
}

describe.each(creating)('Once: $name', ({ name, path: pattern, roles, headers }) => {
  test('declares Idempotency-Key, and requests that race under one key get one answer', async () => {
    expect(Object.keys(headers ?? {}), 'give the route `creates: true`').toContain('Idempotency-Key');
    const request = name === 'POST /v1/lanes' ? newChannel : rows.find(({ route }) => route === name).request;
    const { path = pattern, body } = await request({ purser, agent });
    const who = roles.includes('owner') ? purser.owner : purser.operator;
    const key = underKey();
    const replies = await Promise.all([1, 2, 3, 4].map(() => who.post(path, body, key)));
    replies.push(await who.post(path, body, key));
    const made = ({ status, body: reply }) => {
      const { id = reply.intent?.id, apiKey, secret, url, invitation } = reply ?? { id: null };
      return { status, id, apiKey, secret, url, invitation };
    };
    expect(replies[0].status, replies[0].text).toBeLessThan(300);
    expect(replies.map(made)).toEqual(replies.map(() => made(replies[0])));
  });
});

test('another body is a 422 and makes nothing, whichever field differs', async () => {
  const key = { role: 'approver', subject: 'dan', agentIds: [agent.id], expiresAt: '2100-01-01T00:00:00Z' };
  const hook = { url: 'https://hooks.invalid/a', events: ['schedule.skipped'] };
  for (const [who, path, body, change] of [
    [purser.owner, '/v1/agents', { name: 'first' }, { name: 'second' }],
    [purser.owner, '/v1/keys', key, { expiresAt: '2101-01-01T00:00:00Z' }],
    [purser.owner, '/v1/people', { subject: 'eve', agentIds: [agent.id] }, { subject: 'eva' }],
    [purser.owner, '/v1/webhooks', hook, { url: 'https://hooks.invalid/b' }],
    [purser.operator, '/v1/lanes', (await newChannel()).body, (await newChannel()).body],
  ]) {
    expect((await who.post(path, body, underKey('same'))).status, path).toBeLessThan(300);
    const other = await who.post(path, { ...body, ...change }, underKey('same'));
    expect(other.body, path).toMatchObject({ status: 422, code: 'idempotency_mismatch' });
  }
  expect(await named('second')).toEqual([]);
});

test('a repeat gives a key that works, and the database holds it in no readable form', async () => {
  const key = randomUUID();
  await purser.owner.post('/v1/agents', { name: 'lost' }, underKey(key));
  const { id, apiKey } = (await purser.owner.post('/v1/agents', { name: 'lost' }, underKey(key))).body;
  expect(await named('lost')).toMatchObject([{ id }]);
  expect(await whoIs(apiKey)).toMatchObject({ role: 'agent', agentIds: [id] });
  const tables = await readTables(purser.services.db);
  const decoded = tables.creations.map(({ sealed_reply }) => Buffer.from(sealed_reply ?? '', 'base64'));
  for (const secret of [apiKey, key]) expect(JSON.stringify(tables) + decoded.join()).not.toContain(secret);
});

test('Separate: a key is its owner’s, and only the credential that asked is shown the secret again', async () => {
  const make = (who) => who.post('/v1/agents', { name: 'shared' }, underKey('shared'));
  const [ours, theirs] = [(await make(purser.owner)).body, (await make(purser.stranger)).body];
  expect(await named('shared', purser.stranger)).toMatchObject([{ id: theirs.id }]);
  const { body, text } = await make(partner);
  expect(body).toMatchObject({ status: 409, code: 'already_created', resourceId: ours.id });
  expect(text).not.toContain(ours.apiKey);
  expect(await named('shared')).toMatchObject([{ id: ours.id }]);
});

test('after a day the reply is erased, and a repeat still makes nothing', async () => {
  const make = () => purser.owner.post('/v1/agents', { name: 'old' }, underKey('old'));
  const { id } = (await make()).body;
  const { sql } = purser.services.db;
  await sql.execute(
    `update creations set created_at = now() - interval '25 hours' where resource_id = '${id}'`,
  );
  expect((await make()).body).toMatchObject({ status: 409, code: 'already_created', resourceId: id });
  await eventually(async () => {
    const found = await sql.execute(`select sealed_reply from creations where resource_id = '${id}'`);
    return found.rows[0].sealed_reply === null;
  }, 'the sweeper to erase the reply');
  expect(await named('old')).toHaveLength(1);
});

test('a refusal does not use up the key', async () => {
  const issue = (agentId) =>
    purser.owner.post('/v1/keys', { role: 'agent', subject: 'bot', agentIds: [agentId] }, underKey('mended'));
  expect([(await issue('agt_absent')).status, (await issue(agent.id)).status]).toEqual([404, 201]);
});

test.skipIf(withoutPostgres)(
  'Once: a connection that dies before the reply is kept leaves no agent',
  async () => {
    await query(
      postgres.url,
      `create function die() returns trigger language plpgsql as
       $$ begin perform pg_terminate_backend(pg_backend_pid()); return new; end $$;
     create trigger die before update on creations for each row execute function die()`,
    );
    const make = () => purser.owner.post('/v1/agents', { name: 'cut off' }, underKey('cut off'));
    const cut = await make();
    await query(postgres.url, 'drop trigger die on creations');
    expect([cut.status >= 500, await named('cut off')]).toEqual([true, []]);
    const { id } = (await make()).body;
    expect(await named('cut off')).toMatchObject([{ id }]);
  },
);

test('Once: each command that creates survives a lost reply, and can be repeated by its key', async () => {
  const proxy = await startFaultProxy(purser.url);
  onTestFinished(() => proxy.stop());
  const run = commandsFor(proxy.url)(purser.owner);
  async function twice(...args) {
    let lost = false;
    proxy.intercept(async (request) => {
      const reply = await request.forward();
      return lost ? reply : ((lost = true), 'drop');
    });
    const first = await run(...args, '--json');
    expect(first.code, first.stderr).toBe(0);
    const [, key] = /--idempotency-key (\S+)/.exec(first.stderr);
    expect((await run(...args, '--idempotency-key', key, '--json')).json).toEqual(first.json);
    return first.json;
  }
  const { id, apiKey } = await twice('agents', 'create', 'typed');
  expect([(await named('typed')).length, (await whoIs(apiKey)).agentIds]).toEqual([1, [id]]);
  const key = await twice('keys', 'create', 'kim', '--role', 'approver', '-a', id);
  expect((await whoIs(key.apiKey)).subject).toBe('kim');
  const person = await twice('people', 'add', 'pia', '-a', id);
  await twice('people', 'invite', person.id);
  await twice('webhooks', 'create', 'https://typed.invalid/a', '--events', 'schedule.skipped');
  const count = async (path, text) => (await purser.owner.get(path)).text.split(text).length - 1;
  expect([
    await count('/v1/keys', '"kim"'),
    await count('/v1/people', '"pia"'),
    await count('/v1/webhooks', 'typed.invalid'),
  ]).toEqual([1, 1, 1]);
});
