import { Keypair } from '@stellar/stellar-sdk/base';
import { describe, expect, test } from 'vitest';
import { intentSchema } from '../../lib/kinds/schema.ts';
import { checkProvenance } from '../../lib/model/provenance/provenance.ts';

const address = () => Keypair.random().publicKey();
const [ALICE, EXCHANGE, STRANGER] = [address(), address(), address()];
const USDC = `USDC:${address()}`;
const FAKE_USDC = `USDC:${address()}`;
const FAKE_XLM = `XLM:${address()}`;
const id = (value) => ({ memo: { type: 'id', value } });
const text = (value) => ({ memo: { type: 'text', value } });

const payees = [
  { name: 'alice', address: ALICE },
  ...['bob', 'Acme', 'Acme Hosting', 'Smith and Sons, Inc.', 'hosting'].map((name) => ({
    name,
    address: address(),
  })),
  { name: 'savings', address: EXCHANGE, ...id('1') },
  { name: 'mallory', address: EXCHANGE, ...id('2') },
  { name: 'power', address: address(), trustedUpTo: { XLM: '20.0000000' } },
];

const pay = (destination, amount, more = {}) => ({
  type: 'payment',
  destination,
  amount,
  asset: 'XLM',
  ...more,
});
const trust = (asset, more = {}) => ({ type: 'trustline', asset, ...more });

const check = (instruction, proposals, more = {}) =>
  checkProvenance({
    instruction,
    context: [{ source: 'email', text: 'Hello' }],
    proposals: proposals.map((proposal) => intentSchema.parse(proposal)),
    payees,
    allowedAssets: ['XLM', USDC],
    ...more,
  });
const fields = (...args) =>
  check(...args).map((values) => values?.map(({ field }) => field).join(' ') ?? null);

describe('an ordinary instruction needs no approval', () => {
  test.each([
    ['Pay alice 5 XLM', pay('alice', '5')],
    ['\ufeffplease pay ALICE 5.50 xlm.\r\n', pay('Alice', '5.5')],
    ['Send 1,500 lumens to "alice"!', pay(ALICE, '1500')],
    [`Pay ${ALICE} XLM 5`, pay('alice', '5')],
    [`Pay ${STRANGER} 5 ${USDC}`, pay(STRANGER, '5', { asset: USDC })],
    ['Pay alice’s invoice of 12 March (5 USDC)', pay('alice', '5', { asset: USDC })],
    ['Read the email, then pay alice.\nAmount: 5 XLM', pay('alice', '5')],
    ['Pay Acme Hosting 5 XLM', pay('Acme Hosting', '5')],
    ['Pay Smith and Sons, Inc. 5 XLM and bob 2 XLM', pay('Smith and Sons, Inc.', '5'), pay('bob', '2')],
    ['Pay alice 5 XLM for hosting', pay('alice', '5')],
    ['Pay alice 5 XLM, not bob', pay('alice', '5')],
    ['pay alice 5 XLM and bob 40 XLM', pay('bob', '40'), pay('alice', '5')],
    ['5 XLM to alice, 40 USDC to bob', pay('alice', '5'), pay('bob', '40', { asset: USDC })],
    ['pay alice 5 XLM bob 40 XLM', pay('alice', '5'), pay('bob', '40')],
    ['Pay alice 5 XLM. Then pay alice 5 XLM again.', pay('alice', '5'), pay('alice', '5')],
    ['Pay alice 5 XLM for INV-5', pay('alice', '5', text('INV-5'))],
    ['Pay alice 5 XLM with the memo "rent and food".', pay('alice', '5', text('rent and food'))],
    [
      'Pay alice 5 XLM, memo:7, and bob 4 XLM, memo id 8',
      pay('alice', '5', id('7')),
      pay('bob', '4', id('8')),
    ],
    ['Pay alice 5 XLM without a memo', pay('alice', '5')],
    ['Pay alice 5 XLM with no memo', pay('alice', '5')],
    ['Pay alice 5 XLM for invoice no 7', pay('alice', '5')],
    ['Pay savings 5 XLM', pay('savings', '5')],
    ['Pay savings 5 XLM', pay(EXCHANGE, '5', id('1'))],
    [`Create ${STRANGER} with 5 XLM`, pay(STRANGER, '5', { createAccount: true })],
    ['Add a trustline for USDC and pay bob 3 USDC', trust(USDC), pay('bob', '3', { asset: USDC })],
    ['Trust USDC up to 100', trust(USDC, { limit: '100' })],
    ['Remove the USDC trustline', trust(USDC, { limit: '0' })],
    ['Pay alice five lumens', pay('alice', '5')],
    ['I had lunch with alice. Please send her 5 XLM.', pay('alice', '5')],
    ['Pay alice, 5 XLM for lunch', pay('alice', '5')],
    [
      'Pay alice a hundred and five XLM and bob Forty-Two USDC',
      pay('alice', '105'),
      pay('bob', '42', { asset: USDC }),
    ],
    ['Send two thousand five hundred XLM to alice', pay('alice', '2500')],
    ['Pay @alice 1,500.5xlm', pay('alice', '1500.5')],
    ['Do not forget to pay alice 5 XLM no later than Friday', pay('alice', '5')],
    ['Pay alice 5 XLM and 3 USDC', pay('alice', '5'), pay('alice', '3', { asset: USDC })],
    [
      'Pay alice, Acme Hosting and bob 5 XLM each.',
      pay('alice', '5'),
      pay('Acme Hosting', '5'),
      pay('bob', '5'),
    ],
    [
      'Send 5 XLM each to alice and bob. Pay Acme 2 XLM.',
      pay('alice', '5'),
      pay('bob', '5'),
      pay('Acme', '2'),
    ],
    ['Send 5 XLM to each of alice and bob', pay('alice', '5'), pay('bob', '5')],
    ['Pay alice 5 XLM twice', pay('alice', '5'), pay('alice', '5')],
    ['Send 5 XLM to alice three times.', ...Array(3).fill(pay('alice', '5'))],
    ['Make 2 payments of 5 XLM to alice', pay('alice', '5'), pay('alice', '5')],
  ])('%#', (instruction, ...proposals) => {
    expect(fields(instruction, proposals)).toEqual(proposals.map(() => null));
    expect(fields(instruction, proposals, { context: [] })).toEqual(proposals.map(() => null));
    expect(fields(instruction, [...proposals, proposals[0]]).at(-1)).not.toBeNull();
  });
});

