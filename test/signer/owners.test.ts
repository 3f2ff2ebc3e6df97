import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Account, Asset, Keypair, Memo, Operation, TransactionBuilder } from '@stellar/stellar-sdk/base';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { intentHash } from '../../lib/kinds/bound.ts';
import { readLocalSettings } from '../../lib/hosts/dev/settings.ts';
import { createLocalSigner } from '../../lib/hosts/dev/signer.ts';
import { createLogger } from '../../lib/core/log.ts';
import { systemRuntime } from '../../lib/core/runtime.ts';
import { SANDBOX_PASSPHRASE as network } from '../../lib/sandbox/index.ts';

// The test writes to the sign queue as a lying pipeline would. Each request meets a new signer process.

const [acmes, globexes] = [1, 2].map(() => Keypair.random().publicKey());
const EACH = { TREASURY_ADDRESS: `acme=${acmes}, globex=${globexes}` };
const BARE = { TREASURY_ADDRESS: acmes };

let dataDir;
beforeEach(async () => void (dataDir = await mkdtemp(join(tmpdir(), 'purser-test-'))));
afterEach(() => rm(dataDir, { recursive: true }));

async function ask(env, message) {
  let answer;
  const signed = { send: async (reply) => void (answer = reply) };
  const parts = { signed, log: createLogger(() => {}), metrics: () => {}, runtime: systemRuntime };
  const settings = readLocalSettings({ PURSER_DATA_DIR: dataDir, ...env });
  await createLocalSigner(settings, parts)({ v: 1, ...message });
  return answer;
}

const askForKey = (agentId, ownerId, amongOthers = false, env = {}, kind = 'managed') =>
  ask(env, { kind: 'create_key', owner: { kind, agentId }, heldFor: { ownerId, amongOthers } });

const newAgent = async (agentId, ...rest) => ({
  agentId,
  agentAddress: (await askForKey(agentId, ...rest)).address,
});

/** As 0.1.0 left it: a key, and nothing in the signer's memory. */
async function earlierAgent(agentId) {
  const key = Keypair.random();
  await mkdir(join(dataDir, 'keys'), { recursive: true });
  await writeFile(join(dataDir, 'keys', `agent-${agentId}.key`), key.secret(), { mode: 0o600 });
  return { agentId, agentAddress: key.publicKey() };
}

/** What the signer says to a withdrawal, which must be what it says to a closing. */
async function sending(env, { signer = 'managed', ...agent }, destination) {
  const outcomes = [];
  for (const [intent, operation] of [
    [
      { type: 'withdrawal', destination, asset: 'XLM', amount: '5.0000000' },
      Operation.payment({ destination, asset: Asset.native(), amount: '5' }),
    ],
    [{ type: 'close', destination, assets: [] }, Operation.accountMerge({ destination })],
  ]) {
    const bound = { network, ...agent, intentId: 'intent', intent };
    const hash = intentHash(bound);
    const options = { fee: '100', networkPassphrase: network, memo: Memo.hash(hash) };
    const transaction = new TransactionBuilder(new Account(agent.agentAddress, '1'), options)
      .addOperation(operation)
      .setTimeout(60)
      .build();
    const txHash = Buffer.from(transaction.hash()).toString('hex');
    const envelopeXdr = transaction.toXdr();
    const answer = await ask(env, { ...bound, kind: 'sign', signer, intentHash: hash, envelopeXdr, txHash });
    outcomes.push(answer.code ?? answer.kind);
  }
  expect(outcomes[1]).toBe(outcomes[0]);
  return outcomes[0];
}

test('an account’s money goes to its own owner’s treasury, whatever is claimed later', async () => {
  const agent = await newAgent('one', 'acme');
  expect((await askForKey('one', 'globex')).code).toBe('wrong_owner');
  expect((await askForKey('one', 'acme')).address).toBe(agent.agentAddress);
  expect(await sending(EACH, agent, acmes)).toBe('signed');
  expect(await sending(EACH, agent, globexes)).toBe('not_pinned');
  expect(await sending({ ...EACH, ACCOUNT_OWNERS: '*=globex' }, agent, globexes)).toBe('not_pinned');
  expect(await sending(EACH, await newAgent('two', 'initech'), acmes)).toBe('not_pinned');
});

test('no key is made for nobody', async () => {
  expect(await ask({}, { kind: 'create_key', owner: { kind: 'managed', agentId: 'one' } })).toBeUndefined();
});

test('a bare address stops serving once there is a second owner', async () => {
  const first = await newAgent('one', 'acme');
  expect(await sending(BARE, first, acmes)).toBe('signed');
  expect(await sending(BARE, await newAgent('two', 'globex'), acmes)).toBe('treasury_shared');
  expect(await sending(BARE, first, acmes)).toBe('treasury_shared');
});

test('so it does when the first owner has only keys from 0.1.0', async () => {
  expect(await sending(BARE, await earlierAgent('one'), acmes)).toBe('signed');
  expect(await sending(BARE, await newAgent('two', 'globex', true), acmes)).toBe('treasury_shared');
});

test('a key from 0.1.0 cannot be claimed, and is whose the deployment says', async () => {
  const [named, other] = [await earlierAgent('one'), await earlierAgent('two')];
  expect((await askForKey('one', 'globex')).address).toBe(named.agentAddress);
  expect(await sending(EACH, named, globexes)).toBe('owner_unknown');

  const env = { ...EACH, ACCOUNT_OWNERS: `${named.agentAddress}=acme,*=globex` };
  expect([await sending(env, named, acmes), await sending(env, named, globexes)]).toEqual([
    'signed',
    'not_pinned',
  ]);
  expect([await sending(env, other, acmes), await sending(env, other, globexes)]).toEqual([
    'not_pinned',
    'signed',
  ]);
});

test('the testnet key does not take the owner of the agent that a request names', async () => {
  const key = Keypair.random();
  const env = { ...EACH, STELLAR_TESTNET_SECRET_KEY: key.secret() };
  await newAgent('theirs', 'globex');
  await askForKey('theirs', 'globex', true, env, 'testnet');
  const agent = { signer: 'testnet', agentId: 'theirs', agentAddress: key.publicKey() };
  expect(await sending(env, agent, globexes)).toBe('owner_unknown');
});

test.each([
  [{ TREASURY_ADDRESS: `acme=${acmes},acme=${globexes}` }, 'TREASURY_ADDRESS'],
  [{ TREASURY_ADDRESS: `${acmes},${globexes}` }, 'TREASURY_ADDRESS'],
  [{ TREASURY_ADDRESS: `acme=${acmes},${globexes}` }, 'TREASURY_ADDRESS'],
  [{ ...BARE, ACCOUNT_OWNERS: '*=acme' }, 'ACCOUNT_OWNERS'],
  [{ ...EACH, ACCOUNT_OWNERS: '*=acne' }, 'ACCOUNT_OWNERS'],
])('an unclear setting stops the start: %#', (env, name) => {
  expect(() => readLocalSettings(env)).toThrow(new RegExp(`^${name}: `));
});
