import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Account, Asset, Keypair, Memo, Operation, TransactionBuilder } from '@stellar/stellar-sdk/base';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { createLogger } from '../../lib/core/log.ts';
import { systemRuntime } from '../../lib/core/runtime.ts';
import { readLocalSettings } from '../../lib/hosts/dev/settings.ts';
import { createLocalSigner } from '../../lib/hosts/dev/signer.ts';
import { intentHash } from '../../lib/kinds/bound.ts';
import { SANDBOX_PASSPHRASE as network } from '../../lib/sandbox/index.ts';
import { sdkAsset } from '../support/stellar.ts';

// The test writes to the sign queue as a lying pipeline would.

const [recovery, thief, issuer] = [1, 2, 3].map(() => Keypair.random().publicKey());
const USD = `USD:${issuer}`;

let dataDir, env, funder, agent;
let count = 0;

async function ask(message) {
  let answer;
  const signed = { send: async (reply) => void (answer = reply) };
  const parts = { signed, log: createLogger(() => {}), metrics: () => {}, runtime: systemRuntime };
  const settings = readLocalSettings({ PURSER_DATA_DIR: dataDir, RECOVERY_ADDRESS: recovery, ...env });
  await createLocalSigner(settings, parts)({ v: 1, ...message });
  return answer;
}

async function newKey(agentId, fundedBy, ownerId = 'acme') {
  const heldFor = { ownerId, amongOthers: false, fundedBy };
  const { address, code } = await ask({ kind: 'create_key', owner: { kind: 'managed', agentId }, heldFor });
  return code ?? { agentId, address };
}

beforeEach(async () => {
  [dataDir, env] = [await mkdtemp(join(tmpdir(), 'purser-test-')), {}];
  funder = await newKey('funder');
  agent = await newKey('agent', 'funder');
});
afterEach(() => rm(dataDir, { recursive: true }));

async function sign({ agentId, address, source = address }, intent, operations, partner, fee = '100') {
  const bound = { network, agentId, agentAddress: address, intentId: `intent${++count}`, intent };
  const hash = intentHash(bound);
  const options = { fee, networkPassphrase: network, memo: Memo.hash(hash) };
  const builder = new TransactionBuilder(new Account(source, String(count)), options);
  for (const operation of operations) builder.addOperation(operation);
  const transaction = builder.setTimeout(60).build();
  const answer = await ask({
    ...bound,
    kind: 'sign',
    signer: 'managed',
    intentHash: hash,
    envelopeXdr: transaction.toXdr(),
    txHash: Buffer.from(transaction.hash()).toString('hex'),
    partner: partner && { paysFee: false, sponsors: false, ...partner },
  });
  return answer.code ?? answer.kind;
}

const begin = (source, sponsoredId) => Operation.beginSponsoringFutureReserves({ source, sponsoredId });
const end = (source) => Operation.endSponsoringFutureReserves({ source });
const trust = (source, asset = USD, limit) =>
  Operation.changeTrust({ source, asset: sdkAsset(asset), limit });
const addKey = (source, ed25519PublicKey, weight = 1) =>
  Operation.setOptions({ source, signer: { ed25519PublicKey, weight } });
const create = (destination, startingBalance = '0') =>
  Operation.createAccount({ source: funder.address, destination, startingBalance });
const pay = (source) => Operation.payment({ source, destination: thief, asset: Asset.native(), amount: '1' });

function creating({ agentId, address }, change = (operations) => operations, signer = recovery) {
  const intent = { type: 'sponsorship', agent: agentId, address, assets: [USD], signer };
  const operations = [
    begin(funder.address, address),
    create(address),
    trust(address),
    addKey(address, signer),
    end(address),
  ];
  return sign(funder, intent, change(operations), { agentId, address });
}

const trusting = (who, asset = USD, filling = [trust(who.address, asset)]) =>
  sign(
    who,
    { type: 'trustline', asset },
    [begin(funder.address, who.address), ...filling, end(who.address)],
    { ...funder, sponsors: true },
  );

const PAYMENT = { type: 'payment', destination: thief, asset: 'XLM', amount: '1.0000000' };
const paying = (who, fee) => sign(who, PAYMENT, [pay(who.address)], { ...funder, paysFee: true }, fee);

test('Signer: no operation of a sponsorship can be changed, added, dropped or moved', async () => {
  const [own, its] = [funder.address, agent.address];
  const others = [
    [begin(own, thief), begin(its, own), begin(undefined, its)],
    [create(its, '0.0000001'), create(thief)],
    [trust(own), trust(its, `EUR:${issuer}`), trust(its, USD, '5')],
    [addKey(its, thief), addKey(own, recovery), addKey(its, recovery, 2)],
    [end(own), end(thief)],
  ];
  for (const [place, changed] of others.entries()) {
    const changes = [
      ...[...changed, pay(own)].map((operation) => (all) => all.with(place, operation)),
      (all) => all.toSpliced(place, 1),
      (all) => all.toSpliced(place + 1, 0, pay(own)),
      (all) => all.with(place, all.at(place - 1)).with(place - 1, all[place]),
    ];
    for (const change of changes) expect(await creating(agent, change)).toBe('envelope_mismatch');
  }
  expect(await creating(agent, undefined, thief)).toBe('not_pinned');
  expect(await creating(agent)).toBe('signed');

  expect(await trusting(agent, USD, [trust(own)])).toBe('envelope_mismatch');
  expect(await trusting(agent, USD, [trust(its), pay(own)])).toBe('envelope_mismatch');
  const wrapped = [begin(own, its), pay(its), end(its)];
  expect(await sign(agent, PAYMENT, wrapped, { ...funder, sponsors: true })).toBe('envelope_mismatch');
  expect(await sign(agent, PAYMENT, [pay(own)], { ...funder, paysFee: true })).toBe('envelope_mismatch');
  await ask({ kind: 'create_key', owner: { kind: 'channels' } });
  // Its signature would pay the fee too, outside its ceiling.
  expect(await trusting({ ...agent, source: own })).toBe('envelope_mismatch');
  expect(await trusting(agent)).toBe('signed');
});

test('Signer: a funder signs only for its own owner’s agents whose keys were made for it', async () => {
  expect(await newKey('theirs', 'funder', 'globex')).toBe('wrong_funder');
  const plain = await newKey('plain');
  expect(await newKey('plain', 'funder')).toEqual(plain);
  for (const asking of [creating, trusting, paying]) expect(await asking(plain)).toBe('wrong_funder');
  expect(await creating({ ...agent, address: thief })).toBe('wrong_account');
  expect(await paying(agent)).toBe('signed');
});

test('Signer: what a funder takes on in a day is bounded, in reserves and in fees', async () => {
  env = { SIGNER_DAILY_RESERVES: '5', SIGNER_DAILY_FEES: '0.15' };
  const second = await newKey('second', 'funder');
  expect(await creating(agent)).toBe('signed');
  expect(await creating(second)).toBe('daily_ceiling');
  for (const asset of [USD, `EUR:${issuer}`, USD]) expect(await trusting(agent, asset)).toBe('signed');
  expect(await trusting(agent, `GBP:${issuer}`)).toBe('daily_ceiling');

  expect(await paying(agent, '500001')).toBe('fee_ceiling');
  expect([await paying(agent, '500000'), await paying(second, '500000')]).toEqual([
    'signed',
    'daily_ceiling',
  ]);
});
