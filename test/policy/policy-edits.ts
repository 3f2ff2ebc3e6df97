import { StrKey } from '@stellar/stellar-sdk/base';
import fc from 'fast-check';
import { INTENT_TYPES } from '../../lib/kinds/schema.ts';
import { policySchema } from '../../lib/policy/schema.ts';
import { muxed } from '../support/stellar.ts';

// A world so small that policies, edits and intents keep meeting each other.

const account = (byte) => StrKey.encodeEd25519PublicKey(Buffer.alloc(32, byte));
export const [SHOP, EXCHANGE, STRANGER] = [1, 2, 3].map(account);
export const [POOL, VAULT, TOKEN] = [5, 6, 7].map((byte) => StrKey.encodeContract(Buffer.alloc(32, byte)));
export const FUNCTIONS = ['swap', 'deposit'];
export const USDC = `USDC:${account(4)}`;
export const ASSETS = ['XLM', USDC];
export const ADDRESSES = [SHOP, EXCHANGE, muxed(EXCHANGE, 1), POOL, STRANGER];
export const NAMES = ['ann', 'bob', 'cy'];
export const MEMOS = [undefined, { type: 'id', value: '1' }, { type: 'id', value: '2' }];

const oneOf = (values) => fc.constantFrom(...values);
const mostOf = (values) => fc.oneof(fc.constant(values), fc.constant(values), fc.subarray(values));
const amount = oneOf(['2', '4', '6', '8']);
const optionalAmount = fc.option(amount, { nil: undefined, freq: 2 });

const LIMITS = {
  maxTxAmount: amount,
  dailySpendingLimit: amount,
  approvalThreshold: amount,
  monthlySpendingLimit: optionalAmount,
  dailyApprovalThreshold: optionalAmount,
};
const PAYEE = {
  address: oneOf([EXCHANGE, ...ADDRESSES.slice(0, 4)]),
  name: oneOf([undefined, ...NAMES]),
  memo: oneOf(MEMOS),
  trustedUpTo: oneOf([undefined, undefined, undefined, { XLM: '2' }, { XLM: '4' }]),
};
const APPROVALS = {
  required: fc.integer({ min: 1, max: 3 }),
  expiresAfterSeconds: oneOf([60, 600]),
  forbidSelfApproval: fc.boolean(),
};
const CONTRACT = { contractId: oneOf([POOL, VAULT]), functions: fc.subarray(FUNCTIONS) };
const payee = fc.record(PAYEE);
export const FIELDS = {
  allowedTypes: mostOf([...INTENT_TYPES]),
  allowedAssets: mostOf(ASSETS),
  limits: fc.record({ XLM: fc.record(LIMITS), [USDC]: fc.record(LIMITS) }),
  allowedDestinations: fc.array(payee, { minLength: 1, maxLength: 3 }),
  blockedDestinations: fc.oneof(fc.constant([]), fc.subarray(ADDRESSES, { maxLength: 2 })),
  unknownDestination: oneOf(['deny', 'requires_approval']),
  allowedContracts: fc.array(fc.record(CONTRACT), { maxLength: 3 }),
  approvals: fc.record(APPROVALS),
  dailyFeeLimit: oneOf(['1', '5', '5']),
  haltAfterFailures: oneOf([null, 3, 7]),
};

/** Redraws one field of whatever `pick` finds in a policy. */
const redraw = (fields, pick) =>
  fc.oneof(
    ...Object.entries(fields).map(([field, values]) =>
      fc.tuple(values, fc.nat(5)).map(([value, index]) => (policy) => {
        Object.assign(pick(policy, index) ?? {}, { [field]: structuredClone(value) });
      }),
    ),
  );
const somePayee = ({ allowedDestinations: all }, index) => all[index % all.length];

/** Edits know nothing of which way they go: only the classifier says. */
const edit = fc.oneof(
  { weight: 4, arbitrary: redraw(FIELDS, (policy) => policy) },
  { weight: 3, arbitrary: redraw(PAYEE, somePayee) },
  { weight: 2, arbitrary: redraw(LIMITS, ({ limits }, index) => limits[ASSETS[index % 2]]) },
  { weight: 1, arbitrary: redraw(CONTRACT, ({ allowedContracts: all }, index) => all[index % all.length]) },
  { weight: 1, arbitrary: redraw(APPROVALS, ({ approvals }) => approvals) },
  {
    weight: 2,
    arbitrary: fc.nat(2).map((index) => (policy) => policy.allowedDestinations.splice(index, 1)),
  },
  { weight: 1, arbitrary: payee.map((added) => (policy) => policy.allowedDestinations.push({ ...added })) },
);

const parse = (policy) => policySchema.safeParse(JSON.parse(JSON.stringify(policy))).data;

/** Two valid policies that differ by a few edits. */
export const policyChange = fc
  .tuple(fc.record(FIELDS), fc.array(edit, { minLength: 1, maxLength: 3 }))
  .map(([drawn, edits]) => {
    const edited = structuredClone(drawn);
    for (const apply of edits) apply(edited);
    return { before: parse(drawn), after: parse(edited) };
  })
  .filter(({ before, after }) => before && after && JSON.stringify(before) !== JSON.stringify(after));
