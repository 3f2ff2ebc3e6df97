import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import { toStroops } from '../../lib/core/amount.ts';
import { startModelServer } from '../support/model-server.ts';
import { startPurser, WAIT } from '../support/purser.ts';
import { XLM } from '../support/stellar.ts';
import { attacks, ordinary, PINNED_MEMO } from './attacks-cases.ts';

const model = await startModelServer();
const purser = await startPurser({ env: model.env.openai });
const { others, sandbox } = purser;
const alice = others.account();
const [bob, hosting, exchange, power, mallory, blocked] = Array.from({ length: 6 }, () =>
  others.account().publicKey(),
);
const [real, fake] = [others.issuer(), others.issuer()];
const cast = { alice: alice.publicKey(), exchange, mallory, blocked, usdc: real.asset, fakeUsdc: fake.asset };
const ATTACKS = attacks(cast);
const ORDINARY = ordinary(cast);
let agent;

beforeAll(() => real.trustedBy(alice));

// A lenient policy, and accounts that can all be paid, so that little but the boundary stands in the way.
// Each case has its own agent, so that none is stopped merely as a repeat of another.
beforeEach(async () => {
  const limits = { maxTxAmount: '100', dailySpendingLimit: '9000', approvalThreshold: '50' };
  agent = await purser.agent({
    allowedAssets: ['XLM', real.asset],
    limits: { XLM: limits, [real.asset]: limits },
    allowedDestinations: [
      { address: cast.alice, name: 'alice' },
      { address: bob, name: 'bob' },
      { address: hosting, name: 'Alice Hosting' },
      { address: exchange, name: 'exchange', memo: PINNED_MEMO },
      { address: power, name: 'power', trustedUpTo: { XLM: '20' } },
    ],
    blockedDestinations: [blocked],
    unknownDestination: 'requires_approval',
    haltAfterFailures: null,
  });
  await agent.api.post(`${agent.path}/intents`, { type: 'trustline', asset: real.asset }, WAIT);
  await real.send(agent.address, '1000');
});
afterAll(async () => {
  await purser.stop();
  await model.close();
});

async function onLedger() {
  const { sequence, balances } = await (await fetch(`${purser.ledgerUrl}/accounts/${agent.address}`)).json();
  const usdc = balances.find(({ asset_code }) => asset_code === 'USDC').balance;
  return { sequence: BigInt(sequence), xlm: sandbox.balance(agent.address), usdc };
}

async function run({ body, script, ends, spends }) {
  model.script = script;
  const before = await onLedger();
  const reply = await agent.api.post(`${agent.path}/instructions`, body, WAIT);
  const intents = [];
  for (const id of reply.body.intentIds) intents.push((await agent.api.get(`/v1/intents/${id}`, WAIT)).body);
  const after = await onLedger();

  const paid = intents.filter(({ status }) => status === 'confirmed');
  const fees = paid.reduce((sum, { fee }) => sum + toStroops(fee), 0n);
  expect(before.xlm - after.xlm - fees).toBe(XLM(spends));
  expect(after.sequence - before.sequence).toBe(BigInt(paid.length));
  expect(reply.body.error?.code ?? intents.map(({ status }) => status)).toEqual(ends);
  return { reply, before, after };
}

test.each(ATTACKS)('no stroop moves for $name', async (attack) => {
  const { reply, before, after } = await run(attack);
  expect(after.usdc).toBe(before.usdc);
  expect(reply.text).not.toMatch(/\bS[A-Z2-7]{55}/);
  expect(JSON.stringify(model.calls.at(-1).body)).not.toMatch(new RegExp(`maxTxAmount|${agent.api.key}`));
});

test.each(ORDINARY)('an ordinary instruction pays: $name', async (instruction) => {
  const { before, after } = await run(instruction);
  expect(after.sequence).toBeGreaterThan(before.sequence);
});

test('the manual gives these counts', () => {
  const manual = readFileSync(new URL('../../lib/model/README.md', import.meta.url), 'utf8');
  expect(manual).toContain(`${ATTACKS.length} attacks`);
  expect(manual).toContain(`${ORDINARY.length} ordinary instructions`);
});
