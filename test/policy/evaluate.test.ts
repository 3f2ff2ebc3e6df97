import { Keypair, StrKey } from '@stellar/stellar-sdk/base';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { withMoves } from '../../lib/kinds/calls.ts';
import { intentSchema } from '../../lib/kinds/schema.ts';
import { evaluate } from '../../lib/policy/evaluate.ts';
import { resolveIntent } from '../../lib/policy/payees.ts';
import { policySchema } from '../../lib/policy/schema.ts';
import { muxed, XLM } from '../support/stellar.ts';
import { CALM, factsFor } from './facts.ts';

const [ALICE, BOB, ISSUER] = Array.from({ length: 3 }, () => Keypair.random().publicKey());
const USDC = `USDC:${ISSUER}`;
const LIMITS = { maxTxAmount: '9', dailySpendingLimit: '9', approvalThreshold: '9' };
const WITH_USDC = { allowedAssets: [USDC], limits: { [USDC]: LIMITS } };
const TRUSTLINE = { type: 'trustline', asset: USDC };
const id = (value) => ({ type: 'id', value });

function decide({ policy, intent, facts }) {
  const parsed = policySchema.parse({ allowedDestinations: [ALICE], ...policy });
  const request = intent?.type
    ? intent
    : { type: 'payment', destination: ALICE, asset: 'XLM', amount: '1', ...intent };
  const resolved = resolveIntent(parsed, intentSchema.parse(request));
  const { result, rule } = evaluate(parsed, resolved, factsFor(resolved, { ...CALM, ...facts }));
  return rule ? `${result} ${rule}` : result;
}

const table = (rows) => test.each(rows)('%s: %s', (_, verdict, given) => expect(decide(given)).toBe(verdict));

describe('Deny by default', () => {
  table([
    ['an allowed payment', 'allow', {}],
    ['no types', 'deny type', { policy: { allowedTypes: [] } }],
    ['no capabilities', 'deny type', { facts: { capabilities: [] } }],
    ['no assets', 'deny asset', { policy: { allowedAssets: [] } }],
    ['no destinations', 'deny destination', { policy: { allowedDestinations: [] } }],
    [
      'an asset with limits that is not allowed',
      'deny asset',
      { policy: { allowedAssets: ['XLM'], limits: { XLM: {}, [USDC]: LIMITS } }, intent: { asset: USDC } },
    ],
    [
      'with no list of assets, one with limits',
      'allow',
      { policy: { limits: { [USDC]: LIMITS } }, intent: { asset: USDC } },
    ],
    ['with no list of assets, one without', 'deny asset', { policy: { limits: { [USDC]: LIMITS } } }],
    ['an issued asset named XLM', 'deny asset', { intent: { asset: `XLM:${ISSUER}` } }],
    ['a trustline for an allowed asset', 'allow', { policy: WITH_USDC, intent: TRUSTLINE }],
    ['a trustline for another asset', 'deny asset', { intent: TRUSTLINE }],
    [
      'a trustline where only payments are allowed',
      'deny type',
      { policy: { ...WITH_USDC, allowedTypes: ['payment'] }, intent: TRUSTLINE },
    ],
  ]);
});

