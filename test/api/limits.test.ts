import { Keypair } from '@stellar/stellar-sdk/base';
import { sql } from 'drizzle-orm';
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { eventually } from '../support/http.ts';
import { approve, startPurser } from '../support/purser.ts';
import { XLM } from '../support/stellar.ts';

let purser;

beforeAll(async () => {
  purser = await startPurser({
    faults: true,
    env: { SWEEP_SECONDS: '5', TX_TIMEOUT_SECONDS: '600', MAX_ATTEMPTS: '100' },
  });
});
afterEach(async () => {
  purser.proxy.intercept(null);
  await killSwitch(false);
});
afterAll(() => purser.stop());

const killSwitch = (engaged) => purser.operator.put('/v1/kill-switch', { engaged });
const outcome = ({ body }) => body.rule ?? body.status;
const statusOf = async (agent) => (await purser.owner.get(agent.path)).body.status;
const setStatus = (agent, status) => purser.owner.patch(agent.path, { status });
const activity = async (agent) => (await purser.owner.get(`${agent.path}/activity?limit=200`)).body.data;

/** Submits them all at once, and gives each one's outcome, however long that takes. */
async function payAll(agent, amounts) {
  const outcomes = [];
  for (const { body } of await Promise.all(amounts.map((amount) => agent.submit(amount)))) {
    const intent = await agent.reaches(
      body.intentId ?? body.id,
      'awaiting_approval',
      'confirmed',
      'denied',
      'failed',
    );
    outcomes.push(intent.status === 'denied' ? intent.decision.rule : intent.status);
  }
  return outcomes;
}

/** Until the interceptor is cleared no transaction reaches the ledger, so the first payment keeps the lane. */
async function blockLane(agent) {
  purser.proxy.intercept(({ kind, forward }) =>
    kind === 'submit'
      ? Response.json({ tx_status: 'TRY_AGAIN_LATER', hash: '0'.repeat(64) }, { status: 503 })
      : forward(),
  );
  return agent.reaches((await agent.submit('1')).body.id, 'submitted');
}

describe('Bounded', () => {
  test('holds that wait for approval count, and a rejection frees one', async () => {
    const agent = await purser.agent();
    expect(await payAll(agent, Array(5).fill('100'))).toEqual(Array(5).fill('awaiting_approval'));
    const denied = await agent.pay('1');
    expect(denied.body).toMatchObject({ status: 403, code: 'policy_denied', rule: 'daily_limit' });
    expect((await agent.read(denied.body.intentId)).status).toBe('denied');

    const [{ id }] = (await purser.owner.get('/v1/approvals?status=pending')).body.data;
    await purser.owner.post(`/v1/approvals/${id}/reject`);
    expect(outcome(await agent.pay('1'))).toBe('confirmed');
    expect((await agent.budget()).data).toMatchObject([
      { asset: 'XLM', spent: '1.0000000', held: '400.0000000', remaining: '99.0000000' },
    ]);
  });

  test('49.9999999 is paid, 50 and 100 need approval, and 100.0000001 is denied', async () => {
    const agent = await purser.agent();
    expect(await payAll(agent, ['49.9999999', '50', '100', '100.0000001'])).toEqual([
      'confirmed',
      'awaiting_approval',
      'awaiting_approval',
      'max_amount',
    ]);
  });

  test('the last stroop of the limit can be spent, and no more', async () => {
    const agent = await purser.agent({ limits: { XLM: { dailySpendingLimit: '10' } } });
    const outcomes = [];
    for (const amount of ['9.9999999', '0.0000002', '0.0000001', '0.0000001'])
      outcomes.push(outcome(await agent.pay(amount)));
    expect(outcomes).toEqual(['confirmed', 'daily_limit', 'confirmed', 'daily_limit']);
    expect(agent.received()).toBe(XLM(10));
  });

  test('a new day forgets what was spent, and keeps what is held', async () => {
    const agent = await purser.agent({ limits: { XLM: { dailySpendingLimit: '100' } } });
    await agent.pay('40');
    await agent.pay('60');
    await purser.services.db.sql.execute(
      sql`update budget_accounts set period = period - 1 where scope = ${agent.id}`,
    );
    const [budget] = (await agent.budget()).data;
    expect(budget).toMatchObject({ spent: '0.0000000', held: '60.0000000', remaining: '40.0000000' });
    expect(budget.resetsAt).toMatch(/T00:00:00/);
    expect(outcome(await agent.pay('40.0000001'))).toBe('daily_limit');
    expect(outcome(await agent.pay('40'))).toBe('confirmed');
  });

  test('the monthly limit denies by its own rule, and bounds what remains', async () => {
    const agent = await purser.agent({ limits: { XLM: { monthlySpendingLimit: '15' } } });
    await agent.pay('10');
    expect(outcome(await agent.pay('6'))).toBe('monthly_limit');
    expect((await agent.budget()).data[0].remaining).toBe('5.0000000');
  });

  test('splitting a payment does not get it under the daily approval threshold', async () => {
    const agent = await purser.agent({ limits: { XLM: { dailyApprovalThreshold: '30' } } });
    expect((await payAll(agent, Array(5).fill('10'))).toSorted()).toEqual([
      ...Array(3).fill('awaiting_approval'),
      'confirmed',
      'confirmed',
    ]);
    expect(agent.received()).toBe(XLM(20));
  });

  test('a flood of dust stops at the fee limit', async () => {
    const agent = await purser.agent({ dailyFeeLimit: '0.000025', haltAfterFailures: 1 });
    expect((await payAll(agent, Array(6).fill('0.0000001'))).toSorted()).toEqual([
      'confirmed',
      'confirmed',
      ...Array(4).fill('fee_limit'),
    ]);
    expect(purser.sandbox.balance(agent.address)).toBe(XLM(10_000) - 202n);
    expect(await statusOf(agent)).toBe('active');
  });
});

