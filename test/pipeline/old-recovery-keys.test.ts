import { rm } from 'node:fs/promises';
import { Account, Keypair, Operation, TransactionBuilder } from '@stellar/stellar-sdk/base';
import { sql } from 'drizzle-orm';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { SANDBOX_PASSPHRASE, serveSandbox } from '../../lib/sandbox/index.ts';
import { commandsFor } from '../cli/terminal.ts';
import { eventually } from '../support/http.ts';
import { newDataDir, startPurser } from '../support/purser.ts';
import { outsiders } from '../support/stellar.ts';

// One deployment, started again and again with another RECOVERY_ADDRESS. The tests run in order.

const [first, second, third] = [1, 2, 3].map(() => Keypair.random());
let served, others, dataDir, purser, channel, channelKey, agents;

async function restart(RECOVERY_ADDRESS) {
  await purser?.stop();
  const env = {
    PURSER_DATA_DIR: dataDir,
    HORIZON_URL: served.url,
    STELLAR_RPC_URL: `${served.url}/rpc`,
    FRIENDBOT_URL: `${served.url}/friendbot`,
    SWEEP_SECONDS: '0.3',
    CHANNEL_ACCOUNTS: '1',
    RECOVERY_ADDRESS,
  };
  purser = Object.assign(await startPurser({ closeMs: 60_000, env }), { sandbox: served.sandbox, others });
}

const accountOf = async (address) => (await fetch(`${served.url}/accounts/${address}`)).json();

/** Beside Purser's own keys. */
const signersOf = async (address) =>
  (await accountOf(address)).signers.flatMap(({ key }) => ([address, channelKey].includes(key) ? [] : key));

const everyAccount = () => [channel, ...agents.map(({ address }) => address)];
const cover = async () => (await purser.operator.get('/v1/status')).body.recovery;
const doctor = async () => (await commandsFor(purser.url)(purser.operator)('doctor')).stdout;

async function expectOnly(...keys) {
  const wanted = everyAccount().map(() => keys.map((key) => key.publicKey()));
  const check = async () => expect(await Promise.all(everyAccount().map(signersOf))).toEqual(wanted);
  await vi.waitFor(check, { timeout: 30_000, interval: 200 });
  await eventually(async () => {
    const { agentsWithout, channelsWithout, withOldKey = [] } = await cover();
    return [...agentsWithout, ...channelsWithout, ...withOldKey].length === 0;
  }, 'the cover to be whole');
}

beforeAll(async () => {
  served = await serveSandbox({ port: 0, closeMs: 100 });
  others = outsiders(served);
  dataDir = await newDataDir();
  await restart(first.publicKey());
  agents = [await purser.agent(), await purser.agent(), await purser.agent()];
  const isChannel = ({ address }) => !agents.some((agent) => agent.address === address);
  channel = (await eventually(async () => (await purser.operator.get('/v1/lanes')).body.data.find(isChannel)))
    .address;
  channelKey = (await purser.operator.get('/v1/status')).body.channelKey;
  await expectOnly(first);
}, 120_000);

afterAll(async () => {
  await purser.stop();
  await served.stop();
  await rm(dataDir, { recursive: true });
});

test('a replaced key comes off channels, and off agents that are paused, deactivated or out of fees', async () => {
  const [spent, paused, deactivated] = agents;
  await spent.setPolicy({ dailyFeeLimit: '0' });
  await purser.owner.patch(paused.path, { status: 'paused' });
  await purser.owner.patch(deactivated.path, { status: 'deactivated' });
  await purser.operator.put('/v1/kill-switch', { engaged: true });

  await restart(second.publicKey());
  await expect
    .poll(async () => (await cover()).withOldKey, { timeout: 10_000 })
    .toEqual([channel, ...agents.map(({ id }) => id)]);
  expect(await doctor()).toContain(`an old key may still sign for ${channel}, ${spent.id}`);

  await purser.operator.put('/v1/kill-switch', { engaged: false });
  await expectOnly(second);
  expect(await doctor()).toMatch(/recovery +ok/);
  expect((await purser.owner.get(spent.path)).body.status).toBe('active');
}, 120_000);

test('the keys that 0.1.0 left beside the pinned one come off, and a stranger’s signer stays', async () => {
  await restart(third.publicKey());
  await expectOnly(third);
  await purser.operator.put('/v1/hold', { engaged: true });
  const own = others.account();
  const admin = Keypair.random();
  const add = (key, weight = 1) => Operation.setOptions({ signer: { ed25519PublicKey: key, weight } });
  const thresholds = Operation.setOptions({ masterWeight: 5, highThreshold: 5 });
  const old = [first, second].map((key) => add(key.publicKey(), 5));
  await others.run(own, add(channelKey, 5), add(admin.publicKey()), ...old, thresholds);
  await purser.operator.post('/v1/lanes', { address: own.publicKey() });
  // The pinned key puts the two earlier ones back on an agent's account, which is then as 0.1.0 would have left it.
  const { address } = agents[1];
  const options = { fee: '100', networkPassphrase: SANDBOX_PASSPHRASE };
  const builder = new TransactionBuilder(new Account(address, (await accountOf(address)).sequence), options);
  for (const key of [first, second]) builder.addOperation(add(key.publicKey()));
  const transaction = builder.setTimeout(60).build();
  transaction.sign(third);
  await fetch(`${served.url}/transactions`, {
    method: 'POST',
    body: new URLSearchParams({ tx: transaction.toXdr() }),
  });
  expect(await signersOf(address)).toHaveLength(3);
  const { sequence } = await accountOf(own.publicKey());
  await purser.services.db.sql.execute(sql`truncate recovery_keys, old_key_checks`);
  await purser.operator.put('/v1/hold', { engaged: false });

  await eventually(
    async () => (await accountOf(own.publicKey())).sequence !== sequence,
    'the keys to change',
  );
  const weights = Object.fromEntries(
    (await accountOf(own.publicKey())).signers.map(({ key, weight }) => [key, weight]),
  );
  expect(weights).toEqual({
    [own.publicKey()]: 5,
    [channelKey]: 5,
    [admin.publicKey()]: 1,
    [third.publicKey()]: 5,
  });
  await expectOnly(third);
}, 120_000);

test('a missing setting removes nothing, and "none" removes the key', async () => {
  await restart('');
  const { db } = purser.services;
  const found = sql`select from old_key_checks where pinned = 'none' and found <> '[]'`;
  await eventually(async () => (await db.sql.execute(found)).rows.length === 5, 'every account to be read');
  expect(await Promise.all(everyAccount().map(signersOf))).toEqual(
    everyAccount().map(() => [third.publicKey()]),
  );
  expect(await doctor()).toContain('an old key may still sign');

  await restart('none');
  await expectOnly();
  expect((await purser.owner.get(`${agents[0].path}/activity`)).text).toContain('agent.recovery_removed');
}, 120_000);
