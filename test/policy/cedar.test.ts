import { inspect } from 'node:util';
import { StrKey } from '@stellar/stellar-sdk/base';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { formatAmount } from '../../lib/core/amount.ts';
import { resolvedIntentSchema } from '../../lib/kinds/schema.ts';
import { RULES } from '../../lib/policy/decision.ts';
import { evaluate } from '../../lib/policy/evaluate.ts';
import { policySchema } from '../../lib/policy/schema.ts';
import { muxed } from '../support/stellar.ts';
import { cedarContext, cedarEngine } from './cedar-rules.ts';
import { factsFor } from './facts.ts';
import { sized } from '../support/soak.ts';

const POLICIES = sized(60, 240);
const CASES_PER_POLICY = 50;

const [A, B, C, AGENT] = [1, 2, 3, 4].map((byte) => StrKey.encodeEd25519PublicKey(Buffer.alloc(32, byte)));
const ADDRESSES = [A, B, C, muxed(A, 7), muxed(A, 8), muxed(B, 7)];
const ASSETS = ['XLM', `USDC:${A}`, `USDC:${B}`, `usdc:${A}`];
const TYPES = ['payment', 'trustline', 'contract_call'];
const contract = (byte) => StrKey.encodeContract(Buffer.alloc(32, byte));
const CONTRACTS = [5, 6].map(contract);
const FUNCTIONS = ['deposit', 'withdraw'];
const TOKENS = Object.fromEntries(ASSETS.map((asset, n) => [asset, contract(10 + n)]));
const NAMES = ['Alice', 'Bob', 'Carol', 'Dan', 'Erin', 'Frank'];

const often = (weight, usual, rare) => fc.oneof({ weight, arbitrary: usual }, { weight: 1, arbitrary: rare });
const sometimes = (arbitrary) => fc.option(arbitrary, { freq: 2, nil: undefined });
const rarely = (odds) => often(odds, fc.constant(false), fc.constant(true));
const pick = (values) => fc.constantFrom(...values);

/** Multiples of 10 XLM, or a stroop more, so that sums often land on a limit or just beside it. */
const stroops = (least, most) =>
  fc
    .tuple(fc.integer({ min: least, max: most }), rarely(3))
    .map(([tens, more]) => BigInt(tens) * 10n ** 8n + BigInt(more));
const amount = (least, most) => stroops(least, most).map(formatAmount);

const memo = pick([
  { type: 'id', value: '7' },
  { type: 'id', value: '8' },
  { type: 'text', value: '7' },
  { type: 'text', value: '007' },
]);

const limits = fc.record({
  maxTxAmount: amount(3, 8),
  dailySpendingLimit: amount(6, 14),
  approvalThreshold: amount(2, 8),
  monthlySpendingLimit: sometimes(amount(7, 14)),
  dailyApprovalThreshold: sometimes(amount(5, 12)),
});

const payee = fc.oneof(pick(ADDRESSES), fc.record({ address: pick(ADDRESSES), memo: sometimes(memo) }));

const policies = fc
  .record({
    allowedTypes: often(15, fc.constant(TYPES), fc.subarray(TYPES)),
    // The last asset never has limits.
    allowedAssets: often(3, fc.constant(ASSETS.slice(0, 3)), fc.subarray(ASSETS.slice(0, 3))),
    limits: fc.record(Object.fromEntries(ASSETS.slice(0, 3).map((asset) => [asset, limits]))),
    allowedDestinations: fc
      .array(payee, { maxLength: NAMES.length })
      .map((payees) => payees.map((entry, n) => (entry.address ? { ...entry, name: NAMES[n] } : entry))),
    blockedDestinations: fc.subarray(ADDRESSES, { maxLength: 2 }),
    unknownDestination: pick(['deny', 'requires_approval']),
    allowedContracts: fc
      .tuple(...CONTRACTS.map(() => often(2, fc.constant(FUNCTIONS), fc.subarray(FUNCTIONS))))
      .map((lists) => lists.map((functions, n) => ({ contractId: CONTRACTS[n], functions }))),
    dailyFeeLimit: often(30, fc.constant('0.0001'), pick(['0', '0.0000099', '0.00001'])),
  })
  .map((input) => policySchema.parse(input));

