import { sql } from 'drizzle-orm';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { sweep } from '../../lib/hosts/sweeper.ts';
import { eventually } from '../support/http.ts';
import { startPurser } from '../support/purser.ts';

let purser;
beforeAll(async () => (purser = await startPurser({ faults: true })));
afterAll(() => purser.stop());

test('Simulated: accounts from a node that is far behind the newest ledger are not signed on', async () => {
  const agent = await purser.agent();
  for (let ledger = 0; ledger < 20; ledger++) purser.sandbox.close();
  purser.proxy.intercept(async ({ kind, forward }) => {
    const reply = await forward();
    if (kind !== 'account') return reply;
    return new Response(reply.body, {
      status: reply.status,
      headers: { ...Object.fromEntries(reply.headers), 'latest-ledger': '1' },
    });
  });
  const { id } = (await agent.submit('1')).body;
  const delayed = await eventually(async () => {
    const intent = await agent.read(id);
    return (intent.error || intent.txHash) && intent;
  });
  expect(delayed).toMatchObject({ status: 'queued', txHash: null, error: { code: 'ledger_lagging' } });
  purser.proxy.intercept(null);
  await agent.reaches(id, 'confirmed');
});

test('Stoppable: a revoked key’s intents end unpaid, however many there are', async () => {
  const agent = await purser.agent();
  const { id } = (await agent.pay('50')).body;
  const { db } = purser.services;
  // A flood of dust, longer than one transaction cancels.
  await db.sql.execute(sql`
    insert into intents (id, agent_id, intent, intent_hash, status, decision, submitted_by, key_id, created_at, updated_at)
    select id || '_' || n, agent_id, intent || '{"amount":"0.0000001"}', intent_hash, 'queued', decision, submitted_by, key_id, now(), now()
    from intents, generate_series(1, 1002) as n where id = ${id}`);
  await db.sql.execute(sql`
    insert into reservations (holder, account_id, amount, status)
    select holder || '_' || n, account_id, 1, status from reservations, generate_series(1, 1002) as n where holder = ${id}`);
  await db.sql.execute(
    sql`update budget_accounts set reserved = reserved + 1002 where id like ${`${agent.id}%/XLM`}`,
  );

  const key = (await purser.owner.get('/v1/keys')).body.data.find(({ agentIds }) =>
    agentIds.includes(agent.id),
  );
  expect((await purser.owner.delete(`/v1/keys/${key.id}`)).status).toBe(204);
  expect((await agent.read(id)).status).toBe('cancelled');
  expect((await agent.reaches(`${id}_1002`, 'cancelled', 'confirmed')).status).toBe('cancelled');
  await eventually(
    async () => (await purser.owner.get(`${agent.path}/budget`)).body.data[0].held === '0.0000000',
  );
  expect(agent.received()).toBe(0n);
});

test('a lane’s known balance falls by each fee, without waiting to be read again', async () => {
  const agent = await purser.agent();
  const spendable = async () =>
    (await purser.operator.get('/v1/lanes')).body.data.find(({ agentId }) => agentId === agent.id).spendable;
  expect(await eventually(spendable)).toBe('9999.0000000');
  expect((await agent.pay('1')).body.fee).toBe('0.0000100');
  expect(await spendable()).toBe('9998.9999900');
});

test('a sweep asks the ledger about ten unfunded agents at most, and comes round to them all', async () => {
  const { db } = purser.services;
  await db.sql.execute(sql`
    insert into agents (id, owner_id, name, capabilities, signer, created_at)
    select 'unfunded' || n, 'nobody', 'x', '[]', 'wallet', now() from generate_series(1, 25) as n`);
  const asked = [];
  await sweep({ ...purser.services, work: { send: async (message) => void asked.push(message) } });
  expect(asked.filter(({ kind }) => kind === 'agent')).toHaveLength(10);
  const unseen = sql`select from agents where owner_id = 'nobody' and funding_checked_at is null`;
  await eventually(async () => (await db.sql.execute(unseen)).rows.length === 0);
});
