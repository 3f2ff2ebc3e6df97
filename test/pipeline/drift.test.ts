import { Asset, Operation, Transaction, TransactionBuilder } from '@stellar/stellar-sdk/base';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { watchAccounts } from '../../lib/statements/history/watch.ts';
import { SANDBOX_PASSPHRASE } from '../../lib/sandbox/index.ts';
import { bump } from '../sandbox/world.ts';
import { agentWithKey, eventsOf, settledStatement } from '../support/books.ts';
import { eventually } from '../support/http.ts';
import { startPurser } from '../support/purser.ts';
import { XLM } from '../support/stellar.ts';

const payment = (destination, amount) => Operation.payment({ destination, asset: Asset.native(), amount });

describe.each(['horizon', 'rpc'])('Drift, on %s', (ledger) => {
  let purser;
  beforeAll(async () => {
    purser = await startPurser({
      ledger,
      faults: true,
      env: { CHANNEL_ACCOUNTS: '2', SWEEP_SECONDS: '0.5' },
      sandboxOptions: { retentionLedgers: 2000 },
    });
  });
  afterAll(() => purser.stop());

  const statusOf = async (agent) => (await purser.owner.get(agent.path)).body.status;
  const isPaused = (agent) => eventually(async () => (await statusOf(agent)) === 'paused', 'the pause');
  const kinds = ({ data }) => data[0].lines.map(({ kind }) => kind);

  test('money that leaves without an intent pauses the agent, once', async () => {
    const { agent, key } = await agentWithKey(purser);
    purser.services.webhooks.allowPrivateTargets = true;
    const hook = await purser.owner.post('/v1/webhooks', {
      url: `${purser.ledgerUrl}/hook`,
      events: ['agent.halted'],
    });
    const metrics = vi.spyOn(purser.services, 'metrics');
    await purser.others.run(key, payment(agent.payee, '7'));
    await isPaused(agent);
    // Not simply the last: channels may still be being made.
    const { hash } = purser.sandbox
      .transactions()
      .findLast(
        ({ envelopeXdr }) => new Transaction(envelopeXdr, SANDBOX_PASSPHRASE).source === agent.address,
      );
    expect(await eventsOf(purser, agent, 'agent.drift')).toMatchObject([
      {
        txHash: hash,
        details: { losses: [{ amount: '7.0000000', counterparty: agent.payee }, { amount: '0.0000100' }] },
      },
    ]);
    expect((await purser.owner.get(`/v1/webhooks/${hook.body.id}/deliveries`)).body.data).toMatchObject([
      { event: 'agent.halted' },
    ]);
    expect((await agent.pay('1')).body.rule).toBe('agent_status');

    await purser.owner.patch(agent.path, { status: 'active' });
    expect((await agent.pay('1')).body.status).toBe('confirmed');
    await Promise.all([1, 2, 3].map(() => watchAccounts(purser.services)));
    expect(kinds(await settledStatement(purser, agent))).toContain('unexplained');
    expect(await statusOf(agent)).toBe('active');
    expect(metrics.mock.calls.filter(([name]) => name === 'Drift')).toEqual([['Drift', 1]]);
  });

  test('deposits, and our own payments on any lane or under another’s fee bump, raise no alarm', async () => {
    const agent = await purser.agent();
    await purser.others.run(agent.alice, payment(agent.address, '3'));
    await Promise.all(Array.from({ length: 6 }, () => agent.pay('1')));
    const sponsor = purser.others.account();
    purser.proxy.intercept(async (request) => {
      if (request.kind !== 'submit') return request.forward();
      const ours =
        ledger === 'rpc'
          ? JSON.parse(request.body).params.transaction
          : new URLSearchParams(request.body).get('tx');
      const tx = bump(TransactionBuilder.fromXdr(ours, SANDBOX_PASSPHRASE), sponsor, 100_000).toXdr();
      await fetch(`${purser.ledgerUrl}/transactions`, { method: 'POST', body: new URLSearchParams({ tx }) });
      return request.forward();
    });
    expect((await agent.pay('2')).body).toMatchObject({ status: 'confirmed', fee: '0.0000000' });
    purser.proxy.intercept(null);

    const statement = await settledStatement(purser, agent);
    expect(kinds(statement).filter((kind) => kind === 'payment')).toHaveLength(7);
    expect(kinds(statement).filter((kind) => kind === 'fee').length).toBeLessThan(6);
    expect(await eventsOf(purser, agent, 'agent.drift')).toEqual([]);
  });

  test('a hold puts the judgement off until it is released', async () => {
    const { agent, key } = await agentWithKey(purser);
    await purser.operator.put('/v1/hold', { engaged: true });
    await purser.others.run(key, payment(agent.payee, '7'));
    expect(kinds(await settledStatement(purser, agent))).toContain('unexplained');
    expect(await statusOf(agent)).toBe('active');
    await purser.operator.put('/v1/hold', { engaged: false });
    await isPaused(agent);
  });

  test('a node that once leaves a transaction out makes no gap', async () => {
    const agent = await purser.agent();
    await settledStatement(purser, agent);
    let hidden = 0;
    // RPC's pages hold other accounts' transactions too.
    const isTheDeposit = ({ amount, envelopeXdr }) =>
      envelopeXdr
        ? TransactionBuilder.fromXdr(envelopeXdr, SANDBOX_PASSPHRASE).source === agent.payee
        : amount === '3.0000000';
    purser.proxy.intercept(async (request) => {
      const reply = await request.forward();
      if (hidden > 0 || !/effects|getTransactions/.test(request.path + request.body)) return reply;
      const body = await reply.json();
      const records = body.result?.transactions ?? body._embedded.records;
      const index = records.findIndex(isTheDeposit);
      if (index >= 0) hidden += records.splice(index, 1).length;
      return Response.json(body);
    });
    await purser.others.run(agent.alice, payment(agent.address, '3'));
    const statement = await settledStatement(purser, agent);
    purser.proxy.intercept(null);
    expect(hidden).toBe(1);
    expect(kinds(statement)).toEqual(['deposit', 'deposit']);
  });

  test('history that the server has dropped is a gap, and what left in it is drift', async () => {
    const { agent, key } = await agentWithKey(purser);
    const honest = await purser.agent();
    const funder = await purser.agent();
    const sponsored = await purser.agent({}, { fundedBy: funder.id });
    await purser.others.run(sponsored.alice, payment(sponsored.address, '5'));
    await Promise.all([agent, honest, funder].map((each) => settledStatement(purser, each)));
    purser.proxy.intercept((request) => (request.kind === 'history' ? 'drop' : request.forward()));
    await purser.others.run(key, payment(agent.payee, '7'));
    expect((await honest.pay('4')).body.status).toBe('confirmed');
    expect((await sponsored.pay('4')).body.fee).toBe('0.0000200');
    purser.sandbox.skip(2100);
    purser.proxy.intercept(null);

    await isPaused(agent);
    const { warnings, data } = await settledStatement(purser, agent);
    expect(warnings.map(({ code }) => code)).toContain('gap');
    expect(data[0].lines.at(-1)).toMatchObject({ kind: 'gap', amount: '-7.0000100', txHash: null });
    expect(purser.sandbox.balance(agent.address)).toBe(XLM(data[0].closing));
    for (const each of [honest, funder]) expect(kinds(await settledStatement(purser, each))).toContain('gap');
    expect(await Promise.all([honest, funder].map(statusOf))).toEqual(['active', 'active']);
  });
});

test('an owner who keeps asking for statements does not use up the turns of other agents', async () => {
  const purser = await startPurser({ env: { SWEEP_SECONDS: '3600' }, closeMs: 400 });
  onTestFinished(() => purser.stop());
  const { sandbox, services, others, owner, stranger } = purser;
  const keys = Array.from({ length: 6 }, () => others.account());
  const paths = [];
  for (const [index, key] of keys.entries()) {
    const who = index === 0 ? owner : stranger;
    const { body } = await who.post('/v1/agents', {
      name: 'a',
      signer: 'wallet',
      stellarAddress: key.publicKey(),
    });
    paths.push(`/v1/agents/${body.id}`);
    await eventually(async () => (await who.get(paths[index])).body.status === 'active');
  }
  for (const who of [owner, stranger]) await who.get('/v1/statement');
  await others.run(keys[0], payment(keys[1].publicKey(), '7'));

  sandbox.skip(12);
  const { sequence } = await services.ledger.head();
  await services.watch.after(sequence - 1, 10_000);
  await stranger.get('/v1/statement');
  await watchAccounts(services);
  expect((await owner.get(paths[0])).body.status).toBe('paused');
});
