import { Keypair, Transaction } from '@stellar/stellar-sdk/base';
import { sql } from 'drizzle-orm';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { SANDBOX_PASSPHRASE } from '../../lib/sandbox/index.ts';
import { startPurser } from '../support/purser.ts';
import { muxed, XLM } from '../support/stellar.ts';

let purser;
let agent;

beforeAll(async () => {
  purser = await startPurser({ env: { SWEEP_SECONDS: '5' } });
  agent = await purser.agent({ haltAfterFailures: null });
});
afterAll(() => purser.stop());

function onLedger({ txHash }) {
  const found = purser.sandbox.transactions().find(({ hash }) => hash === txHash);
  return { ...found, transaction: new Transaction(found.envelopeXdr, SANDBOX_PASSPHRASE) };
}

const intentsOf = async (who, query = '') => (await who.api.get(`${who.path}/intents${query}`)).body;

async function everyRow() {
  const run = async (query) => (await purser.services.db.sql.execute(query)).rows;
  const tables = await run(sql`select tablename from pg_tables where schemaname = 'public'`);
  const rows = tables.map(({ tablename }) => run(sql`select t::text from ${sql.identifier(tablename)} t`));
  return JSON.stringify(await Promise.all(rows));
}

test('Truthful: a confirmed record agrees with the ledger, whose memo is the intent hash', async () => {
  const own = await purser.agent();
  const { status, body } = await own.pay('12.5', { reason: 'March hosting' });
  const { ledger, feeCharged, successful, transaction, envelopeXdr } = onLedger(body);

  expect(status).toBe(200);
  expect(body).toMatchObject({
    status: 'confirmed',
    intent: { destination: own.payee, amount: '12.5000000' },
    decision: { result: 'allow', rule: null, policyVersion: 1 },
    simulation: { ok: true, operationCount: 1 },
    approvalId: null,
    error: null,
    ledger,
    fee: '0.0000100',
  });
  expect([successful, feeCharged, own.received()]).toEqual([true, 100n, XLM(12.5)]);
  expect(Buffer.from(transaction.memo.value).toString('hex')).toBe(body.intentHash);
  expect(Buffer.from(envelopeXdr, 'base64').includes('March')).toBe(false);
  expect((await own.api.get(`${own.path}/balances`)).body.data).toEqual([
    { asset: 'XLM', balance: '9987.4999900', spendable: '9986.4999900' },
  ]);
});

test('without Prefer the answer is 202, and Prefer on a read waits for the outcome', async () => {
  const { status, body } = await agent.submit('1');
  expect([status, body.status]).toEqual([202, 'queued']);
  expect((await agent.api.get(`/v1/intents/${body.id}`, { prefer: 'wait=25' })).body.status).toBe(
    'confirmed',
  );
});

test.each([
  ...['-5', '0', 'NaN', '1e3', '0x10', '1_000', '1,5', '1.00000001', '922337203685.4775808'].map(
    (text) => `"${text}"`,
  ),
  ...'1.5 1e1 1.00000000000000001 -1 0 9007199254740993 null true ["1"]'.split(' '),
])('the amount %s is a 400 that names the field', async (amount) => {
  const text = `{"type":"payment","destination":"alice","asset":"XLM","amount":${amount}}`;
  const { body } = await agent.api.post(`${agent.path}/intents`, text);
  expect(body).toMatchObject({
    status: 400,
    code: 'invalid_intent',
    detail: expect.stringMatching(/^amount/),
  });
});

test.each([
  ['0.0000001', 1n],
  ['1.1000001', 11_000_001n],
  [3, 30_000_000n],
])('paying %j delivers exactly that', async (amount, stroops) => {
  const before = agent.received();
  await agent.pay(amount);
  expect(agent.received() - before).toBe(stroops);
});

