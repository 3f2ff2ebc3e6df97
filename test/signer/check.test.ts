import {
  Asset,
  extractBaseAddress,
  Keypair,
  Memo,
  Networks,
  Operation,
  SorobanDataBuilder,
  StrKey,
  TransactionBuilder,
  xdr,
} from '@stellar/stellar-sdk/base';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { formatAmount, MAX_STROOPS } from '../../lib/core/amount.ts';
import { intentHash } from '../../lib/kinds/bound.ts';
import { buildEnvelope, operationsFor } from '../../lib/pipeline/gates/build.ts';
import { checkEnvelope } from '../../lib/signer/check.ts';
import { SignerRefusal } from '../../lib/signer/signer.ts';
import { realTransactions } from '../stellar/stub-server.ts';
import { missingStellarData } from '../support/needs.ts';
import { muxed } from '../support/stellar.ts';

const NOW = 1_800_000_000;
const network = Networks.TESTNET;
const CEILINGS = {
  networkPassphrase: network,
  maxAmounts: null,
  maxFee: 10_000n,
  maxResourceFee: 0n,
  maxTimeoutSeconds: 120,
};
const [AGENT, CHANNEL, OTHER, PAYEE] = [1, 2, 3, 4].map((byte) =>
  StrKey.encodeEd25519PublicKey(Buffer.alloc(32, byte)),
);
const hex = (bytes) => Buffer.from(bytes).toString('hex');

/** `accepted`, or the refusal's code. Any other error fails the test. */
function verdict(request, ceilings, now = NOW) {
  try {
    checkEnvelope(request, { ...CEILINGS, ...ceilings }, now * 1000);
    return 'accepted';
  } catch (error) {
    if (!(error instanceof SignerRefusal)) throw error;
    return error.code;
  }
}

function bind(intent, fields) {
  const bound = { network, agentId: 'agent', agentAddress: AGENT, intentId: 'intent', intent, ...fields };
  return { ...bound, intentHash: intentHash(bound) };
}

function built(intent, source = AGENT) {
  const bound = bind(intent);
  const plan = {
    networkPassphrase: network,
    source,
    sourceSequence: 5n,
    bid: 1000n,
    minTime: NOW - 60,
    maxTime: NOW + 60,
  };
  const operations = operationsFor(intent, AGENT, { accounts: new Map() });
  const { xdr: envelopeXdr, hash: txHash } = buildEnvelope({ ...bound, ...plan, operations });
  return { ...bound, envelopeXdr, txHash };
}

/** As a captured pipeline would send it: the transaction hash fits the changed bytes. */
const carrying = (request, envelopeXdr) => ({
  ...request,
  envelopeXdr,
  txHash: hex(TransactionBuilder.fromXdr(envelopeXdr, request.network).hash()),
});

function edited(request, edit) {
  const wire = xdr.TransactionEnvelope.fromXdr(request.envelopeXdr, 'base64').toXdrObject();
  edit(wire.v1.tx, wire.v1);
  return carrying(request, xdr.TransactionEnvelope.fromXdrObject(wire).toXdr('base64'));
}

/** Each number and run of bytes in a value, as `[parent, key, path]`. */
const leavesOf = (parent, path = '') =>
  Object.entries(parent ?? {}).flatMap(([key, value]) => {
    if (key === 'type' || value === null) return [];
    return typeof value === 'object' && !ArrayBuffer.isView(value)
      ? leavesOf(value, `${path}${key}.`)
      : [[parent, key, path + key]];
  });

const amounts = fc.bigInt(1n, MAX_STROOPS).map(formatAmount);
const issued = fc.stringMatching(/^[A-W0-9a-w]{1,12}$/).map((code) => `${code}:${PAYEE}`);
const memos = fc.oneof(
  fc.record({
    type: fc.constant('text'),
    value: fc.string({ unit: 'grapheme-composite', minLength: 1, maxLength: 7 }),
  }),
  fc.record({ type: fc.constant('id'), value: fc.bigInt(0n, 2n ** 64n - 1n).map(String) }),
  fc.record({
    type: fc.constantFrom('hash', 'return'),
    value: fc.uint8Array({ minLength: 32, maxLength: 32 }).map(hex),
  }),
);
const payments = (destination, asset, more) =>
  fc.record({
    type: fc.constant('payment'),
    destination,
    asset,
    amount: amounts,
    memo: fc.option(memos, { nil: undefined }),
    ...more,
  });
