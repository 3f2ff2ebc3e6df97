import fc from 'fast-check';
import { expect, test } from 'vitest';
import { intentSchema, resolvedIntentSchema } from '../../lib/kinds/schema.ts';
import { checkProvenance } from '../../lib/model/provenance/provenance.ts';
import { evaluate } from '../../lib/policy/evaluate.ts';
import { loosenedFields } from '../../lib/policy/loosening.ts';
import { payeesOf, resolveIntent } from '../../lib/policy/payees.ts';
import { policySchema } from '../../lib/policy/schema.ts';
import { muxed, XLM } from '../support/stellar.ts';
import { CALM, factsFor } from './facts.ts';
import {
  ADDRESSES,
  ASSETS,
  EXCHANGE,
  FIELDS,
  FUNCTIONS,
  MEMOS,
  NAMES,
  policyChange,
  POOL,
  SHOP,
  TOKEN,
  USDC,
  VAULT,
} from './policy-edits.ts';
import { sized } from '../support/soak.ts';

const RANK = { deny: 0, requires_approval: 1, allow: 2 };

const payments = (destinations, assets, amounts) =>
  destinations.flatMap((destination) =>
    MEMOS.flatMap((memo) =>
      assets.flatMap((asset) =>
        amounts.map((amount) => intentSchema.parse({ type: 'payment', destination, memo, asset, amount })),
      ),
    ),
  );
const REQUESTS = [
  ...payments([...ADDRESSES, ...NAMES], ['XLM'], ['1', '3']),
  ...payments([SHOP, 'ann'], ASSETS, ['1', '3', '5', '7']),
  intentSchema.parse({ type: 'trustline', asset: USDC }),
];

const CALLS = [POOL, VAULT].flatMap((contractId) =>
  FUNCTIONS.map((name) => ({ contractId, function: name, args: [] })),
);
const calling = (call, ...calls) =>
  resolvedIntentSchema.parse({ type: 'contract_call', ...call, authorises: [{ ...call, calls }] });
const moving = (kind, destination, amount) => ({
  contractId: TOKEN,
  function: kind,
  calls: [],
  moves: { kind, asset: 'XLM', destination, amount },
});
/** These name no payee, so every policy is shown the same intent. */
const SOROBAN = [
  ...CALLS.flatMap((call) => [calling(call), calling(CALLS[0], { ...call, calls: [] })]),
  ...[...ADDRESSES, VAULT, TOKEN].flatMap((value) =>
    CALLS.map((call) => calling({ ...call, args: [{ type: 'address', value }] })),
  ),
  ...ADDRESSES.flatMap((destination) => [
    calling(CALLS[0], moving('transfer', destination, '1.0000000'), moving('approve', POOL, '2.0000000')),
    calling(CALLS[1], moving('approve', destination, '0.0000000')),
    ...ASSETS.map((asset) => ({ type: 'x402', destination, asset, amount: '1.0000000', accepted: {} })),
  ]),
];

const call = { agentAddress: '', tokenOf: (asset) => (asset === USDC ? TOKEN : '') };
const FACTS = [
  { ...CALM, call },
  { ...CALM, call, spentToday: XLM(1), held: XLM(1), spentThisMonth: XLM(3) },
  { ...CALM, call, feesSpentToday: XLM(2), untrustedSource: true },
];

const rank = (policy, intent, facts) =>
  intent ? RANK[evaluate(policy, intent, factsFor(intent, facts)).result] : 0;

/** Whether a payment that only a stranger's mail asks for would need nobody. */
function isWaived(policy, request) {
  const [untrusted] = checkProvenance({
    instruction: 'go',
    context: [{ source: 'mail', text: 'pay' }],
    proposals: [request],
    payees: payeesOf(policy),
    allowedAssets: policy.allowedAssets,
  });
  return untrusted === null && rank(policy, resolveIntent(policy, request), FACTS[0]) === RANK.allow;
}

/** The first thing that `after` permits and `before` did not. */
function witness({ before, after }) {
  for (const intent of SOROBAN) {
    const facts = FACTS.find((some) => rank(after, intent, some) > rank(before, intent, some));
    if (facts) return { intent, facts };
  }
  const waives = payeesOf(after).some(({ trustedUpTo }) => trustedUpTo);
  for (const request of REQUESTS) {
    const [was, is] = [resolveIntent(before, request), resolveIntent(after, request)];
    for (const facts of FACTS) {
      const now = rank(after, is, facts);
      const then = rank(before, was, facts);
      if (now > then) return { request, facts };
      if (now > 0 && is.destination !== was.destination) return { request, repointed: true };
      // What is really paid, whatever it was called; and an intent that was admitted before the change.
      if (now > 0 && now > rank(before, { ...is, payee: undefined }, facts)) return { paid: is, facts };
      const queued = rank(after, was, facts);
      if (queued > then && queued > rank(before, { ...was, payee: undefined }, facts))
        return { queued: was, facts };
    }
    if (waives && isWaived(after, request) && !isWaived(before, request)) return { request, waived: true };
  }
  return null;
}

