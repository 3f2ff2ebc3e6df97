import { Keypair, StrKey } from '@stellar/stellar-sdk/base';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { createClient } from '../../lib/client/index.ts';
import { findIntent } from '../../lib/db/intents.ts';
import { caller, eventually } from '../support/http.ts';
import { approve, startPurser, WAIT } from '../support/purser.ts';
import { sized } from '../support/soak.ts';

let purser;
beforeAll(async () => {
  purser = await startPurser({ env: { CHANNEL_ACCOUNTS: '3' } });
});
afterAll(() => purser.stop());

const XLM = 10_000_000n;
const nobody = () => Keypair.random().publicKey();
const funded = (count) => Array.from({ length: count }, () => purser.others.account().publicKey());
const to = (destination, amount = '1', more = {}) => ({ destination, amount, asset: 'XLM', ...more });
const limits = (given) => ({
  XLM: { maxTxAmount: '9000', dailySpendingLimit: '90000', approvalThreshold: '9000', ...given },
});
const faults = ({ body }) => body.rows.map(({ index, code, rule }) => [index, rule ?? code]);

async function payer(payees, policy = {}) {
  const agent = await purser.agent({ limits: limits(), allowedDestinations: payees, ...policy });
  const addresses = payees.map((payee) => payee.address ?? payee);
  const balance = (address) => purser.sandbox.balance(address) ?? 0n;
  const opening = addresses.map(balance);
  return {
    ...agent,
    setPolicy: (changes) => agent.setPolicy({ allowedDestinations: payees, ...changes }),
    send: (payments, more, headers) =>
      agent.api.post(`${agent.path}/batches`, { payments, ...more }, headers),
    check: (payments, more) => purser.owner.post(`${agent.path}/batches/check`, { payments, ...more }),
    gains: () => addresses.map((address, place) => Number((balance(address) - opening[place]) / XLM)),
    held: async () => Number((await agent.budget()).limits.find(({ asset }) => asset === 'XLM').held),
  };
}

const reaches = (id, status) =>
  eventually(async () => {
    const { body } = await purser.owner.get(`/v1/batches/${id}`);
    return body.status === status && body;
  }, `the batch to be ${status}`);

const approval = ({ approvalId, hash }) => ({ approvalId, intentHash: hash });

test('Whole: every row at fault is named, in any scope, and none is admitted', async () => {
  const [a, b, c] = funded(3);
  await purser.owner.put('/v1/budgets/payroll', { limits: { XLM: { dailySpendingLimit: '30' } } });
  const capped = { address: b, limits: { XLM: { dailySpendingLimit: '5' } } };
  const agent = await payer([a, capped, c], { limits: limits({ maxTxAmount: '20' }), budgets: ['payroll'] });
  const denied = [to(a, '21'), to(b, '3'), to(b, '3'), to(nobody()), to(a, '20'), to(c, '8'), to(c, '7')];
  const refused = await agent.send(denied);
  expect(refused.body).toMatchObject({ status: 403, code: 'policy_denied', rule: 'max_amount' });
  expect(faults(refused)).toEqual([
    [0, 'max_amount'],
    [2, 'daily_limit'],
    [3, 'destination'],
    [5, 'daily_limit'],
  ]);
  expect(refused.body.rows.map(({ scope }) => scope)).toEqual([undefined, 'payee', undefined, 'budget']);

  const twice = { reference: 'inv-1' };
  const invalid = await agent.send([
    to(a, '1,000'),
    null,
    to('bob'),
    to(a, '1', twice),
    to(c, '1', twice),
    to(a, '21'),
  ]);
  expect(invalid.status).toBe(400);
  expect(faults(invalid)).toEqual([
    ...[0, 1, 2, 4].map((index) => [index, 'invalid_intent']),
    [5, 'max_amount'],
  ]);
  for (const count of [0, 5001])
    expect((await agent.send(Array(count).fill(to(a)))).body.detail).toMatch(/1 to 5000 payments/);

  const given = {
    name: 't',
    limits: { XLM: { totalSpendingLimit: '2' } },
    expiresInSeconds: 600,
    payees: [a],
  };
  const task = caller(purser.url, (await agent.api.post(`${agent.path}/tasks`, given)).body.apiKey);
  const byTask = await task.post(`${agent.path}/batches`, { payments: [to(a), to(c), to(a), to(a)] });
  expect(faults(byTask)).toEqual([
    [1, 'destination'],
    [3, 'total_limit'],
  ]);
  expect((await agent.api.get(`${agent.path}/intents`)).body.data).toEqual([]);
  expect(await agent.held()).toBe(0);

  const rest = await agent.send(
    denied.filter((_, index) => ![0, 2, 3, 5].includes(index)),
    {},
    WAIT,
  );
  expect(rest.body).toMatchObject({
    status: 'done',
    totals: { XLM: '30.0000000' },
    counts: { confirmed: 3 },
  });
  expect(agent.gains()).toEqual([20, 3, 7]);
  expect((await task.get(`/v1/batches/${rest.body.id}`)).status).toBe(404);
  expect((await task.get('/v1/batches')).body.data).toEqual([]);
});

