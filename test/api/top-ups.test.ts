import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { createClient } from '../../lib/client/index.ts';
import { JOBS, sweep } from '../../lib/hosts/sweeper.ts';
import { commandsFor, home, saved } from '../cli/terminal.ts';
import { eventsOf, settledStatement } from '../support/books.ts';
import { eventually } from '../support/http.ts';
import { approve, startPurser } from '../support/purser.ts';
import { XLM } from '../support/stellar.ts';
import { startReceiver } from './receiver.ts';

const LIMITS = { maxTxAmount: '100', dailySpendingLimit: '1000', approvalThreshold: '60' };

let purser, owner, usd, client, run, receiver;
beforeAll(async () => {
  purser = await startPurser({ faults: true, closeMs: 100, env: { API_KEYS: '' } });
  owner = purser.owner = purser.anonymous;
  receiver = await startReceiver();
  usd = purser.others.issuer('USD');
  client = createClient({ url: purser.url });
  run = commandsFor(purser.url)(owner);
});
afterAll(async () => {
  await purser.stop();
  receiver.stop();
});

const sweeps = (count = 4) =>
  Promise.all(Array.from({ length: count }, () => sweep(purser.services, { runTopUps: JOBS.runTopUps })));
const holds = ({ address }, amount) =>
  eventually(() => purser.sandbox.balance(address, usd.asset) === XLM(amount), `a balance of ${amount}`);
const paymentsOf = async ({ path }) =>
  (await owner.get(`${path}/intents`)).body.data
    .filter(({ intent }) => intent.type === 'payment')
    .toReversed();
const set = (agent, from, below, to) =>
  client.topUps.set(agent.id, { from: from.id, asset: usd.asset, below, to });
const blocked = (agent, code) =>
  eventually(async () => (await client.topUps.get(agent.id)).error?.code === code, code);

async function pair(payersPolicy) {
  const limits = { [usd.asset]: LIMITS };
  const payer = await purser.agent({ limits, ...payersPolicy });
  const agent = await purser.agent({ limits }, { fundedBy: payer.id });
  await Promise.all([usd.send(payer.address, '500'), usd.trustedBy(agent.alice)]);
  await payer.setPolicy({ allowedDestinations: [agent.address] });
  return { payer, agent };
}

test('Once: one shortfall gets one top-up, whatever races, fails or lags, and it is no spend', async () => {
  const { payer, agent } = await pair();
  const stale = await fetch(`${purser.ledgerUrl}/accounts/${agent.address}`);
  const [body, headers] = [await stale.text(), { 'latest-ledger': stale.headers.get('latest-ledger') }];
  let lags = false;
  let sends = false;
  purser.proxy.intercept(({ path, kind, forward }) => {
    if (kind === 'submit' && !sends) return new Response(null, { status: 503 });
    return lags && path.endsWith(`/accounts/${agent.address}`) ? new Response(body, { headers }) : forward();
  });
  await set(agent, payer, '20', '50');
  await sweeps(8);
  const [first] = await eventually(async () => (await paymentsOf(payer))[0] && paymentsOf(payer), 'a top-up');
  await payer.reaches(first.id, 'submitted');
  await client.topUps.remove(agent.id);
  await set(agent, payer, '20', '50');
  await sweeps();

  [lags, sends] = [true, true];
  await payer.reaches(first.id, 'confirmed');
  await sweeps();
  purser.proxy.intercept(null);
  await sweeps();
  expect(await paymentsOf(payer)).toHaveLength(1);

  await agent.pay('30', { asset: usd.asset });
  await sweeps();
  await agent.pay('0.5', { asset: usd.asset });
  await holds(agent, 50);
  expect((await paymentsOf(payer)).map(({ intent }) => intent.amount)).toEqual(['50.0000000', '30.5000000']);
  expect(
    (await eventsOf(purser, agent, 'balance.low')).map(({ details }) => details.low.balance).toSorted(),
  ).toEqual(['0.0000000', '19.5000000']);

  for (const each of [agent, payer]) await settledStatement(purser, each);
  const spend = async ({ id }) => (await owner.get(`/v1/spend?agentId=${id}`)).body.data;
  expect([await spend(payer), await spend(agent)]).toMatchObject([[], [{ amount: '30.5000000' }]]);
  expect((await owner.get(`${agent.path}/deposits`)).body.data).toMatchObject([
    { amount: '30.5000000', from: payer.address },
    { amount: '50.0000000', from: payer.address },
  ]);
});

