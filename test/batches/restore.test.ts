import { Keypair, Operation } from '@stellar/stellar-sdk/base';
import { expect, onTestFinished, test } from 'vitest';
import { eventually } from '../support/http.ts';
import { missingPostgres, startPostgres } from '../support/postgres.ts';
import { WAIT } from '../support/purser.ts';
import { backUpUnheld, noticed, restorable } from '../support/restorable.ts';

test.skipIf(missingPostgres())(
  'Once: a batch sent again to a database that never knew it, or its retry, pays nobody twice',
  { timeout: 180_000 },
  async () => {
    const postgres = await startPostgres();
    onTestFinished(() => postgres.stop());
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
  },
);

test.skipIf(missingPostgres())(
  'Truthful: a row does not fail because a pack that the backup never knew failed',
  { timeout: 120_000 },
  async () => {
    const postgres = await startPostgres();
    onTestFinished(() => postgres.stop());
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
  },
);
