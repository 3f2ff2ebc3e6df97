import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Keypair } from '@stellar/stellar-sdk/base';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { addressSchema, splitAddress } from '../../lib/core/address.ts';
import { intentHash } from '../../lib/kinds/bound.ts';
import { intentSchema } from '../../lib/kinds/schema.ts';
import { missingStellarData, STELLAR_DATA } from '../support/needs.ts';
import { muxed } from '../support/stellar.ts';

const [G, ISSUER] = [Keypair.random().publicKey(), Keypair.random().publicKey()];
const payment = { type: 'payment', destination: G, asset: 'XLM', amount: '1' };
const parse = (changes) => intentSchema.parse({ ...payment, ...changes });

describe('an intent', () => {
  test.each([
    [{ asset: 'xlm' }, { asset: 'XLM' }],
    [{ asset: 'native' }, { asset: 'XLM' }],
    [{ asset: `XLM:${ISSUER}` }, { asset: `XLM:${ISSUER}` }],
    [{ asset: `yUSDC:${ISSUER}` }, { asset: `yUSDC:${ISSUER}` }],
    [{ destination: ` ${G}\n` }, { destination: G }],
    [{ memo: { type: 'id', value: '007' } }, { memo: { type: 'id', value: '7' } }],
    [{ memo: { type: 'text', value: ' 007 ' } }, { memo: { type: 'text', value: ' 007 ' } }],
    [{ memo: { type: 'hash', value: 'AB'.repeat(32) } }, { memo: { type: 'hash', value: 'ab'.repeat(32) } }],
    [{ reason: 'x'.repeat(500) }, { reason: 'x'.repeat(500) }],
  ])('has one spelling, case %#', (given, normal) => expect(parse(given)).toMatchObject(normal));

  test.each([
    ['destination', { destination: G.toLowerCase() }],
    ['destination', { destination: G.slice(0, -1) }],
    ['destination', { destination: G.slice(0, -1) + (G.endsWith('A') ? 'B' : 'A') }],
    ['destination', { destination: ' ' }],
    ['asset', { asset: 'USDC' }],
    ['asset', { asset: `THIRTEENCHARS:${ISSUER}` }],
    ['asset', { asset: `USDC:${muxed(ISSUER, 1)}` }],
    ['asset', { asset: `xlm:${ISSUER}` }],
    ['memo', { memo: 'rent' }],
    ['memo', { memo: { type: 'text', value: 'é'.repeat(15) } }],
    ['memo', { memo: { type: 'text', value: '\ud800' } }],
    ['memo', { memo: { type: 'id', value: '18446744073709551616' } }],
    ['memo', { memo: { type: 'id', value: '-1' } }],
    ['memo', { memo: { type: 'id', value: 7 } }],
    ['memo', { memo: { type: 'return', value: 'ab' } }],
    ['reason', { reason: 'x'.repeat(501) }],
    ['createAccount', { createAccount: true, asset: `USDC:${ISSUER}` }],
    ['createAccount', { createAccount: true, destination: muxed(G, 1) }],
    ['type', { type: 'account_merge' }],
  ])('with a bad %s is refused by name, case %#', (field, changes) => {
    expect(intentSchema.safeParse({ ...payment, ...changes }).error.issues[0].path[0]).toBe(field);
  });

  test('for a trustline needs an issued asset, and may have a limit of zero', () => {
    expect(intentSchema.safeParse({ type: 'trustline', asset: 'native' }).success).toBe(false);
    expect(intentSchema.parse({ type: 'trustline', asset: `USDC:${ISSUER}`, limit: '0' }).limit).toBe(
      '0.0000000',
    );
  });

  test('with any JSON in any field is judged without a crash', async () => {
    const field = fc.constantFrom(
      'destination',
      'asset',
      'amount',
      'memo',
      'createAccount',
      'reason',
      'reference',
    );
    const memo = fc.record({ type: fc.constantFrom('text', 'id', 'hash'), value: fc.string() });
    const judged = fc.asyncProperty(
      field,
      fc.oneof(fc.jsonValue(), memo),
      fc.boolean(),
      async (name, value, createAccount) => {
        expect(() => intentSchema.safeParse({ ...payment, createAccount, [name]: value })).not.toThrow();
      },
    );
    await fc.assert(judged, { seed: 1, numRuns: 1000 });
  });
});

describe('Approved: the intent hash', () => {
  const bound = { network: 'n', agentId: 'a', agentAddress: G, intentId: 'i', intent: parse({}) };

  test('changes with the network, the agent, its address, the id and each field', () => {
    const contents = [
      { destination: ISSUER },
      { asset: `XLM:${ISSUER}` },
      { amount: '1.0000001' },
      { memo: { type: 'id', value: '1' } },
      { memo: { type: 'text', value: '1' } },
      { createAccount: true },
      { reason: 'r' },
      { reference: 'r' },
    ];
    const variants = [
      {},
      { network: 'm' },
      { agentId: 'b' },
      { agentAddress: ISSUER },
      { intentId: 'j' },
      ...contents.map((changes) => ({ intent: parse(changes) })),
    ];
    expect(new Set(variants.map((changes) => intentHash({ ...bound, ...changes }))).size).toBe(
      variants.length,
    );
  });

  test('does not change with spelling or the order of fields', () => {
    const intent = Object.fromEntries(Object.entries(parse({ asset: 'native', amount: 1 })).toReversed());
    expect(intentHash({ ...bound, intent })).toBe(intentHash(bound));
  });
});

test.skipIf(missingStellarData())(
  'of the SEP-23 vectors, only valid G…, M… and C… keys are addresses',
  () => {
    const { valid, invalid } = JSON.parse(
      readFileSync(join(STELLAR_DATA, 'vectors/sep23_strkey.json'), 'utf8'),
    );
    const addresses = valid.filter(({ strkey }) => /^[GMC]/.test(strkey));
    expect([...valid, ...invalid].filter(({ strkey }) => addressSchema.safeParse(strkey).success)).toEqual(
      addresses,
    );
    expect(addresses).toHaveLength(4);
    for (const { strkey, ed25519 = strkey, id = null } of addresses)
      expect(splitAddress(strkey)).toEqual({ account: ed25519, id });
  },
);
