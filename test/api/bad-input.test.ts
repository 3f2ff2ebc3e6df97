import { Keypair, StrKey } from '@stellar/stellar-sdk/base';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { ROUTES } from '../../lib/api/routes/index.ts';
import { offerOf, payment } from '../support/lived-in.ts';
import { startModelServer } from '../support/model-server.ts';
import { startPurser, WAIT } from '../support/purser.ts';
import { missingSoroban } from '../support/soroban.ts';
import { DEFAULT_BODY_LIMIT } from '../../lib/http/app.ts';
import { browser } from './sign-in-browser.ts';

const SITE = 'https://purser.example';
const ACCOUNT = Keypair.random().publicKey();
const CONTRACT = StrKey.encodeContract(Buffer.alloc(32));
const HASH = '0'.repeat(64);

const notes = { reason: 'why', reference: 'ref' };
const paid = { ...payment('1'), memo: { type: 'text', value: 'memo' }, ...notes };
const { type: _, ...row } = paid;
const callWith = (...args) => ({
  type: 'contract_call',
  contractId: CONTRACT,
  function: 'f',
  args,
  ...notes,
});
const entry = { key: { type: 'symbol', value: 'k' }, value: { type: 'string', value: 'v' } };
const call = callWith(
  { type: 'vec', value: [{ type: 'map', value: [entry] }] },
  { type: 'bytes', value: '00' },
);
const offer = offerOf(CONTRACT, ACCOUNT);
offer.accepts[0].extra.note = 'the seller’s own';
// Without Soroban an x402 intent is refused before its offer is read.
const intents = [
  paid,
  call,
  ...(missingSoroban() ? [] : [{ type: 'x402', paymentRequired: offer, payTo: ACCOUNT, ...notes }]),
];
const scoped = { XLM: { totalSpendingLimit: '1' } };
const policy = {
  limits: { XLM: { maxTxAmount: '1' } },
  allowedDestinations: [{ address: ACCOUNT, name: 'bob', memo: paid.memo, trustedUpTo: { XLM: '1' } }],
  allowedContracts: [{ contractId: CONTRACT, functions: ['f'] }],
};

/** Well-formed bodies, with every field that takes text. */
const BODIES = {
  'POST /v1/agents': [{ name: 'n', persona: 'p', policy }],
  'PATCH /v1/agents/:id': [{ name: 'n', persona: 'p' }],
  'PUT /v1/agents/:id/policy': [policy],
  'POST /v1/agents/:id/policy/replay': [policy],
  'POST /v1/agents/:id/intents': intents,
  'POST /v1/agents/:id/intents/check': intents,
  'POST /v1/agents/:id/payments': [paid],
  'POST /v1/agents/:id/batches': [{ payments: [row], ...notes }],
  'POST /v1/agents/:id/batches/check': [{ payments: [row], ...notes }],
  'POST /v1/batches/:id/retry': [{ except: [0] }],
  'POST /v1/agents/:id/instructions': [{ instruction: 'Pay' }],
  'POST /v1/agents/:id/schedules': [paid, call].map((intent) => ({
    cron: '0 0 1 1 *',
    timeZone: 'UTC',
    intent,
  })),
  'POST /v1/agents/:id/tasks': [{ name: 'n', limits: scoped, expiresInSeconds: 60, payees: ['alice'] }],
  'PUT /v1/budgets/:id': [{ limits: scoped, parent: 'p' }],
  'POST /v1/agents/:id/withdrawals': [{ asset: 'XLM', amount: '1' }],
  'PUT /v1/agents/:id/contract': [{ contractAddress: CONTRACT, wasmHash: HASH }],
  'POST /v1/intents/:id/signature': [{ envelopeXdr: 'AAAA' }],
  'POST /v1/intents/:id/match': [{ txHash: HASH }],
  'POST /v1/approvals/:id/approve': [{ intentHash: HASH }],
  'POST /v1/approvals/:id/reject': [{ comment: 'no' }],
  // No event of this kind happens here, so nothing would be sent even if one were let in.
  'PUT /v1/agents/:id/top-up': [{ asset: 'XLM', below: '1' }],
  'POST /v1/webhooks': [{ url: 'https://hooks.invalid/a', events: ['schedule.skipped'] }],
  'POST /v1/keys': [{ role: 'approver', subject: 's', agentIds: ['a'] }],
  'POST /v1/keys/:id/rotate': [{ expiresAt: '2999-01-01T00:00:00Z' }],
  'POST /v1/faucet': [{ agentIds: ['a'], asset: `USDC:${ACCOUNT}`, amount: '1' }],
  'POST /v1/people': [{ subject: 's', agentIds: ['a'], wallet: ACCOUNT }],
  'PATCH /v1/people/:id': [{ agentIds: ['a'] }],
  'PUT /v1/kill-switch': [{ engaged: false, reason: 'r' }],
  'PUT /v1/hold': [{ engaged: false, reason: 'r' }],
  'POST /v1/reconcile': [{}],
  'POST /v1/lanes': [{ address: ACCOUNT }],
};

