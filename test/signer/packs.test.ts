import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Keypair, Operation } from '@stellar/stellar-sdk/base';
import fc from 'fast-check';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { createLogger } from '../../lib/core/log.ts';
import { MAX_COUNT } from '../../lib/core/patterns.ts';
import { systemRuntime } from '../../lib/core/runtime.ts';
import { readLocalSettings } from '../../lib/hosts/dev/settings.ts';
import { createLocalSigner } from '../../lib/hosts/dev/signer.ts';
import { batchApprovalMessage, batchTree, MAX_BATCH_ROWS, provesRows } from '../../lib/kinds/batch.ts';
import { intentHash } from '../../lib/kinds/bound.ts';
import { packHash } from '../../lib/kinds/pack.ts';
import { buildEnvelope, operationsForAll } from '../../lib/pipeline/gates/build.ts';
import { walletApprover } from '../support/approvers.ts';

// The test writes to the sign queue as it likes, as one who had the pipeline could.

const ann = walletApprover();
const [payee, other] = [Keypair.random().publicKey(), Keypair.random().publicKey()];
const NOON = Date.parse('2030-06-15T12:00:00Z');
const validUntil = '2030-06-15T13:00:00.000Z';

let [dataDir, network, signer, answer] = [];
let ids = 0;
beforeAll(async () => {
  dataDir = await mkdtemp(join(tmpdir(), 'purser-test-'));
  const settings = readLocalSettings({
    PURSER_DATA_DIR: dataDir,
    APPROVER_KEYS: `ann=${ann.pin}`,
    SIGNED_APPROVAL_FROM: 'XLM=100',
    SIGNER_MAX_AMOUNTS: 'XLM=60',
    SIGNER_DAILY_AMOUNTS: 'XLM=250',
    SIGNER_DAILY_FEES: '0.01',
  });
  network = settings.network.passphrase;
  signer = createLocalSigner(settings, {
    signed: { send: async (reply) => void (answer = reply) },
    log: createLogger(() => {}),
    metrics: () => {},
    runtime: { ...systemRuntime, now: () => NOON },
  });
});
afterAll(() => rm(dataDir, { recursive: true }));

const ask = (message) => signer(message).then(() => answer);
const outcome = (message) => ask(message).then(({ code, kind }) => code ?? kind);
const payment = (amount, extra) => ({
  type: 'payment',
  destination: payee,
  asset: 'XLM',
  amount: `${amount}.0000000`,
  ...extra,
});

async function newAgent() {
  const agentId = `agent${ids++}`;
  const owner = { kind: 'managed', agentId };
  const { address } = await ask({
    v: 1,
    kind: 'create_key',
    owner,
    heldFor: { ownerId: 'acme', amongOthers: false },
  });
  const agent = { network, agentId, agentAddress: address };
  function row(amount, extra) {
    const own = { intentId: `intent${ids++}`, intent: payment(amount, extra) };
    return { ...own, intentHash: intentHash({ ...agent, ...own }) };
  }
  function pack(
    [lead, ...riders],
    { at = 1n, bumpTo = 10n, bid = 100n, change = (all) => all, ...rest } = {},
  ) {
    const intents = [lead, ...riders].map(({ intent }) => intent);
    const { xdr, hash } = buildEnvelope({
      networkPassphrase: network,
      intent: lead.intent,
      intentHash: packHash(lead.intentHash, riders),
      operations: change(operationsForAll(intents, address, { accounts: new Map() })),
      source: address,
      sourceSequence: at - 1n,
      bumpTo,
      bid,
      minTime: 0,
      maxTime: NOON / 1000 + 60,
    });
    return {
      v: 1,
      kind: 'sign',
      signer: 'managed',
      ...agent,
      ...lead,
      riders,
      txHash: hash,
      envelopeXdr: xdr,
      ...rest,
    };
  }
  function approve(rows) {
    const { head, prove } = batchTree({ network, payer: address, batchId: `batch${ids++}` }, rows);
    const approval = { validUntil, signatures: [ann.sign(batchApprovalMessage(head, validUntil))] };
    return (places, options) =>
      pack(
        places.map((place) => rows[place]),
        { approval, batch: { head, places, proof: prove(places) }, ...options },
      );
  }
  return { address, row, pack, approve };
}

test('every operation of a pack must be its own intent’s, and the bump only a short one of its source', async () => {
  const { address, row, pack } = await newAgent();
  const rows = [row(1), row(2), row(3)];
  const pay = (intent) => operationsForAll([intent], address, { accounts: new Map() })[0];
  const bump = (bumpTo, source) => Operation.bumpSequence({ bumpTo, source });
  const wrong = [
    pack(rows, { change: (all) => all.with(1, pay(payment(4))) }),
    pack(rows, { change: (all) => all.with(2, pay(payment(3, { destination: other }))) }),
    pack(rows, { change: (all) => all.toReversed() }),
    pack(rows, { change: (all) => [...all, all[2]] }),
    pack(rows, { change: (all) => all.slice(0, 2) }),
    pack(rows, { change: (all) => [bump('9'), ...all] }),
    pack(rows, { change: (all) => [...all, bump('9', other)], bumpTo: null }),
    pack(rows, { bumpTo: 101n }),
    pack(rows, { at: 10n }),
    pack([rows[0], rows[1], rows[0]]),
    pack([rows[0], row(2, { memo: { type: 'id', value: '7' } })]),
    { ...pack(rows), riders: [rows[1], { ...rows[2], intentId: 'another' }] },
  ];
  for (const [place, request] of wrong.entries())
    expect(await outcome(request), `${place}`).toBe('envelope_mismatch');
  expect(await outcome(pack(rows))).toBe('signed');
});