test.each([
  ['text', '12345', (value) => Buffer.from(value).toString()],
  ['text', 'é'.repeat(14), (value) => Buffer.from(value).toString()],
  ['id', '18446744073709551615', String],
  ['id', '0', String],
  ['hash', 'ab'.repeat(32), (value) => Buffer.from(value).toString('hex')],
  ['return', '12'.repeat(32), (value) => Buffer.from(value).toString('hex')],
])('the %s memo %s reaches the ledger as it was given', async (type, value, read) => {
  const { memo } = onLedger((await agent.pay('1', { memo: { type, value } })).body).transaction;
  expect([memo.type, read(memo.value)]).toEqual([type, value]);
});

test('a pinned memo is filled in, and another is denied by destination', async () => {
  const address = purser.others.account().publicKey();
  const own = await purser.agent({
    allowedDestinations: [{ address, name: 'alice', memo: { type: 'id', value: '7' } }],
  });
  for (const destination of ['alice', address]) {
    const other = await own.pay('1', { destination, memo: { type: 'id', value: '8' } });
    expect(other.body).toMatchObject({ status: 403, code: 'policy_denied', rule: 'destination' });
    expect(onLedger((await own.pay('1', { destination })).body).transaction.memo.value).toBe('7');
  }
});

test('Deny by default: an asset is its code, in its case, and its issuer', async () => {
  const [a, b] = [Keypair.random().publicKey(), Keypair.random().publicKey()];
  const limits = { [`USDC:${a}`]: { maxTxAmount: '9', dailySpendingLimit: '9', approvalThreshold: '9' } };
  const own = await purser.agent({ allowedAssets: [`USDC:${a}`], limits });
  for (const asset of [`USDC:${b}`, `usdc:${a}`, 'XLM'])
    expect((await own.pay('1', { asset })).body).toMatchObject({ status: 403, rule: 'asset' });
});

test('an allowed M… address is paid with its id intact, and allows no other id', async () => {
  const base = purser.others.account(XLM(5)).publicKey();
  const destination = muxed(base, 2n ** 63n + 1n);
  const own = await purser.agent({ allowedDestinations: [destination] });
  expect(onLedger((await own.pay('2', { destination })).body).transaction.operations[0].destination).toBe(
    destination,
  );
  expect(purser.sandbox.balance(base)).toBe(XLM(7));
  for (const other of [base, muxed(base, 1)])
    expect((await own.pay('2', { destination: other })).body.rule).toBe('destination');
});

test('Sealed: a pasted secret key is a 400, and is in no reply, log or row', async () => {
  const secret = Keypair.random().secret();
  const replies = [
    await agent.submit('1', { destination: secret }),
    await agent.submit('1', { reason: `use ${secret} for this` }),
    await agent.submit('1', { reference: secret.toLowerCase() }),
    await agent.submit('1', { [secret]: 1 }),
    await agent.submit('1', {}, { 'idempotency-key': secret }),
    await agent.api.post(`${agent.path}/intents`, `{"reason": ${secret}}`),
    await agent.api.get(`${agent.path}/intents?status=${secret}`),
  ];
  expect(replies.map(({ status }) => status)).toEqual(replies.map(() => 400));
  const seen = [...replies.map(({ text }) => text), ...purser.logs, await everyRow()].join('\n');
  expect(seen).toContain(agent.payee);
  expect(seen.toUpperCase()).not.toContain(secret);
});

test('Sealed: no API key reaches a row, wherever in a request it is pasted', async () => {
  for (const key of [agent.api.key, purser.owner.key, purser.operator.key]) {
    await agent.submit('1', { reason: key });
    await agent.pay('1', {}, { 'idempotency-key': key });
    expect((await everyRow()).includes(key)).toBe(false);
  }
});

test.each([
  ['xdr', { xdr: 'AAAA' }],
  ['ownerId', { ownerId: 'globex' }],
  ['payee', { payee: 'alice' }],
  ['destination', { destination: 'mallory' }],
  ['reason', { reason: 'a\0b' }],
  ['memo', { memo: { type: 'id', value: 'seven' } }],
])('a bad %s is refused at gate 1, and nothing is stored', async (field, extra) => {
  const [newest] = (await intentsOf(agent)).data;
  const { body } = await agent.submit('1', extra);
  expect(body).toMatchObject({ status: 400, code: 'invalid_intent', detail: expect.stringContaining(field) });
  expect((await intentsOf(agent)).data[0].id).toBe(newest.id);
});

