import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { sweep } from '../../lib/hosts/sweeper.ts';
import { eventsOf } from '../support/books.ts';
import { caller, eventually } from '../support/http.ts';
import { missingPostgres, query, startPostgres, startServer } from '../support/postgres.ts';
import { approve, WAIT } from '../support/purser.ts';
import { restorable } from '../support/restorable.ts';
import { XLM } from '../support/stellar.ts';

const NO_SWEEP = { SWEEP_SECONDS: '3600' };

async function botOf({ owner, url }, agent) {
  const { apiKey, id } = (
    await owner.post('/v1/keys', { role: 'agent', subject: 'bot', agentIds: [agent.id] })
  ).body;
  const order = async (amount) =>
    (
      await caller(url, apiKey).post(`${agent.path}/intents`, {
        type: 'payment',
        destination: 'alice',
        asset: 'XLM',
        amount,
      })
    ).body;
  return { keyId: id, order };
}

describe.skipIf(missingPostgres())('Truthful: before a restore is noticed', { timeout: 120_000 }, () => {
  let postgres;
  beforeAll(async () => {
    postgres = await startPostgres();
  });
  afterAll(() => postgres.stop());

  /** Replaces the database under a server that is running, so that no sweep comes first. */
  async function putBack({ start, first }, restored) {
    await first.stop();
    const second = await start(await postgres.createDatabase());
    await second.putBack(restored);
    return second;
  }

  async function statusesAfterReconciling(second, agent) {
    await second.command('reconcile');
    return (await second.owner.get(`${agent.path}/intents`)).body.data.map(({ status }) => status);
  }

  const ENDINGS = {
    cancelled: ({ owner }, { id }) => owner.post(`/v1/intents/${id}/cancel`),
    rejected: ({ owner }, { approvalId }) => owner.post(`/v1/approvals/${approvalId}/reject`, {}),
    'cancelled with its key': ({ owner }, { keyId }) => owner.delete(`/v1/keys/${keyId}`),
    'cancelled with its agent': ({ owner }, { path }) => owner.patch(path, { status: 'deactivated' }),
    async 'cancelled in a backup that has no token'(second, intent) {
      await query(second.database, 'update deployment set beat = null');
      await ENDINGS.cancelled(second, intent);
    },
    async expired({ owner, database }, intent) {
      await query(database, 'update approvals set expires_at = now()');
      await approve(owner, intent);
    },
    async denied({ database, services, health }, { id }) {
      await query(database, `update intents set status = 'queued'; update deployment set kill_switch = true`);
      await services.work.send({ v: 1, kind: 'intent', intentId: id });
      await eventually(async () => (await health()).status === 'held', 'the hold');
    },
  };

  test.each(Object.keys(ENDINGS))('an intent that was paid cannot be %s', async (ending) => {
    const deployment = await restorable(postgres, { env: NO_SWEEP });
    const { first } = deployment;
    const agent = await first.agent();
    const { keyId, order } = await botOf(first, agent);
    const intent = await order('75');
    const restored = await first.backUp();
    await approve(first.owner, intent);
    await agent.reaches(intent.id, 'confirmed');

    const second = await putBack(deployment, restored);
    await ENDINGS[ending](second, { ...intent, keyId, path: agent.path });
    expect(await statusesAfterReconciling(second, agent)).toEqual(['confirmed']);
    expect(agent.received()).toBe(XLM(75));
  });

  test('nor cancelled with its batch', async () => {
    const deployment = await restorable(postgres, { env: NO_SWEEP });
    const { first } = deployment;
    const agent = await first.agent();
    const payments = [{ destination: 'alice', asset: 'XLM', amount: '75' }];
    const { body: asked } = await agent.api.post(`${agent.path}/batches`, { payments }, WAIT);
    const [{ id, intentHash }] = (await first.owner.get('/v1/approvals')).body.data;
    const restored = await first.backUp();
    await approve(first.owner, { approvalId: id, intentHash });
    await eventually(() => agent.received() === XLM(75), 'the payment');

    const second = await putBack(deployment, restored);
    expect((await second.owner.post(`/v1/batches/${asked.id}/cancel`, {})).body.code).toBe('unproven');
    expect(await statusesAfterReconciling(second, agent)).toEqual(['confirmed']);
  });

  test('nor when the signer was last asked for an envelope that the backup has', async () => {
    const deployment = await restorable(postgres, { env: { ...NO_SWEEP, TX_TIMEOUT_SECONDS: '60' } });
    const { first } = deployment;
    const [agent, unanswered] = [await first.agent(), await first.agent()];
    await query(
      first.database,
      `create trigger lose_answer before update on attempts for each row
       when (new.agent_id = '${unanswered.id}' and new.signed_xdr is not null) execute function refuse_change('lost')`,
    );
    const { id } = await unanswered.reaches((await unanswered.submit('1')).body.id, 'signing');
    const { body: intent } = await agent.pay('75');
    const restored = await first.backUp();
    await query(restored, 'drop trigger lose_answer on attempts');
    await approve(first.owner, intent);
    await agent.reaches(intent.id, 'confirmed');
    // Each repeat of the request is simulated first.
    const repeats = () => first.proxy.requests.filter(({ path }) => path.includes(unanswered.address)).length;
    const before = repeats();
    await eventually(async () => {
      await first.services.work.send({ v: 1, kind: 'intent', intentId: id });
      return repeats() > before + 3;
    });

    const second = await putBack(deployment, restored);
    expect((await ENDINGS.cancelled(second, intent)).body.code).toBe('unproven');
  });

  test('a forgotten envelope that takes the number of its rebuild is not mistaken for a stranger’s', async () => {
    const env = { ...NO_SWEEP, TX_TIMEOUT_SECONDS: '60' };
    const { start, first } = await restorable(postgres, { env });
    const agent = await first.agent();
    await agent.pay('1');
    const { body: intent } = await agent.pay('75');
    const restored = await first.backUp();
    let forgotten;
    first.proxy.intercept((request) => {
      if (request.kind !== 'submit') return request.forward();
      forgotten = request;
      return 'drop';
    });
    await approve(first.owner, intent);
    await eventually(() => forgotten, 'a submission');
    await first.stop();

    const second = await start(await postgres.createDatabase(), { TX_TIMEOUT_SECONDS: '90' }, (request) =>
      (request.kind === 'submit' && agent.received() === XLM(1) ? forgotten : request).forward(),
    );
    // As if rows were copied into the tables of a running server, which no incarnation shows.
    await second.putBack(restored);
    await query(
      second.database,
      `update deployment set beat = beat || jsonb_build_object('confirmedIn', database_incarnation())`,
    );
    expect((await approve(second.owner, intent)).status).toBe(200);
    await eventually(
      async () => agent.received() > XLM(76) || (await second.health()).status === 'held',
      'the hold',
    );
    expect(agent.received()).toBe(XLM(76));
    expect(await eventsOf(second, agent, 'intent.sequence_released')).toHaveLength(1);
  });

  test('after a restart nothing is signed or ended until the signer answers, and then all goes on', async () => {
    const server = await startServer();
    onTestFinished(() => server.stop());
    const { first: purser } = await restorable(server, { env: NO_SWEEP });
    const agent = await purser.agent();
    const { keyId, order } = await botOf(purser, agent);
    const [unwanted, revoked] = [(await agent.pay('75')).body, await order('76')];
    // More rows than are woken at once, which wait for funds.
    const limits = {
      XLM: { maxTxAmount: '90000', dailySpendingLimit: '9000000', approvalThreshold: '9000000' },
    };
    const short = await purser.agent({ limits });
    const payments = Array.from({ length: 250 }, () => ({ destination: 'alice', amount: '20000' }));
    const { body: batch } = await purser.owner.post(`${short.path}/batches`, { payments });
    await eventually(async () => (await purser.owner.get(`/v1/batches/${batch.id}`)).body.waiting);
    await query(
      purser.database,
      `create trigger lose_beat before update of beat on deployment execute function refuse_change('lost')`,
    );
    await server.restart();
    await eventually(async () => (await agent.read(unwanted.id)).status);

    const { id } = (await agent.submit('1')).body;
    expect(await ENDINGS.cancelled(purser, unwanted)).toMatchObject({
      status: 503,
      body: { code: 'signer_unavailable' },
    });
    expect((await purser.owner.delete(`/v1/keys/${keyId}`)).status).toBeLessThan(300);
    expect(await agent.read(id)).toMatchObject({ status: 'queued', waitingFor: { code: 'signer' } });

    await query(purser.database, 'drop trigger lose_beat on deployment');
    expect((await ENDINGS.cancelled(purser, unwanted)).body.status).toBe('cancelled');
    await agent.reaches(id, 'confirmed');
    await sweep(purser.services);
    expect((await agent.read(revoked.id)).status).toBe('cancelled');
    expect(await purser.health()).toEqual({ status: 'ok' });
    expect(agent.received()).toBe(XLM(1));
  });
});