test('each row counts against the ceilings: its amount once for its pair, and a fee for each number', async () => {
  const { row, pack } = await newAgent();
  const [small, large] = [row(1), row(61)];
  expect(await ask(pack([small, large]))).toMatchObject({
    code: 'amount_ceiling',
    intentIds: [large.intentId],
  });
  const [first, second, third] = [0, 1, 2].map(() => [row(33), row(33), row(33)]);
  const outcomes = [];
  for (const request of [
    pack(first),
    pack(first.slice(1), { at: 2n }),
    pack(second, { at: 11n, bumpTo: 13n }),
    pack(third, { at: 14n, bumpTo: 16n }),
    pack(first.slice(2), { at: 3n, bid: 30_000n }),
    pack(first.slice(2), { at: 4n, bid: 30_000n }),
  ])
    outcomes.push(await outcome(request));
  expect(outcomes).toEqual(['signed', 'signed', 'signed', 'daily_ceiling', 'signed', 'daily_ceiling']);
});

test('Once: a row leaves its pair only by naming its envelopes, in whatever pack', async () => {
  const { row, pack } = await newAgent();
  const [a, b, c] = [row(1), row(2), row(3)];
  const first = pack([a, b]);
  expect(await outcome(first)).toBe('signed');
  expect(await ask(pack([c, b, a], { at: 2n, bumpTo: 11n }))).toMatchObject({
    kind: 'signed_before',
    intentId: b.intentId,
    others: [{ intentId: a.intentId, signings: [{ txHash: first.txHash }] }],
  });
  expect(await outcome(pack([b], { at: 2n, bumpTo: null }))).toBe('signed_before');
  expect(await outcome(pack([b], { at: 2n, bumpTo: null, replaces: [first.txHash] }))).toBe('signed');
});

test('Approved: a batch’s approval covers its own rows, each on one pair, and no more than its total', async () => {
  const { row, pack, approve } = await newAgent();
  const rows = [row(50), row(50), row(10), row(10), row(10)];
  const approved = approve(rows);
  const { approval, batch } = approved([0, 1]);
  const understated = { ...batch.head, totals: [{ asset: 'XLM', amount: '100.0000000' }] };
  const ofUnderstated = { validUntil, signatures: [ann.sign(batchApprovalMessage(understated, validUntil))] };
  for (const request of [
    pack(rows.slice(0, 2)),
    pack(rows.slice(0, 2), { approval }),
    pack([rows[0], row(50)], { approval, batch }),
    pack([rows[0], rows[1], row(1)], { approval, batch }),
    approved([0, 1], { approval: undefined }),
    approved([0, 1], { approval: ofUnderstated, batch: { ...batch, head: understated } }),
  ])
    expect(await outcome(request)).toBe('approval_missing');

  const packs = [approved([0, 1, 2]), approved([1, 2], { at: 2n })];
  for (const request of packs) expect(await outcome(request)).toBe('signed');
  const replaces = packs.map(({ txHash }) => txHash);
  expect(await ask(approved([2, 3], { at: 11n, bumpTo: 12n, replaces }))).toMatchObject({
    code: 'approval_used',
    intentIds: [rows[2].intentId],
  });
  expect(await outcome(approved([3, 4], { at: 11n, bumpTo: 12n }))).toBe('signed');
});

test('any rows of any batch are proved at their own places, and at no others', () => {
  const assets = ['XLM', `USDC:${other}`];
  const amounts = fc.array(fc.integer({ min: 1, max: 999 }), { minLength: 1, maxLength: 40 });
  const property = fc.property(amounts, fc.uniqueArray(fc.nat(39), { minLength: 1 }), (all, picked) => {
    const rows = all.map((amount, n) => ({
      intentHash: String(n).padStart(64, '0'),
      intent: payment(amount, { asset: assets[amount % 2] }),
    }));
    const { head, prove } = batchTree({ network, payer: payee, batchId: 'batch' }, rows);
    const places = [...new Set(picked.map((place) => place % rows.length))];
    const [first, ...rest] = places.map((place) => ({ ...rows[place], place }));
    const proves = (one) => provesRows(head, [one, ...rest], prove(places));
    expect(proves(first)).toBe(true);
    expect(proves({ ...first, place: first.place + 1 })).toBe(false);
    expect(proves({ ...first, intent: { ...first.intent, amount: '1000.0000000' } })).toBe(false);
  });
  fc.assert(property, { seed: 16, numRuns: 100 });
});

test('the proof of a pack scattered over the largest batch takes a quarter of an SQS message at most', () => {
  const rows = Array.from({ length: MAX_BATCH_ROWS }, (_, n) => ({
    intentHash: String(n).padStart(64, '0'),
    intent: payment(900_000_000_000, { asset: `A${n % MAX_COUNT.assets}:${other}` }),
  }));
  const { head, prove } = batchTree({ network, payer: payee, batchId: 'batch' }, rows);
  const proof = prove(Array.from({ length: 100 }, (_, n) => 50 * n));
  expect(JSON.stringify({ head, proof }).length).toBeLessThan(2 ** 20 / 4);
});
