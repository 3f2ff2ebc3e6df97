import { Client } from 'pg';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { eventually } from '../support/http.ts';
import { missingPostgres, query, startPostgres } from '../support/postgres.ts';
import { approve, startPurser } from '../support/purser.ts';

describe.skipIf(missingPostgres())('behind an agent’s lock', () => {
  let postgres, purser;
  beforeAll(async () => {
    postgres = await startPostgres();
    purser = await startPurser({ faults: true, env: { DATABASE_URL: postgres.url, SWEEP_SECONDS: '3600' } });
  });
  afterAll(() => purser.stop().then(postgres.stop));

  async function lock(agent, mode = 'no key update') {
    const client = new Client(postgres.url);
    await client.connect();
    onTestFinished(() => client.end());
    await client.query('begin');
    await client.query(`select from agents where id = $1 for ${mode}`, [agent.id]);
    const waiting = `select from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'`;
    return {
      client,
      waitedFor: (count = 1) =>
        eventually(async () => (await query(postgres.url, waiting)).length >= count, 'a waiter'),
    };
  }

  test('Approved: a vote that waited until its approval had expired is refused', async () => {
    const agent = await purser.agent();
    const { body: intent } = await agent.pay('75');
    const { client, waitedFor } = await lock(agent);
    const vote = approve(purser.owner, intent);
    await waitedFor();
    const expire = `update approvals set expires_at = clock_timestamp() - interval '1 ms' where id = $1`;
    await client.query(expire, [intent.approvalId]);
    await client.query('commit');
    expect((await vote).status).toBe(410);
    expect((await agent.read(intent.id)).status).not.toBe('queued');
    expect(agent.received()).toBe(0n);
  });

  test('a cancellation frees the lane that was leased while it waited for the intent', async () => {
    const agent = await purser.agent();
    const { body } = await agent.pay('75');
    const { client, waitedFor } = await lock({ id: 'nobody' });
    // What a hand-out does, without the agent's lock.
    await client.query(`update intents set status = 'queued' where id = $1`, [body.id]);
    await client.query('update lanes set intent_id = $1, leased_to_agent = agent_id where agent_id = $2', [
      body.id,
      agent.id,
    ]);
    const cancelled = agent.api.post(`/v1/intents/${body.id}/cancel`);
    await waitedFor();
    await client.query('commit');
    expect((await cancelled).body.status).toBe('cancelled');
    const { data } = (await purser.operator.get('/v1/lanes')).body;
    expect(data.find(({ agentId }) => agentId === agent.id).intentId).toBeNull();
  });

  test('admissions that waited while a row referred to their agent do not deadlock', async () => {
    const agent = await purser.agent();
    await agent.pay('1');
    // As the insert of a deposit does, by its foreign key.
    await lock(agent, 'key share');
    for (let round = 0; round < 4; round++) {
      const { client, waitedFor } = await lock(agent);
      await client.query('update agents set chain_length = chain_length where id = $1', [agent.id]);
      const replies = Promise.all(Array.from({ length: 4 }, () => agent.submit('1')));
      await waitedFor(4);
      await client.query('commit');
      expect((await replies).map(({ status }) => status)).toEqual([202, 202, 202, 202]);
    }
  });

  test('Stoppable: a sender that waits there does not hold up the kill switch, and then obeys it', async () => {
    const agent = await purser.agent();
    let locked;
    purser.proxy.intercept(async (request) => {
      if (request.kind === 'account') await (locked ??= lock(agent));
      return request.forward();
    });
    const { body } = await agent.submit('1');
    const { client, waitedFor } = await eventually(() => locked);
    await waitedFor();
    const stopped = purser.operator.put('/v1/kill-switch', { engaged: true });
    await eventually(
      async () => (await purser.operator.get('/v1/kill-switch')).body.engaged,
      'the switch',
      10_000,
    );
    await client.query('commit');
    expect((await stopped).status).toBe(200);
    expect(await agent.reaches(body.id, 'denied', 'confirmed')).toMatchObject({
      decision: { rule: 'kill_switch' },
    });
  });
});