test('Capped: batches of agents that share a budget race for it, and one is admitted', async () => {
  const [a] = funded(1);
  await purser.owner.put('/v1/budgets/raced', { limits: { XLM: { dailySpendingLimit: '10' } } });
  const policy = { budgets: ['raced'], limits: limits({ approvalThreshold: '2' }) };
  const agents = await Promise.all([1, 2, 3].map(() => payer([a], policy)));
  const replies = await Promise.all(agents.map((agent) => agent.send([to(a, '3'), to(a, '3')])));
  expect(replies.map(({ status }) => status).toSorted()).toEqual([202, 403, 403]);
});

test('Approved: the total asks once, for a quorum and for this hash, and no row is paid before', async () => {
  const payees = funded(4);
  const agent = await payer(payees, {
    limits: limits({ approvalThreshold: '4' }),
    approvals: { required: 2 },
  });
  const [carol, dave, erin] = await Promise.all(
    ['carol', 'dave', 'erin'].map((name) => agent.approver(name)),
  );
  const { body: batch, status } = await agent.send(
    payees.map((payee) => to(payee)),
    { reference: 'week-1' },
  );
  expect([status, batch.status, batch.counts.awaiting_approval]).toEqual([202, 'awaiting_approval', 4]);
  expect(await agent.held()).toBe(4);
  expect((await carol.get('/v1/approvals?reference=week-1')).body.data).toMatchObject([
    { batchId: batch.id, intentHash: batch.hash, intent: { type: 'batch', amount: '4.0000000' } },
  ]);

  const { data: rows } = (await carol.get(`/v1/batches/${batch.id}/intents`)).body;
  expect(rows.map(({ intent }) => intent.destination)).toEqual(payees);
  expect((await approve(carol, rows[0])).body.code).toBe('hash_mismatch');
  await agent.api.post(`/v1/intents/${rows[1].id}/cancel`);
  await approve(carol, approval(batch));
  expect((await approve(carol, approval(batch))).body.code).toBe('already_voted');

  // A vote that is withdrawn before anything is signed sends all the rows back, to one new approval.
  await purser.operator.put('/v1/hold', { engaged: true, reason: 'test' });
  expect((await approve(dave, approval(batch))).body.status).toBe('approved');
  await purser.owner.delete(`/v1/keys/${dave.id}`);
  await purser.operator.put('/v1/hold', { engaged: false });
  const again = await reaches(batch.id, 'awaiting_approval');
  expect(again.approvalId).not.toBe(batch.approvalId);
  expect(agent.gains()).toEqual([0, 0, 0, 0]);
  for (const who of [carol, erin]) await approve(who, approval(again));
  expect((await reaches(batch.id, 'done')).counts).toMatchObject({ confirmed: 3, cancelled: 1 });
  expect(agent.gains()).toEqual([1, 0, 1, 1]);
  const { data: records } = (await purser.owner.get(`${agent.path}/activity?limit=200`)).body;
  const confirmed = records.filter(({ event }) => event === 'intent.confirmed');
  expect(confirmed.map(({ authorisation }) => authorisation)).toEqual(Array(3).fill('approved'));
});

test('a batch that is rejected, cancelled or left by its agent frees its budget and its references', async () => {
  const payees = funded(2);
  const agent = await payer(payees, { limits: limits({ approvalThreshold: '2' }) });
  const send = async () =>
    (
      await agent.send(
        payees.map((payee) => to(payee)),
        { reference: 'r' },
      )
    ).body;
  const first = await send();
  await purser.owner.post(`/v1/approvals/${first.approvalId}/reject`, {});
  expect((await reaches(first.id, 'rejected')).counts.rejected).toBe(2);
  const second = await send();
  expect((await agent.api.post(`/v1/batches/${second.id}/cancel`)).body).toMatchObject({
    status: 'cancelled',
    counts: { cancelled: 2 },
  });
  expect((await approve(purser.owner, approval(second))).body.code).toBe('already_decided');
  const third = await send();
  await purser.owner.patch(agent.path, { status: 'deactivated' });
  await reaches(third.id, 'cancelled');
  expect((await purser.owner.get(`/v1/approvals/${third.approvalId}`)).body.status).toBe('cancelled');
  expect(agent.gains()).toEqual([0, 0]);
  expect(Number((await purser.owner.get(`${agent.path}/budget`)).body.limits[0].held)).toBe(0);
});

