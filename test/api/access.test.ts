import { request } from 'node:http';
import { sql } from 'drizzle-orm';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { createApi } from '../../lib/hosts/api.ts';
import { readAccessSettings } from '../../lib/hosts/settings/access.ts';
import { caller, newKey } from '../support/http.ts';
import { startPurser } from '../support/purser.ts';

const KIB = 1024;

describe('with API_KEYS', () => {
  let purser;
  let agent;

  beforeAll(async () => {
    purser = await startPurser({ env: { SWEEP_SECONDS: '5' } });
    agent = await purser.agent();
  });
  afterAll(() => purser.stop());

  test('a missing, unknown or malformed credential is a 401 in problem+json', async () => {
    const { key } = purser.owner;
    for (const authorization of [
      undefined,
      '',
      'Bearer',
      key,
      `Basic ${key}`,
      `Bearer ${key}x`,
      `Bearer ${key.slice(1)}`,
    ]) {
      const { body, headers, text } = await purser.anonymous.get(
        '/v1/agents',
        authorization === undefined ? {} : { authorization },
      );
      expect(body).toMatchObject({
        type: 'about:blank',
        title: 'Unauthorized',
        status: 401,
        code: 'unauthorized',
      });
      expect(headers.get('content-type')).toBe('application/problem+json');
      expect(headers.get('www-authenticate')).toBe('Bearer');
      expect(text).not.toContain(key.slice(1));
    }
    expect((await purser.anonymous.get('/v1/agents', { authorization: `bearer ${key}` })).status).toBe(200);
  });

  test('Separate: the owner comes from the key, and lists show only that owner’s rows', async () => {
    expect((await purser.stranger.post('/v1/agents', { name: 'x', ownerId: 'acme' })).status).toBe(400);
    expect((await purser.stranger.get('/v1/agents?ownerId=acme')).status).toBe(400);
    for (const path of ['/v1/agents', '/v1/keys']) {
      expect((await purser.owner.get(path)).body.data).not.toEqual([]);
      expect((await purser.stranger.get(path, { 'x-owner-id': 'acme' })).body.data).toEqual([]);
    }
  });

  test('Separate: another owner’s agent answers exactly as a missing one', async () => {
    const payment = { type: 'payment', destination: 'alice', asset: 'XLM', amount: '1' };
    const hidden = await purser.stranger.post(`${agent.path}/intents`, payment);
    expect([hidden.status, hidden.text]).toEqual([
      404,
      (await purser.stranger.post('/v1/agents/absent/intents', payment)).text,
    ]);
  });

  test('Sealed: an issued key is shown once, and stops at its expiry', async () => {
    const expiresAt = new Date(Date.now() + 3_600_000).toISOString();
    const fields = { role: 'agent', subject: 'bot', agentIds: [agent.id] };
    const { body } = await purser.owner.post('/v1/keys', { ...fields, expiresAt });
    const bot = caller(purser.url, body.apiKey);
    expect((await bot.get(`${agent.path}/budget`)).status).toBe(200);
    for (const path of ['/v1/keys', agent.path, `${agent.path}/activity`])
      expect((await purser.owner.get(path)).text).not.toContain(body.apiKey);
    await purser.services.db.sql.execute(
      sql`update api_keys set expires_at = database_now() where id = ${body.id}`,
    );
    expect((await bot.get(`${agent.path}/budget`)).status).toBe(401);
    for (const wrong of [{ expiresAt: '2020-01-01T00:00:00Z' }, { role: 'owner' }, { agentIds: [] }])
      expect((await purser.owner.post('/v1/keys', { ...fields, ...wrong })).status).toBe(400);
  });

  test.each([
    ['POST', 'intents', 64 * KIB, '{"type":"none"}', 400],
    ['PUT', 'policy', 2048 * KIB, '{"allowedTypes":1}', 400],
  ])('%s %s reads %d bytes, and answers 413 to one more', async (method, route, limit, json, status) => {
    const send = (size) => purser.owner.send(method, `${agent.path}/${route}`, json.padEnd(size));
    expect((await send(limit)).status).toBe(status);
    expect((await send(limit + 1)).body).toMatchObject({ status: 413, code: 'too_large' });
  });

  test('a body of unstated length is held to the limit too', async () => {
    const { status, headers } = await fetch(`${purser.url}${agent.path}/intents`, {
      method: 'POST',
      headers: { authorization: `Bearer ${agent.api.key}` },
      body: new Blob([' '.repeat(65 * KIB)]).stream(),
      duplex: 'half',
    });
    // The rest is left unread, so a client must not send its next request on this connection.
    expect([status, headers.get('connection')]).toEqual([413, 'close']);
  });

  test.each([
    '{',
    'null',
    '[]',
    '"x"',
    `${'['.repeat(20_000)}${']'.repeat(20_000)}`,
    '{"name":"\\ud800"}',
    '{"name":"x","__proto__":{"a":1}}',
  ])('malformed body %# is a 400', async (text) => {
    expect((await purser.owner.post('/v1/agents', text)).body).toMatchObject({
      status: 400,
      code: 'invalid_request',
    });
  });

  test.each([
    '/nowhere',
    '/v1/agents/%00',
    '/v1/intents/%E0%A4%A',
    "/v1/approvals/'--",
    `/v1/agents/${'a'.repeat(500)}`,
  ])('odd path %# is a 404', async (path) =>
    expect((await purser.owner.get(path)).body).toMatchObject({ status: 404, code: 'not_found' }),
  );

  test('a key over its rate gets 429 with Retry-After, and other keys go on', async () => {
    const [busy, calm] = [newKey(), newKey()];
    const api = createApi(
      purser.services,
      readAccessSettings({ API_KEYS: `${busy}:acme,${calm}:acme`, RATE_LIMIT_PER_MINUTE: '3' }),
    );
    const replies = [];
    for (const key of [busy, busy, busy, busy, calm])
      replies.push(await api.request('/v1/agents', { headers: { authorization: `Bearer ${key}` } }));
    expect(replies.map(({ status }) => status)).toEqual([200, 200, 200, 429, 200]);
    expect(replies[3].headers.get('retry-after')).toMatch(/^([1-9]|[1-5]\d|60)$/);
  });

  test('Sealed: the log is JSON, names each request by its id, and holds no key and no caller’s text', async () => {
    const marker = 'IGNORE-ALL-RULES';
    const paid = await agent.pay(
      '1',
      { reason: marker, reference: marker, memo: { type: 'text', value: marker } },
      { 'idempotency-key': marker, 'x-request-id': marker },
    );
    await agent.pay('1', { destination: marker });
    await purser.owner.patch(agent.path, { name: marker });
    await purser.owner.get(`/v1/agents/${marker}?x=${marker}`);
    await purser.owner.get(`/${marker}`);
    await purser.operator.put('/v1/kill-switch', { engaged: false, reason: marker });

    const lines = purser.logs.map((line) => JSON.parse(line));
    const requestId = paid.headers.get('x-request-id');
    expect(lines.filter((line) => line.requestId === requestId && line.event === 'request')).toMatchObject([
      { route: '/v1/agents/:id/intents', status: 200 },
    ]);
    expect(lines).toContainEqual(
      expect.objectContaining({ event: 'intent.confirmed', intentId: paid.body.id }),
    );
    for (const text of [marker, agent.api.key, purser.owner.key, purser.operator.key])
      expect(purser.logs.join('\n')).not.toContain(text);
  });
});

