import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import {
  Account,
  Asset,
  Contract,
  Keypair,
  Memo,
  Operation,
  SorobanDataBuilder,
  StrKey,
  TransactionBuilder,
} from '@stellar/stellar-sdk/base';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { withMoves } from '../../lib/kinds/calls.ts';
import { intentHash } from '../../lib/kinds/bound.ts';
import { readLocalSettings } from '../../lib/hosts/dev/settings.ts';
import { createLocalSigner } from '../../lib/hosts/dev/signer.ts';
import { createLogger } from '../../lib/core/log.ts';
import { systemRuntime } from '../../lib/core/runtime.ts';
import { nonceOf } from '../../lib/kinds/entry.ts';
import { SANDBOX_PASSPHRASE as network } from '../../lib/sandbox/index.ts';
import { bearerEntry, payloadOf, sourceEntry } from '../../lib/kinds/xdr/authorisation.ts';
import { toHostFunction } from '../../lib/kinds/xdr/values.ts';
import { XLM } from '../support/stellar.ts';

// The test owns the database and the pipeline, and writes to the sign queue as it likes.

const [treasury, recovery, thief] = [1, 2, 3].map(() => Keypair.random().publicKey());
const [registry, dapp] = [1, 2].map((byte) => StrKey.encodeContract(Buffer.alloc(32, byte)));
const token = Asset.native().contractId(network);
const usdc = new Asset('USDC', thief);

let dataDir;
let agentAddress;
let ids = 0;

async function ask(message, env = {}) {
  let answer;
  const settings = readLocalSettings({
    PURSER_DATA_DIR: dataDir,
    TREASURY_ADDRESS: treasury,
    RECOVERY_ADDRESS: recovery,
    REGISTRY_CONTRACT_ID: registry,
    SIGNER_MAX_AMOUNTS: 'XLM=100',
    SIGNER_DAILY_AMOUNTS: 'XLM=250',
    ...env,
  });
  const signed = { send: async (reply) => void (answer = reply) };
  const parts = { signed, log: createLogger(() => {}), metrics: () => {}, runtime: systemRuntime };
  await createLocalSigner(settings, parts)({ v: 1, ...message });
  return answer;
}

beforeAll(async () => {
  dataDir = await mkdtemp(join(tmpdir(), 'purser-test-'));
  agentAddress = (
    await ask({
      kind: 'create_key',
      owner: { kind: 'managed', agentId: 'agent' },
      heldFor: { ownerId: 'acme', amongOthers: false },
    })
  ).address;
});
afterAll(() => rm(dataDir, { recursive: true }));

function bind(intent) {
  const bound = { network, agentId: 'agent', agentAddress, intentId: `intent${ids++}`, intent };
  return { ...bound, signer: 'managed', intentHash: intentHash(bound) };
}

const outcomeOf = ({ kind, code, message }) =>
  code === 'envelope_mismatch' ? /in its (.*)\./.exec(message)[1] : (code ?? kind);

async function signing(intent, operations, { resourceFee, footprint = [], env } = {}) {
  const bound = bind(intent);
  const builder = new TransactionBuilder(new Account(agentAddress, String(ids)), {
    fee: '100',
    networkPassphrase: network,
    ...(resourceFee === undefined
      ? { memo: Memo.hash(bound.intentHash) }
      : { sorobanData: new SorobanDataBuilder().setReadOnly(footprint).setResourceFee(resourceFee).build() }),
  });
  for (const operation of operations) builder.addOperation(operation);
  const transaction = builder.setTimeout(60).build();
  const txHash = Buffer.from(transaction.hash()).toString('hex');
  return outcomeOf(await ask({ ...bound, kind: 'sign', envelopeXdr: transaction.toXdr(), txHash }, env));
}

const pay = (destination, asset = Asset.native()) =>
  Operation.payment({ destination, asset, amount: '5000' });

test('a withdrawal is signed past every ceiling, to the treasury and to nobody else', async () => {
  const withdrawal = (destination) => ({
    type: 'withdrawal',
    destination,
    asset: 'XLM',
    amount: '5000.0000000',
  });
  expect(await signing(withdrawal(treasury), [pay(treasury)])).toBe('signed');
  expect(await signing(withdrawal(thief), [pay(thief)])).toBe('not_pinned');
  expect(await signing(withdrawal(treasury), [pay(thief)])).toBe('destination');
  expect(await signing(withdrawal(treasury), [pay(treasury), pay(thief)])).toBe('number of operations');
});

