import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { findIntent } from '../../lib/db/intents.ts';
import { commandsFor } from '../cli/terminal.ts';
import { eventually } from '../support/http.ts';
import { missingPostgres, query, startPostgres } from '../support/postgres.ts';
import { approve, startPurser } from '../support/purser.ts';
import { XLM } from '../support/stellar.ts';
import { signedIn } from '../web/world.ts';

let postgres;
let purser;
let cli;

beforeAll(async () => {
  postgres = missingPostgres() ? null : await startPostgres();
  const env = { DATABASE_URL: postgres?.url, MAX_ATTEMPTS: '2', SWEEP_SECONDS: '0.2' };
  purser = await startPurser({ env, faults: true });
  cli = commandsFor(purser.url)(purser.operator);
});
afterEach(() => hold(false));
afterAll(async () => {
  await purser.stop();
  await postgres?.stop();
});

const hold = async (engaged, reason) => (await purser.operator.put('/v1/hold', { engaged, reason })).body;

/** Each time that a worker puts a held intent back, it is due later. */
async function untilPutBack(id, times) {
  const seen = new Set();
  await eventually(async () => {
    const { dueAt } = await findIntent(purser.services.db.sql, id);
    return seen.add(Math.floor(dueAt.getTime() / 1000)).size > times;
  }, 'the intent to be put back');
}

test('a hold that outlasts every retry denies nothing, makes no dead letter and halts nobody', async () => {
  const agent = await purser.agent({ haltAfterFailures: 1 });
  const approved = (await agent.pay('60')).body;
  expect(await hold(true, 'upgrade')).toMatchObject({ engaged: true, bySetting: false, reason: 'upgrade' });
  await approve(purser.owner, approved);
  const ids = [approved.id, (await agent.submit('1')).body.id, (await agent.submit('2')).body.id];
  await untilPutBack(ids[2], 3);

  for (const id of ids) {
    const stored = await findIntent(purser.services.db.sql, id);
    expect(stored).toMatchObject({ status: 'queued', tries: 0, envelopeCount: 0, error: null });
  }
  expect((await purser.owner.get(agent.path)).body.status).toBe('active');
  expect((await purser.operator.get('/v1/status')).body.hold).toMatchObject({ queued: 3, liveEnvelopes: 0 });
  expect(agent.received()).toBe(0n);

  expect(await hold(false)).toMatchObject({ engaged: false, since: null });
  for (const id of ids) await agent.reaches(id, 'confirmed');
  expect(agent.received()).toBe(XLM(63));
  const { data } = (await purser.operator.get('/v1/activity')).body;
  expect(data.slice(0, 2)).toMatchObject([
    { event: 'hold.released' },
    { event: 'hold.engaged', details: { reason: 'upgrade' }, actor: { role: 'operator' } },
  ]);
});

test('a live envelope is followed to its end, and "purser hold" waits for that', async () => {
  const agent = await purser.agent();
  let letThrough;
  const gate = new Promise((resolve) => (letThrough = resolve));
  purser.proxy.intercept(async (request) => {
    if (request.kind === 'submit') await gate;
    return request.forward();
  });
  const { id } = (await agent.submit('1')).body;
  await agent.reaches(id, 'submitted');
  const behind = (await agent.submit('2')).body;

  expect(await cli('hold', '--wait', '0', '--json')).toMatchObject({ code: 4, json: { liveEnvelopes: 1 } });
  letThrough();
  expect(await cli('hold', '--json')).toMatchObject({ code: 0, json: { liveEnvelopes: 0, queued: 1 } });
  expect((await agent.read(id)).status).toBe('confirmed');
  expect((await cli('doctor')).stdout).toMatch(/hold +warning +engaged, with 1 queued/);
  expect((await cli('resume')).stderr).toContain('still held');

  expect((await cli('release')).code).toBe(0);
  await agent.reaches(behind.id, 'confirmed');
});

test('the dashboard holds and releases', async () => {
  const operator = await signedIn(purser, purser.operator.key);
  await operator.post('/operator/hold', { engaged: 'true' });
  const { text } = await operator.get('/operator');
  expect(text).toContain('Lift the hold');
  expect(text).not.toContain('Payments are running');
  await operator.post('/operator/hold', { engaged: 'false' });
  expect((await purser.operator.get('/v1/hold')).body.engaged).toBe(false);
});

test.skipIf(missingPostgres())('a hold waits for a transaction that is storing an envelope', async () => {
  const { held } = await purser.services.db.transaction(async (tx) => {
    await tx.execute('select deployment_state(true)');
    const asked = hold(true);
    const waiting = `select from pg_locks where locktype = 'advisory' and mode = 'ExclusiveLock' and not granted`;
    await eventually(async () => (await query(postgres.url, waiting)).length > 0, 'the hold to wait');
    expect((await purser.operator.get('/v1/hold')).body.engaged).toBe(false);
    return { held: asked };
  });
  expect((await held).engaged).toBe(true);
});

describe('HOLD=true', () => {
  let held;
  beforeAll(async () => {
    held = await startPurser({ env: { HOLD: 'true' } });
  });
  afterAll(() => held.stop());

  test('cannot be lifted through the API', async () => {
    expect((await held.operator.put('/v1/hold', { engaged: false })).body.code).toBe('held_by_setting');
    expect((await held.operator.get('/v1/hold')).body).toMatchObject({ engaged: true, bySetting: true });
    expect((await commandsFor(held.url)(held.operator)('doctor')).stdout).toContain('HOLD=true is removed');
  });
});