describe('Bounded', () => {
  const monthly = { limits: { XLM: { monthlySpendingLimit: '1000' } } };
  const daily = { limits: { XLM: { dailyApprovalThreshold: '80' } } };
  table([
    ['a stroop under the threshold', 'allow', { intent: { amount: '49.9999999' } }],
    ['the threshold', 'requires_approval approval_threshold', { intent: { amount: '50' } }],
    ['the maximum', 'requires_approval approval_threshold', { intent: { amount: '100' } }],
    ['a stroop over the maximum', 'deny max_amount', { intent: { amount: '100.0000001' } }],
    ['the last of the day', 'allow', { facts: { spentToday: XLM(400), held: XLM(99) } }],
    ['a stroop past the day', 'deny daily_limit', { facts: { spentToday: XLM(400), held: XLM(99) + 1n } }],
    [
      'the last of the month',
      'allow',
      { policy: monthly, facts: { spentThisMonth: XLM(990), held: XLM(9) } },
    ],
    [
      'a stroop past the month',
      'deny monthly_limit',
      { policy: monthly, facts: { spentThisMonth: XLM(990), held: XLM(9) + 1n } },
    ],
    [
      'a stroop under the daily threshold',
      'allow',
      { policy: daily, facts: { spentToday: XLM(70), held: XLM(9) - 1n } },
    ],
    [
      'the daily threshold',
      'requires_approval approval_threshold',
      { policy: daily, facts: { spentToday: XLM(70), held: XLM(9) } },
    ],
    ['a daily limit of zero', 'deny daily_limit', { policy: { limits: { XLM: { dailySpendingLimit: 0 } } } }],
    [
      'a monthly limit of zero',
      'deny monthly_limit',
      { policy: { limits: { XLM: { monthlySpendingLimit: 0 } } } },
    ],
    [
      'a threshold of zero',
      'requires_approval approval_threshold',
      { policy: { limits: { XLM: { approvalThreshold: 0 } } } },
    ],
    ['the last fee', 'allow', { facts: { feesSpentToday: XLM(5) - 100n } }],
    ['no fee left', 'deny fee_limit', { facts: { feesSpentToday: XLM(5) - 99n } }],
    [
      'no fee left for a trustline',
      'deny fee_limit',
      { policy: WITH_USDC, intent: TRUSTLINE, facts: { feesSpentToday: XLM(5) } },
    ],
  ]);
});

describe('destinations', () => {
  const ask = { unknownDestination: 'requires_approval' };
  const exchange = {
    allowedDestinations: [
      { address: ALICE, name: 'Rent', memo: id('7') },
      { address: ALICE, name: 'Tax', memo: id('8') },
    ],
  };
  const customer = muxed(ALICE, 7);
  table([
    ['blocked and allowed', 'deny destination', { policy: { blockedDestinations: [ALICE] } }],
    [
      'an M… of a blocked account',
      'deny destination',
      {
        policy: { allowedDestinations: [customer], blockedDestinations: [ALICE] },
        intent: { destination: customer },
      },
    ],
    [
      'a blocked M… as an account and a memo',
      'deny destination',
      { policy: { blockedDestinations: [customer] }, intent: { memo: id('7') } },
    ],
    [
      'another customer than the blocked M…',
      'allow',
      { policy: { blockedDestinations: [customer] }, intent: { memo: id('8') } },
    ],
    ['an M… of an allowed account', 'deny destination', { intent: { destination: customer } }],
    ['the account of an allowed M…', 'deny destination', { policy: { allowedDestinations: [customer] } }],
    [
      'unknown, where that needs approval',
      'requires_approval destination',
      { policy: ask, intent: { destination: BOB } },
    ],
    [
      'blocked, where unknown needs approval',
      'deny destination',
      { policy: { ...ask, blockedDestinations: [BOB] }, intent: { destination: BOB } },
    ],
    ['a name in another case', 'allow', { policy: exchange, intent: { destination: 'RENT' } }],
    ['a shared address with one of its memos', 'allow', { policy: exchange, intent: { memo: id('8') } }],
    ['a shared address with no memo', 'deny destination', { policy: exchange }],
    [
      'a name with another payee’s memo',
      'deny destination',
      { policy: exchange, intent: { destination: 'Rent', memo: id('8') } },
    ],
    [
      'a pinned id given as text',
      'deny destination',
      { policy: exchange, intent: { memo: { type: 'text', value: '7' } } },
    ],
    [
      'a wrong memo, where unknown needs approval',
      'deny destination',
      { policy: { ...ask, ...exchange }, intent: { memo: id('9') } },
    ],
    ['a value from outside text', 'requires_approval untrusted_source', { facts: { untrustedSource: true } }],
  ]);
});