test('closing is signed only if every operation leads to the treasury', async () => {
  const closing = (destination) => ({ type: 'close', destination, assets: [`USDC:${thief}`] });
  const merge = (destination) => Operation.accountMerge({ destination });
  const remove = Operation.changeTrust({ asset: usdc, limit: '0' });
  expect(await signing(closing(treasury), [pay(treasury, usdc), remove, merge(treasury)])).toBe('signed');
  expect(await signing(closing(thief), [merge(thief)])).toBe('not_pinned');
  expect(await signing(closing(treasury), [merge(thief)])).toBe('destination');
  expect(await signing(closing(treasury), [merge(thief), merge(treasury)])).toBe('operation');
  expect(await signing(closing(treasury), [pay(thief, usdc), remove, merge(treasury)])).toBe('destination');
  expect(await signing(closing(treasury), [Operation.changeTrust({ asset: usdc }), merge(treasury)])).toBe(
    'operation',
  );
  expect(
    await signing(closing(treasury), [Operation.accountMerge({ source: recovery, destination: treasury })]),
  ).toBe('source');
});

test('the only signer that is added is the recovery key', async () => {
  const adding = (signer) => ({ type: 'recovery_signer', signer });
  const add = (key, more, weight = 1) => [
    Operation.setOptions({ signer: { ed25519PublicKey: key, weight }, ...more }),
  ];
  expect(await signing(adding(recovery), add(recovery))).toBe('signed');
  expect(await signing(adding(thief), add(thief))).toBe('not_pinned');
  expect(await signing(adding(recovery), add(thief))).toBe('signer');
  expect(await signing(adding(recovery), add(recovery, {}, 0))).toBe('signer');
  for (const option of ['masterWeight', 'lowThreshold', 'medThreshold', 'highThreshold', 'setFlags'])
    expect(await signing(adding(recovery), add(recovery, { [option]: 2 }))).toBe('account options');
});

const NONE = { RECOVERY_ADDRESS: 'none' };

test('an old key is removed only as the pinned one is added, and never the pinned key or the account’s own', async () => {
  const set = (key, weight) => Operation.setOptions({ signer: { ed25519PublicKey: key, weight } });
  const change = (signer, ...replaces) => ({ type: 'recovery_signer', signer, replaces });
  const [old, add] = [thief, set(recovery, 1)];
  expect(await signing(change(recovery, old), [set(old, 0), add])).toBe('signed');
  expect(await signing(change(recovery, old), [set(old, 0)])).toBe('number of operations');
  expect(await signing(change(recovery, old), [set(old, 1), add])).toBe('signer');
  expect(await signing(change(recovery, old), [add, set(recovery, 0)])).toBe('signer');
  expect(await signing(change(recovery, old), [Operation.setOptions({ masterWeight: 0 }), add])).toBe(
    'account options',
  );
  for (const key of [recovery, agentAddress])
    expect(await signing(change(recovery, key), [set(key, 0), add])).toBe('key_needed');

  const bare = (env) => signing(change(undefined, recovery), [set(recovery, 0)], { env });
  expect([await bare(), await bare({ RECOVERY_ADDRESS: '' }), await bare(NONE)]).toEqual([
    'not_pinned',
    'not_pinned',
    'signed',
  ]);
});

test('a channel’s keys change on the same terms, in a transaction that the signer builds', async () => {
  const { address: channelKey } = await ask({ kind: 'create_key', owner: { kind: 'channels' } });
  const request = { kind: 'rekey_channel', network, address: treasury, sequence: '7', weight: 1 };
  const rekey = (signer, old, env) => ask({ ...request, signer, replaces: [old] }, env);
  const { source, sequence, fee, operations } = TransactionBuilder.fromXdr(
    (await rekey(recovery, thief)).envelopeXdr,
    network,
  );
  expect([source, sequence, fee]).toEqual([treasury, '8', '1000000']);
  expect(operations.map(({ signer }) => signer)).toEqual([
    { ed25519PublicKey: thief, weight: 0 },
    { ed25519PublicKey: recovery, weight: 1 },
  ]);
  expect((await rekey(thief, recovery)).code).toBe('not_pinned');
  expect((await rekey(undefined, recovery)).code).toBe('not_pinned');
  expect((await rekey(recovery, recovery)).code).toBe('key_needed');
  expect((await rekey(undefined, channelKey, NONE)).code).toBe('key_needed');
  expect((await rekey(recovery, thief, { SIGNER_DAILY_FEES: '0.05' })).code).toBe('daily_ceiling');
});

test('upkeep is signed only for its own entries and lifetime, within the fee ceiling', async () => {
  const [ours, other] = [registry, dapp].map((id) => new Contract(id).getFootprint());
  const restoring = { type: 'upkeep', contractId: registry, entries: [ours.toXdr('base64')] };
  const extending = { ...restoring, extendTo: 1000 };
  const extend = (extendTo) => [Operation.extendFootprintTtl({ extendTo })];
  const data = { resourceFee: 1000, footprint: [ours] };
  expect(await signing(extending, extend(1000), data)).toBe('signed');
  expect(await signing(restoring, [Operation.restoreFootprint({})], data)).toBe('signed');
  expect(await signing(extending, extend(1001), data)).toBe('operation');
  expect(await signing(restoring, extend(1000), data)).toBe('operation');
  expect(await signing(extending, [pay(thief)], data)).toBe('operation');
  expect(await signing(extending, extend(1000), { ...data, footprint: [ours, other] })).toBe('footprint');
  expect(await signing(extending, extend(1000), { ...data, resourceFee: XLM(3) })).toBe('fee_ceiling');
});