test('it is paid under the payer’s policy, and what that denies does not pause the payer', async () => {
  const { payer, agent } = await pair({ haltAfterFailures: 1 });
  const hook = await client.webhooks.create({
    url: receiver.url,
    events: ['balance.low', 'top_up.blocked'],
  });
  await payer.setPolicy({});
  expect((await set(agent, payer, '20', '101')).error.code).toBe('not_a_payee');
  const args = ['top-up', 'set', agent.id, '--from', payer.id, '--below', '20', '--to', '101', '--add-payee'];
  expect((await run(...args)).code).toBe(0);
  await blocked(agent, 'denied_max_amount');
  expect(await paymentsOf(payer)).toEqual([]);
  const told = (await client.webhooks.deliveries(hook.id).page()).data.map(({ body }) => JSON.parse(body));
  await client.webhooks.remove(hook.id);
  expect(told.at(0)).toMatchObject({
    type: 'top_up.blocked',
    data: { error: { code: 'denied_max_amount' } },
  });
  expect(told.filter(({ type }) => type === 'balance.low')).toMatchObject([
    { data: { agentId: agent.id, low: { asset: usd.asset, balance: '0.0000000', below: '20.0000000' } } },
  ]);

  async function asking() {
    return eventually(
      async () => (await paymentsOf(payer)).find(({ status }) => status === 'awaiting_approval'),
      'an approval',
    );
  }
  await set(agent, payer, '20', '70');
  await owner.post(`/v1/approvals/${(await asking()).approvalId}/reject`, {});
  await blocked(agent, 'last_unpaid');
  await set(agent, payer, '20', '70');
  const waiting = await asking();
  await owner.patch(agent.path, { status: 'paused' });
  await payer.reaches(waiting.id, 'cancelled');
  await sweeps();
  expect(await paymentsOf(payer)).toHaveLength(2);
  await owner.patch(agent.path, { status: 'active' });
  await approve(owner, await asking());
  await holds(agent, 70);
});

test('no loop of top-ups can be set, even by requests at once', async () => {
  const agents = await Promise.all([1, 2, 3].map(() => purser.agent()));
  const link = ({ path }, { id }) =>
    owner.put(`${path}/top-up`, { from: id, asset: 'XLM', below: '1', to: '2' });
  const replies = await Promise.all(agents.map((agent, place) => link(agent, agents[(place + 1) % 3])));
  expect(replies.map(({ status }) => status).toSorted()).toEqual([200, 200, 409]);
  expect((await link(agents[0], agents[0])).body.code).toBe('top_up_loop');
});

test('a fleet file makes a funder, its sponsored agents and their top-ups, and then has nothing to do', async () => {
  const keys = join(home, 'funding-keys');
  const topUp = `topUp: { from: Bank, asset: "${usd.asset}", below: 5, to: 10 }`;
  const text = (second) => `
policies: { usual: { limits: { "${usd.asset}": ${JSON.stringify(LIMITS)} } } }
agents:
  one: { policy: usual, fundedBy: bank, ${topUp} }
  two: { policy: usual, ${second} }
  bank: { policy: usual }`;
  const apply = async (file, ...args) => run('apply', await saved(file), ...args);
  const first = await apply(text(`fundedBy: bank, ${topUp}`), '--yes', '--keys-out', keys);
  expect(first.code, first.stderr).toBe(0);
  expect((await apply(text(`fundedBy: bank, ${topUp}`), '--check')).stdout).toContain('Nothing to do.');
  const find = async (name) => {
    const agent = await client.agents.get((await client.agents.named(name))[0].id);
    return { ...agent, address: agent.stellarAddress };
  };
  const [one, two, bank] = await Promise.all(['one', 'two', 'bank'].map(find));
  expect([one.fundedBy, two.fundedBy]).toEqual([bank.id, bank.id]);
  expect(await readFile(keys, 'utf8')).toContain(two.id);
  await usd.send(bank.address, '100');
  // A sweep that found the bank still empty has put the top-ups off for a minute.
  await eventually(async () => {
    await purser.services.db.sql.execute('update top_ups set due_at = database_now()');
    return [one, two].every(({ address }) => purser.sandbox.balance(address, usd.asset) === XLM(10));
  }, 'both top-ups');

  expect((await apply(text('fundedBy: bank'), '--yes')).code).toBe(0);
  await expect(client.topUps.get(two.id)).rejects.toMatchObject({ status: 404 });
  expect((await client.policies.get(bank.id)).policy.allowedDestinations).toEqual([one.address]);
  expect((await apply(text('fundedBy: bnak'), '--check')).stderr).toContain('The nearest is "bank"');
  expect((await apply(text(topUp.replace('Bank', 'two')), '--check')).stderr).toContain('loop');
});