const addressValue = (value) => ({ type: 'address', value });
const plainArgument = fc
  .oneof(pick(ADDRESSES), pick([AGENT, muxed(AGENT, 7), ...CONTRACTS, ...Object.values(TOKENS)]))
  .map(addressValue);
const argument = fc.oneof(
  plainArgument,
  plainArgument.map((value) => ({ type: 'vec', value: [{ type: 'void' }, value] })),
  plainArgument.map((key) => ({ type: 'map', value: [{ key, value: { type: 'void' } }] })),
);
const call = fc.record({
  contractId: pick(CONTRACTS),
  function: pick(FUNCTIONS),
  args: fc.array(argument, { maxLength: 1 }),
});
const transfer = fc
  .record({
    kind: fc.constant('transfer'),
    asset: pick(ASSETS),
    destination: pick(ADDRESSES),
    amount: amount(1, 5),
  })
  .map((moves) => ({
    contractId: TOKENS[moves.asset],
    function: 'transfer',
    args: [AGENT, moves.destination].map(addressValue),
    moves,
  }));
const contractCalls = fc
  .tuple(call, sometimes(fc.oneof(call, transfer)), rarely(4))
  .map(([root, nested, apart]) => {
    const calls = nested ? [{ ...nested, calls: [] }] : [];
    // A call that asks for no signature itself is not in the tree.
    return { type: 'contract_call', ...root, authorises: apart ? calls : [{ ...root, calls }] };
  });

const classicIntents = often(
  7,
  fc.record({
    type: fc.constant('payment'),
    asset: often(20, pick(ASSETS.slice(0, 3)), pick(ASSETS)),
    amount: amount(1, 5),
    destination: pick(ADDRESSES),
    memo: sometimes(memo),
    payee: sometimes(pick(['Alice', 'ALICE', 'bob', 'Carol'])),
  }),
  fc.record({ type: fc.constant('trustline'), asset: pick(ASSETS.slice(1)) }),
);
const intents = often(3, classicIntents, contractCalls).map((input) => resolvedIntentSchema.parse(input));

const facts = fc.record({
  killSwitch: rarely(30),
  agentActive: rarely(30).map((paused) => !paused),
  capabilities: often(20, fc.constant(TYPES), fc.subarray(TYPES)),
  spentToday: stroops(0, 4),
  spentThisMonth: stroops(0, 6),
  held: stroops(0, 2),
  feesSpentToday: often(15, pick([0n, 900n]), pick([901n, 1000n])),
  untrustedSource: rarely(3),
});

test(
  `Cedar agrees with the engine on ${POLICIES * CASES_PER_POLICY} cases, on the result and on the rule`,
  { timeout: 240_000 },
  () => {
    const seen = new Map();
    for (const [seed, policy] of fc
      .sample(policies, { seed: 4, numRuns: POLICIES, unbiased: true })
      .entries()) {
      const cedar = cedarEngine(policy, 'policy', TOKENS);
      for (const [intent, given] of fc.sample(fc.tuple(intents, facts), {
        seed,
        numRuns: CASES_PER_POLICY,
        unbiased: true,
      })) {
        const known = { agentAddress: AGENT, tokenOf: (asset) => TOKENS[asset] };
        const ours = evaluate(policy, intent, factsFor(intent, { ...given, call: known }));
        const theirs = cedar(cedarContext(intent, given, AGENT));
        if (ours.result !== theirs.result || ours.rule !== theirs.rule)
          expect.fail(inspect({ ours, theirs, policy, intent, given }, { depth: null }));
        const verdict = `${ours.result} ${ours.rule}`;
        seen.set(verdict, (seen.get(verdict) ?? 0) + 1);
      }
    }

    // `weigh` judges these windows, from the budget accounts.
    const weighed = ['hourly_limit', 'weekly_limit', 'total_limit'];
    const denials = RULES.filter(
      (rule) => !['approval_threshold', 'untrusted_source', ...weighed].includes(rule),
    );
    const verdicts = [
      'allow null',
      ...denials.map((rule) => `deny ${rule}`),
      ...['approval_threshold', 'destination', 'contract', 'untrusted_source'].map(
        (rule) => `requires_approval ${rule}`,
      ),
    ];
    expect([...seen.keys()].toSorted()).toEqual(verdicts.toSorted());
    expect([...seen].filter(([, count]) => count < sized(20, 200))).toEqual([]);
  },
);
