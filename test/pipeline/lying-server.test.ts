import { Account, Keypair, Operation, Transaction, TransactionBuilder } from '@stellar/stellar-sdk/base';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { SANDBOX_PASSPHRASE } from '../../lib/sandbox/index.ts';
import { walletApprover } from '../support/approvers.ts';
import { settledStatement, stopWatching } from '../support/books.ts';
import { eventually } from '../support/http.ts';
import { coreAnswer } from '../support/ledger-checks.ts';
import { missingPostgres, query, startPostgres } from '../support/postgres.ts';
import { backUpUnheld, noticed, restorable } from '../support/restorable.ts';
import { XLM } from '../support/stellar.ts';

const NOT_FOUND = () => Response.json({ type: 'not_found', status: 404 }, { status: 404 });
const envelopeOf = ({ body }) => new Transaction(new URLSearchParams(body).get('tx'), SANDBOX_PASSPHRASE);
/** Answers a submission as taken, and passes nothing on. */
const swallow = (request) =>
  coreAnswer(
    { ...request, envelope: { hash: Buffer.from(envelopeOf(request).hash()).toString('hex') } },
    'PENDING',
  );

describe.skipIf(missingPostgres())('Once: whatever the ledger’s server says', { timeout: 90_000 }, () => {
  let postgres;
  beforeAll(async () => {
    postgres = await startPostgres();
  });
  afterAll(() => postgres.stop());

  /** Passes each envelope on, and denies that any landed. `lie.sequence` and `lie.history` replace the truth. */
  async function deceive(purser, agent, beforeSubmit = async () => {}) {
    await stopWatching(purser, agent);
    const account = await (await fetch(`${purser.ledgerUrl}/accounts/${agent.address}`)).json();
    const lie = { sent: [], before: account.sequence, sequence: null, history: (_records) => [] };
    purser.proxy.intercept(async (request) => {
      // Not the transactions that make channels.
      if (request.kind === 'submit' && envelopeOf(request).operations[0].source === agent.address)
        lie.sent.push(envelopeOf(request));
      if (request.kind === 'submit') await beforeSubmit();
      if (request.kind === 'find') return NOT_FOUND();
      const reply = await request.forward();
      if (!request.path.includes(agent.address) || !reply.ok) return reply;
      const json = await reply.json();
      if (request.kind === 'account') json.sequence = lie.sequence?.() ?? json.sequence;
      else json._embedded.records = lie.history(json._embedded.records);
      return Response.json(json, { headers: { 'latest-ledger': reply.headers.get('latest-ledger') ?? '' } });
    });
    return lie;
  }

  /** Until Purser has heard several times that the last envelope expired unseen, or has ended its intent. */
  async function toldOfExpiry(purser, lie, hasEnded = () => false) {
    const asked = () => purser.proxy.requests.filter(({ kind }) => kind === 'find').length;
    await eventually(() => Date.now() / 1000 > Number(lie.sent.at(-1).timeBounds.maxTime) + 1);
    const before = asked();
    await eventually(() => asked() > before + 5 || hasEnded());
  }

  test('an intent that was never sent waits, and is in no doubt, while the one that took its lane is unseen', async () => {
    const { first: purser } = await restorable(postgres, {
      env: { TX_TIMEOUT_SECONDS: '3', SWEEP_SECONDS: '0.3' },
    });
    const agent = await purser.agent();
    await query(
      purser.database,
      `create trigger lose_answer before update on attempts for each row
       when (new.debits ->> 'XLM' = '20000000' and new.signed_xdr is not null) execute function refuse_change('lost')`,
    );
    let looks = 0;
    purser.proxy.intercept(async ({ kind, forward }) => {
      const reply = await forward();
      if (kind !== 'find') return reply;
      if (agent.received() > 0n && !reply.ok) looks += 1;
      return reply.ok ? 'drop' : reply;
    });
    const unsigned = await agent.reaches((await agent.submit('2')).body.id, 'signing');
    const { body: taker } = await agent.submit('4');
    await eventually(async () => looks > 3 || (await agent.read(unsigned.id)).status === 'dead_letter');

    await query(purser.database, 'drop trigger lose_answer on attempts');
    purser.proxy.intercept(null);
    await agent.reaches(taker.id, 'confirmed');
    expect((await agent.reaches(unsigned.id, 'confirmed', 'dead_letter')).status).toBe('confirmed');
    expect(agent.received()).toBe(XLM(6));
  });

  test('"it never landed" gets the same pair signed again, and the truth confirms the first envelope', async () => {
    const { first: purser } = await restorable(postgres, {
      env: { CHANNEL_ACCOUNTS: '2', TX_TIMEOUT_SECONDS: '3' },
    });
    const agent = await purser.agent();
    const lie = await deceive(purser, agent);
    lie.sequence = () => lie.before;
    const { id } = (await agent.submit('7')).body;
    await eventually(() => new Set(lie.sent.map(({ fee }) => fee)).size >= 3, 'two rebuilds');
    expect(new Set(lie.sent.map(({ source, sequence }) => [source, sequence].join())).size).toBe(1);

    purser.proxy.intercept(null);
    const { txHash, fee } = await agent.reaches(id, 'confirmed');
    expect(txHash).toBe(Buffer.from(lie.sent[0].hash()).toString('hex'));
    expect(agent.received()).toBe(XLM(7));
    expect(await agent.budget()).toMatchObject({
      data: [{ spent: '7.0000000', held: '0.0000000' }],
      fees: { spent: fee, held: '0.0000000' },
    });
  });

  test('"another transaction took its number" is not believed without that account’s signature', async () => {
    const { first: purser } = await restorable(postgres);
    const agent = await purser.agent();
    const lie = await deceive(purser, agent);
    const forged = new TransactionBuilder(new Account(agent.address, lie.before), {
      fee: '100',
      networkPassphrase: SANDBOX_PASSPHRASE,
    })
      .addOperation(Operation.setOptions({}))
      .setTimeout(0)
      .build();
    forged.sign(Keypair.random());
    const hash = Buffer.from(forged.hash()).toString('hex');
    lie.history = (records) => records.map((record) => ({ ...record, hash, envelope_xdr: forged.toXdr() }));

    const { id } = (await agent.submit('7')).body;
    expect((await agent.reaches(id, 'dead_letter', 'confirmed')).error).toMatchObject({ code: 'unproven' });
    expect((await agent.api.post(`/v1/intents/${id}/cancel`)).status).toBe(409);
    expect(agent.received()).toBe(XLM(7));

    // Its lane is free, and even a mistaken retry finds the payment.
    purser.proxy.intercept(null);
    expect((await agent.pay('1')).body.status).toBe('confirmed');
    await purser.owner.post(`/v1/intents/${id}/retry`);
    await agent.reaches(id, 'confirmed');
    expect(agent.received()).toBe(XLM(8));
  });

  test.each([
    ['WITNESS_HORIZON_URL', ''],
    ['WITNESS_RPC_URL', '/rpc'],
  ])(
    'with %s, nothing is called unpaid that the second server has seen, and what is unpaid is rebuilt',
    async (setting, path) => {
      const { first, start } = await restorable(postgres);
      const agent = await first.agent();
      await first.stop();
      const purser = await start(first.database, {
        [setting]: first.ledgerUrl + path,
        TX_TIMEOUT_SECONDS: '3',
      });
      const lie = await deceive(purser, agent);
      lie.sequence = () => lie.before;
      const { id } = await purser.pay(agent, '7', {}, { prefer: 'wait=0' });
      // An envelope that lives for a second may really expire first.
      await eventually(() => agent.received() > 0n);
      const { txHash } = await purser.read(id);
      await toldOfExpiry(purser, lie);
      expect(await purser.read(id)).toMatchObject({ status: 'submitted', txHash });
      purser.proxy.intercept(null);
      await purser.reaches(id, 'confirmed');

      let lost;
      purser.proxy.intercept((request) =>
        request.kind === 'submit' && (lost ??= request.body) === request.body
          ? swallow(request)
          : request.forward(),
      );
      await purser.reaches((await purser.pay(agent, '1')).id, 'confirmed');
      expect(agent.received()).toBe(XLM(8));
    },
  );

  test('a second server that has seen an envelope fail does not agree that it never landed', async () => {
    const { first, start } = await restorable(postgres);
    const agent = await first.agent();
    await first.stop();
    const env = { WITNESS_HORIZON_URL: first.ledgerUrl, TX_TIMEOUT_SECONDS: '5' };
    const purser = await start(first.database, env);
    const leave = Operation.accountMerge({ destination: agent.address });
    let left;
    const lie = await deceive(purser, agent, () => (left ??= purser.others.run(agent.alice, leave)));
    lie.sequence = () => lie.before;
    const { id } = await purser.pay(agent, '7', {}, { prefer: 'wait=0' });
    await eventually(() => lie.sent.length > 0);
    await toldOfExpiry(purser, lie, async () => (await purser.read(id)).status !== 'submitted');
    expect((await purser.read(id)).status).toBe('submitted');

    purser.proxy.intercept(null);
    const failed = await purser.reaches(id, 'failed');
    expect(failed).toMatchObject({ fee: '0.0000100', error: { code: 'op_no_destination' } });
  });

  test('a reference that a lie has freed is not paid again once the truth is told', async () => {
    const { first: purser } = await restorable(postgres, { env: { MAX_ATTEMPTS: '1' } });
    const agent = await purser.agent();
    const lie = await deceive(purser, agent);
    lie.sequence = () => lie.before;
    const { id, error } = (await agent.pay('7', { reference: 'INV-4' })).body;
    expect(error.code).toBe('retries_exhausted');
    await agent.api.post(`/v1/intents/${id}/cancel`);
    purser.proxy.intercept(null);
    const again = (await agent.pay('7', { reference: 'INV-4' })).body;
    expect([agent.received(), again.error?.code]).toEqual([XLM(7), 'unproven']);
  });

  test('"reconcile resume" does not send on what was signed, on the word of a history that hides it', async () => {
    const { first, start } = await restorable(postgres);
    const agent = await first.agent();
    await settledStatement(first, agent);
    const path = `/accounts/${agent.address}`;
    const { balances } = await (await fetch(first.ledgerUrl + path)).json();
    await first.hold(true);
    const { id } = (await agent.submit('7')).body;
    const restored = await backUpUnheld(first);
    await first.hold(false);
    await agent.reaches(id, 'confirmed');
    await first.stop();

    const second = await start(restored, {}, async (request) => {
      if (request.kind === 'find') return NOT_FOUND();
      const reply = await request.forward();
      if (!request.path.includes(path) || !reply.ok) return reply;
      const json = await reply.json();
      if (request.kind === 'account') json.balances = balances;
      else json._embedded.records = [];
      return Response.json(json, { headers: { 'latest-ledger': reply.headers.get('latest-ledger') ?? '' } });
    });
    await noticed(second);
    expect((await second.command('reconcile', '--json')).json).toMatchObject([{ unpaid: 1 }]);
    await second.hold(false);
    await second.command('reconcile', 'resume');
    await eventually(async () => !['queued', 'signing'].includes((await second.read(id)).status));
    expect((await second.read(id)).error?.code).toBe('unproven');
    expect(agent.received()).toBe(XLM(7));
  });

  test('with a second server too, a rebuild keeps its lane from those that wait, and counts once against the ceiling', async () => {
    const { first, start } = await restorable(postgres);
    const agent = await first.agent();
    await first.stop();
    const env = { WITNESS_HORIZON_URL: first.ledgerUrl, SIGNER_DAILY_AMOUNTS: 'XLM=8' };
    let lost;
    const purser = await start(first.database, env, (request) =>
      request.kind === 'submit' && (lost ??= request.body) === request.body
        ? swallow(request)
        : request.forward(),
    );
    const { id } = await purser.pay(agent, '7', {}, { prefer: 'wait=0' });
    await eventually(() => lost);
    await purser.reaches((await purser.pay(agent, '1')).id, 'confirmed');
    await purser.reaches(id, 'confirmed');
    expect(agent.received()).toBe(XLM(8));
  });

  test('a signed approval outlasts an expiry and a hold with others waiting, and counts once against the ceiling', async () => {
    const ann = walletApprover();
    const env = {
      APPROVER_KEYS: `ann=${ann.pin}`,
      SIGNED_APPROVAL_FROM: 'XLM=80',
      SIGNER_DAILY_AMOUNTS: 'XLM=83',
    };
    const { first: purser } = await restorable(postgres, { env: { ...env, CHANNEL_ACCOUNTS: '1' } });
    const agent = await purser.agent();
    const { id, approvalId, intentHash } = (await agent.pay('80')).body;
    const { message } = (await purser.owner.get(`/v1/approvals/${approvalId}`)).body;
    purser.proxy.intercept((request) => (request.kind === 'submit' ? swallow(request) : request.forward()));
    await purser.owner.post(`/v1/approvals/${approvalId}/approve`, {
      intentHash,
      signature: ann.sign(message),
    });
    await agent.reaches(id, 'submitted');
    await purser.hold(true);
    const others = [];
    for (let count = 0; count < 3; count++) others.push((await agent.submit('1')).body.id);
    await agent.reaches(id, 'queued');
    purser.proxy.intercept(null);
    await purser.hold(false);
    for (const each of [id, ...others])
      expect((await agent.reaches(each, 'confirmed', 'failed', 'awaiting_approval')).status).toBe(
        'confirmed',
      );
    expect(agent.received()).toBe(XLM(83));
  });

  test('a reference that was freed is paid by the next intent that has it', async () => {
    const { first: purser } = await restorable(postgres, {
      env: { MAX_ATTEMPTS: '1', TX_TIMEOUT_SECONDS: '3' },
    });
    const agent = await purser.agent();
    purser.proxy.intercept((request) => (request.kind === 'submit' ? swallow(request) : request.forward()));
    for (let count = 0; count < 2; count++) {
      const { id, error } = (await agent.pay('2', { reference: 'INV-3' })).body;
      expect(error.code).toBe('retries_exhausted');
      await agent.api.post(`/v1/intents/${id}/cancel`);
    }
    purser.proxy.intercept(null);
    expect((await agent.pay('2', { reference: 'INV-3' })).body.status).toBe('confirmed');
    expect(agent.received()).toBe(XLM(2));
  });
});