test('Once: a file sent again, raced, corrected, reordered or given to another agent pays nobody twice', async () => {
  const [a, b, c] = funded(3);
  const [agent, sibling] = await Promise.all([payer([a, b, c]), payer([a, b, c])]);
  const [file, run] = [[to(a, '1'), to(a, '2'), to(b, '4', { reference: 'inv-7' })], { reference: 'march' }];
  const keyed = { 'idempotency-key': 'k', ...WAIT };
  const raced = await Promise.all([1, 2, 3].map(() => agent.send(file, run, keyed)));
  expect(new Set(raced.map(({ body }) => `${body.id} ${body.status}`))).toEqual(
    new Set([`${raced[0].body.id} done`]),
  );
  expect((await agent.send(file.slice(1), run, keyed)).body.code).toBe('idempotency_mismatch');

  const corrected = [to(c, '8'), to(a, '2'), to(b, '5', { reference: 'inv-7' }), to(a, '9'), to(a, '16')];
  const again = await agent.send(corrected, run);
  expect(again.body).toMatchObject({ status: 409, code: 'duplicate_reference' });
  expect(
    again.body.rows.map(({ index, status, detail }) => [index, status, /another amount/.test(detail)]),
  ).toEqual([
    [1, 'confirmed', false],
    [2, 'confirmed', true],
    [3, 'confirmed', true],
  ]);
  expect(faults(await sibling.send(file, run))).toEqual(
    [0, 1, 2].map((index) => [index, 'duplicate_reference']),
  );
  expect(faults(await agent.send([to(c), to(b, '4')], { refuseRepeats: true }))).toEqual([
    [1, 'duplicate_payment'],
  ]);
  await agent.send([corrected[0]], run, WAIT);
  expect(agent.gains()).toEqual([3, 4, 8]);
});

test('the check and the approval give the total, the shortfall, every bad row and what is unusual', async () => {
  const [paid, fresh] = funded(2);
  const raw = StrKey.decodeEd25519PublicKey(paid);
  raw[20] ^= 1;
  const [forged, missing] = [StrKey.encodeEd25519PublicKey(raw), nobody()];
  const agent = await payer([paid, fresh], { unknownDestination: 'requires_approval' });
  await agent.send([to(paid, '2')], {}, WAIT);
  const spare = (await agent.check([to(paid, '9000'), to(fresh, '9000')])).body.shortfalls[0].available;
  const rows = [
    to(paid, '2'),
    to(fresh, '8000'),
    to(fresh, '8000'),
    to(forged),
    to(missing, '0.5', { createAccount: true }),
  ];
  const { body } = await agent.check([...rows, to(paid, '-1')]);
  const review = {
    totals: { XLM: '16003.5000000' },
    shortfalls: [{ asset: 'XLM', needed: '16002.0000000', available: spare }],
    failing: [
      { index: 3, code: 'destination_not_found' },
      { index: 4, code: 'below_reserve' },
    ],
    unchecked: 0,
    wouldFail: { code: 'insufficient_balance' },
  };
  expect(body).toMatchObject({ ...review, result: 'deny', rows: [{ index: 5 }] });
  expect(Number(spare)).toBeCloseTo(Number(purser.sandbox.balance(agent.address) / XLM), -1);
  expect(body.warnings.map(({ index, code }) => `${index} ${code}`)).toEqual([
    '3 lookalike_address',
    '2 duplicate',
    '0 repeat',
    '1 first_payment',
    '3 first_payment',
    '4 first_payment',
  ]);
  expect(body.largest.map(({ index }) => index)).toEqual([1, 2, 0, 3, 4]);
  expect(await agent.held()).toBe(0);

  const { approvalId } = (await agent.send(rows)).body;
  const asked = (await purser.owner.get(`/v1/approvals/${approvalId}`)).body;
  expect(asked).toMatchObject({
    review: { ...review, warnings: body.warnings },
    wouldFail: review.wouldFail,
  });
  expect(asked.reasons.map(({ code }) => code)).toEqual(['approval_threshold', 'destination']);
});