describe('Stoppable', () => {
  test.each([
    ['kill_switch', () => killSwitch(true), () => killSwitch(false)],
    ['agent_status', (agent) => setStatus(agent, 'paused'), (agent) => setStatus(agent, 'active')],
  ])(
    'after a stop by %s, ten queued payments are not signed and their holds are released',
    async (rule, stop, go) => {
      const agent = await purser.agent();
      const first = await blockLane(agent);
      const queued = await Promise.all(Array.from({ length: 10 }, () => agent.submit('10')));
      await stop(agent);
      const [{ sequence: stoppedAt }] = await activity(agent);
      for (const { body } of queued)
        expect((await agent.reaches(body.id, 'denied')).decision.rule).toBe(rule);
      expect((await agent.budget()).data[0].held).toBe('1.0000000');
      expect(outcome(await agent.pay('1'))).toBe(rule);
      const since = (await activity(agent)).filter(({ sequence }) => sequence > stoppedAt);
      expect(since.filter(({ status }) => status === 'signing' || status === 'submitted')).toEqual([]);
      expect(agent.received()).toBe(0n);

      await go(agent);
      purser.proxy.intercept(null);
      await agent.reaches(first.id, 'confirmed');
      expect(agent.received()).toBe(XLM(1));
    },
  );

  test('an approval given during a stop pays nothing', async () => {
    const agent = await purser.agent();
    const { body } = await agent.pay('60');
    await killSwitch(true);
    expect((await approve(purser.owner, body)).body.code).toBe('stopped');
    expect((await agent.read(body.id)).status).toBe('awaiting_approval');
  });

  test('a new policy reaches work that is already queued', async () => {
    const agent = await purser.agent();
    await blockLane(agent);
    const { body } = await agent.submit('10');
    await agent.setPolicy({ limits: { XLM: { maxTxAmount: '5' } } });
    purser.proxy.intercept(null);
    const { decision } = await agent.reaches(body.id, 'denied', 'confirmed');
    expect(decision).toEqual({ result: 'deny', rule: 'max_amount', policyVersion: 2 });
  });

  test('a live envelope cannot be cancelled, and is not built again once its key is revoked', async () => {
    const agent = await purser.agent();
    const { config } = purser.services;
    const { txTimeoutSeconds } = config;
    config.txTimeoutSeconds = 3;
    onTestFinished(() => void Object.assign(config, { txTimeoutSeconds }));
    const live = await blockLane(agent);
    expect((await purser.owner.post(`/v1/intents/${live.id}/cancel`)).status).toBe(409);
    const [key] = (await purser.owner.get('/v1/keys')).body.data;
    await purser.owner.delete(`/v1/keys/${key.id}`);
    await eventually(
      async () => (await agent.read(live.id)).txHash !== live.txHash,
      'the envelope to expire',
    );
    purser.proxy.intercept(null);
    expect((await agent.reaches(live.id, 'cancelled', 'confirmed')).status).toBe('cancelled');
    expect(agent.received()).toBe(0n);
  });
});

describe('the halt', () => {
  async function misbehave(agent, times) {
    for (let count = 0; count < times; count++) expect(outcome(await agent.pay('101'))).toBe('max_amount');
  }

  test('comes with the seventh denial in a row; a confirmed payment and a resume each reset the count', async () => {
    const agent = await purser.agent();
    await misbehave(agent, 6);
    await agent.pay('1');
    await misbehave(agent, 7);
    expect(await statusOf(agent)).toBe('paused');
    expect((await activity(agent))[0].event).toBe('agent.halted');
    expect(outcome(await agent.pay('1'))).toBe('agent_status');
    await setStatus(agent, 'active');
    await misbehave(agent, 6);
    expect(await statusOf(agent)).toBe('active');
  });

  test('counts failures, but not a spent budget or the kill switch', async () => {
    const destination = Keypair.random().publicKey();
    const limits = { XLM: { dailySpendingLimit: '5' } };
    const agent = await purser.agent({ haltAfterFailures: 1, limits, allowedDestinations: [destination] });
    expect(outcome(await agent.pay('6', { destination }))).toBe('daily_limit');
    await killSwitch(true);
    expect(outcome(await agent.pay('1', { destination }))).toBe('kill_switch');
    await killSwitch(false);
    expect(outcome(await agent.pay('1', { destination }))).toBe('failed');
    expect(await statusOf(agent)).toBe('paused');
  });

  test('is turned off by null', async () => {
    const agent = await purser.agent({ haltAfterFailures: null });
    await misbehave(agent, 9);
    expect(await statusOf(agent)).toBe('active');
  });
});
