import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { runSchedules } from '../../lib/schedules/schedule-runs.ts';
import { eventually } from '../support/http.ts';
import { startModelServer } from '../support/model-server.ts';
import { missingPostgres, query, startPostgres } from '../support/postgres.ts';
import { approve, createTestAgent, startPurser, WAIT } from '../support/purser.ts';

const POLICY = { limits: { XLM: { approvalThreshold: '1' } }, haltAfterFailures: 1 };
const ONE = { type: 'payment', destination: 'alice', asset: 'XLM', amount: '1' };

const atOnce = (length, act) => Promise.all(Array.from({ length }, (_, index) => act(index)));
/** A few at a time: hundreds that wait for one agent's lock can run out of time on a busy machine. */
async function inTens(length, act) {
  const replies = [];
  for (let done = 0; done < length; done += 10)
    replies.push(...(await atOnce(Math.min(10, length - done), (index) => act(done + index))));
  return replies;
}
const admitted = (replies) => replies.filter(({ status }) => status < 300).map(({ body }) => body);

describe.skipIf(missingPostgres())('what an agent can ask of people', () => {
  let postgres, model, purser, owner;
  beforeAll(async () => {
    [postgres, model] = await Promise.all([startPostgres(), startModelServer()]);
    // Development mode, where a webhook on loopback is allowed.
    const development = { API_KEYS: '', DEV_OWNER_ID: 'acme' };
    purser = await startPurser({ env: { ...model.env.ollama, DATABASE_URL: postgres.url, ...development } });
    owner = purser.anonymous;
  });
  afterAll(async () => {
    await purser.stop();
    await Promise.all([postgres.stop(), model.close()]);
  });

  const newAgent = (policy = POLICY, fields = {}) => createTestAgent({ ...purser, owner }, policy, fields);
  const cancel = (agent, { id }) => agent.api.post(`/v1/intents/${id}/cancel`);
  const waiting = (agent, count, status = 'awaiting_approval') =>
    eventually(async () => {
      const { data } = (await owner.get(`${agent.path}/intents?status=${status}&limit=200`)).body;
      return data.length === count && data;
    }, `${count} to wait`);

  /** Counts the messages that a webhook for this event is to get. */
  async function messages(event) {
    const { id } = (await owner.post('/v1/webhooks', { url: `${purser.ledgerUrl}/hook`, events: [event] }))
      .body;
    onTestFinished(() => owner.delete(`/v1/webhooks/${id}`));
    return async () => {
      const read = async (more) => (await owner.get(`/v1/webhooks/${id}/deliveries?limit=200${more}`)).body;
      const { data, nextCursor } = await read('');
      return data.length + (nextCursor ? (await read(`&cursor=${nextCursor}`)).data.length : 0);
    };
  }

  describe('approvals', () => {
    let agent;
    beforeAll(async () => {
      agent = await newAgent();
    });

    test('Bounded: 100 are open at once, and the refusal holds and counts nothing', async () => {
      const replies = await atOnce(115, () => agent.submit('1'));
      expect(admitted(replies)).toHaveLength(100);
      await waiting(agent, 100);
      const refused = replies.find(({ status }) => status >= 300);
      expect(refused.body).toMatchObject({ status: 429, code: 'too_many_approvals' });
      expect(refused.headers.get('retry-after')).toBe('300');
      expect((await agent.budget()).data[0].held).toBe('100.0000000');
      expect((await agent.api.post(`${agent.path}/intents/check`, ONE)).body.wouldFail.code).toBe(
        'too_many_approvals',
      );
      expect((await agent.pay('0.5')).body.status).toBe('confirmed');
    }, 120_000);

    test('an instruction and a schedule meet the same bound', async () => {
      model.script = { intents: [ONE], message: 'Paying.' };
      const told = await agent.api.post(
        `${agent.path}/instructions`,
        { instruction: 'Pay alice 1 XLM' },
        WAIT,
      );
      expect(told.body).toMatchObject({ status: 'failed', error: { code: 'too_many_approvals' } });

      const { id } = (await agent.api.post(`${agent.path}/schedules`, { cron: '0 0 1 6 *', intent: ONE }))
        .body;
      await query(postgres.url, `update schedules set next_run_at = '2020-06-01Z' where id = $1`, [id]);
      await runSchedules(purser.services);
      expect((await owner.get(`/v1/schedules/${id}`)).body.lastError.code).toBe('too_many_approvals');
      expect((await owner.get(agent.path)).body.status).toBe('active');
    });

    test('so does an admitted payment that a new policy sends to a person', async () => {
      await owner.put('/v1/hold', { engaged: true });
      const { id } = (await agent.submit('0.5')).body;
      await agent.setPolicy({ limits: { XLM: { approvalThreshold: '0.1' } } });
      await owner.put('/v1/hold', { engaged: false });
      expect((await agent.reaches(id, 'cancelled', 'awaiting_approval')).error?.code).toBe(
        'too_many_approvals',
      );
      expect((await agent.budget()).data[0].held).toBe('100.0000000');
      expect((await owner.get(agent.path)).body.status).toBe('active');
    });

    test('Bounded: 200 are opened in an hour, however many are cancelled, and asking again counts', async () => {
      const [kept, ...rest] = await waiting(agent, 100);
      await Promise.all(rest.map((intent) => cancel(agent, intent)));
      const second = admitted(await atOnce(95, () => agent.submit('1')));
      await waiting(agent, 96);
      await Promise.all(second.map((intent) => cancel(agent, intent)));
      const replies = await atOnce(15, () => agent.submit('1'));
      expect(admitted(replies)).toHaveLength(5);
      await waiting(agent, 6);
      const { body, headers } = replies.find(({ status }) => status === 429);
      expect(body.detail).toMatch(/200 times in an hour. Send this again after \d{4}-/);
      expect(headers.get('retry-after')).toBe(String(body.retryAfterSeconds));

      await owner.put('/v1/hold', { engaged: true });
      await approve(owner, kept);
      await agent.setPolicy({ approvals: { required: 2 } });
      await owner.put('/v1/hold', { engaged: false });
      expect((await agent.reaches(kept.id, 'cancelled', 'awaiting_approval')).error?.code).toBe(
        'too_many_approvals',
      );

      // The hour's end, by the database's clock.
      await query(
        postgres.url,
        `create or replace function database_now() returns timestamptz language sql stable
           return date_trunc('milliseconds', statement_timestamp()) + interval '${body.retryAfterSeconds} seconds'`,
      );
      const later = await agent.submit('1');
      await query(
        postgres.url,
        `create or replace function database_now() returns timestamptz language sql stable
           return date_trunc('milliseconds', statement_timestamp())`,
      );
      expect(later.status).toBe(202);
    }, 120_000);
  });

  test('requests for a wallet’s signature are bounded too, but never its owner’s withdrawal', async () => {
    const agent = await newAgent(
      {},
      { signer: 'wallet', stellarAddress: purser.others.account().publicKey() },
    );
    expect(admitted(await atOnce(105, () => agent.submit('1')))).toHaveLength(100);
    await waiting(agent, 100, 'awaiting_signature');
    const withdrawal = await owner.post(`${agent.path}/withdrawals`, { asset: 'XLM', amount: '1' }, WAIT);
    expect(withdrawal.body.status).toBe('awaiting_signature');
  }, 120_000);

  test('200 of its cancellations and 200 of its denials are told in an hour, and its owner’s always', async () => {
    const agent = await newAgent({});
    const [cancellations, denials] = [await messages('intent.cancelled'), await messages('intent.denied')];
    await owner.put('/v1/hold', { engaged: true });
    const [last, ...queued] = admitted(await inTens(206, () => agent.submit('1')));
    expect(admitted(await inTens(205, (index) => cancel(agent, queued[index])))).toHaveLength(205);
    expect(await cancellations()).toBe(200);
    await owner.post(`/v1/intents/${last.id}/cancel`);
    expect(await cancellations()).toBe(201);

    await owner.patch(agent.path, { status: 'paused' });
    const denied = await inTens(205, () => agent.submit('1'));
    expect(new Set(denied.map(({ status }) => status))).toEqual(new Set([403]));
    expect(await denials()).toBe(200);
  }, 120_000);
});
