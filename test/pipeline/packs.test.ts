import { Keypair, xdr } from '@stellar/stellar-sdk/base';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { formatAmount, toStroops } from '../../lib/core/amount.ts';
import { walletApprover } from '../support/approvers.ts';
import { settledStatement, stopWatching } from '../support/books.ts';
import { eventually } from '../support/http.ts';
import {
  approveBatch,
  asPaid,
  closingTrustlines,
  issueTo,
  onLedger,
  payrollPolicy,
  rowsFor,
  rowsOf,
  sendBatch,
  strangers,
  submittedIn,
  whenDone,
} from '../support/payroll.ts';
import { missingPostgres, query, startPostgres } from '../support/postgres.ts';
import { startPurser } from '../support/purser.ts';
import { backUpUnheld, noticed, restorable } from '../support/restorable.ts';
import { XLM } from '../support/stellar.ts';

const sum = (amounts) =>
  formatAmount(amounts.reduce((total, amount) => total + toStroops(amount ?? '0'), 0n));
const outcomes = (rows) => rows.map(({ status, error }) => error?.code ?? status);
const confirmed = (count) => Array(count).fill('confirmed');
const sizes = ({ transactions }) =>
  transactions.map(({ payments }) => payments.length).toSorted((a, b) => a - b);

describe('packs', { timeout: 120_000 }, () => {
  let purser;
  beforeAll(async () => {
    purser = await startPurser({ ledger: 'rpc', closeMs: 250, faults: true });
  });
  afterAll(() => purser.stop());

  test('rows share transactions, a memo goes alone, a bad row fails alone, and each has its own line', async () => {
    const usdc = purser.others.issuer();
    const agent = await purser.agent(payrollPolicy(usdc.asset));
    const [small, unborn] = [purser.others.account(), Keypair.random()];
    await usdc.trustedBy(small, '1.5');
    await issueTo(purser, usdc, agent, []);
    const odd = [
      { ...rowsFor([purser.others.account()], 'XLM', 200)[0], memo: { type: 'text', value: 'wages' } },
      ...rowsFor([unborn, unborn], 'XLM', 201).map((row) => ({ ...row, createAccount: true })),
      // The second would fit, were it not for the first.
      ...rowsFor([small, small], usdc.asset, 203),
      ...rowsFor([Keypair.random()], 'XLM', 205),
    ];
    const payments = [...rowsFor(strangers(purser, 110)), ...odd];
    const rows = await whenDone(purser, await sendBatch(purser, agent, payments));

    expect(outcomes(rows)).toEqual([...confirmed(114), 'destination_line_full', 'destination_not_found']);
    const ledger = onLedger(purser, agent);
    expect(ledger.paid).toEqual(asPaid(payments.slice(0, 114)));
    expect(sizes(ledger)).toEqual([1, 14, 99]);
    expect(sum(rows.map(({ fee }) => fee))).toBe(formatAmount(100n * (114n + 2n)));

    const { data } = await settledStatement(purser, agent);
    const lines = data.flatMap((each) => each.lines).filter(({ kind }) => kind === 'payment');
    const describe = ({ intentId, reference, amount, counterparty }) =>
      [intentId, reference, amount, counterparty].join();
    expect(lines.map(describe).toSorted()).toEqual(
      rows
        .slice(0, 114)
        .map(({ id, intent }) =>
          describe({
            ...intent,
            intentId: id,
            amount: `-${intent.amount}`,
            counterparty: intent.destination,
          }),
        )
        .toSorted(),
    );
    expect((await purser.owner.get(agent.path)).body.status).toBe('active');
  });

  test('rows with long notes go in smaller packs, so that a request to the signer fits its queue', async () => {
    const agent = await purser.agent(payrollPolicy());
    // As JSON, 3,000 bytes.
    const reason = '\u0001'.repeat(500);
    const payments = rowsFor(strangers(purser, 40)).map((row) => ({ ...row, reason }));
    await whenDone(purser, await sendBatch(purser, agent, payments));
    expect(sizes(onLedger(purser, agent))).toEqual([8, 32]);
  });

  test('a single payment and a batch take a lane by turns', async () => {
    const agent = await purser.agent(payrollPolicy());
    const memo = { type: 'id', value: '7' };
    const batch = await sendBatch(
      purser,
      agent,
      rowsFor(strangers(purser, 12)).map((row) => ({ ...row, memo })),
    );
    const singles = await Promise.all(
      ['2', '3', '4'].map(async (amount) => (await agent.submit(amount)).body),
    );
    await whenDone(purser, batch);
    for (const { id } of singles) await agent.reaches(id, 'confirmed');
    const order = onLedger(purser, agent).transactions.map(({ payments }) =>
      payments[0].destination === agent.payee ? 's' : 'b',
    );
    expect(order.join('')).toMatch(/^b+sb+sb+sb+$/);
  });

  test('a batch that runs short pays what it can, waits without a lane, and goes on once funded', async () => {
    const usdc = purser.others.issuer();
    const agent = await purser.agent(payrollPolicy(usdc.asset));
    const payees = strangers(purser, 6);
    await issueTo(purser, usdc, agent, payees);
    const payments = rowsFor(payees, usdc.asset).map((row) => ({ ...row, amount: '2000.0000000' }));
    const batch = await sendBatch(purser, agent, payments);
    const waiting = [...confirmed(2), ...Array(4).fill('awaiting_funds')].join();
    await eventually(async () => outcomes(await rowsOf(purser, batch)).join() === waiting, 'the wait');
    expect((await agent.pay('1')).body.status).toBe('confirmed');

    await usdc.send(agent.address, '7000');
    expect(outcomes(await whenDone(purser, batch))).toEqual(confirmed(6));
    const ledger = onLedger(purser, agent);
    expect(ledger.transactions.every(({ successful }) => successful)).toBe(true);
    expect(ledger.paid.filter((each) => each.startsWith('2000'))).toEqual(asPaid(payments));
  });
});

