import { appendFile, mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Keypair } from '@stellar/stellar-sdk/base';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { approvalMessage } from '../../lib/kinds/approval.ts';
import { intentHash } from '../../lib/kinds/bound.ts';
import { readLocalSettings } from '../../lib/hosts/dev/settings.ts';
import { createLocalSigner } from '../../lib/hosts/dev/signer.ts';
import { buildEnvelope, operationsFor } from '../../lib/pipeline/gates/build.ts';
import { createLogger } from '../../lib/core/log.ts';
import { systemRuntime } from '../../lib/core/runtime.ts';
import { isSignedBy } from '../../lib/signer/approval-signature.ts';
import { passkeyApprover, walletApprover } from '../support/approvers.ts';
import { missingStellarData, STELLAR_DATA } from '../support/needs.ts';

// The test is the attacker who owns the database and the pipeline: it writes to the sign queue as it likes.

const ORIGIN = 'https://purser.example';
const [ann, annsPhone, ben, mallory] = [
  walletApprover(),
  passkeyApprover(ORIGIN),
  passkeyApprover(ORIGIN, 'ed25519'),
  walletApprover(),
];
const thief = Keypair.random().publicKey();
const NOON = Date.parse('2030-06-15T12:00:00Z');
const UNTIL = '2030-06-15T13:00:00.000Z';

let dataDir;
let ids = 0;
beforeAll(async () => (dataDir = await mkdtemp(join(tmpdir(), 'purser-test-'))));
afterAll(() => rm(dataDir, { recursive: true }));

const settings = () =>
  readLocalSettings({
    PURSER_DATA_DIR: dataDir,
    PUBLIC_URL: ORIGIN,
    APPROVER_KEYS: `ann=${ann.pin}, ann=${annsPhone.pin}, ben=${ben.pin}`,
    APPROVER_QUORUM: '2',
    SIGNED_APPROVAL_FROM: 'XLM=100',
    SIGNER_DAILY_AMOUNTS: 'XLM=1000',
    SIGNER_DAILY_FEES: '0.5',
  });

/** Each call starts a signer anew, as after a crash, so only its memory carries over. */
async function ask(message, now = NOON) {
  let answer;
  const signed = { send: async (reply) => void (answer = reply) };
  const parts = {
    signed,
    log: createLogger(() => {}),
    metrics: () => {},
    runtime: { ...systemRuntime, now: () => now },
  };
  await createLocalSigner(settings(), parts)(message);
  return answer;
}

const outcome = async (...args) => ask(...args).then((answer) => answer.code ?? answer.kind);

async function newAgent() {
  const agentId = `agent${ids++}`;
  const { address } = await ask({
    v: 1,
    kind: 'create_key',
    owner: { kind: 'managed', agentId },
    heldFor: { ownerId: 'acme', amongOthers: false },
  });
  const network = settings().network.passphrase;
  return (amount, asset = 'XLM') => {
    const intent = { type: 'payment', destination: thief, asset, amount: `${amount}.0000000` };
    const bound = { network, agentId, agentAddress: address, intentId: `intent${ids++}`, intent };
    const request = ({ sequence = 1, source = address, bid = 100n, signatures, validUntil = UNTIL } = {}) => {
      const plan = {
        ...bound,
        networkPassphrase: network,
        intentHash: intentHash(bound),
        operations: operationsFor(intent, address, { accounts: new Map() }),
      };
      const { xdr, hash } = buildEnvelope({
        ...plan,
        source,
        sourceSequence: BigInt(sequence),
        bid,
        minTime: 0,
        maxTime: NOON / 1000 + 60,
      });
      const approval = signatures && { validUntil, signatures };
      return {
        v: 1,
        kind: 'sign',
        signer: 'managed',
        ...bound,
        intentHash: plan.intentHash,
        txHash: hash,
        envelopeXdr: xdr,
        approval,
      };
    };
    return { request, message: approvalMessage(bound, UNTIL) };
  };
}

