import { Operation, Transaction } from '@stellar/stellar-sdk/base';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { eventsOf, settledStatement } from '../support/books.ts';
import { eventually } from '../support/http.ts';
import { missingPostgres, startPostgres } from '../support/postgres.ts';
import { createTestAgent, startPurser, WAIT } from '../support/purser.ts';
import { sdkAsset, XLM } from '../support/stellar.ts';

function signed({ envelopeXdr, networkPassphrase }, keypair) {
  const transaction = new Transaction(envelopeXdr, networkPassphrase);
  transaction.sign(keypair);
  return transaction.toXdr();
}

/** A wallet agent of `owner`'s for that address. */
async function claim(purser, owner, stellarAddress) {
  const agent = await createTestAgent({ ...purser, owner }, {}, { signer: 'wallet', stellarAddress });
  async function prepare(amount, extra?) {
    const { id } = (await agent.pay(amount, extra)).body;
    const reply = await owner.post(`/v1/intents/${id}/envelope`);
    expect(reply.status, reply.text).toBe(200);
    return { id, ...reply.body };
  }
  const handBack = async (envelope, keypair) =>
    (
      await owner.post(
        `/v1/intents/${envelope.id}/signature`,
        { envelopeXdr: signed(envelope, keypair) },
        WAIT,
      )
    ).body;
  return { ...agent, prepare, handBack };
}