const requests = fc
  .tuple(
    fc.oneof(
      payments(fc.constantFrom(PAYEE, muxed(PAYEE, 7)), fc.oneof(fc.constant('XLM'), issued)),
      payments(fc.constant(PAYEE), fc.constant('XLM'), { createAccount: fc.constant(true) }),
      payments(fc.constantFrom(PAYEE, muxed(PAYEE, 7)), issued, {
        payWith: fc.record({
          asset: fc.constant('XLM'),
          max: amounts,
          path: fc.array(issued, { maxLength: 5 }),
        }),
      }),
      fc.record({
        type: fc.constant('trustline'),
        asset: issued,
        limit: fc.oneof(amounts, fc.constantFrom(undefined, '0.0000000')),
      }),
    ),
    fc.constantFrom(AGENT, CHANNEL),
  )
  .map((args) => built(...args));

describe('Checked', () => {
  // The intent does not name these. The signer holds them to its ceilings and to the request's hash.
  const LANE_FIELDS = /^(sourceAccount|fee|seqNum|cond)\b/;

  test('a built envelope is accepted, and changing any one field of it is refused', async () => {
    const changed = new Set();
    const property = fc.asyncProperty(requests, fc.nat(), async (request, at) => {
      expect(verdict(request)).toBe('accepted');
      const { tx } = xdr.TransactionEnvelope.fromXdr(request.envelopeXdr, 'base64').toXdrObject().v1;
      for (const [index, [, , path]] of leavesOf(tx).entries()) {
        if (path === 'ext.v') continue;
        const forged = edited(request, (copy) => {
          const [parent, key] = leavesOf(copy)[index];
          const value = parent[key];
          if (path.includes('assetCode')) value[0] = 'Z'.charCodeAt(0);
          else if (ArrayBuffer.isView(value)) value[at % value.length] ^= 1;
          else parent[key] ^= typeof value === 'bigint' ? 1n : 1;
        });
        expect(verdict({ ...forged, txHash: request.txHash }), path).toBe('envelope_mismatch');
        if (!LANE_FIELDS.test(path)) expect(verdict(forged), path).toBe('envelope_mismatch');
        changed.add(path);
      }
    });
    await fc.assert(property, { seed: 1, numRuns: 40 });
    for (const field of [
      'fee',
      'seqNum',
      'minTime',
      'maxTime',
      'memo.text',
      'memo.id',
      'memo.hash',
      'memo.retHash',
      'med25519.id',
      'assetCode',
      'issuer',
      'amount',
      'startingBalance',
      'limit',
      'sendMax',
      'destAmount',
      'pathPaymentStrictReceiveOp.destination',
      'path.0',
    ])
      expect([...changed].join(' ')).toContain(field);
  });

  const payment = {
    type: 'payment',
    destination: PAYEE,
    asset: 'XLM',
    amount: '5.0000000',
    memo: { type: 'id', value: '7' },
  };
  const request = built(payment);
  const instead = (operation) => (tx) => (tx.operations = [operation.toXdrObject()]);
  const pay = (changes) =>
    instead(Operation.payment({ destination: PAYEE, asset: Asset.native(), amount: '5', ...changes }));

  test.each([
    ['the same payment from the transaction’s source', 'accepted', pay()],
    ['the payment twice', 'envelope_mismatch', (tx) => tx.operations.push(tx.operations[0])],
    ['no operation', 'envelope_mismatch', (tx) => (tx.operations = [])],
    ['a merge', 'envelope_mismatch', instead(Operation.accountMerge({ destination: PAYEE }))],
    [
      'a new signer',
      'envelope_mismatch',
      instead(Operation.setOptions({ signer: { ed25519PublicKey: OTHER, weight: 1 } })),
    ],
    [
      'an account creation',
      'envelope_mismatch',
      instead(Operation.createAccount({ destination: PAYEE, startingBalance: '5' })),
    ],
    ['an issued XLM', 'envelope_mismatch', pay({ asset: new Asset('XLM', OTHER) })],
    ['an M… of the destination', 'envelope_mismatch', pay({ destination: muxed(PAYEE, 0) })],
    ['no memo', 'envelope_mismatch', (tx) => (tx.memo = Memo.none().toXdrObject().toXdrObject())],
    ['the memo as text', 'envelope_mismatch', (tx) => (tx.memo = Memo.text('7').toXdrObject().toXdrObject())],
    [
      'contract data',
      'envelope_mismatch',
      (tx) => (tx.ext = { v: 1, sorobanData: new SorobanDataBuilder().build().toXdrObject() }),
    ],
    [
      'a signature',
      'envelope_mismatch',
      (_, v1) => v1.signatures.push(Keypair.random().signDecorated(Buffer.alloc(32)).toXdrObject()),
    ],
    ['no time bounds', 'envelope_mismatch', (tx) => (tx.cond = { type: 0 })],
    ['no expiry', 'time_ceiling', (tx) => (tx.cond.timeBounds.maxTime = 0n)],
    ['the latest expiry', 'accepted', (tx) => (tx.cond.timeBounds.maxTime = BigInt(NOW + 120))],
    ['a later expiry', 'time_ceiling', (tx) => (tx.cond.timeBounds.maxTime = BigInt(NOW + 121))],
    ['the highest fee', 'accepted', (tx) => (tx.fee = 10_000)],
    ['a higher fee', 'fee_ceiling', (tx) => (tx.fee = 10_001)],
  ])('an envelope with %s is %s', (_, expected, edit) =>
    expect(verdict(edited(request, edit))).toBe(expected),
  );

  test('a path payment is signed only along its own path, and its max is what the ceiling judges', () => {
    const [usd, eur, gbp] = ['USD', 'EUR', 'GBP'].map((code) => new Asset(code, OTHER));
    const payWith = { asset: 'XLM', max: '9.0000000', path: [String(eur)] };
    const asked = built({ ...payment, asset: String(usd), payWith });
    const terms = {
      sendAsset: Asset.native(),
      sendMax: '9',
      destination: PAYEE,
      destAsset: usd,
      destAmount: '5',
      path: [eur],
    };
    const forged = (changes) =>
      verdict(edited(asked, instead(Operation.pathPaymentStrictReceive({ ...terms, ...changes }))));
    expect(forged({})).toBe('accepted');
    for (const changes of [
      { path: [] },
      { path: [gbp] },
      { path: [eur, gbp] },
      { sendMax: '9.0000001' },
      { sendAsset: gbp },
      { destination: OTHER },
    ])
      expect(forged(changes), JSON.stringify(changes)).toBe('envelope_mismatch');
    const strictSend = Operation.pathPaymentStrictSend({ ...terms, sendAmount: '9', destMin: '5' });
    expect(verdict(edited(asked, instead(strictSend)))).toBe('envelope_mismatch');
    expect(verdict(edited(asked, pay({ asset: usd })))).toBe('envelope_mismatch');
    const under = (stroops) => verdict(asked, { maxAmounts: new Map([['XLM', stroops]]) });
    expect([under(90_000_000n), under(89_999_999n)]).toEqual(['accepted', 'amount_ceiling']);
  });

  test('an operation that would spend from the channel is refused', () => {
    expect(verdict(edited(built(payment, CHANNEL), pay()))).toBe('envelope_mismatch');
  });

  test('a fee bump, other bytes, another network and another intent hash are refused', () => {
    const inner = TransactionBuilder.fromXdr(request.envelopeXdr, network);
    const bump = TransactionBuilder.buildFeeBumpTransaction(AGENT, '1000', inner, network);
    expect(verdict(carrying(request, bump.toXdr()))).toBe('envelope_mismatch');
    for (const envelopeXdr of ['', 'AAAA', request.envelopeXdr.slice(0, -8), `${request.envelopeXdr}AAAA`])
      expect(verdict({ ...request, envelopeXdr })).toBe('envelope_malformed');
    expect(verdict(request, { networkPassphrase: Networks.PUBLIC })).toBe('wrong_network');
    expect(verdict({ ...request, intentId: 'another' })).toBe('envelope_mismatch');
  });

  test('the deployment’s ceiling holds, and an asset that it does not list is refused', () => {
    const under = (entries) => verdict(request, { maxAmounts: new Map(entries) });
    expect([under([['XLM', 50_000_000n]]), under([['XLM', 49_999_999n]]), under([])]).toEqual([
      'accepted',
      'amount_ceiling',
      'amount_ceiling',
    ]);
  });
});

