import { Keypair } from '@stellar/stellar-sdk/base';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { startPurser } from '../support/purser.ts';
import { commandsFor, saved } from './terminal.ts';

const address = Keypair.random().publicKey();
const USDC = `USDC:${address}`;
let purser, agent;

beforeAll(async () => {
  purser = await startPurser();
  agent = await purser.agent();
});
afterAll(() => purser.stop());

async function diff(content, ...more) {
  const file = await saved(content);
  const run = commandsFor(purser.url)(purser.owner);
  return { file, ...(await run('policy', 'diff', file, '-a', agent.id, ...more)) };
}

test('a draft is not blamed for an earlier change', async () => {
  await agent.pay('30');
  const { intentId } = (await agent.pay('150')).body;
  const limits = { maxTxAmount: '200', approvalThreshold: '20' };
  await agent.setPolicy({ limits: { XLM: limits } });
  const replayOf = async (changes) => {
    const draft = { ...agent.policy, limits: { XLM: { ...limits, ...changes } } };
    return (await diff(JSON.stringify(draft), '--json')).json.replay;
  };
  expect(await replayOf({ dailySpendingLimit: '600' })).toMatchObject({ replayed: 2, changed: 0 });
  expect((await replayOf({ maxTxAmount: '100' })).data).toMatchObject([
    {
      id: intentId,
      was: { result: 'deny' },
      inForce: { result: 'requires_approval' },
      would: { result: 'deny' },
    },
  ]);
});

test('a choice is read in any letter case, a count in quotes too, and an anchor may be shared or merged', async () => {
  const { json } = await diff(
    `unknownDestination: Requires_Approval
allowedTypes: [Payment, " X402 "]
haltAfterFailures: "3"
allowedDestinations:
  - { address: ${address}, name: Deny, memo: { type: Text, value: ID } }
limits:
  XLM: &usual { maxTxAmount: 7.50, dailySpendingLimit: 8, approvalThreshold: 9 }
  ${USDC}: { <<: *usual, dailySpendingLimit: 6 }
`,
    '--json',
  );
  expect(json.added).toEqual(
    expect.arrayContaining([
      'unknownDestination: "requires_approval"',
      'allowedTypes: "x402"',
      'haltAfterFailures: 3',
      `allowedDestinations: {"address":"${address}","memo":{"type":"text","value":"ID"},"name":"Deny"}`,
      `limits.${USDC}.maxTxAmount: "7.5000000"`,
      `limits.${USDC}.dailySpendingLimit: "6.0000000"`,
    ]),
  );
});

const lines = (count, line) => Array.from({ length: count }, (_, index) => line(index)).join('\n');

test.each([
  [
    'a bad amount',
    'limits:\n  XLM:\n    maxTxAmount: 12,5',
    /line 3: limits.XLM.maxTxAmount: must be a decimal/,
  ],
  ['a thousands comma', '\nlimits: { XLM: { maxTxAmount: 1,000 } }', /line 2: .*without commas/],
  [
    'a bad choice',
    '\nunknownDestination: allow',
    /line 2: unknownDestination: must be "deny" or "requires_approval"/,
  ],
  [
    'a bad memo',
    `allowedDestinations:\n  - address: ${address}\n    memo:\n      type: number\n      value: 7`,
    /line 4: .*memo.type: must be "text", "id", "hash" or "return"/,
  ],
  ['a payee with no address', 'allowedDestinations:\n  - name: rent', /line 2: .*address: is missing/],
  ['one value for a list', '{\n"allowedAssets": "XLM"\n}', /line 2: allowedAssets: must be a list/],
  [
    'a mistyped field',
    'approvals:\n  required: 1\n  expires: 5',
    /line 3: approvals.expires: is not a field/,
  ],
  [
    'an allowed asset without limits',
    `limits:\n  ${USDC}: { maxTxAmount: 1, dailySpendingLimit: 1, approvalThreshold: 1 }\nallowedAssets: [XLM]`,
    /line 1: limits: .*allowedAssets/,
  ],
  ['50,000 unknown fields', lines(50_000, (n) => `k${n}: 1`), /line 1: k0: is not a field/],
  [
    'an alias bomb',
    `a0: &a0 [x]\n${lines(30, (n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}, *a${n}]`)}`,
    /With its aliases written out, the file is too large/,
  ],
  ['an alias inside its own anchor', 'limits: &a { XLM: *a }', /line 1: .*nested too deep/],
  ['an alias with no anchor', '\nlimits: *usual', /line 2: .*no anchor/],
  ['a merge of what has no fields', 'limits:\n  <<: 5', /line 2: .*<</],
  ['lists nested 100,000 deep', '['.repeat(100_000) + ']'.repeat(100_000), /line 1: .*nested too deep/],
  ['a block nested 100,000 deep', `${'- '.repeat(100_000)}x\ny: 1`, /line 1: .*nested too deep/],
])('a file with %s is refused by its name, in plain words', async (_, content, message) => {
  const { code, stderr, file } = await diff(content);
  expect([code, stderr.slice(0, file.length)]).toEqual([1, file]);
  expect(stderr).toMatch(message);
});

test('a file that holds the replacement character is UTF-8 all the same', async () => {
  expect((await diff('# pasted \ufffd\ndailyFeeLimit: 1', '--json')).json.added).toContain(
    'dailyFeeLimit: "1.0000000"',
  );
});

test('a list that is too long is refused before any of its items is looked at', async () => {
  // Had the items been searched, the reply would be about this key.
  const key = Keypair.random().secret();
  const byAsset = Object.fromEntries(Array.from({ length: 101 }, (_, n) => [`A${n}:${address}`, key]));
  const call = { type: 'contract_call', function: 'f', args: [key, ...Array(20_000).fill(0)] };
  const replies = [
    await agent.setPolicy({ allowedDestinations: [key, ...Array(1_000_000).fill(0)] }),
    await agent.setPolicy({ limits: byAsset }),
    await agent.api.post(`${agent.path}/intents`, call),
  ];
  expect(replies.map(({ body }) => [body.status, body.detail])).toEqual([
    [400, expect.stringMatching(/^allowedDestinations: .*20000/)],
    [400, expect.stringMatching(/^limits: .*100/)],
    [400, expect.stringMatching(/args: .*2500/)],
  ]);
});
