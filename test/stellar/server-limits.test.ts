import { expect, test } from 'vitest';
import { readLocalSettings } from '../../lib/hosts/dev/settings.ts';
import { connectLedger } from '../../lib/stellar/connect.ts';
import { watchLedger } from '../../lib/stellar/watch.ts';
import { hashOf, pay, world } from '../sandbox/world.ts';
import { json } from './stub-server.ts';

const ORIGIN = 'http://127.0.0.1';

test('an hour of waiting for ledgers takes a quarter of a public Horizon’s allowance, by default', async () => {
  const { sandbox } = world();
  let [now, requests] = [0, 0];
  const transport = (url, init) => ++requests && sandbox.fetch(new Request(url, init));
  const runtime = { now: () => now, sleep: async (ms) => void (now += ms) };
  const { network: settings, sweepSeconds } = readLocalSettings({
    STELLAR_NETWORK: 'testnet',
    HORIZON_URL: ORIGIN,
  });
  const watch = watchLedger(connectLedger({ ...settings, transport }), runtime, settings.pollMs);
  while (now < 3_600_000) await Promise.all([watch.fees(), watch.after(1, 10_000)]);
  expect(Math.round(requests / 100)).toBe(9);
  expect(sweepSeconds).toBe(60);
});

test.each([
  ['a 429 without Retry-After, for longer each time', () => json({}, 429), [0, 1, 3, 7, 15]],
  ['a 503 with Retry-After', () => json({}, 503, { 'retry-after': '8' }), [0, 8, 16]],
])('a server is left alone after %s', async (_, reply, expected) => {
  let second = 0;
  const asked = [];
  const transport = async () => asked.push(second) && reply();
  const ledger = connectLedger({ horizonUrl: ORIGIN, transport, runtime: { now: () => second * 1000 } });
  for (; second < 20; second++) await expect(ledger.head()).rejects.toThrow(/^Horizon/);
  expect(asked).toEqual(expected);
});

async function limitedTo(most, message) {
  const w = world();
  const alice = w.account();
  const sent = [];
  for (let n = 0; n < 8; n++) sent.push(await w.build(w.account(), pay(alice), { fee: 200 - n }));
  for (const tx of sent) await w.send(tx);
  w.close();
  const transport = async (url, init) =>
    JSON.parse(init.body).params?.pagination?.limit > most
      ? json({ error: { code: -32600, message } })
      : w.sandbox.fetch(new Request(url, init));
  const connect = () => connectLedger({ rpcUrl: `${ORIGIN}/rpc`, transport });
  const history = () =>
    connect().history([{ address: alice.publicKey(), after: 1, through: 2 }], () => false);
  return { sent, connect, history };
}

test('an RPC server with small pages gives its whole history, and who used a sequence number', async () => {
  const { sent, connect, history } = await limitedTo(3, 'limit must not exceed 3');
  const [{ through, transactions }] = await history();
  expect([through, transactions.map(({ hash }) => hash)]).toEqual([2, sent.map(hashOf)]);
  const last = sent.at(-1);
  expect((await connect().findBySequence(last.source, BigInt(last.sequence), 1)).hash).toBe(hashOf(last));
});

test('an RPC server that refuses a ledger that it has is an error, not a wait', async () => {
  await expect((await limitedTo(0, 'no')).history()).rejects.toThrow(/refuses getTransactions/);
});
