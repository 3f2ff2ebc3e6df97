import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import {
  ApiError,
  createClient,
  DuplicateReferenceError,
  PolicyDeniedError,
  UnknownOutcomeError,
  UnreachableError,
  WaitTimeoutError,
} from 'purser/client';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { startFaultProxy } from '../support/fault-proxy.ts';
import { approve, startPurser } from '../support/purser.ts';
import { XLM } from '../support/stellar.ts';

let purser;
let proxy;
beforeAll(async () => {
  purser = await startPurser();
  proxy = await startFaultProxy(purser.url);
});
afterEach(() => proxy.intercept(null));
afterAll(() => Promise.all([proxy.stop(), purser.stop()]));

const clientOf = ({ key }, options) =>
  createClient({ url: proxy.url, apiKey: key, retryDelayMs: 1, ...options });
const toAlice = (amount, more) => ({ destination: 'alice', asset: 'XLM', amount, ...more });
const failure = (promise) =>
  promise.then(
    () => expect.unreachable(),
    (error) => error,
  );
const loseReply = async (request) => (await request.forward(), 'drop');
const limited = (seconds) =>
  Response.json(
    { code: 'rate_limited', detail: 'Slow down.' },
    { status: 429, headers: { 'retry-after': seconds } },
  );

/** Each fault meets one request, in turn. Returns the requests seen. */
function inTurn(...faults) {
  const seen = [];
  proxy.intercept((request) => (faults[seen.push(request) - 1] ?? request.forward)(request));
  return seen;
}

test('the client imports nothing at run time but itself', async () => {
  const entryPoints = [fileURLToPath(new URL('../../lib/client/index.ts', import.meta.url))];
  const { metafile } = await build({
    entryPoints,
    bundle: true,
    write: false,
    metafile: true,
    platform: 'neutral',
  });
  expect(Object.keys(metafile.inputs).filter((path) => !path.includes('lib/client/'))).toEqual([]);
});

test('Once: a payment whose replies are lost is retried, and paid once', async () => {
  const agent = await purser.agent();
  inTurn(loseReply, async (request) => (await request.forward(), new Response('gateway', { status: 504 })));
  expect((await clientOf(agent.api).intents.pay(agent.id, toAlice('3'))).status).toBe('confirmed');
  expect(agent.received()).toBe(XLM(3));
  expect((await agent.api.get(`${agent.path}/intents`)).body.data).toHaveLength(1);
});

test.each([
  ['every reply is lost', [loseReply, loseReply]],
  ['the retry is rate-limited', [loseReply, () => limited('0')]],
  ['the wait breaks', [(request) => request.forward(), loseReply, loseReply]],
])('when %s, the error carries the key that finds the payment', async (_, faults) => {
  const agent = await purser.agent();
  const { intents } = clientOf(agent.api, { retries: 1 });
  inTurn(...faults);
  const error = await failure(intents.pay(agent.id, toAlice('2')));
  expect(error).toBeInstanceOf(UnknownOutcomeError);
  const again = await intents.pay(agent.id, toAlice('2'), { idempotencyKey: error.idempotencyKey });
  expect(again.status).toBe('confirmed');
  expect(agent.received()).toBe(XLM(2));
});

test('what is not idempotent is sent again only after a 429', async () => {
  const agent = await purser.agent();
  const { intents } = clientOf(agent.api);
  const { id } = (await agent.pay('60')).body;
  const seen = inTurn(() => limited('0'), loseReply);
  expect(await failure(intents.cancel(id))).toMatchObject({
    name: 'UnknownOutcomeError',
    idempotencyKey: undefined,
  });
  expect(seen).toHaveLength(2);
});

test('a busy gateway is outlasted, and leaves a lost reply its retries', async () => {
  const busy = Array(30).fill(() => Response.json({ message: 'Service Unavailable' }, { status: 503 }));
  const seen = inTurn(...busy, loseReply);
  expect([(await clientOf(purser.owner).me()).role, seen.length]).toEqual(['owner', 32]);
});

test('Retry-After is waited out, unless it is over a minute', async () => {
  const client = clientOf(purser.owner);
  inTurn(() => limited('1'));
  const started = Date.now();
  expect((await client.me()).role).toBe('owner');
  expect(Date.now() - started).toBeGreaterThan(950);
  const seen = inTurn(() => limited('3600'));
  expect(await failure(client.me())).toMatchObject({ status: 429, code: 'rate_limited' });
  expect(seen).toHaveLength(1);
});