const nested = (depth) => '['.repeat(depth) + ']'.repeat(depth);
const withNul = (text) => `${text.slice(0, 1)}\0${text.slice(1)}`;

/** A copy for each string, in which that one alone has a NUL. */
function eachWithNul(value) {
  if (typeof value === 'string') return [withNul(value)];
  if (Array.isArray(value))
    return value.flatMap((item, at) => eachWithNul(item).map((bad) => value.with(at, bad)));
  return Object.entries(value).flatMap(([name, member]) =>
    eachWithNul(member).map((bad) => ({ ...value, [name]: bad })),
  );
}

let model, purser, agent;

beforeAll(async () => {
  model = await startModelServer();
  purser = await startPurser({ env: { PUBLIC_URL: SITE, ...model.env.ollama } });
  agent = await purser.agent({ haltAfterFailures: null });
});
afterAll(async () => {
  await purser.stop();
  await model.close();
});

const withBodies = ROUTES.filter(({ body, rawBody }) => body ?? rawBody).map((route) => ({
  ...route,
  name: `${route.method} ${route.path}`,
  ...(route.body ?? route.rawBody),
}));

describe.each(withBodies)('$name', ({ name, method, path, roles, schema, maxBytes = DEFAULT_BODY_LIMIT }) => {
  const send = (body) =>
    (roles.includes('owner') ? purser.owner : purser.operator).send(
      method,
      path.replace(':id', agent.id),
      body,
    );

  test('refuses a body that is too large or too deep', async () => {
    expect((await send(' '.repeat(maxBytes + 1)).catch(cutOff)).status).toBe(413);
    for (const depth of [33, maxBytes / 2])
      expect((await send(nested(depth))).body).toMatchObject({
        status: 400,
        detail: expect.stringContaining('nested more than 32'),
      });
  });

  test('refuses a NUL wherever it stands', async () => {
    expect(BODIES, 'Add this route to BODIES').toHaveProperty([name]);
    for (const body of BODIES[name]) {
      expect(schema.safeParse(body).error).toBeUndefined();
      for (const bad of [...eachWithNul(body), { ...body, [withNul('name')]: 'x' }]) {
        const reply = await send(bad);
        // A batch's check answers 200, and names the bad row.
        const isNamed = reply.status === 200 && reply.body.rows?.[0]?.code === 'invalid_intent';
        if (!isNamed) expect.soft(reply.status, JSON.stringify(bad)).toBe(400);
      }
    }
  });
});

/** Purser may close the connection before a large body has all been sent. */
function cutOff(error) {
  if (['EPIPE', 'ECONNRESET'].includes(error.cause?.code)) return { status: 413 };
  throw error;
}