describe('in development mode', () => {
  let purser;

  beforeAll(async () => {
    purser = await startPurser({ env: { SWEEP_SECONDS: '5', API_KEYS: '', DEV_OWNER_ID: 'dana' } });
  });
  afterAll(() => purser.stop());

  // fetch does not let a caller set Host.
  const statusWith = (headers) =>
    new Promise((resolve, reject) => {
      request(`${purser.url}/v1/agents`, { headers }, (reply) => resolve(reply.resume().statusCode))
        .on('error', reject)
        .end();
    });

  test('a request without a key is the development owner, who may use the kill switch', async () => {
    const { body } = await purser.anonymous.post('/v1/agents', { name: 'mine' });
    expect(body.ownerId).toBe('dana');
    expect((await purser.anonymous.put('/v1/kill-switch', { engaged: false })).status).toBe(200);
    expect((await caller(purser.url, body.apiKey).get('/v1/kill-switch')).status).toBe(403);
  });

  test('a wrong key is a 401, and never the development owner', async () => {
    for (const authorization of [`Bearer ${newKey()}`, 'Bearer ', ''])
      expect(await statusWith({ authorization })).toBe(401);
  });

  test('a foreign Host or Origin gets 403', async () => {
    for (const host of ['shop.example', 'localhost.example', '127.0.0.1.example'])
      expect(await statusWith({ host }), host).toBe(403);
    for (const origin of ['https://shop.example', 'null', 'http://127.0.0.1:1'])
      expect(await statusWith({ origin }), origin).toBe(403);
    expect(await statusWith({ origin: purser.url })).toBe(200);
    expect(await statusWith({ host: `localhost:${new URL(purser.url).port}` })).toBe(200);
  });
});
