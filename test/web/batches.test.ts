import { Keypair } from '@stellar/stellar-sdk/base';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { eventually } from '../support/http.ts';
import { startPurser } from '../support/purser.ts';
import { XLM } from '../support/stellar.ts';
import { hiddenFields, HOSTILE, hrefOf, lookAlikeOf, rowsOn, signedIn, textOf } from './world.ts';

vi.setConfig({ testTimeout: 120_000 });

let purser, owner;
beforeAll(async () => {
  purser = await startPurser({ closeMs: 100, env: { SWEEP_SECONDS: '5' } });
  owner = await signedIn(purser, purser.owner.key);
});
afterAll(() => purser.stop());

const POLICY = { limits: { XLM: { dailySpendingLimit: '9000' } }, unknownDestination: 'requires_approval' };
const row = (destination, amount, more) => ({ destination, asset: 'XLM', amount, ...more });
const send = async (agent, payments, more) =>
  (await agent.api.post(`${agent.path}/batches`, { payments, ...more })).body;
const isDone = (id) =>
  eventually(async () => (await purser.owner.get(`/v1/batches/${id}`)).body.status === 'done', 'the batch');

test('an approver sees the total, then what is unusual, finds any row, and approves all at once', async () => {
  const agent = await purser.agent(POLICY, { name: 'Payroll' });
  const carol = await signedIn(purser, (await agent.approver()).key);
  await agent.pay('1');
  const twin = lookAlikeOf(purser, agent.payee);
  const fresh = Array.from({ length: 27 }, () => purser.others.account().publicKey());
  const payments = [
    ...fresh.map((address, index) => row(address, '2', { reference: `INV-${index + 1}` })),
    row('alice', '7', { reference: HOSTILE }),
    row('alice', '7.5'),
    row(twin, '90'),
  ];
  const { id, approvalId } = await send(agent, payments, { reason: HOSTILE });
  const path = `/approvals/${approvalId}`;
  for (const page of [await carol.get('/'), await owner.get('/')]) {
    expect(hrefOf(page, 'Batch of 30 payments')).toBe(path);
    expect(textOf(page.text)).toContain('158.50 XLM');
  }

  const page = await carol.get(path);
  const inOrder = [
    '158\\.50 XLM in 30 payments',
    `Look-alike address 1 row .* Row 30 90\\.00 XLM ${twin} .* resembles ${agent.payee}`,
    'Payee of an earlier row 1 row alice Row 29',
    'First payment to this address 28 rows',
    'The largest \\S+ Row 30',
    'I have read the warnings',
    'All 30 rows',
  ];
  expect(textOf(page.text)).toMatch(new RegExp(inOrder.join('.*')));
  const listed = async (href) => rowsOn(await carol.get(href)).filter((each) => each.startsWith('int'));
  const next = await carol.get(hrefOf(page, 'Next'));
  expect(next.text).not.toMatch(/<img src=x|\u202E/);
  expect(await listed(hrefOf(page, 'Next'))).toHaveLength(5);
  expect(await listed(`${path}?search=INV-27`)).toHaveLength(1);
  expect(await listed(`${path}?search=${twin}`)).toHaveLength(1);
  expect(await carol.read(hrefOf(page, 'See all 28 rows'))).toMatch(/address: 28 rows .* Row 27 /);

  const [last] = await listed(`${path}?search=${twin}`);
  await owner.post(`/intents/${last}/cancel`);
  expect(await carol.read(path)).toMatch(
    /^(?!.*Look-alike).*68\.50 XLM in 29 payments .* Cancelled 1 more row/,
  );

  await carol.post(`${path}/approve`, { intentHash: hiddenFields(page.text).intentHash });
  await isDone(id);
  expect(await carol.read(path)).toContain('29 of 30 payments confirmed. The rest were not paid.');
  expect(await carol.read(`/batches/${id}`)).toMatch(/Approved by carol.*Progress Confirmed 29 Cancelled 1/);
  expect([agent.received(), purser.sandbox.balance(twin)]).toEqual([XLM(15.5), XLM(10_000)]);
});

test('an owner retries the failed rows once, and cancels a batch that waits', async () => {
  const [late, blocked] = [Keypair.random().publicKey(), Keypair.random().publicKey()];
  const payees = [late, blocked].map((address) => ({ address }));
  const agent = await purser.agent(POLICY);
  await agent.setPolicy({ allowedDestinations: [...agent.policy.allowedDestinations, ...payees] });
  const { id } = await send(agent, [row('alice', '1'), row(late, '0.1'), row(blocked, '0.2')]);
  await isDone(id);
  expect(await owner.read(`/batches?agent=${agent.id}`)).toContain('1 of 3 paid');

  purser.sandbox.fund(late);
  await agent.setPolicy({ allowedDestinations: [payees[0]], blockedDestinations: [blocked] });
  const retry = (fields) => owner.post(`/batches/${id}/retry`, fields);
  expect(textOf((await retry()).text)).toContain('Nothing was sent, as 1 row would be refused. Row 3:');
  const { location } = await retry({ skip: 'yes' });
  await isDone(location.split('/').at(-1));
  await retry({ skip: 'yes' });
  expect(await owner.read(location)).toContain('All paid');
  expect(purser.sandbox.balance(late)).toBe(XLM(10_000.1));

  const waiting = await send(agent, [row(late, '60')]);
  await owner.post(`/batches/${waiting.id}/cancel`);
  expect(await owner.read(`/approvals/${waiting.approvalId}`)).toContain('Cancelled, and nothing was paid');
});

test('an agent’s page names its funder and its top-up, and one that cannot pay is an alarm', async () => {
  const funder = await purser.agent({}, { name: 'Treasury' });
  const agent = await purser.agent({}, { name: 'Runner', fundedBy: funder.id });
  await purser.owner.put(`${agent.path}/top-up`, { from: funder.id, asset: 'XLM', below: '5', to: '8' });
  expect(await owner.read(`/agents/${agent.id}`)).toMatch(
    /Its top-up is failing .* Funder Treasury holds its reserves .* Below 5\.00 XLM, Treasury pays it up to 8\.00 XLM/,
  );
  await expect.poll(() => owner.read('/'), { timeout: 30_000 }).toMatch(/Low balance Runner/);

  await funder.setPolicy({ allowedDestinations: [{ address: agent.address }] });
  await funder.pay('3', { destination: agent.address });
  const { id } = (await agent.pay('1')).body;
  expect(await owner.read(`/intents/${id}`)).toMatch(/Network fee [\d.]+ XLM, paid by its funder/);
});