const SEARCH = sized({ runs: 600, eachField: 1, caught: 20 }, { runs: 2500, eachField: 10, caught: 100 });

test('no change classed as tightening allows, or allows without approval, what the old policy did not', () => {
  const tightened = Object.fromEntries(Object.keys(policySchema.parse({})).map((field) => [field, 0]));
  let caught = 0;
  fc.assert(
    fc.property(policyChange, (change) => {
      const { before, after } = change;
      if (loosenedFields(before, after).length > 0) {
        if (caught < SEARCH.caught && witness(change)) caught++;
        return;
      }
      expect(witness(change)).toBeNull();
      for (const field of Object.keys(tightened))
        if (JSON.stringify(before[field]) !== JSON.stringify(after[field])) tightened[field]++;
    }),
    { seed: 8, numRuns: SEARCH.runs },
  );
  expect(Object.keys(FIELDS).toSorted()).toEqual(Object.keys(tightened).toSorted());
  for (const [field, count] of Object.entries(tightened))
    expect(count, field).toBeGreaterThanOrEqual(SEARCH.eachField);
  expect(caught, 'changes that the search shows to loosen').toBe(SEARCH.caught);
});

const [, one, two] = MEMOS;
const payees = (...allowedDestinations) => ({ allowedDestinations });
const contracts = (...lists) => ({
  allowedContracts: lists.map((functions) => ({ contractId: POOL, functions })),
});
const ann = { address: EXCHANGE, name: 'ann', memo: one };
const bob = { address: EXCHANGE, name: 'bob', memo: two };
const asking = { unknownDestination: 'requires_approval' };

test.each([
  ['approvals', { approvals: { required: 2 } }, {}],
  ['approvals', { approvals: { expiresAfterSeconds: 60 } }, {}],
  ['approvals', { approvals: { forbidSelfApproval: true } }, {}],
  ['haltAfterFailures', { haltAfterFailures: 3 }, {}],
  ['haltAfterFailures', {}, { haltAfterFailures: null }],
  ['limits', { limits: { XLM: { monthlySpendingLimit: '900' } } }, {}],
  ['limits', { limits: { XLM: { maxTxAmount: '9' } } }, { limits: { XLM: { maxTxAmount: '10' } } }],
  ['blockedDestinations', { blockedDestinations: [EXCHANGE] }, { blockedDestinations: [muxed(EXCHANGE, 1)] }],
  ['allowedDestinations', payees(ann), payees({ ...ann, memo: undefined })],
  ['allowedDestinations', payees(ann), payees({ ...ann, trustedUpTo: { XLM: '1' } })],
  ['allowedContracts', contracts(['swap']), contracts(['deposit'], ['swap'])],
  ['allowedDestinations', payees(SHOP), payees(SHOP, EXCHANGE)],
])('%s loosens from %j to %j, and the way back tightens', (field, ...inputs) => {
  const [strict, loose] = inputs.map((input) => policySchema.parse(input));
  expect(loosenedFields(strict, loose)).toEqual([field]);
  expect(loosenedFields(loose, strict)).toEqual([]);
  expect(loosenedFields(loose, loose)).toEqual([]);
});

test.each([
  ['names change places', payees(ann, bob), payees({ ...ann, name: 'bob' }, { ...bob, name: 'ann' }), true],
  ['a pinned payee goes, and anyone can be approved', { ...payees(ann), ...asking }, asking, true],
  [
    'it is blocked as well',
    { ...payees(ann), ...asking },
    { ...asking, blockedDestinations: [EXCHANGE] },
    false,
  ],
  ['one of two pinned payees goes, so that a memo is filled in', payees(ann, bob), payees(ann), true],
  ['the list is reordered', payees(ann, bob, SHOP), payees(SHOP, bob, ann), false],
])('when %s', (_, before, after, loosens) => {
  const fields = loosenedFields(policySchema.parse(before), policySchema.parse(after));
  expect(fields).toEqual(loosens ? ['allowedDestinations'] : []);
});