describe.skipIf(missingStellarData())('Checked: real transactions', () => {
  const nameOf = (asset) => (asset.isNative() ? 'XLM' : `${asset.code}:${asset.issuer}`);

  /** The very intent that an operation carries out, read through the SDK and not as the signer reads it. */
  function intentOf({ type, destination, asset, amount, startingBalance, line, limit, ...rest }, memo) {
    if (type === 'pathPaymentStrictReceive') {
      const payWith = { asset: nameOf(rest.sendAsset), max: rest.sendMax, path: rest.path.map(nameOf) };
      return {
        type: 'payment',
        destination,
        asset: nameOf(rest.destAsset),
        amount: rest.destAmount,
        payWith,
        memo,
      };
    }
    if (type === 'payment') return { type, destination, asset: nameOf(asset), amount, memo };
    if (type === 'createAccount')
      return {
        type: 'payment',
        destination,
        asset: 'XLM',
        amount: startingBalance,
        createAccount: true,
        memo,
      };
    return type === 'changeTrust' && line.code ? { type: 'trustline', asset: nameOf(line), limit } : null;
  }

  /** Its nearest payment, for an operation that is none. */
  const guessOf = ({ destination = PAYEE, destAsset = Asset.native(), destAmount = '1' }, memo) =>
    intentOf({ type: 'payment', destination, asset: destAsset, amount: destAmount }, memo);

  function memoOf({ type, value }) {
    if (type === 'none') return undefined;
    return {
      type,
      value: type === 'id' ? value : Buffer.from(value).toString(type === 'text' ? 'utf8' : 'hex'),
    };
  }

  test('none crashes it, and it accepts exactly those that are one operation and nothing more', () => {
    const tally = {};
    for (const real of realTransactions()) {
      const passphrase = real.network === 'pubnet' ? Networks.PUBLIC : Networks.TESTNET;
      const outer = TransactionBuilder.fromXdr(real.envelope_xdr, passphrase);
      const inner = outer.innerTransaction ?? outer;
      const memo = memoOf(inner.memo);
      const operation = inner.operations.find((each) => intentOf(each)) ?? inner.operations[0];
      const intent = intentOf(operation, memo) ?? guessOf(operation, memo);
      const source = operation.source ?? inner.source;
      const bound = bind(intent, { network: passphrase, agentAddress: extractBaseAddress(source) });
      const ceilings = { networkPassphrase: passphrase, maxFee: 2n ** 32n };
      expect(
        verdict({ ...bound, envelopeXdr: real.envelope_xdr, txHash: real.hash }, ceilings),
        real.hash,
      ).not.toBe('accepted');

      // Fitted with what Purser always sets, so that only what is extra is left to be refused.
      const wire = outer.toEnvelope().toXdrObject();
      const body = wire.v0 ?? wire.v1 ?? wire.feeBump.tx.innerTx.v1;
      const timeBounds = { minTime: 0n, maxTime: BigInt(NOW) };
      const hasConditions = body.tx.cond?.type === 2;
      for (const part of [body, wire.feeBump ?? {}]) part.signatures = [];
      if (!hasConditions) Object.assign(body.tx, { timeBounds, cond: { type: 1, timeBounds } });
      if (!intent.memo) body.tx.memo = { type: 3, hash: Buffer.from(bound.intentHash, 'hex') };
      const fitted = carrying(bound, xdr.TransactionEnvelope.fromXdrObject(wire).toXdr('base64'));

      const extra = Object.entries({
        otherOperation: !intentOf(operation),
        moreOperations: inner.operations.length > 1,
        feeBump: wire.feeBump,
        oldEnvelope: wire.v0,
        conditions: hasConditions,
        muxedSource: source.startsWith('M') || inner.source.startsWith('M'),
      }).find(([, present]) => present)?.[0];
      expect(verdict(fitted, ceilings), `${real.hash} ${extra}`).toBe(
        extra ? 'envelope_mismatch' : 'accepted',
      );
      tally[extra ?? 'accepted'] = (tally[extra ?? 'accepted'] ?? 0) + 1;
    }
    expect(tally).toEqual({
      accepted: 394,
      otherOperation: 1431,
      moreOperations: 369,
      feeBump: 84,
      conditions: 69,
      oldEnvelope: 47,
      muxedSource: 6,
    });
  }, 240_000);
});
