import { Asset, Keypair, Operation } from '@stellar/stellar-sdk/base';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { formatAmount } from '../../lib/core/amount.ts';
import { bump, pay } from '../sandbox/world.ts';
import { eventsOf } from '../support/books.ts';
import { LEDGERS_A_MINUTE, startManyAgents } from '../support/many-agents.ts';

describe.each(['horizon', 'rpc'])('Among many agents, on %s', (ledger) => {
  let world, purser, stranger;
  beforeAll(async () => {
    world = await startManyAgents(ledger, 60);
    purser = world.purser;
    stranger = purser.others.account();
  });
  afterEach(() => purser.proxy.intercept(null));
  afterAll(() => world.stop());

  // From the end, which the audit does not reach.
  const next = () => world.agents.pop();
  const statusOf = async (agent) => (await purser.owner.get(agent.path)).body.status;
  const signedBy = (key) => (transaction) => (transaction.sign(key), transaction);

  async function land(...transaction) {
    const hash = await world.send(...transaction);
    world.close();
    return hash;
  }

  async function minute() {
    world.close(LEDGERS_A_MINUTE);
    await world.sweep();
  }

  /** A statement compares what the watch has stored with the ledger's balances. */
  async function linesOf(agent, asset = 'XLM') {
    world.close();
    const { body } = await purser.owner.get(`${agent.path}/statement?from=2020-01-01`);
    expect(body.checkedThroughLedger).toBe((await purser.services.ledger.head()).sequence);
    expect(body.warnings.map(({ code }) => code)).not.toContain('gap');
    const { closing, lines } = body.data.find((part) => part.asset === asset);
    expect(closing).toBe(formatAmount(purser.sandbox.balance(agent.key.publicKey(), asset)));
    return lines.map(({ kind, amount }) => `${kind} ${Number(amount)}`);
  }

  test('one sweep sees each kind of drift, and takes no deposit for it', async () => {
    const [robbed, sponsored, failed, shared, paid] = [next(), next(), next(), next(), next()];
    const thief = Keypair.random().publicKey();
    await land(robbed.key, pay(stranger, '7'));
    await land(stranger, pay(stranger, '3', undefined, sponsored.key), signedBy(sponsored.key));
    await land(failed.key, pay(stranger, '99999999'));
    const addThief = Operation.setOptions({ signer: { ed25519PublicKey: thief, weight: 1 } });
    await land(shared.key, addThief, (inner) => bump(inner, stranger, 100));
    await land(stranger, pay(paid.key, '2'));
    await minute();
    for (const agent of [robbed, sponsored, failed, shared]) expect(await statusOf(agent)).toBe('paused');
    expect(await statusOf(paid)).toBe('active');
    expect(await linesOf(robbed)).toEqual(['fee -0.00001', 'unexplained -7']);
    expect(await linesOf(sponsored)).toEqual(['unexplained -3']);
    expect(await linesOf(failed)).toEqual(['fee -0.00001']);
    expect(await linesOf(shared)).toEqual([]);
    expect(await linesOf(paid)).toEqual(['deposit 2']);
  });

  test('amounts that no envelope states are exact, and so are other assets', async () => {
    const [heir, holder] = [next(), next()];
    const issuer = purser.others.account();
    const asset = new Asset('USD', issuer.publicKey());
    await land(
      purser.others.account(50_000_000n),
      Operation.accountMerge({ destination: heir.key.publicKey() }),
    );
    await land(issuer, Operation.setOptions({ setFlags: 10 }));
    await land(holder.key, Operation.changeTrust({ asset }));
    await minute();
    await land(issuer, pay(holder.key, '9', asset));
    await minute();
    await land(issuer, Operation.clawback({ asset, from: holder.key.publicKey(), amount: '4' }));
    await minute();
    expect(await eventsOf(purser, holder, 'agent.clawback')).toHaveLength(1);
    expect(await linesOf(heir)).toEqual(['deposit 4.99999']);
    expect(await linesOf(holder, String(asset))).toEqual(['deposit 9', 'clawback -4']);
  });

  test('a node that leaves a transaction out hides nothing', async () => {
    const robbed = next();
    const hash = await land(robbed.key, pay(stranger, '7'));
    const without = (_, value) =>
      Array.isArray(value) ? value.filter((item) => (item?.hash ?? item?.txHash) !== hash) : value;
    purser.proxy.intercept(async ({ kind, forward }) =>
      kind === 'history' ? Response.json(JSON.parse(await (await forward()).text(), without)) : forward(),
    );
    await minute();
    expect(await statusOf(robbed)).toBe('active');
    purser.proxy.intercept(null);
    await minute();
    expect(await eventsOf(purser, robbed, 'agent.drift')).toMatchObject([{ txHash: hash }]);
    expect(await linesOf(robbed)).toEqual(['fee -0.00001', 'unexplained -7']);
  });

  test('sweeps that run together read the ledger once', async () => {
    const requestsOf = async (sweeps) => {
      await land(stranger, pay(next().key));
      world.close(LEDGERS_A_MINUTE);
      const before = purser.proxy.requests.length;
      await Promise.all(Array.from({ length: sweeps }, world.sweep));
      return purser.proxy.requests
        .slice(before)
        .filter(({ path, body }) => /include_failed|"limit":200/.test(path + body)).length;
    };
    expect([await requestsOf(1), await requestsOf(3)]).toEqual([1, 1]);
  });

  test.each([
    [40, 1],
    [5000, 9],
  ])('after an outage of %i ledgers it catches up within %i sweeps', async (ledgers, sweeps) => {
    const robbed = next();
    await land(robbed.key, pay(stranger, '7'));
    purser.sandbox.skip(ledgers);
    for (let sweep = 0; sweep < sweeps; sweep++) await minute();
    expect(await statusOf(robbed)).toBe('paused');

    const later = next();
    await land(later.key, pay(stranger, '7'));
    await minute();
    expect(await statusOf(later)).toBe('paused');
    expect(purser.logs.filter((line) => line.includes('history_gap'))).toEqual([]);
  });
});

test('with few agents on Horizon, a signature that changes nothing is drift within ten minutes', async () => {
  const { purser, agents, send, close, sweep, stop } = await startManyAgents('horizon', 2);
  try {
    const [{ key, path }] = agents;
    const nothing = Operation.bumpSequence({ source: key.publicKey(), bumpTo: '0' });
    await send(purser.others.account(), nothing, (transaction) => (transaction.sign(key), transaction));
    for (let minute = 0; minute < 10; minute++) {
      close(LEDGERS_A_MINUTE);
      await sweep();
    }
    expect((await purser.owner.get(path)).body.status).toBe('paused');
  } finally {
    await stop();
  }
});
