import { Keypair, Operation, Transaction } from '@stellar/stellar-sdk/base';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { formatAmount } from '../../lib/core/amount.ts';
import { walletApprover } from '../support/approvers.ts';
import { buy, eventsOf, settle, settledStatement } from '../support/books.ts';
import { caller, eventually } from '../support/http.ts';
import { missingPostgres, query, startPostgres } from '../support/postgres.ts';
import { approve } from '../support/purser.ts';
import { backUpUnheld, noticed, restorable } from '../support/restorable.ts';
import { missingSoroban, soroban } from '../support/soroban.ts';
import { XLM } from '../support/stellar.ts';

const MEMO = { memo: { type: 'id', value: '42' } };
const queue = async (agent, amount, extra) => (await agent.submit(amount, extra)).body.id;
const decide = (who, id, decision, body) => who.post(`/v1/intents/${id}/${decision}`, body);

describe.skipIf(missingPostgres())('Once: restoring a backup', { timeout: 120_000 }, () => {
  let postgres;
  beforeAll(async () => {
    postgres = await startPostgres();
  });
  afterAll(() => postgres.stop());

  test.each(['horizon', 'rpc'])(
    'with no setting, it holds itself, pays nothing again, and the budget equals the ledger (%s)',
    async (ledger) => {
      const { start, first } = await restorable(postgres, { ledger, env: { CHANNEL_ACCOUNTS: '2' } });
      const agent = await first.agent();
      expect((await first.command('reconcile')).stderr).toContain('not held');
      await first.hold(true);
      const ids = [];
      for (let index = 0; index < 6; index++) ids.push(await queue(agent, '3', index % 2 ? MEMO : {}));
      const restored = await backUpUnheld(first);
      await first.hold(false);
      const paid = [];
      for (const id of ids) paid.push(await agent.reaches(id, 'confirmed'));
      await first.stop();

      const second = await start(restored);
      await noticed(second);
      expect((await second.command('doctor')).stdout).toContain('restored copy');
      // Nobody has run anything.
      for (const { id, txHash, fee } of paid)
        expect(await second.reaches(id, 'confirmed')).toMatchObject({ txHash, fee });
      expect((await second.command('reconcile', '--json')).json).toMatchObject([
        { settled: 6, unpaid: 0, parked: 0, forgotten: 0 },
      ]);
      expect((await second.command('doctor')).stdout).toContain('All is reconciled');
      await second.command('release');
      expect(await second.health()).toEqual({ status: 'ok' });
      paid.push(await second.pay(agent, '1'));

      expect(agent.received()).toBe(XLM(19));
      const hashes = new Set(paid.map(({ txHash }) => txHash));
      const fees = second.sandbox
        .transactions()
        .reduce((sum, { hash, feeCharged }) => (hashes.has(hash) ? sum + feeCharged : sum), 0n);
      expect(await second.budget(agent)).toMatchObject({
        data: [{ spent: '19.0000000', held: '0.0000000' }],
        fees: { spent: formatAmount(fees), held: '0.0000000' },
      });
      const { lines } = (await settledStatement(second, agent)).data[0];
      expect(lines.filter(({ kind }) => kind === 'payment')).toHaveLength(7);
      expect(await eventsOf(second, agent, 'agent.drift')).toEqual([]);
    },
  );

  test('a payment made after the backup is not made again for its key, its reference or its schedule', async () => {
    const { start, first } = await restorable(postgres);
    const agent = await first.agent();
    const sibling = await first.agent({ allowedDestinations: agent.policy.allowedDestinations });
    const intent = { type: 'payment', destination: 'alice', asset: 'XLM', amount: '11' };
    await first.owner.post(`${agent.path}/schedules`, { cron: '0 0 1 1 *', intent });
    await first.hold(true);
    await settledStatement(first, agent);
    await eventually(
      async () => (await query(first.database, `select beat from deployment`))[0].beat?.answers,
    );
    await query(first.database, `update schedules set next_run_at = date_trunc('second', now())`);
    const restored = await backUpUnheld(first);
    await first.hold(false);
    const key = { 'idempotency-key': 'order-7' };
    const byKey = await first.pay(agent, '7', MEMO, key);
    const byReference = await first.pay(agent, '5', { reference: 'INV-1' });
    await first.pay(agent, '2', { reference: 'INV-2' });
    await eventually(() => agent.received() === XLM(25));
    await first.stop();

    const second = await start(restored);
    await noticed(second);
    await second.command('reconcile');
    await second.hold(false);
    expect(await second.pay(agent, '7', MEMO, key)).toMatchObject({
      status: 'confirmed',
      txHash: byKey.txHash,
    });
    expect(await second.pay(agent, '5', { reference: 'INV-1' })).toMatchObject({
      txHash: byReference.txHash,
    });
    for (const who of [agent, sibling])
      expect(await second.pay(who, '3', { reference: 'INV-2' })).toMatchObject({
        error: { code: 'already_paid' },
      });
    const { lastIntentId } = await eventually(async () => {
      const [run] = (await second.owner.get(`${agent.path}/schedules`)).body.data;
      return run.lastIntentId && run;
    });
    await second.reaches(lastIntentId, 'confirmed');
    // The same again, with nothing to call it a repeat, is a new payment.
    expect((await second.pay(agent, '7', MEMO)).status).toBe('confirmed');
    expect(agent.received()).toBe(XLM(32));
    expect((await second.budget(agent)).data[0]).toMatchObject({ spent: '32.0000000', held: '0.0000000' });
  });

  test('an intent cancelled after the backup waits for a person, though nothing was signed since', async () => {
    const { start, first } = await restorable(postgres, { env: { SWEEP_SECONDS: '3600' } });
    const agent = await first.agent();
    await first.hold(true);
    const [cancelled, wanted] = [await queue(agent, '3'), await queue(agent, '4')];
    const restored = await backUpUnheld(first);
    await decide(first.owner, cancelled, 'cancel');
    await first.stop();
    // The new database's clock is behind the old one's.
    await query(restored, `update intents set created_at = created_at + interval '1 minute' where id = $1`, [
      cancelled,
    ]);

    // With no sweep to notice it, the signer does.
    const second = await start(restored);
    await second.services.work.send({ v: 1, kind: 'intent', intentId: cancelled });
    await noticed(second);
    expect((await second.command('reconcile', '--json')).json).toMatchObject([{ unpaid: 2, parked: 0 }]);
    await second.hold(false);
    expect((await second.pay(agent, '1')).status).toBe('confirmed');
    expect(await second.read(cancelled)).toMatchObject({
      status: 'dead_letter',
      error: { code: 'restored' },
    });
    await decide(second.owner, cancelled, 'cancel');
    await second.command('reconcile', 'resume');
    await second.reaches(wanted, 'confirmed');
    expect(agent.received()).toBe(XLM(5));
    const decisions = await eventsOf(second, agent, 'reconcile.decided');
    expect(decisions.map(({ details }) => details.decision).toSorted()).toEqual(['cancel', 'retry']);
  });

  test('a paid intent with a memo cannot be cancelled into reading "not paid", nor can its key’s revocation', async () => {
    const { start, first } = await restorable(postgres);
    const agent = await first.agent();
    const { apiKey, id: keyId } = (
      await first.owner.post('/v1/keys', { role: 'agent', subject: 'bot', agentIds: [agent.id] })
    ).body;
    const body = {
      type: 'payment',
      destination: 'alice',
      asset: 'XLM',
      amount: '5',
      reference: 'INV-9',
      ...MEMO,
    };
    const approved = (await agent.pay('60', MEMO)).body;
    await first.hold(true);
    const { id } = (await caller(first.url, apiKey).post(`${agent.path}/intents`, body)).body;
    const restored = await backUpUnheld(first);
    await first.hold(false);
    await approve(first.owner, approved);
    await eventually(() => agent.received() === XLM(65));
    await first.stop();

    const second = await start(restored);
    await noticed(second);
    expect((await decide(caller(second.url, apiKey), id, 'cancel')).body.code).toBe('unproven');
    expect((await second.owner.delete(`/v1/keys/${keyId}`)).status).toBeLessThan(300);
    for (const each of [id, approved.id]) await second.reaches(each, 'confirmed');
    await second.hold(false);
    expect((await second.owner.post(`${agent.path}/intents`, body)).body.code).toBe('duplicate_reference');
    expect(agent.received()).toBe(XLM(65));
  });

  test('a signed approval that was spent after the backup is asked for again', async () => {
    const ann = walletApprover();
    const env = { APPROVER_KEYS: `ann=${ann.pin}`, SIGNED_APPROVAL_FROM: 'XLM=80' };
    const { start, first } = await restorable(postgres, { env });
    const agent = await first.agent();
    async function sign({ owner }, { approvalId, intentHash }) {
      const { message } = (await owner.get(`/v1/approvals/${approvalId}`)).body;
      await owner.post(`/v1/approvals/${approvalId}/approve`, { intentHash, signature: ann.sign(message) });
    }
    const { body: intent } = await agent.pay('80');
    await first.hold(true);
    await sign(first, intent);
    const restored = await backUpUnheld(first);
    first.proxy.intercept((request) => (request.kind === 'submit' ? 'drop' : request.forward()));
    await first.hold(false);
    await agent.reaches(intent.id, 'submitted');
    await first.stop();

    const second = await start(restored);
    await second.reaches(intent.id, 'dead_letter');
    await second.hold(false);
    // It takes the sequence number on which the approval was spent.
    await second.pay(agent, '1');
    await decide(second.owner, intent.id, 'retry');
    expect((await second.reaches(intent.id, 'dead_letter')).error.code).toBe('unproven');
    await decide(second.owner, intent.id, 'retry');
    await sign(second, await second.reaches(intent.id, 'awaiting_approval'));
    await second.reaches(intent.id, 'confirmed');
    expect(agent.received()).toBe(XLM(81));
  });

  test('a wallet is not shown an envelope for what it paid after the backup', async () => {
    const { start, first } = await restorable(postgres, { env: { WALLET_TIMEOUT_SECONDS: '3' } });
    const wallet = first.others.account();
    const agent = await first.agent({}, { signer: 'wallet', stellarAddress: wallet.publicKey() });
    await settledStatement(first, agent);
    const restored = await first.backUp();
    const key = { 'idempotency-key': 'order-8' };
    const { id } = await first.pay(agent, '4', MEMO, key);
    const { envelopeXdr, networkPassphrase } = (await decide(first.owner, id, 'envelope')).body;
    const transaction = new Transaction(envelopeXdr, networkPassphrase);
    transaction.sign(wallet);
    await decide(first.owner, id, 'signature', { envelopeXdr: transaction.toXdr() });
    const { txHash } = await first.reaches(id, 'confirmed');
    await first.stop();

    const second = await start(restored);
    await noticed(second);
    await second.command('reconcile');
    await second.hold(false);
    const repeat = await second.pay(agent, '4', MEMO, key);
    expect((await decide(second.owner, repeat.id, 'envelope')).status).toBe(409);
    expect(await second.read(repeat.id)).toMatchObject({ status: 'confirmed', txHash });
    expect(agent.received()).toBe(XLM(4));
  });

  test('a move with nothing lost, or a lost memory alone, stops nothing, and the database left behind can pay no more', async () => {
    const { start, first, loseMemory } = await restorable(postgres);
    const agent = await first.agent();
    await first.pay(agent, '1');
    await first.hold(true);
    const id = await queue(agent, '2');
    await first.stop();

    const moved = await start(await backUpUnheld(first));
    await moved.reaches(id, 'confirmed');
    expect(await moved.health()).toEqual({ status: 'ok' });
    await moved.stop();
    await loseMemory();
    const forgetful = await start(moved.database);
    expect((await forgetful.pay(agent, '4')).status).toBe('confirmed');
    expect(await forgetful.health()).toEqual({ status: 'ok' });
    await forgetful.stop();

    await query(first.database, 'update deployment set held_since = null');
    const stale = await start(first.database);
    await noticed(stale);
    await stale.reaches(id, 'confirmed');
    expect(agent.received()).toBe(XLM(7));
  });

  test('with the signer’s memory lost too, it holds, and whatever is like a forgotten payment waits for a person', async () => {
    const { start, first, loseMemory } = await restorable(postgres);
    const agent = await first.agent();
    await first.hold(true);
    const [plain, twin, other] = [
      await queue(agent, '3'),
      await queue(agent, '5', MEMO),
      await queue(agent, '5', MEMO),
    ];
    await decide(first.owner, await queue(agent, '1'), 'cancel');
    const restored = await backUpUnheld(first);
    await decide(first.owner, other, 'cancel');
    await first.hold(false);
    const { txHash } = await agent.reaches(twin, 'confirmed');
    await agent.pay('7');
    await first.stop();
    await loseMemory();
    // The new memory has a token too, and knows nothing of what was paid.
    const forgetful = await start(first.database);
    await forgetful.pay(agent, '1');
    await forgetful.stop();

    const second = await start(restored);
    await noticed(second);
    const body = { type: 'payment', destination: 'alice', asset: 'XLM', amount: '7' };
    const repeat = (await second.owner.post(`${agent.path}/intents`, body)).body.id;
    expect((await second.command('reconcile')).stdout).toContain(`7.0000000 XLM to ${agent.payee}`);
    await second.hold(false);
    expect((await second.read(plain)).status).toBe('confirmed');
    for (const id of [twin, other, repeat])
      expect(await second.read(id)).toMatchObject({ status: 'dead_letter', error: { code: 'unproven' } });
    expect((await decide(caller(second.url, agent.api.key), twin, 'cancel')).body.code).toBe('unproven');
    expect((await second.command('reconcile', 'match', repeat, txHash)).code).toBe(1);
    expect((await second.command('reconcile', 'match', twin, txHash)).stdout).toContain('confirmed');
    expect((await second.command('reconcile', 'match', other, txHash)).code).toBe(1);
    expect((await second.budget(agent)).data[0].spent).toBe('16.0000000');
    expect(agent.received()).toBe(XLM(16));
  });

  test('an agent whose history cannot be read stays held alone', async () => {
    const { start, first } = await restorable(postgres);
    const [stuck, free] = [await first.agent(), await first.agent()];
    await first.owner.post('/v1/agents', {
      name: 'unfunded',
      signer: 'wallet',
      stellarAddress: Keypair.random().publicKey(),
    });
    await query(first.database, `update agents set standing = 'deactivated' where name = 'unfunded'`);
    const restored = await first.backUp();
    await stuck.pay('7');
    await first.stop();

    const second = await start(restored);
    second.proxy.intercept((request) =>
      request.path.includes(stuck.address) ? new Response(null, { status: 503 }) : request.forward(),
    );
    await noticed(second);
    await second.hold(false);
    const waiting = await second.pay(stuck, '1', {}, { prefer: 'wait=0' });
    expect((await second.pay(free, '2')).status).toBe('confirmed');
    expect((await second.read(waiting.id)).status).toBe('queued');
    second.proxy.intercept(null);
    await second.reaches(waiting.id, 'confirmed');
    expect((await second.budget(stuck)).data[0].spent).toBe('8.0000000');
    expect([stuck.received(), free.received()]).toEqual([XLM(8), XLM(2)]);
  });

  test('a payment that failed stays failed, and one hidden by a gap in the history waits for a person', async () => {
    const { start, first } = await restorable(postgres, { sandbox: { retentionLedgers: 3000 } });
    const [hidden, failing] = [await first.agent(), await first.agent()];
    await settledStatement(first, hidden);
    await first.hold(true);
    const lost = await queue(hidden, '4');
    const withGap = await first.backUp();
    await first.hold(false);
    const paid = await hidden.reaches(lost, 'confirmed');
    await first.hold(true);
    first.sandbox.skip(3100);

    // The payee merges its account between the simulation and the ledger.
    await settledStatement(first, failing);
    const doomed = await queue(failing, '4');
    const restored = await first.backUp();
    let merged;
    first.proxy.intercept(async (request) => {
      if (request.kind === 'submit')
        await (merged ??= first.others.run(
          failing.alice,
          Operation.accountMerge({ destination: hidden.payee }),
        ));
      return request.forward();
    });
    await first.hold(false);
    const { error, txHash } = await failing.reaches(doomed, 'failed');
    await first.stop();

    const newer = await start(restored);
    expect(await newer.reaches(doomed, 'failed')).toMatchObject({ error, txHash });
    await newer.stop();
    const older = await start(withGap);
    expect((await older.reaches(lost, 'dead_letter')).error).toMatchObject({
      code: 'unproven',
      message: expect.stringContaining('gap'),
    });
    expect((await older.budget(hidden)).data[0].spent).toMatch(/^4\.0000[01]00$/);
    expect((await decide(older.owner, lost, 'match', { txHash: paid.txHash })).body.status).toBe('confirmed');
    expect((await older.budget(hidden)).data[0]).toMatchObject({
      spent: expect.stringMatching(/^4\./),
      held: '0.0000000',
    });
  });

  test.skipIf(missingSoroban())('an x402 payment and a contract call are both proved', async () => {
    const { start, first } = await restorable(postgres, { ledger: 'rpc', sandbox: { closeMs: 150 } });
    const chain = soroban(first.ledgerUrl);
    const allowedContracts = [{ contractId: chain.xlm, functions: ['transfer'] }];
    const agent = await first.agent({ allowedTypes: ['x402', 'contract_call'], allowedContracts });
    const args = [agent.address, agent.payee].map((value) => ({ type: 'address', value }));
    const call = {
      type: 'contract_call',
      contractId: chain.xlm,
      function: 'transfer',
      args: [...args, { type: 'i128', value: '30000000' }],
    };
    await first.hold(true);
    const bought = (await buy(agent, chain, '20000000')).body.id;
    const called = (await agent.api.post(`${agent.path}/intents`, call)).body.id;
    const restored = await backUpUnheld(first);
    await first.hold(false);
    await settle(agent, chain, bought);
    const { txHash, fee } = await agent.reaches(called, 'confirmed');
    const received = agent.received();
    await first.stop();

    const second = await start(restored);
    // Past the life of any x402 entry.
    const hurry = setInterval(() => second.sandbox.skip(10), 400);
    const { json } = await second.command('reconcile', '--json').finally(() => clearInterval(hurry));
    expect(json).toMatchObject([{ settled: 2, parked: 0, forgotten: 0 }]);
    expect(await second.read(bought)).toMatchObject({ status: 'confirmed', fee: '0.0000000' });
    expect(await second.read(called)).toMatchObject({ status: 'confirmed', txHash });
    expect(await second.budget(agent)).toMatchObject({
      data: [{ spent: '5.0000000', held: '0.0000000' }],
      fees: { spent: fee },
    });
    await second.hold(false);
    expect(agent.received()).toBe(received);
  });
});