test('Approved: from the pinned amount up, only a quorum of pinned people gets a signature', async () => {
  const payment = await newAgent();
  const { request, message } = payment(100);
  const other = payment(100).message;
  const forgeries = {
    none: undefined,
    'one person': [ann.sign(message)],
    'one person twice': [ann.sign(message), ann.sign(message)],
    'one person with two keys': [ann.sign(message), annsPhone.sign(message)],
    'an unpinned key': [ann.sign(message), mallory.sign(message)],
    'an unpinned key under a pinned name': [
      ben.sign(message),
      { ...mallory.sign(message), publicKey: ann.pin },
    ],
    'another intent': [ann.sign(other), ben.sign(other)],
    'another site': [
      ann.sign(message),
      ben.sign(message, { origin: 'https://evil.example', rpId: 'evil.example' }),
    ],
    'another relying party': [ann.sign(message), ben.sign(message, { rpId: 'example' })],
    'a frame': [ann.sign(message), ben.sign(message, { crossOrigin: true })],
    'an enrolment': [ann.sign(message), ben.sign(message, { type: 'webauthn.create' })],
    'no user verification': [ann.sign(message), ben.sign(message, { flags: 0b001 })],
  };
  for (const [what, signatures] of Object.entries(forgeries))
    expect(await outcome(request({ signatures })), what).toBe('approval_missing');

  const signatures = [annsPhone.sign(message), ben.sign(message)];
  expect(await outcome(request({ signatures, validUntil: '2031-01-01T00:00:00.000Z' }))).toBe(
    'approval_missing',
  );
  expect(await outcome(request({ signatures }), Date.parse(UNTIL) + 1)).toBe('approval_expired');
  expect(await outcome(request({ signatures }))).toBe('signed');
  expect(await outcome(payment(99).request({ sequence: 2 }))).toBe('signed');
  expect(await outcome(payment(1, `USDC:${thief}`).request())).toBe('approval_missing');
});

test('Approved: a real approval signs only envelopes of which at most one can land', async () => {
  await ask({ v: 1, kind: 'create_key', owner: { kind: 'channels' } });
  const { request, message } = (await newAgent())(100);
  const signatures = [ann.sign(message), ben.sign(message)];
  const [first, rebuilt] = [request({ signatures }), request({ signatures, bid: 400n })];
  for (const each of [first, rebuilt]) expect(await outcome(each)).toBe('signed');
  const moved = { ...request({ signatures, sequence: 2 }), replaces: [first.txHash, rebuilt.txHash] };
  expect(await outcome(moved)).toBe('approval_used');
  const source = Keypair.random().publicKey();
  expect(await outcome({ ...request({ signatures, source }), replaces: [moved.txHash] })).toBe(
    'approval_used',
  );
});

test('Approved: an approval that 0.1.0’s memory shows as spent stays spent', async () => {
  const { request, message } = (await newAgent())(100);
  const signatures = [ann.sign(message), ben.sign(message)];
  const { intentHash: hash, agentAddress } = request();
  const line = { id: 'old', key: `approval/${hash}`, value: `${agentAddress}/2` };
  await appendFile(join(dataDir, 'signer-memory.jsonl'), `\n${JSON.stringify(line)}\n`);
  const first = request({ signatures });
  expect(await outcome(first)).toBe('signed');
  expect(await outcome({ ...request({ signatures, sequence: 5 }), replaces: [first.txHash] })).toBe(
    'approval_used',
  );
});

test('Once: another pair needs a request that names each envelope on the last, and an intent gets four', async () => {
  const { request } = (await newAgent())(1);
  const [first, rebuilt] = [request(), request({ bid: 400n })];
  for (const each of [first, rebuilt, first]) expect(await outcome(each)).toBe('signed');
  for (const { txHash } of [first, rebuilt])
    expect(await ask({ ...request({ sequence: 2 }), replaces: [txHash] })).toMatchObject({
      kind: 'signed_before',
      signings: [{ txHash: first.txHash }, { txHash: rebuilt.txHash }],
    });
  const outcomes = [];
  for (let sequence = 2, replaces = [first.txHash, rebuilt.txHash]; sequence <= 5; sequence++) {
    const moved = { ...request({ sequence }), replaces };
    outcomes.push(await outcome(moved));
    replaces = [moved.txHash];
  }
  expect(outcomes).toEqual(['signed', 'signed', 'signed', 'pairs_exhausted']);
});

test('Once: signers that race let one pair have an intent, and one intent have a reference', async () => {
  const payment = await newAgent();
  const { request } = payment(1);
  const claims = ['a'.repeat(64)];
  for (const build of [
    (sequence) => request({ sequence }),
    (sequence) => ({ ...payment(1).request({ sequence }), claims }),
  ]) {
    const outcomes = await Promise.all([1, 2, 3, 4, 5, 6].map((sequence) => outcome(build(sequence))));
    expect(outcomes.toSorted()).toEqual(['signed', ...Array(5).fill('signed_before')]);
  }
});