// In the order in which the rules run. Each breaks one rule and no other.
const BREACHES = [
  ['kill_switch', { facts: { killSwitch: true } }],
  ['agent_status', { facts: { agentActive: false } }],
  ['type', { facts: { capabilities: ['trustline'] } }],
  ['max_amount', { intent: { amount: '101' } }],
  ['daily_limit', { facts: { spentToday: XLM(500) } }],
  ['monthly_limit', { facts: { spentThisMonth: XLM(1000) } }],
  ['fee_limit', { facts: { feesSpentToday: XLM(5) } }],
  ['asset', { policy: { allowedAssets: [] } }],
  ['destination', { policy: { blockedDestinations: [ALICE] } }],
];

test('a denial is never softened by any reason to ask for approval, and the first one is named', async () => {
  const asking = fc.record({
    amount: fc.integer({ min: 1, max: 100 }),
    approvalThreshold: fc.nat(120),
    dailyApprovalThreshold: fc.option(fc.nat(600), { nil: undefined }),
    untrustedSource: fc.boolean(),
    known: fc.boolean(),
  });
  const property = fc.asyncProperty(
    asking,
    fc.subarray(BREACHES),
    async ({ amount, untrustedSource, known, ...thresholds }, breaches) => {
      const given = {
        policy: {
          limits: { XLM: { ...thresholds, monthlySpendingLimit: 1000 } },
          allowedDestinations: known ? [ALICE] : [],
          unknownDestination: 'requires_approval',
        },
        intent: { amount },
        facts: { untrustedSource },
      };
      expect(decide(given)).not.toMatch(/^deny/);
      for (const [rule, breach] of breaches.toReversed()) {
        for (const [part, changes] of Object.entries(breach)) Object.assign(given[part], changes);
        expect(decide(given)).toBe(`deny ${rule}`);
      }
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 200 });
});