const address = (value) => ({ type: 'address', value });
const transfer = (xlm, name = 'transfer') => ({
  contractId: token,
  function: name,
  args: [address(agentAddress), address(thief), { type: 'i128', value: String(XLM(xlm)) }],
  calls: [],
});
const harmless = { contractId: dapp, function: 'increment', args: [] };
const tree = (...calls) => [{ ...harmless, calls }];
const calling = (authorises) => ({ type: 'contract_call', ...harmless, authorises });
const marked = (calls) => withMoves(calls, agentAddress, new Map([[token, 'XLM']]));
const invoke = (auth, call = harmless) => [
  Operation.invokeHostFunction({ func: toHostFunction(call), auth }),
];
const call = (intent, auth, resourceFee = 1000) =>
  signing(intent, invoke(auth.map(sourceEntry)), { resourceFee });

test('Checked: a call is signed with the tree that was judged, and with no other', async () => {
  const intent = calling(marked(tree(transfer(1))));
  expect(await call(intent, tree(transfer(1)))).toBe('signed');
  const others = [
    [],
    tree(),
    tree(transfer(2)),
    tree(transfer(1), transfer(1)),
    [...tree(transfer(1)), transfer(1)],
    tree({ ...transfer(1), calls: [transfer(1)] }),
  ];
  for (const other of others) expect(await call(intent, other)).toBe('authorisation');

  const terms = { payer: agentAddress, nonce: 1n, expiresAtLedger: 9 };
  const options = { resourceFee: 1000 };
  expect(await signing(intent, invoke([bearerEntry(intent.authorises[0], terms)]), options)).toBe(
    'authorisation',
  );
  expect(await signing(intent, invoke(intent.authorises.map(sourceEntry), transfer(1)), options)).toBe(
    'contract call',
  );
  expect(await call(intent, tree(transfer(1)), 21_000_000)).toBe('fee_ceiling');
});

test('Checked: token moves meet the ceilings however the intent describes them', async () => {
  for (const moves of [[transfer(101)], [transfer(60), transfer(60)], [transfer(101, 'approve')]])
    expect(await call(calling(marked(tree(...moves))), tree(...moves))).toBe('amount_ceiling');
  const large = tree(transfer(5000));
  const understated = tree({ ...transfer(5000), moves: marked([transfer(1)])[0].moves });
  expect(await call(calling(large), large)).toBe('token transfers');
  expect(await call(calling(understated), large)).toBe('token transfers');
  expect(await call(calling(withMoves(large, agentAddress, new Map())), large)).toBe('amount_ceiling');
});

function authorising(xlm) {
  const accepted = {
    scheme: 'exact',
    network: 'stellar:sandbox',
    amount: '1',
    asset: token,
    payTo: thief,
    maxTimeoutSeconds: 9,
    extra: { areFeesSponsored: true },
  };
  const bound = bind({ type: 'x402', destination: thief, asset: 'XLM', amount: xlm.toFixed(7), accepted });
  const replaces = [];
  return async (expiresAtLedger, paying = xlm, nonce = nonceOf(bound.intentHash)) => {
    const entry = bearerEntry(transfer(paying), { payer: agentAddress, nonce, expiresAtLedger });
    const txHash = payloadOf(entry, expiresAtLedger, network).toString('hex');
    replaces.push(txHash);
    return outcomeOf(await ask({ ...bound, kind: 'authorise', expiresAtLedger, txHash, replaces }));
  };
}

test('Checked: an x402 entry is the intent’s own, and each new expiry counts against the day again', async () => {
  expect(await authorising(101)(10)).toBe('amount_ceiling');
  const entry = authorising(100);
  expect([await entry(10, 5000), await entry(10, 100, 7n)]).toEqual(['auth entry', 'auth entry']);
  const outcomes = [];
  for (const expiry of [10, 10, 10, 20, 30]) outcomes.push(await entry(expiry));
  expect(outcomes).toEqual(['signed', 'signed', 'signed', 'signed', 'daily_ceiling']);
});

test('Checked: an account contract’s funds do not leave as a call, which no ceiling would count', async () => {
  const paying = { ...transfer(5000, 'pay'), contractId: dapp };
  const fromAccount = { ...paying, args: [address(token), ...paying.args.slice(1)] };
  for (const calls of [[fromAccount], tree(fromAccount)])
    expect(await call(calling(marked(calls)), calls)).toBe('out_of_scope');
  // Another contract's function of that name, whose first argument is the payer.
  expect(await call(calling(marked([paying])), [paying])).toBe('signed');
});