test('Once: failed rows count as one failure, and each is retried once however often that is asked', async () => {
  const [a] = funded(1);
  const late = [1, 2, 3, 4].map(() => Keypair.random());
  const payees = [a, ...late.map((key) => key.publicKey())];
  const agent = await payer(payees, { haltAfterFailures: 2 });
  const client = createClient({ url: purser.url, apiKey: agent.api.key });
  const { id } = await client.batches.create(agent.id, {
    payments: payees.slice(1).map((payee) => to(payee)),
  });
  expect((await client.batches.wait(id)).counts.failed).toBe(4);
  expect((await purser.owner.get(agent.path)).body.status).toBe('active');
  await agent.send([to(a)], {}, WAIT);

  for (const payee of payees.slice(1)) await fetch(`${purser.ledgerUrl}/friendbot?addr=${payee}`);
  const opening = agent.gains();
  await agent.setPolicy({ blockedDestinations: [payees[3]] });
  await expect(client.batches.retry(id, { except: [0] })).rejects.toMatchObject({
    rows: [{ index: 2, rule: 'destination' }],
  });
  const retries = await Promise.all([1, 2, 3].map(() => client.batches.retry(id, { except: [2] })));
  expect(new Set(retries.map((retry) => retry.id)).size).toBe(1);
  expect(await client.batches.wait(retries[0].id)).toMatchObject({ retryOf: id, counts: { confirmed: 3 } });
  await agent.setPolicy({});
  await client.batches.wait((await client.batches.retry(id)).id);
  await client.batches.wait((await client.batches.retry(id)).id);
  expect(agent.gains().map((gain, place) => gain - opening[place])).toEqual([0, 1, 1, 1, 1]);
});

test('Once: a retry does not pay a row that was corrected and paid since', async () => {
  const payees = [nobody(), nobody(), nobody()];
  const [a, b, c] = payees;
  const agent = await payer(payees);
  const run = { reference: 'april' };
  const { body: first } = await agent.send(
    [to(a), to(b, '1'), to(b, '2'), to(c, '4'), to(c, '8')],
    run,
    WAIT,
  );
  expect(first.counts.failed).toBe(5);
  for (const payee of payees) purser.sandbox.fund(payee, 10n * XLM);
  const memo = { type: 'id', value: '7' };
  await agent.send([to(a, '1', { memo }), to(b, '2'), to(c, '4')], run, WAIT);

  const retry = (except) => agent.api.post(`/v1/batches/${first.id}/retry`, { except }, WAIT);
  expect(faults(await retry([]))).toEqual([0, 2].map((index) => [index, 'duplicate_payment']));
  expect((await retry([0, 2])).body.counts.confirmed).toBe(1);
  expect(agent.gains()).toEqual([11, 12, 22]);
});

test('a batch that runs short waits, says so once, pauses nobody, and can be cancelled', async () => {
  const payees = funded(3);
  const policy = { limits: limits({ approvalThreshold: '90000' }), haltAfterFailures: 1 };
  const agent = await payer(payees, policy);
  const client = createClient({ url: purser.url, apiKey: agent.api.key });
  const { id } = await client.batches.create(agent.id, {
    payments: payees.map((payee) => to(payee, '6000')),
  });
  expect(await client.batches.wait(id, { timeoutMs: 45_000 })).toMatchObject({
    status: 'running',
    waiting: { code: 'awaiting_funds' },
    counts: { confirmed: 1, queued: 2 },
  });
  const { data } = (await purser.owner.get(`${agent.path}/activity?limit=200`)).body;
  expect(data.filter(({ event }) => event === 'batch.waiting')).toHaveLength(1);
  // One row looks for funds, and the sweeper leaves the rest alone.
  const last = (await agent.api.get(`/v1/batches/${id}/intents`)).body.data.at(-1);
  const { dueAt } = await findIntent(purser.services.db.sql, last.id);
  expect(dueAt - Date.now()).toBeGreaterThan(3_600_000);
  expect((await client.batches.cancel(id)).counts).toMatchObject({ confirmed: 1, cancelled: 2 });
  expect((await purser.owner.get(agent.path)).body.status).toBe('active');
  expect([agent.gains(), await agent.held()]).toEqual([[6000, 0, 0], 0]);
});

test('a large batch sends one message to ask and one when it is rejected', async () => {
  const count = sized(300, 5000);
  const [a] = funded(1);
  const agent = await payer([a], { limits: limits({ approvalThreshold: '2' }) });
  purser.services.webhooks.allowPrivateTargets = true;
  const hook = (await purser.owner.post('/v1/webhooks', { url: `${purser.ledgerUrl}/hook` })).body;
  const { body: batch } = await agent.send(
    Array.from({ length: count }, (_, n) => to(a, '1', { reference: `n-${n}` })),
  );
  expect(await agent.held()).toBe(count);
  const found = await purser.owner.get(`/v1/batches/${batch.id}/intents?search=n-299`);
  expect(found.body.data[0].batchIndex).toBe(299);
  await purser.owner.post(`/v1/approvals/${batch.approvalId}/reject`, {});
  const { data } = (await purser.owner.get(`/v1/webhooks/${hook.id}/deliveries`)).body;
  const told = data.map(({ event }) => event).filter((event) => event !== 'deposit.received');
  expect(told).toEqual(['batch.rejected', 'approval.requested']);
  expect(await agent.held()).toBe(0);
  await purser.owner.delete(`/v1/webhooks/${hook.id}`);
});
