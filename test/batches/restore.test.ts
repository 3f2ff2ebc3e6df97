import { Keypair, Operation } from '@stellar/stellar-sdk/base';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { formatAmount } from '../../lib/core/amount.ts';
import { stopWatching } from '../support/books.ts';
import { eventually } from '../support/http.ts';
import { missingPostgres, startPostgres } from '../support/postgres.ts';
import { WAIT } from '../support/purser.ts';
import { backUpUnheld, noticed, restorable } from '../support/restorable.ts';

describe.skipIf(missingPostgres())('batches and a restore', () => {
  let postgres;
  beforeAll(async () => {
    postgres = await startPostgres();
  });
  afterAll(() => postgres.stop());

  test('Once: a batch sent again to a database that never knew it, or its retry, pays nobody twice', async () => {
    const { start, first } = await restorable(postgres, {
      env: { CHANNEL_ACCOUNTS: '2', TX_TIMEOUT_SECONDS: '10' },
    });
    const [early, late] = [first.others.account().publicKey(), Keypair.random().publicKey()];
    const agent = await first.agent({ allowedDestinations: [early, late] });
    const restored = await first.backUp();
    const payments = [early, early, late].map((destination, n) => ({ destination, amount: String(n + 1) }));
    const send = async ({ owner }) => [
      (await owner.post(`${agent.path}/batches`, { payments }, { 'idempotency-key': 'k', ...WAIT })).body,
      (await owner.post(`${agent.path}/batches`, { payments: [payments[0]], reference: 'bonus' }, WAIT)).body,
    ];
    const [batch] = await send(first);
    expect(batch.counts).toMatchObject({ confirmed: 2, failed: 1 });
    await fetch(`${first.ledgerUrl}/friendbot?addr=${late}`);
    expect((await first.owner.post(`/v1/batches/${batch.id}/retry`, {}, WAIT)).body.counts.confirmed).toBe(1);
    const balances = () => [early, late].map((address) => first.sandbox.balance(address));
    const paid = balances();
    await first.stop();

    const second = await start(restored);
    await noticed(second);
    await eventually(async () => (await second.command('doctor')).stdout.includes('All is reconciled'));
    await second.command('release');
    const again = await send(second);
    expect(again).toMatchObject([
      { status: 'done', counts: { confirmed: 3 } },
      { status: 'done', counts: { confirmed: 1 } },
    ]);
    expect(balances()).toEqual(paid);
    expect((await second.budget(agent)).data).toMatchObject([{ spent: '7.0000000', held: '0.0000000' }]);
  });

  test('Truthful: a row does not fail because a pack that the backup never knew failed', async () => {
    const { start, first } = await restorable(postgres);
    const [staying, leaving] = [first.others.account(), first.others.account()];
    const payees = [staying.publicKey(), leaving.publicKey()];
    const agent = await first.agent({ allowedDestinations: payees });
    await first.hold(true);
    const payments = payees.map((destination) => ({ destination, amount: '2' }));
    await first.owner.post(`${agent.path}/batches`, { payments });
    const restored = await backUpUnheld(first);
    const rowsAt = async ({ owner }) => (await owner.get(`${agent.path}/intents`)).body.data;
    let merged;
    first.proxy.intercept(async (request) => {
      if (request.kind === 'submit')
        await (merged ??= first.others.run(leaving, Operation.accountMerge({ destination: payees[0] })));
      // The pack lands and fails, and this database never hears of it.
      return request.kind === 'find' ? 'drop' : request.forward();
    });
    await first.hold(false);
    await eventually(() => first.sandbox.transactions().some(({ successful }) => !successful), 'the failure');
    await first.stop();

    const second = await start(restored);
    await noticed(second);
    await second.command('reconcile');
    const rows = await rowsAt(second);
    expect(rows.map(({ status, error }) => [status, error.code])).toEqual([
      ['dead_letter', 'restored'],
      ['dead_letter', 'restored'],
    ]);
  });

  test('Recorded: the fee of a failed pack that a server denied counts once, whoever finds it', async () => {
    const { start, first } = await restorable(postgres);
    const [staying, leaving] = [first.others.account(), first.others.account()];
    const payees = [staying.publicKey(), staying.publicKey(), leaving.publicKey()];
    const agent = await first.agent({ allowedDestinations: [payees[0], payees[2]] });
    await stopWatching(first, agent);
    const { sequence } = await (await fetch(`${first.ledgerUrl}/accounts/${agent.address}`)).json();
    let merged;
    first.proxy.intercept(async (request) => {
      if (request.kind === 'find') return Response.json({ type: 'not_found', status: 404 }, { status: 404 });
      if (request.kind === 'submit') {
        await (merged ??= first.others.run(leaving, Operation.accountMerge({ destination: payees[0] })));
        await first.hold(true);
      }
      const reply = await request.forward();
      if (!request.path.includes(agent.address) || !reply.ok) return reply;
      const json = await reply.json();
      if (request.kind === 'history') json._embedded.records = [];
      else json.sequence = sequence;
      return Response.json(json, { headers: { 'latest-ledger': reply.headers.get('latest-ledger') ?? '' } });
    });
    const payments = payees.map((destination, n) => ({ destination, amount: String(n + 1) }));
    const { body: batch } = await first.owner.post(`${agent.path}/batches`, { payments });
    const rowsAt = async ({ owner }) => (await owner.get(`${agent.path}/intents`)).body.data;
    await eventually(async () =>
      (await rowsAt(first)).every(({ error }) => error?.code.startsWith('envelope_')),
    );
    const restored = await backUpUnheld(first);
    await first.owner.post(`/v1/batches/${batch.id}/cancel`, {});
    await first.stop();

    const second = await start(restored);
    await noticed(second);
    await second.command('reconcile');
    await second.hold(false);
    await second.command('reconcile', 'resume');
    await eventually(async () => (await second.owner.get(`/v1/batches/${batch.id}`)).body.status === 'done');
    const rows = await rowsAt(second);
    expect(rows.map(({ status }) => status).toSorted()).toEqual(['confirmed', 'confirmed', 'failed']);
    const hashes = new Set(rows.map(({ txHash }) => txHash));
    const fees = second.sandbox
      .transactions()
      .reduce((sum, { hash, feeCharged }) => (hashes.has(hash) ? sum + feeCharged : sum), 0n);
    expect((await second.budget(agent)).fees.spent).toBe(formatAmount(fees));
  });
});
