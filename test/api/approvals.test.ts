import { Keypair, Operation } from '@stellar/stellar-sdk/base';
import { sql } from 'drizzle-orm';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { eventually } from '../support/http.ts';
import { approve, startPurser, WAIT } from '../support/purser.ts';
import { XLM } from '../support/stellar.ts';

let purser;

beforeAll(async () => {
  purser = await startPurser({ faults: true, env: { SWEEP_SECONDS: '2', MAX_ATTEMPTS: '100' } });
});
afterEach(() => purser.proxy.intercept(null));
afterAll(() => purser.stop());

const reject = (who, { approvalId }, body) => who.post(`/v1/approvals/${approvalId}/reject`, body);
const approvalOf = async ({ approvalId }) => (await purser.owner.get(`/v1/approvals/${approvalId}`)).body;
const outcomeOf = async ({ id }) => (await purser.owner.get(`/v1/intents/${id}`, WAIT)).body;
const heldBy = async (agent) => (await purser.owner.get(`${agent.path}/budget`)).body.data[0].held;
const ledgerDown = () =>
  purser.proxy.intercept(({ kind, forward }) =>
    kind === 'account' ? new Response('', { status: 503 }) : forward(),
  );

async function waiting(policy) {
  const agent = await purser.agent(policy);
  const { body: intent } = await agent.pay('60');
  expect(intent).toMatchObject({ status: 'awaiting_approval', simulation: { ok: true }, txHash: null });
  return { agent, intent };
}

describe('Approved', () => {
  test('a designated approver’s approval pays, once', async () => {
    const { agent, intent } = await waiting();
    const carol = await agent.approver();
    expect((await carol.get('/v1/approvals?status=pending')).body.data).toMatchObject([
      {
        id: intent.approvalId,
        agentId: agent.id,
        ownerId: 'acme',
        intentId: intent.id,
        intentHash: intent.intentHash,
        votes: [],
      },
    ]);
    expect(agent.received()).toBe(0n);
    expect((await approve(carol, intent)).body).toMatchObject({
      status: 'approved',
      votes: [{ subject: 'carol' }],
    });
    expect((await outcomeOf(intent)).status).toBe('confirmed');
    expect((await approve(purser.owner, intent)).status).toBe(409);
    expect((await reject(carol, intent)).status).toBe(409);
    expect((await agent.pay('60')).body.status).toBe('awaiting_approval');
    expect(agent.received()).toBe(XLM(60));
  });

  test('an agent’s key gets 403; another agent’s approver and another owner get 404', async () => {
    const { agent, intent } = await waiting();
    const elsewhere = await (await purser.agent()).approver();
    const replies = await Promise.all(
      [agent.api, purser.operator, elsewhere, purser.stranger].map((who) => approve(who, intent)),
    );
    expect(replies.map(({ status }) => status)).toEqual([403, 403, 404, 404]);
    for (const who of [elsewhere, purser.stranger])
      expect((await who.get('/v1/approvals')).body.data).toEqual([]);
    expect(await approvalOf(intent)).toMatchObject({ status: 'pending', votes: [] });
  });

  test('the hash of an identical payment does not approve this one', async () => {
    const { agent, intent } = await waiting();
    const { intentHash } = (await agent.pay('60')).body;
    expect((await approve(purser.owner, { ...intent, intentHash })).status).toBe(409);
    expect((await approvalOf(intent)).status).toBe('pending');
  });

  test('renaming a payee’s address after the request does not redirect the payment', async () => {
    const { agent, intent } = await waiting();
    const address = purser.others.account(XLM(5)).publicKey();
    await agent.setPolicy({ allowedDestinations: [agent.payee, { address, name: 'alice' }] });
    await approve(purser.owner, intent);
    await outcomeOf(intent);
    expect([agent.received(), purser.sandbox.balance(address)]).toEqual([XLM(60), XLM(5)]);
  });

  test('60 to an address that is not allowed is denied, and nobody is asked', async () => {
    const agent = await purser.agent();
    const { body } = await agent.pay('60', { destination: purser.others.account().publicKey() });
    expect(body).toMatchObject({ status: 403, rule: 'destination' });
    expect((await (await agent.approver()).get('/v1/approvals')).body.data).toEqual([]);
  });

  test('an unknown destination may need approval, and a blocked one is still denied', async () => {
    const [destination, blocked] = [purser.others.account().publicKey(), Keypair.random().publicKey()];
    const agent = await purser.agent({
      unknownDestination: 'requires_approval',
      blockedDestinations: [blocked],
    });
    expect((await agent.pay('1', { destination: blocked })).body.rule).toBe('destination');
    const { body } = await agent.pay('1', { destination });
    expect(body.decision).toMatchObject({ result: 'requires_approval', rule: 'destination' });
    await approve(purser.owner, body);
    expect((await outcomeOf(body)).status).toBe('confirmed');
  });

  test('forbidSelfApproval keeps an owner from approving what it submitted', async () => {
    const agent = await purser.agent({ approvals: { forbidSelfApproval: true } });
    const payment = { type: 'payment', destination: 'alice', asset: 'XLM', amount: '60' };
    const { body } = await purser.owner.post(`${agent.path}/intents`, payment, WAIT);
    expect((await approve(purser.owner, body)).status).toBe(403);
    expect((await approve(await agent.approver('olivia'), body)).status).toBe(403);
    await approve(await agent.approver(), body);
    expect((await outcomeOf(body)).status).toBe('confirmed');
  });
});

