import { Operation } from '@stellar/stellar-sdk/base';
import { afterEach, describe, expect, test } from 'vitest';
import { eventually } from '../support/http.ts';
import { coreAnswer, offeredIn, settled } from '../support/ledger-checks.ts';
import { createTestAgent, startPurser, WAIT } from '../support/purser.ts';
import { missingSoroban, soroban } from '../support/soroban.ts';
import { XLM } from '../support/stellar.ts';

let purser;
afterEach(() => purser.stop());

async function addChannel(spendable) {
  // Its reserve, with the channel key as a signer, and the fee for adding that.
  const keypair = purser.others.account(spendable + XLM(1.5) + 100n);
  const key = await eventually(async () => (await purser.operator.post('/v1/lanes/key')).body.address);
  await purser.others.run(keypair, Operation.setOptions({ signer: { ed25519PublicKey: key, weight: 1 } }));
  expect((await purser.operator.post('/v1/lanes', { address: keypair.publicKey() })).status).toBe(204);
  return keypair.publicKey();
}

const lane = async (address) =>
  (await purser.operator.get('/v1/lanes')).body.data.find((row) => row.address === address);

/** Keeps back the envelopes of these sources, until they are taken out of the set. */
function stall(...sources) {
  const stalled = new Set(sources);
  purser.proxy.intercept((request) => {
    const envelope = request.kind === 'submit' && offeredIn(request);
    return stalled.has(envelope.source) ? coreAnswer({ ...request, envelope }, 'PENDING') : request.forward();
  });
  return stalled;
}

async function occupyOwnLane(agent) {
  const reply = await agent.submit('1');
  await agent.reaches(reply.body.id, 'submitted');
  return reply;
}

const strangersAgent = () => createTestAgent({ ...purser, owner: purser.stranger });

test('one owner cannot drain a channel: past a tenth of it in a day, only the others ride it', async () => {
  purser = await startPurser({ faults: true });
  const channel = await addChannel(XLM(1));
  const [greedy, other] = [await purser.agent({ dailyFeeLimit: '1000' }), await strangersAgent()];
  const stalled = stall(greedy.address, other.address);
  await Promise.all([greedy, other].map(occupyOwnLane));
  purser.sandbox.setSurge(XLM(0.05));
  await eventually(async () => (await purser.services.watch.fees()).goingRate === XLM(0.05));
  const opening = purser.sandbox.balance(channel);

  const replies = await Promise.all(['1', '1', '1', '1'].map((amount) => greedy.submit(amount)));
  await eventually(() => greedy.received() >= XLM(2), 'its share to be used');
  expect((await other.pay('1')).body.status).toBe('confirmed');
  expect((await other.pay('1')).body.status).toBe('confirmed');
  expect(greedy.received()).toBe(XLM(2));
  expect(opening - purser.sandbox.balance(channel)).toBe(XLM(0.2));

  purser.sandbox.setSurge(null);
  stalled.clear();
  expect((await settled(greedy, replies)).map(({ status }) => status)).toEqual(Array(4).fill('confirmed'));
  expect(opening - purser.sandbox.balance(channel)).toBe(XLM(0.2));
});

test('one owner cannot take every turn at the channels by having more agents', async () => {
  purser = await startPurser({ faults: true });
  const [first, second] = [await addChannel(XLM(100)), await addChannel(XLM(100))];
  const crowd = await Promise.all([1, 2, 3, 4].map(() => purser.agent()));
  const quiet = await strangersAgent();
  const stalled = stall(first, second, quiet.address, ...crowd.map(({ address }) => address));
  await Promise.all([...crowd, quiet].map(occupyOwnLane));
  for (const agent of crowd) await agent.submit('2');
  await eventually(async () => (await lane(first)).intentId && (await lane(second)).intentId);
  const { body } = await quiet.submit('2');
  const waiting = 'select from intents where waiting_for_lane';
  await eventually(async () => (await purser.services.db.sql.execute(waiting)).rows.length === 3);

  stalled.delete(first);
  await quiet.reaches(body.id, 'confirmed');
  const paid = purser.sandbox.transactions().filter(({ envelopeXdr }) => {
    return offeredIn({ body: `tx=${encodeURIComponent(envelopeXdr)}` }).amount === XLM(2);
  });
  expect(paid[1].hash).toBe((await quiet.read(body.id)).txHash);
});

describe.skipIf(missingSoroban())('a contract call', () => {
  test('that a channel cannot afford takes the agent’s own account, and the channel stays in use', async () => {
    purser = await startPurser({ faults: true, env: { MAX_FEE: '0.0001' } });
    const channel = await addChannel(2000n);
    const { xlm } = soroban(purser.ledgerUrl);
    const agent = await purser.agent({
      allowedTypes: ['payment', 'contract_call'],
      allowedContracts: [{ contractId: xlm, functions: ['transfer'] }],
    });
    const stalled = stall(agent.address);
    await occupyOwnLane(agent);
    const args = [agent.address, agent.payee].map((value) => ({ type: 'address', value }));
    args.push({ type: 'i128', value: '5' });
    const call = { type: 'contract_call', contractId: xlm, function: 'transfer', args };
    const { body } = await agent.api.post(`${agent.path}/intents`, call);
    await eventually(() => purser.logs.some((line) => line.includes('intent_delayed')));

    expect((await lane(channel)).spendable).toBe('0.0002000');
    expect((await agent.pay('1')).body.status).toBe('confirmed');
    stalled.clear();
    await agent.reaches(body.id, 'confirmed');
    expect((await lane(channel)).spendable).toBe('0.0001900');
  });
});

test('withdrawals’ fees stop at 5 XLM a day, apart from the agent’s own', async () => {
  purser = await startPurser({ env: { MAX_FEE: '3' } });
  const agent = await purser.agent();
  purser.sandbox.setSurge(XLM(2.5));
  await eventually(async () => (await purser.services.watch.fees()).goingRate === XLM(2.5));
  const withdraw = async () =>
    (await purser.owner.post(`${agent.path}/withdrawals`, { asset: 'XLM', amount: '1' }, WAIT)).body;
  expect([await withdraw(), await withdraw(), await withdraw()]).toMatchObject([
    { status: 'confirmed', fee: '2.5000000' },
    { status: 'confirmed', fee: '2.5000000' },
    { status: 'denied', decision: { rule: 'fee_limit' } },
  ]);
  expect((await agent.pay('1')).body.status).toBe('confirmed');
});