test('Bounded: the rebuilds of one pair count its amount once, and only its highest bid', async () => {
  const { request } = (await newAgent())(99);
  for (let bid = 999_989n; bid <= 1_000_000n; bid++) expect(await outcome(request({ bid }))).toBe('signed');
});

test('Approved: signers that race for one approval let one sequence number have it', async () => {
  const { request, message } = (await newAgent())(100);
  const signatures = [ann.sign(message), ben.sign(message)];
  const outcomes = await Promise.all(
    [1, 2, 3, 4, 5, 6].map((sequence) => outcome(request({ signatures, sequence }))),
  );
  expect(outcomes.filter((code) => code === 'signed')).toHaveLength(1);
});

test('Bounded: a flood of small requests stops at the daily ceiling, until the next day', async () => {
  const payment = await newAgent();
  const requests = Array.from({ length: 25 }, (_, sequence) => payment(90).request({ sequence }));
  const outcomes = await Promise.all(requests.map((request) => outcome(request)));
  expect(outcomes.filter((code) => code === 'signed')).toHaveLength(11);
  expect(outcomes.filter((code) => code === 'daily_ceiling')).toHaveLength(14);

  await appendFile(join(dataDir, 'signer-memory.jsonl'), '{"id":"cut short by a cra');
  expect(await outcome(requests[outcomes.indexOf('signed')]), 'a repeat').toBe('signed');
  const refused = requests[outcomes.indexOf('daily_ceiling')];
  expect(await outcome(refused)).toBe('daily_ceiling');
  expect(await outcome(refused, NOON + 86_400_000)).toBe('signed');
  expect(await outcome((await newAgent())(90).request()), 'another account').toBe('signed');
});

test('Bounded: fees have a daily ceiling too', async () => {
  const payment = await newAgent();
  const outcomes = [];
  for (let sequence = 0; sequence < 6; sequence++)
    outcomes.push(await outcome(payment(1).request({ sequence, bid: 1_000_000n })));
  expect(outcomes).toEqual([...Array(5).fill('signed'), 'daily_ceiling']);
});

test('a memo cannot pose as a line of the message', () => {
  const intent = {
    type: 'payment',
    destination: thief,
    asset: 'XLM',
    amount: '1.0000000',
    memo: { type: 'text', value: '\nPay: 0\u202e' },
  };
  const message = approvalMessage(
    { network: 'n', agentId: 'a', agentAddress: thief, intentId: 'i', intent },
    UNTIL,
  );
  expect(message.split('\n')[3]).toBe(String.raw`Memo: text "\nPay: 0\u202e"`);
});

test.each([
  [{ APPROVER_KEYS: `ann=${ann.pin}` }, 'SIGNED_APPROVAL_FROM'],
  [{ SIGNED_APPROVAL_FROM: 'XLM=1' }, 'APPROVER_KEYS'],
  [{ APPROVER_KEYS: `ann=${ann.pin},ben=${ann.pin}`, SIGNED_APPROVAL_FROM: 'XLM=1' }, 'APPROVER_KEYS'],
  [{ APPROVER_KEYS: 'ann=passkey:AAAA', SIGNED_APPROVAL_FROM: 'XLM=1' }, 'APPROVER_KEYS'],
  [{ APPROVER_KEYS: `ben=${ben.pin}`, SIGNED_APPROVAL_FROM: 'XLM=1' }, 'PUBLIC_URL'],
  [
    { APPROVER_KEYS: `ann=${ann.pin}`, SIGNED_APPROVAL_FROM: 'XLM=1', APPROVER_QUORUM: '2' },
    'APPROVER_QUORUM',
  ],
  [{ SIGNER_DAILY_AMOUNTS: 'XLM=1,xlm=2' }, 'SIGNER_DAILY_AMOUNTS'],
])('a bad pin names its setting (%#)', (env, name) => {
  expect(() => readLocalSettings(env)).toThrow(new RegExp(`^${name}: `));
});

describe.skipIf(missingStellarData())('SEP-53', () => {
  test('the published vectors verify', async () => {
    const vectors = JSON.parse(
      await readFile(join(STELLAR_DATA, 'vectors/sep53_message_signing.json'), 'utf8'),
    );
    const texts = vectors.filter(({ message_encoding }) => message_encoding === 'utf8');
    expect(texts.length).toBeGreaterThan(1);
    for (const { message, public_key: publicKey, signature_base64: signature } of texts) {
      expect(isSignedBy(message, { type: 'stellar', publicKey, signature })).toBe(true);
      expect(isSignedBy(`${message}.`, { type: 'stellar', publicKey, signature })).toBe(false);
    }
  });
});