describe.skipIf(missingPostgres())('Once, for packs', { timeout: 120_000 }, () => {
  let postgres;
  beforeAll(async () => {
    postgres = await startPostgres();
  });
  afterAll(() => postgres.stop());

  test('six rows go bad one after another: one signed approval and one day’s ceiling pay the rest', async () => {
    const approver = walletApprover();
    const { first, start } = await restorable(postgres, { ledger: 'rpc' });
    const usdc = first.others.issuer();
    const agent = await first.agent(payrollPolicy(usdc.asset));
    const [good, bad] = [strangers(first, 4), strangers(first, 6)];
    await issueTo(first, usdc, agent, bad);
    await first.stop();
    const tooLarge = { ...rowsFor(strangers(first, 1), 'XLM', 10)[0], amount: '3' };
    const payments = [tooLarge, ...rowsFor(bad, usdc.asset), ...rowsFor(good, 'XLM', 6)];
    const env = {
      APPROVER_KEYS: `ann=${approver.pin}`,
      SIGNED_APPROVAL_FROM: 'XLM=4',
      SIGNER_MAX_AMOUNTS: `XLM=2,${usdc.asset}=2`,
      SIGNER_DAILY_AMOUNTS: `XLM=4.1,${usdc.asset}=6.1`,
      TX_TIMEOUT_SECONDS: '5',
      SWEEP_SECONDS: '5',
    };
    const purser = await start(first.database, env, closingTrustlines(first, bad, usdc.asset));
    const rows = await whenDone(purser, await sendBatch(purser, agent, payments, { approver }));

    expect(outcomes(rows)).toEqual([
      'signer_amount_ceiling',
      ...Array(6).fill('op_no_trust'),
      ...confirmed(4),
    ]);
    const { paid, transactions } = onLedger(purser, agent);
    expect(paid).toEqual(asPaid(payments.slice(7)));
    expect(transactions.map(({ payments: { length } }) => length)).toEqual([10, 9, 8, 7, 6, 5, 4]);
    expect(sum(rows.map(({ fee }) => fee))).toBe(formatAmount(100n * (11n + 10n + 9n + 8n + 7n + 6n + 5n)));
    expect((await purser.owner.get('/v1/approvals')).body.data).toHaveLength(1);
  });

  test('a pack under a signed approval keeps its lane past its tries and through a second approval', async () => {
    const approver = walletApprover();
    const env = {
      APPROVER_KEYS: `ann=${approver.pin}`,
      SIGNED_APPROVAL_FROM: 'XLM=2',
      CHANNEL_ACCOUNTS: '0',
      MAX_ATTEMPTS: '1',
      TX_TIMEOUT_SECONDS: '3',
    };
    const { first: purser } = await restorable(postgres, { env });
    const agent = await purser.agent(payrollPolicy());
    const lost = new Set();
    purser.proxy.intercept((request) => {
      if (request.kind !== 'submit' || submittedIn(request).operations.length === 1) return request.forward();
      lost.add(request.body);
      return new Response('', { status: 504 });
    });
    const payments = rowsFor(strangers(purser, 3));
    const batch = await sendBatch(purser, agent, payments, { approver });
    const statuses = async () => (await rowsOf(purser, batch)).map(({ status }) => status);
    await eventually(async () => lost.size > 1 || (await statuses()).includes('dead_letter'), 'a rebuild');
    expect(await statuses()).not.toContain('dead_letter');
    // It would take the pack's sequence number.
    const single = (await agent.submit('1')).body;

    const lapse = `update approvals set expires_at = now() - interval '30 days'`;
    await query(purser.database, lapse);
    await eventually(async () => (await statuses()).includes('awaiting_approval'), 'the second approval');
    purser.proxy.intercept(null);
    await approveBatch(purser, (await purser.owner.get(`/v1/batches/${batch.id}`)).body, approver);
    expect(outcomes(await whenDone(purser, batch))).toEqual(confirmed(3));
    await agent.reaches(single.id, 'confirmed');
    expect(onLedger(purser, agent).transactions.map(({ payments: { length } }) => length)).toEqual([3, 1]);
  });

  test('a row that was a dead letter when its batch asked is paid under that approval', async () => {
    const env = { CHANNEL_ACCOUNTS: '0', MAX_ATTEMPTS: '1', TX_TIMEOUT_SECONDS: '6' };
    const { first: purser } = await restorable(postgres, { env });
    const agent = await purser.agent();
    purser.proxy.intercept((request) => (request.kind === 'submit' ? 'drop' : request.forward()));
    const payments = ['1', '2'].map((amount) => ({
      destination: 'alice',
      amount,
      memo: { type: 'id', value: amount },
    }));
    const { body: batch } = await purser.owner.post(`${agent.path}/batches`, { payments });
    const [first, second] = await rowsOf(purser, batch);
    await agent.reaches(first.id, 'submitted');
    await agent.setPolicy({
      limits: { XLM: { maxTxAmount: '9', dailySpendingLimit: '9', approvalThreshold: '3' } },
    });
    await agent.reaches(first.id, 'dead_letter');
    const { approvalId } = await agent.reaches(second.id, 'awaiting_approval');

    purser.proxy.intercept(null);
    await approveBatch(purser, { ...batch, approvalId });
    await agent.reaches(second.id, 'confirmed');
    await purser.owner.post(`/v1/intents/${first.id}/retry`);
    expect(await agent.reaches(first.id, 'confirmed')).toMatchObject({ approvalId });
  });

  /** Says of each transaction that its first operation failed. */
  function blamingFirstRow(record) {
    const { result, ...rest } = xdr.TransactionResult.fromXdr(record.result_xdr, 'base64');
    const refused = xdr.OperationResult.opInner(
      xdr.OperationResultTr.payment(xdr.PaymentResult.paymentNoDestination()),
    );
    const failed = xdr.TransactionResultResult.txFailed([refused, ...result.results.slice(1)]);
    return {
      ...record,
      successful: false,
      result_xdr: new xdr.TransactionResult({ ...rest, result: failed }).toXdr('base64'),
    };
  }

  test('a server that calls a paid pack failed, and hides the bump, gets nobody paid twice', async () => {
    const { first: purser } = await restorable(postgres, { env: { CHANNEL_ACCOUNTS: '0' } });
    const agent = await purser.agent(payrollPolicy());
    await stopWatching(purser, agent);
    const before = BigInt(
      (await (await fetch(`${purser.ledgerUrl}/accounts/${agent.address}`)).json()).sequence,
    );
    const sent = new Set();
    purser.proxy.intercept(async (request) => {
      if (request.kind === 'submit') sent.add(request.body);
      const reply = await request.forward();
      if (request.kind === 'find' && reply.ok) return Response.json(blamingFirstRow(await reply.json()));
      if (!request.path.endsWith(agent.address)) return reply;
      const account = await reply.json();
      const sequence = String(BigInt(account.sequence) > before ? before + 1n : before);
      return Response.json(
        { ...account, sequence },
        { headers: { 'latest-ledger': reply.headers.get('latest-ledger') } },
      );
    });
    const payments = rowsFor(strangers(purser, 5));
    const batch = await sendBatch(purser, agent, payments);
    await eventually(() => sent.size >= 3, 'the survivors to be sent twice');
    expect(onLedger(purser, agent).paid).toEqual(asPaid(payments));

    purser.proxy.intercept(null);
    expect(outcomes(await whenDone(purser, batch))).toEqual(['op_no_destination', ...confirmed(4)]);
    expect(onLedger(purser, agent).paid).toEqual(asPaid(payments));
    const spent = sum(payments.map(({ amount }) => amount));
    expect((await purser.budget(agent)).data).toMatchObject([{ spent, held: '0.0000000' }]);
  });

  test('where a second server must agree to a failure, a pack has 100 payments, and its survivors move on', async () => {
    const { first, start } = await restorable(postgres, { ledger: 'rpc', env: { TX_TIMEOUT_SECONDS: '30' } });
    const usdc = first.others.issuer();
    const agent = await first.agent(payrollPolicy(usdc.asset));
    const bad = strangers(first, 2);
    await issueTo(first, usdc, agent, bad);
    await first.stop();
    const env = { WITNESS_HORIZON_URL: first.ledgerUrl };
    const purser = await start(first.database, env, closingTrustlines(first, bad, usdc.asset));
    const payments = [...rowsFor(bad, usdc.asset), ...rowsFor(strangers(first, 98), 'XLM', 2)];
    const rows = await whenDone(purser, await sendBatch(purser, agent, payments));
    expect(outcomes(rows)).toEqual(['op_no_trust', 'op_no_trust', ...confirmed(98)]);
    expect(sizes(onLedger(purser, agent))).toEqual([98, 99, 100]);
    expect(onLedger(purser, agent).paid).toEqual(asPaid(payments.slice(2)));
  });

  test('the survivors of a batch that was cancelled meanwhile end at once, and free their budget', async () => {
    const { first, start } = await restorable(postgres, { ledger: 'rpc', env: { TX_TIMEOUT_SECONDS: '30' } });
    const usdc = first.others.issuer();
    const agent = await first.agent(payrollPolicy(usdc.asset));
    const [bad, good] = strangers(first, 2);
    await issueTo(first, usdc, agent, [bad]);
    await first.stop();
    const close = closingTrustlines(first, [bad], usdc.asset);
    const purser = await start(first.database, { WITNESS_HORIZON_URL: first.ledgerUrl }, async (request) => {
      if (request.kind === 'submit' && submittedIn(request).operations.length === 100)
        await purser.owner.post(`/v1/batches/${(await sent).id}/cancel`);
      return close(request);
    });
    const payments = [...rowsFor([bad], usdc.asset), ...rowsFor(Array(99).fill(good), 'XLM', 1)];
    const sent = sendBatch(purser, agent, payments);
    const ended = ['op_no_trust', ...Array(99).fill('cancelled')].join();
    await eventually(
      async () => outcomes(await rowsOf(purser, await sent)).join() === ended,
      'the end',
      60_000,
    );
    expect((await purser.budget(agent)).data.filter(({ held }) => Number(held) > 0)).toEqual([]);
  });

  test('a restore finds each row of a pack, whether the backup had its batch or the batch is sent again', async () => {
    const { first, start } = await restorable(postgres, { ledger: 'rpc', env: { TX_TIMEOUT_SECONDS: '8' } });
    const agent = await first.agent(payrollPolicy());
    const [known, lost] = [rowsFor(strangers(first, 4)), rowsFor(strangers(first, 3), 'XLM', 4)];
    await first.hold(true);
    const batch = await sendBatch(first, agent, known);
    const backup = await backUpUnheld(first);
    await first.hold(false);
    await whenDone(first, batch);
    const original = await whenDone(first, await sendBatch(first, agent, lost));
    await first.stop();

    const purser = await start(backup);
    await noticed(purser);
    expect((await purser.command('reconcile', '--json')).json).toMatchObject([{ settled: 4, forgotten: 1 }]);
    await purser.hold(false);
    expect(outcomes(await whenDone(purser, batch))).toEqual(confirmed(4));
    const fresh = rowsFor(strangers(first, 2), 'XLM', 7);
    const again = await whenDone(purser, await sendBatch(purser, agent, [...lost, ...fresh]));
    expect(outcomes(again)).toEqual(confirmed(5));
    expect(again.slice(0, 3).map(({ txHash }) => txHash)).toEqual(original.map(({ txHash }) => txHash));

    const all = [...known, ...lost, ...fresh];
    expect(onLedger(purser, agent).paid).toEqual(asPaid(all));
    expect(await purser.budget(agent)).toMatchObject({
      data: [{ spent: sum(all.map(({ amount }) => amount)), held: '0.0000000' }],
      fees: { spent: formatAmount(XLM(0.00001) * (5n + 4n + 3n)) },
    });
    const { data } = await settledStatement(purser, agent);
    const lines = data[0].lines.filter(({ amount, kind }) => amount.startsWith('-') && kind !== 'fee');
    expect(lines.map(({ reference }) => reference)).toEqual(all.map(({ reference }) => reference));
  });
});