describe('an address that is named but not signed for', () => {
  let purser;
  const lanes = async () => (await purser.operator.get('/v1/lanes?limit=200')).body.data;
  const holdersOf = async (address) =>
    (await lanes()).filter((lane) => lane.address === address).map(({ agentId }) => agentId);

  beforeAll(async () => {
    purser = await startPurser({ env: { CHANNEL_ACCOUNTS: '1', SWEEP_SECONDS: '3600' } });
  });
  afterAll(() => purser.stop());

  // First, while the owner has no more agents than Horizon's allowance lets one statement read.
  test('does not hide the account from another agent’s drift watch', async () => {
    const key = purser.others.account();
    const holder = await claim(purser, purser.owner, key.publicKey());
    const other = await claim(purser, purser.owner, key.publicKey());
    for (const agent of [holder, other]) await settledStatement(purser, agent);
    await purser.others.run(
      key,
      Operation.payment({ destination: holder.payee, asset: sdkAsset('XLM'), amount: '7' }),
    );
    await purser.services.watch.after((await purser.services.ledger.head()).sequence, 10_000);
    // This reads the history of all the owner's agents together, as a sweep does.
    await purser.owner.get('/v1/statement');
    for (const agent of [holder, other])
      expect((await purser.owner.get(agent.path)).body.status).toBe('paused');
  });

  test('pauses the claimant at the holder’s own payment, and raises no alarm for the operator', async () => {
    const key = purser.others.account();
    const theirs = { ...purser, owner: purser.stranger };
    const claimant = await claim(purser, purser.stranger, key.publicKey());
    await settledStatement(theirs, claimant);
    const holder = await claim(purser, purser.owner, key.publicKey());
    const metrics = vi.spyOn(purser.services, 'metrics');
    onTestFinished(() => metrics.mockRestore());
    expect((await holder.handBack(await holder.prepare('5'), key)).status).toBe('confirmed');
    await settledStatement(theirs, claimant);
    expect((await purser.stranger.get(claimant.path)).body).toMatchObject({
      status: 'paused',
      pause: { code: 'drift' },
    });
    expect(metrics.mock.calls.filter(([name]) => name === 'Drift')).toEqual([]);
    expect(purser.logs.filter((line) => line.includes('"event":"drift"'))).toEqual([]);
  });

  test('Separate: keeps its holder neither from an agent nor from its lane, before or after they sign', async () => {
    const key = purser.others.account();
    const early = await claim(purser, purser.stranger, key.publicKey());
    const squatting = await early.prepare('1');
    expect((await early.handBack(squatting, purser.others.account())).code).toBe('invalid_signature');

    const holder = await claim(purser, purser.owner, key.publicKey());
    expect((await holder.handBack(await holder.prepare('5'), key)).status).toBe('confirmed');
    const late = await claim(purser, purser.stranger, key.publicKey());
    await late.prepare('1');
    const second = await holder.prepare('6');
    expect((await holder.handBack(second, key)).status).toBe('confirmed');

    expect([holder.received(), early.received(), late.received()]).toEqual([XLM(11), 0n, 0n]);
    expect(await holdersOf(key.publicKey())).toEqual([holder.id]);
    expect(await eventsOf(purser, holder, 'agent.address_proved')).toHaveLength(1);
    const theirs = { ...purser, owner: purser.stranger };
    const seen = [
      await settledStatement(theirs, late),
      (await purser.stranger.get(`${late.path}/activity`)).body,
    ];
    for (const secret of [holder.id, second.id]) expect(JSON.stringify(seen)).not.toContain(secret);
  });

  test('Separate: answers alike whether it is free, a managed agent’s or a channel’s, and stops neither', async () => {
    const managed = await purser.agent();
    const channel = await eventually(async () => (await lanes()).find(({ kind }) => kind === 'channel'));
    for (const address of [purser.others.account().publicKey(), managed.address])
      await (await claim(purser, purser.stranger, address)).prepare('1');
    await claim(purser, purser.stranger, channel.address);
    const paid = await Promise.all(
      ['1', '2', '3'].map(async (amount) => (await managed.pay(amount)).body.status),
    );
    expect(paid).toEqual(['confirmed', 'confirmed', 'confirmed']);
    expect([await holdersOf(managed.address), await holdersOf(channel.address)]).toEqual([
      [managed.id],
      [null],
    ]);
  });

  test('does not keep the operator from making it a channel', async () => {
    const key = purser.others.account();
    await claim(purser, purser.stranger, key.publicKey());
    const ed25519PublicKey = (await purser.operator.post('/v1/lanes/key')).body.address;
    await purser.others.run(key, Operation.setOptions({ signer: { ed25519PublicKey, weight: 1 } }));
    await purser.operator.post('/v1/lanes', { address: key.publicKey() });
    expect(await holdersOf(key.publicKey())).toEqual([null]);
  });

  test('is proved by a wallet that submits by itself, and then tells only its key’s holder that it is taken', async () => {
    const key = purser.others.account();
    const first = await claim(purser, purser.owner, key.publicKey());
    const second = await claim(purser, purser.stranger, key.publicKey());
    const envelope = await first.prepare('5');
    const body = new URLSearchParams({ tx: signed(envelope, key) });
    await fetch(`${purser.ledgerUrl}/transactions`, { method: 'POST', body });
    await first.reaches(envelope.id, 'confirmed');
    expect(await holdersOf(key.publicKey())).toEqual([first.id]);

    const third = await claim(purser, purser.stranger, key.publicKey());
    expect(await third.handBack(await third.prepare('1'), key)).toMatchObject({
      status: 409,
      code: 'address_taken',
    });
    expect([second.received(), third.received()]).toEqual([0n, 0n]);
    const again = { name: 'again', signer: 'wallet', stellarAddress: key.publicKey() };
    expect((await purser.owner.post('/v1/agents', again)).body.code).toBe('address_taken');
  });

  test('has one live envelope at a time for each agent', async () => {
    const key = purser.others.account();
    const agent = await claim(purser, purser.owner, key.publicKey());
    const first = await agent.prepare('1');
    const { id } = (await agent.pay('2')).body;
    const next = purser.owner.post(`/v1/intents/${id}/envelope`);
    await settledStatement(purser, agent);
    expect((await agent.read(id)).txHash).toBeNull();
    expect((await agent.handBack(first, key)).status).toBe('confirmed');
    expect((await agent.handBack({ id, ...(await next).body }, key)).status).toBe('confirmed');
    expect(agent.received()).toBe(XLM(3));
  });

  test('cannot take the hash of its holder’s envelope by asking for the same payment', async () => {
    const [key, payee] = [purser.others.account(), purser.others.account().publicKey()];
    const owners = [purser.stranger, purser.stranger, purser.owner];
    const agents = await Promise.all(owners.map((owner) => claim(purser, owner, key.publicKey())));
    for (const agent of agents)
      await agent.setPolicy({ allowedDestinations: [{ address: payee, name: 'alice' }] });
    const envelopes = await Promise.all(
      agents.map((agent) => agent.prepare('5', { memo: { type: 'text', value: 'rent' } })),
    );
    expect(new Set(envelopes.map(({ txHash }) => txHash)).size).toBe(3);
    expect((await agents[2].handBack(envelopes[2], key)).status).toBe('confirmed');
  });
});

describe.skipIf(missingPostgres())('on Postgres', () => {
  let postgres, purser;

  beforeAll(async () => {
    postgres = await startPostgres();
    purser = await startPurser({ env: { DATABASE_URL: await postgres.createDatabase() } });
  });
  afterAll(async () => {
    await purser.stop();
    await postgres.stop();
  });

  test('of signatures that race for one address, one is taken', async () => {
    const key = purser.others.account();
    const agents = await Promise.all([1, 2, 3, 4].map(() => claim(purser, purser.owner, key.publicKey())));
    const envelopes = await Promise.all(agents.map((agent) => agent.prepare('5')));
    const replies = await Promise.all(agents.map((agent, at) => agent.handBack(envelopes[at], key)));
    expect(replies.map(({ code, status }) => code ?? status).toSorted()).toEqual([
      ...Array(3).fill('address_taken'),
      'confirmed',
    ]);
    expect(agents.reduce((sum, agent) => sum + agent.received(), 0n)).toBe(XLM(5));
  });
});
