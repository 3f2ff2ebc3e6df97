import { readFile } from 'node:fs/promises';
import { Keypair } from '@stellar/stellar-sdk/base';
import { parse } from 'csv-parse/sync';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { takeClock } from '../support/clock.ts';
import { startFaultProxy } from '../support/fault-proxy.ts';
import { approve, startPurser } from '../support/purser.ts';
import { XLM } from '../support/stellar.ts';
import { commandsFor, saved } from './terminal.ts';

let purser, clock;
beforeAll(async () => {
  clock = takeClock();
  purser = await startPurser();
});
afterAll(() => purser.stop().then(clock.giveBack));

const HOUR = 3_600_000;
const limits = { XLM: { maxTxAmount: '2000', dailySpendingLimit: '9000', approvalThreshold: '100' } };

/** An agent that may pay alice, and bob, whose account is missing until `open()`. */
async function payroll(url = purser.url) {
  const [alice, bob] = [purser.others.account(XLM(10)).publicKey(), Keypair.random().publicKey()];
  const allowedDestinations = [
    { name: 'alice', address: alice },
    { name: 'bob', address: bob },
  ];
  const agent = await purser.agent({ allowedDestinations, limits });
  const run = commandsFor(url)(agent.api);
  return {
    agent,
    alice,
    run,
    pay: async (text, ...args) => run('pay', '--file', await saved(text), '--yes', ...args),
    open: () => purser.sandbox.fund(bob, XLM(10)),
    gains: () => [alice, bob].map((each) => Number(purser.sandbox.balance(each) / XLM(1)) - 10),
  };
}

test('Once: a file that is cut off, run again or corrected pays nobody twice, and next week’s is paid on purpose', async () => {
  const proxy = await startFaultProxy(purser.url);
  onTestFinished(() => proxy.stop());
  const { pay, open, gains, alice } = await payroll(proxy.url);
  const file = 'destination,amount\nalice,1\nbob,2\nalice,4\n';
  proxy.intercept(async ({ path, forward }) =>
    path.startsWith('/v1/batches/') ? Response.json({}, { status: 400 }) : forward(),
  );
  expect((await pay(file)).code).toBe(1);
  proxy.intercept(null);
  const again = await pay(file, '--json');
  expect(again.code, again.stderr).toBe(3);
  expect(again.json.rows.map(({ intent }) => intent.status)).toEqual(['confirmed', 'failed', 'confirmed']);

  open();
  expect((await pay(file.replace(',4', ',5'))).stderr).toMatch(/line 4: It was sent with another amount/);
  expect((await pay('destination,amount,memo\nalice,3,hi\n')).stderr).toMatch(/line 2: .* another memo/);
  const corrected = await pay(`amount;destination\n8;alice\n4;${alice}\n3;bob\n1;alice\n`);
  expect(corrected.code, corrected.stderr).toBe(0);
  expect(gains()).toEqual([13, 3]);
  expect((await pay(file, '--reference', 'week 2')).stderr).toContain('--allow-repeats');

  clock.skip(7 * 24 * HOUR);
  for (const text of [file, 'destination,amount\nbob,9\n'])
    expect(await pay(text)).toMatchObject({ code: 1, stderr: expect.stringContaining('give a new name') });
  expect(gains()).toEqual([13, 3]);
  const late = await pay('destination,amount\nbob,3\nbob,16\n', '--reference', again.json.reference);
  expect(late.code, late.stderr).toBe(0);
  expect((await pay('destination,amount\nalice,1\n')).stderr).toContain('give a new name');
  // Another run sends it all between this one's check and its request.
  proxy.intercept(async ({ path, forward }) => {
    const reply = await forward();
    if (!path.endsWith('/check')) return reply;
    proxy.intercept(null);
    expect((await pay(file, '--reference', 'week 2')).code).toBe(0);
    return reply;
  });
  expect(await pay(file, '--reference', 'week 2')).toMatchObject({
    code: 0,
    stderr: expect.stringContaining('Another run'),
  });
  expect(gains()).toEqual([18, 21]);
});