describe('contract calls', () => {
  const AGENT = Keypair.random().publicKey();
  const [APP, OTHER, XLM_TOKEN, USDC_TOKEN] = [1, 2, 3, 4].map((byte) =>
    StrKey.encodeContract(Buffer.alloc(32, byte)),
  );
  const assets = new Map([
    [XLM_TOKEN, 'XLM'],
    [USDC_TOKEN, USDC],
  ]);
  const typed = (arg) =>
    typeof arg === 'string' ? { type: 'address', value: arg } : { type: 'i128', value: String(XLM(arg)) };
  const call = (contractId, name, ...args) => ({
    contractId,
    function: name,
    args: args.map(typed),
    calls: [],
  });
  const send = (token, amount, to = ALICE) => call(token, 'transfer', AGENT, to, amount);
  const also = (contractId, ...functions) => ({
    allowedContracts: [
      { contractId: APP, functions: ['run'] },
      { contractId, functions },
    ],
  });

  test.each([
    ['nothing nested', 'allow', []],
    ['a nested call that is not named', 'deny contract', [call(OTHER, 'run')]],
    ['another function of the allowed contract', 'deny contract', [call(APP, 'upgrade')]],
    ['a nested call that is named', 'allow', [call(OTHER, 'run')], also(OTHER, 'run')],
    [
      'an unnamed call beneath a transfer',
      'deny contract',
      [{ ...send(XLM_TOKEN, 1), calls: [call(OTHER, 'run')] }],
    ],
    ['a token’s function that is no move', 'deny contract', [call(USDC_TOKEN, 'set_admin', BOB)]],
    ['a transfer of someone else’s', 'deny contract', [call(XLM_TOKEN, 'transfer', BOB, ALICE, 1)]],
    [
      'a negative transfer, which would offset another',
      'deny contract',
      [send(XLM_TOKEN, 40), send(XLM_TOKEN, -40)],
    ],
    ['two assets, each within its limits', 'allow', [send(XLM_TOKEN, 49), send(USDC_TOKEN, 8)]],
    [
      'the second asset at its threshold',
      'requires_approval approval_threshold',
      [send(XLM_TOKEN, 1), send(USDC_TOKEN, 9)],
    ],
    ['the second asset over its maximum', 'deny max_amount', [send(XLM_TOKEN, 60), send(USDC_TOKEN, 10)]],
    [
      'two transfers that together pass the maximum',
      'deny max_amount',
      [send(USDC_TOKEN, 5), send(USDC_TOKEN, 5)],
    ],
    ['a second payee who is a stranger', 'deny destination', [send(XLM_TOKEN, 1), send(XLM_TOKEN, 1, BOB)]],
    [
      'an unknown token, though its function is named',
      'deny asset',
      [send(OTHER, 1)],
      also(OTHER, 'transfer'),
    ],
    ['a burn, which pays the issuer', 'deny destination', [call(USDC_TOKEN, 'burn', AGENT, 1)]],
    [
      'a burn where the issuer may be paid',
      'allow',
      [call(USDC_TOKEN, 'burn', AGENT, 1)],
      { allowedDestinations: [ISSUER] },
    ],
    ['a large burn', 'deny max_amount', [call(USDC_TOKEN, 'burn', AGENT, 10)]],
    ['a large burn_from', 'deny max_amount', [call(USDC_TOKEN, 'burn_from', AGENT, BOB, 10)]],
    ['transfer_from to a payee', 'allow', [call(XLM_TOKEN, 'transfer_from', AGENT, APP, ALICE, 1)]],
    [
      'transfer_from a stranger',
      'requires_approval contract',
      [call(XLM_TOKEN, 'transfer_from', AGENT, BOB, ALICE, 1)],
    ],
    ['known addresses in a nested call', 'allow', [call(APP, 'run', AGENT, ALICE, APP, USDC_TOKEN)]],
    [
      'a stranger two calls down',
      'requires_approval contract',
      [{ ...call(APP, 'run'), calls: [call(APP, 'run', BOB)] }],
    ],
    [
      'a contract with no function as an argument',
      'requires_approval contract',
      [call(APP, 'run', OTHER)],
      also(OTHER),
    ],
    [
      'an asset that is no longer allowed as an argument',
      'requires_approval contract',
      [call(APP, 'run', USDC_TOKEN)],
      { allowedAssets: ['XLM'] },
    ],
    [
      'a blocked argument beside an allowance taken back from it',
      'deny destination',
      [call(XLM_TOKEN, 'approve', AGENT, BOB, 0), call(APP, 'run', BOB)],
      { blockedDestinations: [BOB] },
    ],
    [
      'transfer_from to a stranger',
      'deny destination',
      [call(XLM_TOKEN, 'transfer_from', AGENT, ALICE, BOB, 1)],
    ],
    ['a large transfer_from', 'deny max_amount', [call(XLM_TOKEN, 'transfer_from', AGENT, BOB, ALICE, 101)]],
    [
      'a payee whose memo is pinned',
      'deny destination',
      [send(XLM_TOKEN, 1)],
      { allowedDestinations: [{ address: ALICE, memo: id('7') }] },
    ],
  ])('%s: %s', (_, verdict, calls, changes) => {
    const policy = policySchema.parse({
      allowedTypes: ['contract_call'],
      allowedAssets: ['XLM', USDC],
      limits: { XLM: {}, [USDC]: LIMITS },
      allowedDestinations: [ALICE],
      allowedContracts: [{ contractId: APP, functions: ['run'] }],
      ...changes,
    });
    const root = call(APP, 'run');
    const intent = {
      type: 'contract_call',
      ...root,
      authorises: withMoves([{ ...root, calls }], AGENT, assets),
    };
    const known = { agentAddress: AGENT, tokenOf: (asset) => (asset === 'XLM' ? XLM_TOKEN : USDC_TOKEN) };
    const { result, rule } = evaluate(policy, intent, factsFor(intent, { ...CALM, call: known }));
    expect(rule ? `${result} ${rule}` : result).toBe(verdict);
  });
});