describe('a quorum', () => {
  test('counts different subjects, not different keys', async () => {
    const { agent, intent } = await waiting({ approvals: { required: 2 } });
    expect((await approve(await agent.approver('carol'), intent)).body.status).toBe('pending');
    expect((await approve(await agent.approver('carol'), intent)).status).toBe(409);
    expect((await agent.read(intent.id)).status).toBe('awaiting_approval');
    expect((await approve(await agent.approver('dave'), intent)).body.status).toBe('approved');
    expect((await outcomeOf(intent)).status).toBe('confirmed');
  });

  test('is ended by one rejection, which frees the hold', async () => {
    const { agent, intent } = await waiting({ approvals: { required: 2 } });
    await approve(purser.owner, intent);
    const { body } = await reject(await agent.approver(), intent, { comment: 'Not ours' });
    expect(body).toMatchObject({
      status: 'rejected',
      votes: [{}, { decision: 'reject', comment: 'Not ours' }],
    });
    expect([(await agent.read(intent.id)).status, await heldBy(agent)]).toEqual(['rejected', '0.0000000']);
  });

  test('that is raised applies to what already waits', async () => {
    const { agent, intent } = await waiting();
    await agent.setPolicy({ approvals: { required: 2 } });
    expect((await approve(purser.owner, intent)).body).toMatchObject({ status: 'pending', required: 2 });
  });

  test('that is lowered to the votes already cast needs no second person', async () => {
    const { agent, intent } = await waiting({ approvals: { required: 2 } });
    await approve(purser.owner, intent);
    await agent.setPolicy({ approvals: { required: 1 } });
    await approve(purser.owner, intent);
    expect((await outcomeOf(intent)).status).toBe('confirmed');
  });
});

describe('after an approval', () => {
  test('the policy runs again', async () => {
    const { agent, intent } = await waiting();
    await agent.setPolicy({ blockedDestinations: [agent.payee] });
    await approve(purser.owner, intent);
    expect(await outcomeOf(intent)).toMatchObject({
      status: 'denied',
      decision: { rule: 'destination', policyVersion: 2 },
    });
    expect([agent.received(), await heldBy(agent)]).toEqual([0n, '0.0000000']);
  });

  test('the intent’s own hold is not counted against it', async () => {
    const { intent } = await waiting({ limits: { XLM: { dailySpendingLimit: '60' } } });
    await approve(purser.owner, intent);
    expect((await outcomeOf(intent)).status).toBe('confirmed');
  });

  test('Simulated: the simulation runs again', async () => {
    const { agent, intent } = await waiting();
    await purser.others.run(
      agent.alice,
      Operation.accountMerge({ destination: purser.others.account().publicKey() }),
    );
    await approve(purser.owner, intent);
    expect(await outcomeOf(intent)).toMatchObject({
      status: 'failed',
      error: { code: 'destination_not_found' },
      fee: null,
    });
  });
});

describe('an approval ends', () => {
  test('at its expiry, with nobody asking, and then answers 410', async () => {
    const agent = await purser.agent({ approvals: { expiresAfterSeconds: 1 } });
    const intent = await agent.reaches((await agent.submit('60')).body.id, 'expired');
    expect((await approve(purser.owner, intent)).status).toBe(410);
    expect([(await approvalOf(intent)).status, await heldBy(agent)]).toEqual(['expired', '0.0000000']);
  });

  test('at its expiry, without waiting for a sweep', async () => {
    const { agent, intent } = await waiting();
    await purser.services.db.sql.execute(
      sql`update approvals set expires_at = database_now() where id = ${intent.approvalId}`,
    );
    expect((await approve(purser.owner, intent)).status).toBe(410);
    expect((await agent.read(intent.id)).status).toBe('expired');
  });

  test.each([
    ['its intent is cancelled', ({ agent, intent }) => agent.api.post(`/v1/intents/${intent.id}/cancel`)],
    ['its agent is deactivated', ({ agent }) => purser.owner.patch(agent.path, { status: 'deactivated' })],
    [
      'the agent’s key is revoked',
      async () => purser.owner.delete(`/v1/keys/${(await purser.owner.get('/v1/keys')).body.data[0].id}`),
    ],
  ])('when %s', async (_, end) => {
    const { agent, intent } = await waiting();
    await end({ agent, intent });
    expect([(await agent.read(intent.id)).status, (await approvalOf(intent)).status]).toEqual([
      'cancelled',
      'cancelled',
    ]);
    expect((await approve(purser.owner, intent)).status).toBe(409);
    expect(await heldBy(agent)).toBe('0.0000000');
  });
});

describe('revoking an approver’s key', () => {
  test('withdraws its vote', async () => {
    const { agent, intent } = await waiting({ approvals: { required: 2 } });
    const carol = await agent.approver();
    await approve(carol, intent);
    await purser.owner.delete(`/v1/keys/${carol.id}`);
    expect((await approve(carol, intent)).status).toBe(401);
    expect((await approve(purser.owner, intent)).body).toMatchObject({
      status: 'pending',
      votes: [{ subject: 'olivia' }],
    });
  });

  test('sends an approved intent that is not yet signed back for approval', async () => {
    const { agent, intent } = await waiting();
    const carol = await agent.approver();
    ledgerDown();
    await approve(carol, intent);
    await eventually(async () => (await agent.read(intent.id)).error, 'the intent to be delayed');
    await purser.owner.delete(`/v1/keys/${carol.id}`);
    purser.proxy.intercept(null);
    const again = await outcomeOf(intent);
    expect([again.status, agent.received()]).toEqual(['awaiting_approval', 0n]);
    expect((await approvalOf(again)).votes).toEqual([]);
  });
});
