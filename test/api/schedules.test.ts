import { eq } from 'drizzle-orm';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { nextRun } from '../../lib/core/cron.ts';
import { runSchedules } from '../../lib/schedules/schedule-runs.ts';
import { sweep } from '../../lib/hosts/sweeper.ts';
import { apiKeys } from '../../lib/db/schema/keys.ts';
import { schedules } from '../../lib/schedules/tables.ts';
import { caller } from '../support/http.ts';
import { missingPostgres, startPostgres } from '../support/postgres.ts';
import { approve, startPurser } from '../support/purser.ts';
import { XLM } from '../support/stellar.ts';

const withoutPostgres = missingPostgres();
let postgres;
let purser;

// The tests sweep for themselves, so that each knows which sweeper did what.
beforeAll(async () => {
  postgres = withoutPostgres ? null : await startPostgres();
  purser = await startPurser({ env: { DATABASE_URL: postgres?.url, SWEEP_SECONDS: '3600' } });
});
afterAll(async () => {
  await purser.stop();
  await postgres?.stop();
});

const rent = { type: 'payment', destination: 'alice', asset: 'XLM', amount: '2' };
// Daily, and not for another twelve hours.
const daily = { cron: `0 ${(new Date().getUTCHours() + 12) % 24} * * *`, timeZone: 'UTC', intent: rent };
const post = (agent, changes, who = agent.api, headers = {}) =>
  who.post(`${agent.path}/schedules`, { ...daily, ...changes }, headers);
const set = async (agent, intent, who) =>
  (await post(agent, { intent: { ...rent, ...intent } }, who)).body.id;
const read = async (id) => (await purser.owner.get(`/v1/schedules/${id}`)).body;
const intentsOf = async (agent) => (await purser.owner.get(`${agent.path}/intents`)).body.data;
const makeDue = (id, day = 1) =>
  purser.services.db.sql
    .update(schedules)
    .set({ nextRunAt: new Date(Date.UTC(2020, 0, day, 9)) })
    .where(eq(schedules.id, id));

async function run(id, day, services = purser.services) {
  await makeDue(id, day);
  await runSchedules(services);
  return read(id);
}

/** Services that call `before` with the number of each transaction, from 0, before it starts. */
function interrupted(before) {
  const { db } = purser.services;
  let count = 0;
  const transaction = async (work) => {
    await before(count++);
    return db.transaction(work);
  };
  return { ...purser.services, db: { ...db, transaction } };
}

test('years of missed runs become one, and each run has its own reference', async () => {
  const agent = await purser.agent();
  const id = await set(agent, { reference: 'rent' });
  await sweep(purser.services);
  expect(await intentsOf(agent)).toEqual([]);
  for (const day of [1, 2]) {
    await makeDue(id, day);
    await sweep(purser.services);
    const { lastIntentId, nextRunAt } = await read(id);
    expect((await agent.reaches(lastIntentId, 'confirmed')).intent.reference).toBe(
      `rent/2020-01-0${day}T09:00Z`,
    );
    expect(Date.parse(nextRunAt)).toBeGreaterThan(Date.now());
    await sweep(purser.services);
  }
  expect(await intentsOf(agent)).toHaveLength(2);
  expect(agent.received()).toBe(XLM(4));
});

describe.skipIf(withoutPostgres)('on real Postgres', () => {
  test('a run happens once while sweepers race and die', async () => {
    const agent = await purser.agent();
    const ids = await Promise.all([1, 2, 3].map(() => set(agent)));
    const dying = (survived) =>
      interrupted((count) => count >= survived && Promise.reject(new Error('died')));
    for (const day of [1, 2]) {
      for (const id of ids) await makeDue(id, day);
      await Promise.allSettled([0, 1, 1, 1].map((survived) => runSchedules(dying(survived))));
      await Promise.allSettled([2, 3, 4, 5, 99, 99, 99, 99].map((survived) => runSchedules(dying(survived))));
      for (const id of ids) await agent.reaches((await read(id)).lastIntentId, 'confirmed');
    }
    expect(await intentsOf(agent)).toHaveLength(6);
    expect(agent.received()).toBe(XLM(12));
    const { data } = (await purser.owner.get(`${agent.path}/activity?limit=200`)).body;
    expect(data.filter(({ event }) => event === 'schedule.ran')).toHaveLength(6);
  });
});

test('a sweeper that read a schedule before it was cancelled makes no intent', async () => {
  const agent = await purser.agent();
  const id = await set(agent);
  const late = interrupted(() => agent.api.delete(`/v1/schedules/${id}`));
  expect(await run(id, 1, late)).toMatchObject({ status: 'cancelled', nextRunAt: null });
  expect(await intentsOf(agent)).toEqual([]);
});

test('runs do not pile up behind one that is stuck', async () => {
  const agent = await purser.agent();
  const id = await set(agent);
  const stalled = { ...purser.services, work: { send: async () => {} } };
  const { lastIntentId } = await run(id, 1, stalled);
  expect(await run(id, 2, stalled)).toMatchObject({
    lastIntentId,
    lastError: { code: 'previous_run_unfinished' },
  });
  expect(await intentsOf(agent)).toHaveLength(1);
});