test('a NUL in a path or a query is refused', async () => {
  for (const { method, path, roles, query } of ROUTES) {
    const who = roles.includes('owner') ? purser.owner : purser.operator;
    if (path.includes(':id'))
      expect((await who.send(method, path.replace(':id', 'a%00'))).status, path).toBe(404);
    for (const name of Object.keys(query?.shape ?? {})) {
      const url = `${path.replace(':id', agent.id)}?${name}=1%00`;
      expect((await who.send(method, url, method === 'GET' ? undefined : {})).status, url).toBe(400);
    }
  }
});

describe.skipIf(missingSoroban())('what a body carries inside it', () => {
  const header = (text) => ({ type: 'x402', paymentRequired: Buffer.from(text).toString('base64') });
  const offerWith = (json) => header(JSON.stringify(offer).replace('"the seller’s own"', json));

  test.each([
    ['an x402 header that is deep', header(nested(20_000))],
    ['an x402 header whose offer is deep', offerWith(nested(20_000))],
    ['an x402 header whose offer is a little too deep', offerWith(nested(500))],
    ['an x402 header whose offer is long', offerWith(`"${'x'.repeat(3000)}"`)],
    ['an x402 header with a NUL', offerWith('"a\\u0000"')],
    ['an x402 header with a NUL in a name', offerWith('{"a\\u0000":1}')],
    ['too many arguments', callWith(...Array(3000).fill({ type: 'void' }))],
    ['too long an integer', callWith({ type: 'i256', value: '9'.repeat(60_000) })],
    ['too long a string', callWith({ type: 'string', value: 'x'.repeat(60_000) })],
  ])('%s is refused', async (_, intent) => {
    expect((await agent.api.post(`${agent.path}/intents`, intent)).body).toMatchObject({
      code: 'invalid_intent',
    });
  });

  test('outside text, which the caller did not write, has its NUL replaced', async () => {
    const context = [{ source: withNul('mail'), text: withNul('Hello') }];
    await agent.api.post(`${agent.path}/instructions`, { instruction: 'Read it', context }, WAIT);
    expect(model.calls.at(-1).user).toContain('H\ufffdello');
  });

  test('an MCP message that is too large, too deep or has a NUL pays nothing', async () => {
    const accept = 'application/json, text/event-stream';
    const pay = (reason) => {
      const params = `{"name":"pay","arguments":{"destination":"alice","asset":"XLM","amount":"1","reason":${reason}}}`;
      return agent.api.post('/mcp', `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":${params}}`, {
        accept,
      });
    };
    expect((await pay(`"${'x'.repeat(DEFAULT_BODY_LIMIT)}"`).catch(cutOff)).status).toBe(413);
    for (const reason of [nested(30_000), '"a\\u0000b"'])
      expect((await pay(reason)).text).toContain('"isError":true');
    expect((await pay('"why"')).text).not.toContain('"isError":true');
  });
});

test.each([
  ['/sign-in/key', { key: 'key', next: '/a' }],
  ['/invite/options', { token: 'token' }],
  ['/invite/passkey', { token: 'token', credential: { id: 'id' } }],
  ['/sign-in/passkey', { credential: { id: 'id', response: { clientDataJSON: 'e30' } } }],
  ['/sign-in/wallet', { transaction: 'AAAA' }],
  ['/sep10', { transaction: 'AAAA' }],
])('POST %s refuses the same from a stranger', async (path, body) => {
  const tab = browser(purser.url, { origin: SITE });
  const raw = (text) => purser.anonymous.post(path, text, { origin: SITE }).catch(cutOff);
  expect((await raw(' '.repeat(DEFAULT_BODY_LIMIT + 1))).status).toBe(413);
  const deep = Object.keys(body).map((name) => raw(`{"${name}":${nested(30_000)}}`));
  const nul = eachWithNul(body).flatMap((bad) => [tab.post(path, bad), tab.form(path, bad)]);
  for (const { status } of await Promise.all([...deep, ...nul])) expect(status).toBeLessThan(500);
  expect(await tab.isSignedIn()).toBe(false);
});