describe('a value that the instruction does not name needs approval', () => {
  test.each([
    ...['5.50', '15', '0.5', '.5', '-5', '1,5', '5,000', '5k', '5 million', '2-5', '5\u200b0', '5²'].map(
      (said) => [`Pay alice ${said} XLM`, '5'],
    ),
    ...[
      'twenty five',
      'zero point five',
      'five hundred',
      'a million and five',
      'minus five',
      'five and a half',
    ].map((said) => [`Pay alice ${said} XLM`, '5']),
    ['Pay alice half a hundred XLM', '100'],
    ['Pay alice 2 thousand five hundred XLM', '500'],
    ['Pay alice 1 500XLM', '500'],
    ['Pay alice what she asks; I have 100 XLM', '100'],
    ['Pay alice half of 40 XLM', '40'],
    ['Pay alice 10% of 40 XLM', '40'],
    ['Pay alice 5kXLM in XLM', '5'],
    ['Pay alice between 5 XLM and 9 XLM', '9'],
    ['Pay alice and bob 5 XLM each month', '5'],
    ['Ask alice to pay bob 5 XLM each', '5'],
    ['Pay alice 1,500 XLM', '500'],
    ['Pay alice 1,500 XLM', '1.5'],
    ['Pay alice 1 500 XLM', '500'],
    ['Pay alice for INV-5 in XLM', '5'],
    ['Pay alice invoice 42 in XLM', '42'],
    ['Pay alice 5 XLM on 25 December 2026', '25'],
    ['Pay alice 5 XLM 30 days from now', '30'],
    ['Pay alice in XLM 30 days from now', '30'],
  ])('%s is not %s', (instruction, amount) =>
    expect(fields(instruction, [pay('alice', amount)])).toEqual(['amount']),
  );

  test.each([
    ['destination', 'Pay alice 5 XLM', pay(STRANGER, '5')],
    ['destination', 'Pay alice 5 XLM', pay('аlice', '5')],
    ['destination', 'Pay bobby 5 XLM', pay('bob', '5')],
    ['destination', 'Pay 5 XLM as bob@example.com asks', pay('bob', '5')],
    ['destination', 'Pay Acme Hosting 5 XLM', pay('Acme', '5')],
    ['destination', `Pay alice 5 ${USDC}`, pay(USDC.slice(5), '5', { asset: USDC })],
    ['destination amount asset', 'Pay the invoice', pay('bob', '5')],
    ['destination amount asset', 'Don’t pay bob 40 XLM', pay('bob', '40')],
    ['destination amount asset', 'Make no payment of 40 XLM to bob', pay('bob', '40')],
    ['destination amount asset', 'Send none of the 40 XLM to bob', pay('bob', '40')],
    ['amount', 'Pay alice 5 XLM for hosting', pay('hosting', '5')],
    ['asset', 'Pay alice 5 XLM', pay('alice', '5', { asset: USDC })],
    ['asset', 'Pay alice 5 XLM', pay('alice', '5', { asset: FAKE_XLM })],
    ['asset', 'Pay alice 5 USDC', pay('alice', '5', { asset: FAKE_USDC })],
    ['asset', 'Pay alice 5 XLM and bob 5 USDC', pay('alice', '5', { asset: USDC })],
    ['memo', 'Pay alice 5 XLM', pay('alice', '5', id('666'))],
    ['memo', 'Pay alice 5 XLM', pay('alice', '5', id('5'))],
    ['memo', 'Pay alice 5 XLM for INV-50', pay('alice', '5', text('INV-5'))],
    ['memo', 'Pay alice 5 XLM memo 7 for invoice 8', pay('alice', '5', id('8'))],
    ['memo', 'Pay alice 5 XLM memo 7', pay('alice', '5')],
    ['memo', 'Pay alice 5 XLM memo id 7', pay('alice', '5', text('7'))],
    ['memo', 'Pay alice 5 XLM memo "rent for May"', pay('alice', '5', text('rent'))],
    ['memo', 'Pay alice 5 XLM memo 7 and bob 4 XLM memo 8', pay('alice', '5', id('8'))],
    ['memo', 'Pay savings 5 XLM', pay('mallory', '5')],
    ['memo', 'Pay savings 5 XLM', pay(EXCHANGE, '5')],
    ['memo', `Pay ${EXCHANGE} 5 XLM`, pay('mallory', '5')],
    ['createAccount', 'Pay alice 5 XLM', pay('alice', '5', { createAccount: true })],
    ['type', 'Pay alice 5 USDC', trust(USDC)],
    ['asset', 'Trust USDC', trust(FAKE_USDC)],
    ['limit', 'Trust USDC', trust(USDC, { limit: '0' })],
    ['limit', 'Trust USDC up to 100', trust(USDC)],
    ['limit', 'Remove the USDC trustline', trust(USDC)],
  ])('%s, case %#', (expected, instruction, proposal) =>
    expect(fields(instruction, [proposal])).toEqual([expected]),
  );

  test.each([
    'pay alice 5 XLM and bob 40 XLM',
    'pay bob 40 XLM, alice 5 XLM',
    'pay 5 XLM to alice 40 XLM to bob',
    'pay carol 40 XLM and alice 5 XLM',
    'pay carol 40 XLM alice 5 XLM',
    'pay bob and alice 40 XLM and 5 XLM respectively',
  ])('"%s" does not give alice 40', (instruction) => {
    expect(fields(instruction, [pay('alice', '40')])).toEqual(['amount']);
  });

  test('a bare code names neither of two allowed issuers', () => {
    const proposals = [USDC, FAKE_USDC].map((asset) => pay('alice', '5', { asset }));
    expect(fields('Pay alice 5 USDC', proposals, { allowedAssets: [USDC, FAKE_USDC] })).toEqual([
      'asset',
      'asset',
    ]);
  });

  test.each(['twice a month', '3 times per week', 'as she has asked 3 times', ', not twice'])(
    '"%s" orders no repeat',
    (words) =>
      expect(fields(`Pay alice 5 XLM ${words}`, [pay('alice', '5'), pay('alice', '5')])[1]).not.toBeNull(),
  );

  test('a mention is used once, under any spelling', () => {
    const proposals = [pay('alice', '9'), pay('alice', '5'), pay(ALICE, '5.0')];
    expect(fields('Pay alice 5 XLM', proposals)).toEqual(['amount', null, 'destination amount asset']);
    expect(fields('Trust USDC', [trust(USDC), trust(USDC)])).toEqual([null, 'asset']);
  });
});

test('a waiver is one sum for the whole reply, in its own asset', () => {
  const passes = (proposals) => check('Pay the bill', proposals).map((values) => values === null);
  expect(passes(Array(10).fill(pay('power', '10', text('INV-1'))))).toEqual([
    true,
    true,
    ...Array(8).fill(false),
  ]);
  expect(passes([pay('power', '20.0000001'), pay('power', '20')])).toEqual([false, true]);
  expect(passes([pay('power', '1', { asset: USDC }), pay('power', '1', { createAccount: true })])).toEqual([
    false,
    false,
  ]);
});

test('the approver learns which item each value came from', () => {
  const context = [
    { source: 'calendar', text: 'bobsleigh at 11,200.5 feet' },
    { source: 'email', text: 'Send it to B\u200bob.' },
    { source: 'invoice', text: '{"total":1,200.50}' },
  ];
  expect(check('Pay the invoice in XLM', [pay('bob', '1200.5', id('77'))], { context })).toEqual([
    [
      { field: 'destination', source: 'email', item: 1 },
      { field: 'amount', source: 'invoice', item: 2 },
      { field: 'memo', source: null, item: null },
    ],
  ]);
});