test('each run meets the policy of its day, and its maker cannot approve it', async () => {
  const agent = await purser.agent({ approvals: { forbidSelfApproval: true } });
  const id = await set(agent, { amount: '60' }, purser.owner);
  const waiting = await agent.reaches((await run(id, 1)).lastIntentId, 'awaiting_approval');
  expect((await approve(purser.owner, waiting)).body.code).toBe('self_approval');
  await agent.setPolicy({ limits: { XLM: { maxTxAmount: '10' } } });
  expect((await agent.read((await run(id, 2)).lastIntentId)).decision.rule).toBe('max_amount');
  await agent.setPolicy({ allowedDestinations: [] });
  expect(await run(id, 3)).toMatchObject({ status: 'active', lastError: { code: 'invalid_intent' } });
  expect((await agent.api.delete(`/v1/schedules/${id}`)).status).toBe(403);
  expect(agent.received()).toBe(0n);
});

test('a schedule ends with its key or its agent', async () => {
  const agent = await purser.agent();
  const withKey = async () => {
    const { body } = await purser.owner.post('/v1/keys', {
      role: 'agent',
      subject: 'bot',
      agentIds: [agent.id],
    });
    return { keyId: body.id, id: await set(agent, {}, caller(purser.url, body.apiKey)) };
  };
  const [revoked, expired, other] = [await withKey(), await withKey(), await withKey()];
  await purser.owner.delete(`/v1/keys/${revoked.keyId}`);
  expect((await read(revoked.id)).status).toBe('cancelled');
  await purser.services.db.sql
    .update(apiKeys)
    .set({ expiresAt: new Date(0) })
    .where(eq(apiKeys.id, expired.keyId));
  expect((await run(expired.id)).status).toBe('cancelled');
  expect((await read(other.id)).status).toBe('active');
  await purser.owner.patch(agent.path, { status: 'deactivated' });
  await runSchedules(purser.services);
  expect((await read(other.id)).status).toBe('cancelled');
  expect((await post(agent, {}, purser.owner)).body.code).toBe('agent_deactivated');
  expect(await intentsOf(agent)).toEqual([]);
});

test('bad schedules are refused by name, a repeat is one schedule, and 50 is the most', async () => {
  const agent = await purser.agent();
  const crons = [
    '* * * * * *',
    '0 0 31 2 *',
    '61 * * * *',
    '? * * * *',
    '*/0 * * * *',
    '2030-01-01T00:00:00',
    '',
  ];
  for (const [field, changes] of [
    ...crons.map((cron) => ['cron', { cron }]),
    ['timeZone', { timeZone: 'Mars/Olympus' }],
    ['intent.amount', { intent: { ...rent, amount: '1e3' } }],
    ['intent.reference', { intent: { ...rent, reference: 'r'.repeat(111) } }],
    ['destination', { intent: { ...rent, destination: 'nobody' } }],
  ]) {
    expect((await post(agent, changes)).body).toMatchObject({
      status: 400,
      detail: expect.stringContaining(`${field as string}:`),
    });
  }
  const keyed = (changes) => post(agent, changes, agent.api, { 'idempotency-key': 'k' });
  const [first, second] = await Promise.all([keyed(), keyed()]);
  expect(second.body).toEqual(first.body);
  expect((await keyed({ timeZone: 'Asia/Tokyo' })).status).toBe(422);
  const replies = await Promise.all(Array.from({ length: 50 }, () => post(agent)));
  expect(replies.flatMap(({ body }) => body.code ?? [])).toEqual(['too_many_schedules']);
});

test.each([
  [
    'a skipped time runs as the clocks jump',
    '30 2 * * *',
    'America/New_York',
    '2027-03-13T08:00Z',
    ['03-14T07:00', '03-15T06:30'],
  ],
  [
    'a repeated time runs once',
    '30 1 * * *',
    'America/New_York',
    '2027-11-07T00:00Z',
    ['11-07T05:30', '11-08T06:30'],
  ],
  [
    'and not again from within the repeat',
    '30 2 * * *',
    'Europe/Berlin',
    '2027-10-31T01:10Z',
    ['11-01T01:30'],
  ],
  ['nine stays nine', '0 9 * * *', 'Europe/Berlin', '2027-03-27T00:00Z', ['03-27T08:00', '03-28T07:00']],
  [
    'hourly stays hourly',
    '0 * * * *',
    'America/New_York',
    '2027-11-07T04:40Z',
    ['11-07T05:00', '11-07T06:00', '11-07T07:00'],
  ],
])('daylight saving: %s', (_, cron, timeZone, start, expected) => {
  let time = new Date(start);
  expect(expected.map(() => (time = nextRun(cron, timeZone, time)).toISOString().slice(5, 16))).toEqual(
    expected,
  );
});