test('Once: one Idempotency-Key ten times at once is one intent and one hold', async () => {
  const own = await purser.agent();
  const key = { 'idempotency-key': 'order-1' };
  const replies = await Promise.all(Array.from({ length: 10 }, () => own.submit('60', {}, key)));
  expect(replies.map(({ status }) => status)).toEqual(Array(10).fill(202));
  expect((await intentsOf(own)).data.map(({ id }) => id)).toEqual([
    ...new Set(replies.map(({ body }) => body.id)),
  ]);
  expect((await own.budget()).data[0].held).toBe('60.0000000');
  expect((await own.submit('61', {}, key)).body).toMatchObject({ status: 422, code: 'idempotency_mismatch' });
  expect((await agent.submit('60', {}, key)).body.id).not.toBe(replies[0].body.id);
});

test('Once: a repeat gets the first outcome, even after the policy has changed', async () => {
  const own = await purser.agent();
  const paid = await own.pay('1', {}, { 'idempotency-key': 'paid' });
  const denied = await own.pay('101', {}, { 'idempotency-key': 'denied' });
  await own.setPolicy({ allowedDestinations: [], limits: { XLM: { maxTxAmount: '200' } } });
  expect((await own.pay('1', {}, { 'idempotency-key': 'paid' })).body).toEqual(paid.body);
  expect((await own.pay('101', {}, { 'idempotency-key': 'denied' })).body).toEqual(denied.body);
  expect(own.received()).toBe(XLM(1));
});

test('Once: a reference is taken while its intent is live or confirmed, and free after any other end', async () => {
  const reference = 'INV-1042';
  expect((await agent.pay('101', { reference })).status).toBe(403);
  const waiting = (await agent.pay('60', { reference })).body;
  const duplicate = { status: 409, code: 'duplicate_reference' };
  expect((await agent.pay('1', { reference })).body).toMatchObject({ ...duplicate, intentId: waiting.id });
  await agent.api.post(`/v1/intents/${waiting.id}/cancel`);
  const paid = (await agent.pay('1', { reference })).body;
  expect((await agent.pay('1', { reference: ` ${reference} ` })).body).toMatchObject({
    ...duplicate,
    intentId: paid.id,
  });
  expect((await agent.api.post(`/v1/intents/${paid.id}/cancel`)).status).toBe(409);
});

test('check gives the decision, and holds, stores and counts nothing', async () => {
  const own = await purser.agent({ haltAfterFailures: 1 });
  const check = async (amount) =>
    (
      await own.api.post(`${own.path}/intents/check`, {
        type: 'payment',
        destination: 'alice',
        asset: 'XLM',
        amount,
      })
    ).body;
  expect(await check('101')).toEqual({
    result: 'deny',
    rule: 'max_amount',
    policyVersion: 1,
    message: expect.stringContaining('in one payment'),
    wouldFail: null,
  });
  expect(await check('50')).toMatchObject({ result: 'requires_approval', rule: 'approval_threshold' });
  expect(await check('1')).toMatchObject({ result: 'allow', rule: null });
  expect((await intentsOf(own)).data).toEqual([]);
  expect((await own.budget()).data[0].remaining).toBe('500.0000000');
});

test('a list runs newest first, in pages, and filters by status', async () => {
  const own = await purser.agent();
  const ids = [];
  for (let count = 0; count < 4; count++) ids.unshift((await own.submit('101')).body.intentId);
  await own.pay('60');
  const first = await intentsOf(own, '?status=denied&limit=2');
  const second = await intentsOf(own, `?status=denied&limit=2&cursor=${first.nextCursor}`);
  expect([...first.data, ...second.data].map(({ id }) => id)).toEqual(ids);
  expect(second.nextCursor).toBeNull();
  for (const query of ['?limit=201', '?limit=0', '?cursor=x', '?status=paid'])
    expect((await intentsOf(own, query)).status).toBe(400);
});