test('one approval pays a file, one command retries what failed, and no cell of the results is a formula', async () => {
  const { agent, run, pay, open, gains } = await payroll();
  const file = 'destination,amount,memo,reason\nalice,70,=1+1,@SUM(A1)\n\nbob,40,,"\t-2+3"\n';
  expect((await run('pay', '--file', await saved(file))).code).toBe(2);
  const sent = await pay(file, '--json');
  expect(sent.code, sent.stderr).toBe(4);
  expect(sent.stderr).toMatch(/2 payments, 110.0000000 XLM in all[^]*Would fail:\n.*\n +4 /);
  expect((await pay(file.replace('70', '71'))).stderr).toContain('purser batches cancel');
  const [{ id, approvalId, hash }] = sent.json.batches;
  await approve(await agent.approver(), { approvalId, intentHash: hash });
  expect(await run('batches', 'wait', id)).toMatchObject({
    code: 3,
    stdout: expect.stringContaining('"bob"'),
  });
  open();
  const retried = await run('batches', 'retry', id);
  expect(retried.code, retried.stderr).toBe(0);
  const { results } = (await pay(file, '--json')).json;
  expect(parse(await readFile(results), { bom: true, columns: true })).toMatchObject([
    { line: '2', status: 'confirmed', memo: "'=1+1", reason: "'@SUM(A1)" },
    { line: '4', status: 'confirmed', reason: "'-2+3" },
  ]);
  expect(gains()).toEqual([70, 40]);
  expect((await run('batches', 'list', '--json')).json).toMatchObject([{ retryOf: id }, { id }]);

  const [next] = (await pay('destination,amount\nbob,500\n', '--reference', 'b', '--json')).json.batches;
  expect((await run('batches', 'cancel', next.id)).stdout).toContain('1 cancelled');
  const path = await saved(file);
  expect((await run('pay', '--file', path, '--results', path, '--yes')).code).not.toBe(0);
  expect(await readFile(path, 'utf8')).toBe(file);
});

test('a file is read as people save it, and what could be misread is refused by its line', async () => {
  const { pay, alice } = await payroll();
  const check = async (text, ...args) => (await pay(text, '--check', '--json', ...args)).json;
  const amounts = async (...args) => (await check(...args)).payments.map(({ amount }) => Number(amount));
  const titled =
    '\uFEFFPayroll;;\r\n;;\r\nName; Address ;AMOUNT\r\nA;alice;1.200,50\r\nB;bob;1 000\r\nC;bob;,5 XLM\r\n;;\r\n';
  expect(await amounts(titled)).toEqual([1200.5, 1000, 0.5]);
  expect(await amounts('destination,amount\nalice,1.125\nbob,"1,200.00"\nbob,100\n')).toEqual([
    1.125, 1200, 100,
  ]);
  expect(await amounts('destination,amount\nalice,"1,000"\n', '--decimal-mark', 'point')).toEqual([1000]);
  const { payments } = await check(`destination,amount,memo\nalice,1,'1234567890123450\nbob,1,="007"\n`);
  expect(payments.map(({ memo }) => memo.value)).toEqual(['1234567890123450', '007']);

  const secret = Keypair.random().secret();
  const bad = [
    ['alice,"1,000",', 'may be 1000 or 1'],
    ['alice,1.000,', 'may be 1 or 1000'],
    ['alice,1,000', 'one amount or two cells'],
    ['alice,1.2E+03,', 'rounded'],
    ['alice,$5,', 'not in XLM'],
    ['alice,-5,', 'above 0'],
    ['alice,0.12345678,', '7 decimals'],
    ['alice,"12,5",1.23457E+17', 'spreadsheet has changed'],
    ['alice,5,123456789012345000', 'spreadsheet has changed'],
    ['alice,5,#REF!', 'error'],
    ['alice,5,a,b', 'more cells'],
    [`${alice.toLowerCase()},5,`, 'Copy it again'],
    [`${alice.slice(0, 8)}…,5,`, 'Copy it again'],
    [`${secret},5,`, 'secret key'],
    [',12,', 'total'],
    ['carol,5,', 'payee'],
    ['alice,2001,', 'in one payment'],
  ];
  const refused = await pay(
    ['destination,amount,memo', ...bad.map(([row]) => row), 'alice,1,'].join('\n'),
    '--json',
  );
  expect(refused.json.error.rows).toEqual(
    bad.map(([, why], index) => ({ line: index + 2, detail: expect.stringContaining(why) })),
  );
  expect(refused.stdout + refused.stderr).not.toContain(secret);
  expect((await pay('destination,amount,Memo ID\nalice,1,7\n')).stderr).toContain(
    '"Memo ID" would not be read',
  );
  expect((await pay('destination,amount\nalice,1\n"bob,2\n')).stderr).toContain('line 3: A quotation mark');
  expect(purser.sandbox.balance(alice)).toBe(XLM(10));
});
