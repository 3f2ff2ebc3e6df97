import { Keypair } from '@stellar/stellar-sdk/base';
import { expect, test } from 'vitest';
import { parseOrRefuse } from '../../lib/core/refusal.ts';
import { policySchema } from '../../lib/policy/schema.ts';

const address = Keypair.random().publicKey();
const USDC = `USDC:${address}`;
const parse = (policy) => parseOrRefuse(policySchema, policy, 'invalid_policy');

test('Deny by default: an empty policy has the documented defaults', () => {
  expect(parse({})).toMatchObject({
    allowedTypes: ['payment', 'trustline'],
    allowedAssets: ['XLM'],
    limits: {
      XLM: { maxTxAmount: '100.0000000', dailySpendingLimit: '500.0000000', approvalThreshold: '50.0000000' },
    },
    allowedDestinations: [],
    blockedDestinations: [],
    unknownDestination: 'deny',
    allowedContracts: [],
    approvals: { required: 1, expiresAfterSeconds: 86_400, forbidSelfApproval: false },
    dailyFeeLimit: '5.0000000',
    haltAfterFailures: 7,
  });
});

test('values get one spelling, and parsing again changes nothing', () => {
  const policy = parse({
    allowedAssets: ['native'],
    limits: { xlm: { maxTxAmount: 5, monthlySpendingLimit: '9.5' } },
    allowedDestinations: [{ address, name: ' Rent ', memo: { type: 'id', value: '07' } }],
    blockedDestinations: [` ${address} `],
  });
  expect(policy).toMatchObject({
    allowedAssets: ['XLM'],
    limits: {
      XLM: { maxTxAmount: '5.0000000', dailySpendingLimit: '500.0000000', monthlySpendingLimit: '9.5000000' },
    },
    allowedDestinations: [{ name: 'Rent', memo: { value: '7' } }],
    blockedDestinations: [address],
  });
  expect(parse(policy)).toEqual(policy);
});

test.each([
  [/^limits: must have an entry for USDC/, { allowedAssets: [USDC] }],
  [/^limits: must have an entry for XLM/, { allowedAssets: ['XLM'], limits: {} }],
  [/^limits\.USDC.*needs maxTxAmount/, { allowedAssets: [USDC], limits: { [USDC]: { maxTxAmount: '1' } } }],
  [/^limits\.native: is given twice/, { limits: { XLM: {}, native: {} } }],
  [/^limits\.USDC: must be/, { limits: { XLM: {}, USDC: {} } }],
  [/dailyLimit/, { limits: { XLM: { dailyLimit: '1' } } }],
  [/^limits\.XLM\.maxTxAmount/, { limits: { XLM: { maxTxAmount: '-1' } } }],
  [/^limits\.XLM\.dailySpendingLimit/, { limits: { XLM: { dailySpendingLimit: null } } }],
  [/^allowedTypes/, { allowedTypes: ['*'] }],
  [/^allowedAssets/, { allowedAssets: ['*'] }],
  [/^allowedDestinations\.0.*G…, M… or C…/, { allowedDestinations: ['*'] }],
  [/^allowedDestinations\.0.*address/, { allowedDestinations: [{ name: 'rent' }] }],
  [/^allowedDestinations\.0.*memo/, { allowedDestinations: [{ address, memo: { type: 'id', value: 7 } }] }],
  [/^allowedDestinations\.0\.name/, { allowedDestinations: [{ address, name: address }] }],
  [
    /^allowedDestinations\.1\.name/,
    {
      allowedDestinations: [
        { address, name: 'rent' },
        { address, name: 'RENT' },
      ],
    },
  ],
  [/^blockedDestinations\.0/, { blockedDestinations: [address.toLowerCase()] }],
  [/^unknownDestination/, { unknownDestination: 'allow' }],
  [/^approvals\.required/, { approvals: { required: 0 } }],
  [/^approvals\.expiresAfterSeconds/, { approvals: { expiresAfterSeconds: 0 } }],
  [/^approvals\.forbidSelfApproval/, { approvals: { forbidSelfApproval: 'true' } }],
  [/^dailyFeeLimit/, { dailyFeeLimit: null }],
  [/^haltAfterFailures/, { haltAfterFailures: 0 }],
])('a bad policy is refused with %s', (message, policy) => {
  expect(() => parse(policy)).toThrow(message);
});