test('a redirect is not followed', async () => {
  const seen = inTurn(() => Response.redirect(`${proxy.url}/health`, 307));
  const error = await failure(clientOf(purser.owner, { retries: 0 }).me());
  expect(error).toBeInstanceOf(UnreachableError);
  expect(seen.map(({ path }) => path)).toEqual(['/v1/me']);
});

test('refusals are typed', async () => {
  const agent = await purser.agent();
  const { intents, agents } = clientOf(agent.api);
  const denied = await failure(intents.pay(agent.id, toAlice('101')));
  expect(denied).toBeInstanceOf(PolicyDeniedError);
  expect(denied.rule).toBe('max_amount');
  const first = await intents.pay(agent.id, toAlice('1', { reference: 'INV-1' }));
  const duplicate = await failure(intents.pay(agent.id, toAlice('2', { reference: 'INV-1' })));
  expect(duplicate).toBeInstanceOf(DuplicateReferenceError);
  expect(duplicate.intentId).toBe(first.id);
  const forbidden = await failure(agents.get(agent.id));
  expect(forbidden).toBeInstanceOf(ApiError);
  expect(forbidden).toMatchObject({ status: 403, code: 'forbidden' });
});

test('a deployment without a model says no, which is not an unknown outcome', async () => {
  const agent = await purser.agent();
  const seen = inTurn();
  const sent = clientOf(agent.api).instructions.submit(agent.id, { instruction: 'Pay alice 1 XLM' });
  expect(await failure(sent)).toMatchObject({ name: 'ApiError', code: 'no_model' });
  expect(seen).toHaveLength(1);
});

test('it waits for a person only when asked to', async () => {
  const agent = await purser.agent();
  const { intents } = clientOf(agent.api);
  const waiting = await intents.pay(agent.id, toAlice('60'));
  expect(waiting.status).toBe('awaiting_approval');
  const late = await failure(intents.wait(waiting.id, { until: 'final', timeoutMs: 50 }));
  expect(late).toBeInstanceOf(WaitTimeoutError);
  expect(late.intent.status).toBe('awaiting_approval');
  const stopped = await failure(
    intents.wait(waiting.id, { until: 'final', signal: AbortSignal.timeout(50) }),
  );
  expect(stopped.name).toBe('TimeoutError');
  const outcome = intents.wait(waiting.id, { until: 'final' });
  await approve(purser.owner, waiting);
  expect((await outcome).status).toBe('confirmed');
});

test('a schedule needs no time zone, as its type says', async () => {
  const agent = await purser.agent();
  const schedule = { cron: '0 9 1 1 *', intent: { type: 'payment', ...toAlice('1') } };
  expect(await clientOf(agent.api).schedules.create(agent.id, schedule)).toMatchObject({
    timeZone: 'UTC',
    nextRunAt: expect.stringContaining('-01-01T09:00'),
  });
});

test('a list walks every page', async () => {
  const address = purser.others.account().publicKey();
  const names = Array.from({ length: 450 }, (_, index) => `payee ${index}`);
  const agent = await purser.agent({ allowedDestinations: names.map((name) => ({ address, name })) });
  const seen = [];
  for await (const { name } of clientOf(agent.api).agents.payees(agent.id)) seen.push(name);
  expect(seen).toEqual(names);
});

test('a policy is replaced only at the version that was read', async () => {
  const agent = await purser.agent();
  const { policies } = clientOf(purser.owner);
  const { policy, version } = await policies.get(agent.id);
  expect(
    (await policies.replace(agent.id, { ...policy, dailyFeeLimit: '1' }, { ifVersion: version })).version,
  ).toBe(version + 1);
  expect((await failure(policies.replace(agent.id, policy, { ifVersion: version }))).status).toBe(412);
});

test('a bad id, URL or key is refused before anything is sent, and is not quoted', async () => {
  await expect(clientOf(purser.owner).keys.revoke('..')).rejects.toThrow('An id has only');
  expect(() => createClient({ url: 'localhost:8787' })).toThrow('must be http or https');
  expect(() => createClient({ url: proxy.url, apiKey: 'two\nlines' })).toThrow(/^The API key must be ASCII/);
});
