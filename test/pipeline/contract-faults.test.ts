import { Keypair, Networks, SorobanDataBuilder } from '@stellar/stellar-sdk/base';
import { decodePaymentSignatureHeader } from '@x402/core/http';
import { sql } from 'drizzle-orm';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { createWorker } from '../../lib/hosts/worker.ts';
import { sourceEntry } from '../../lib/kinds/xdr/authorisation.ts';
import { walletApprover } from '../support/approvers.ts';
import { eventually } from '../support/http.ts';
import { approve, startPurser, WAIT } from '../support/purser.ts';
import { missingSoroban, soroban } from '../support/soroban.ts';
import { XLM } from '../support/stellar.ts';
import { facilitatorOn, paymentRequired, termsOf } from '../support/x402.ts';

// What a real RPC server does and the sandbox does not, and what only a deployment's settings bring about.

const address = (value) => ({ type: 'address', value });

describe.skipIf(missingSoroban())('contract calls and x402', () => {
  const ann = walletApprover();
  let purser;
  let chain;
  let refuser;

  beforeAll(async () => {
    purser = await startPurser({
      ledger: 'rpc',
      faults: true,
      closeMs: 300,
      sandboxOptions: { passphrase: Networks.TESTNET },
      env: {
        STELLAR_NETWORK: 'testnet',
        POLL_SECONDS: '600',
        APPROVER_KEYS: `ann=${ann.pin}`,
        SIGNED_APPROVAL_FROM: 'XLM=30',
      },
    });
    chain = soroban(purser.ledgerUrl, Networks.TESTNET);
  });
  afterEach(() => purser.proxy.intercept(null));
  afterAll(() => purser.stop());

  async function spender() {
    const agent = await purser.agent({
      allowedTypes: ['contract_call', 'x402'],
      allowedContracts: [{ contractId: chain.xlm, functions: ['transfer'] }],
    });
    const send = (intent, headers = WAIT) => agent.api.post(`${agent.path}/intents`, intent, headers);
    const terms = (xlm) => termsOf(chain.xlm, agent.payee, XLM(xlm));
    const args = (xlm) => [
      address(agent.address),
      address(agent.payee),
      { type: 'i128', value: `${XLM(xlm)}` },
    ];
    return {
      ...agent,
      transfer: (xlm, headers) =>
        send(
          { type: 'contract_call', contractId: chain.xlm, function: 'transfer', args: args(xlm) },
          headers,
        ),
      buy: (xlm, headers) => send({ type: 'x402', paymentRequired: paymentRequired(terms(xlm)) }, headers),
      settle: ({ paymentHeader }, xlm) =>
        facilitatorOn(purser.ledgerUrl, purser.others.account()).settle(
          decodePaymentSignatureHeader(paymentHeader),
          terms(xlm),
        ),
    };
  }

  /** `change` gives the result to send in place of the true one, or nothing to leave it. */
  const rewrite = (method, change) =>
    purser.proxy.intercept(async ({ body, forward }) => {
      if (!body.includes(`"${method}"`)) return forward();
      const reply = await (await forward()).json();
      return Response.json({ ...reply, result: change(reply.result, body) ?? reply.result });
    });
  const busy = ({ latestLedger }) => ({ latestLedger, error: 'preflight queue full' });

  test('a call bids in Soroban’s own fee market', async () => {
    const agent = await spender();
    rewrite('getFeeStats', (stats) => ({ ...stats, sorobanInclusionFee: { p90: '40000' } }));
    const { body } = await agent.transfer(1);
    const { tx } = (await chain.server.getTransaction(body.txHash)).envelopeXdr.v1;
    expect(BigInt(tx.fee) - tx.ext.sorobanData.resourceFee).toBe(80_000n);
  });

  test('Truthful: a server too busy to simulate fails nothing, before or after signing', async () => {
    const agent = await spender();
    rewrite('simulateTransaction', busy);
    expect((await agent.transfer(1)).body).toMatchObject({ status: 503, code: 'ledger_unavailable' });

    const refused = new Set();
    rewrite('simulateTransaction', (result, body) => {
      const mode = JSON.parse(body).params.authMode;
      return refused.has(mode) ? result : refused.add(mode) && busy(result);
    });
    expect((await agent.buy(1)).body.status).toBe('submitted');
    expect(refused.size).toBe(2);
  });

  test.each([
    ['a NUL', () => ['\0']],
    ['a key', () => [Keypair.random().secret()]],
    ['too many bytes', () => Array(4).fill('€'.repeat(4000))],
  ])('a tree with %s in it is refused, not recorded', async (_, texts) => {
    const agent = await (refuser ??= spender());
    const args = texts().map((value) => ({ type: 'string', value }));
    const auth = [sourceEntry({ contractId: chain.xlm, function: 'note', args, calls: [] }).toXdr('base64')];
    rewrite('simulateTransaction', (result) => ({ ...result, results: [{ ...result.results[0], auth }] }));
    expect((await agent.transfer(1)).body).toMatchObject({ status: 422, code: 'unsupported_authorisation' });
  });

  test('Bounded: a resource fee above the deployment’s highest is not signed', async () => {
    const agent = await (refuser ??= spender());
    const transactionData = new SorobanDataBuilder().setResourceFee(20_000_001).build().toXdr('base64');
    rewrite('simulateTransaction', (result) => ({ ...result, transactionData }));
    expect((await agent.transfer(1)).body).toMatchObject({
      txHash: null,
      error: { code: 'resource_fee_too_high' },
    });
  });

  test('Once: a repeat gets its intent even if the call can no longer be simulated', async () => {
    const agent = await spender();
    const headers = { ...WAIT, 'idempotency-key': 'again' };
    const { body } = await agent.transfer(1, headers);
    rewrite('simulateTransaction', () => ({}));
    expect((await agent.transfer(1, headers)).body).toMatchObject({ id: body.id, status: 'confirmed' });
  });

  test('Truthful: a nonce said to be used in a ledger that is yet to close is no proof', async () => {
    const agent = await spender();
    const { body } = await agent.buy(1);
    let lies = 0;
    rewrite('getLedgerEntries', (result) => {
      const nonces = result.entries?.filter(({ liveUntilLedgerSeq }) => liveUntilLedgerSeq) ?? [];
      for (const entry of nonces) entry.lastModifiedLedgerSeq = 2_000_000_000;
      lies += nonces.length;
    });
    await agent.settle(body, 1);
    await eventually(async () => lies > 1 || (await agent.read(body.id)).ledger, 'two false answers');
    purser.proxy.intercept(null);
    const { ledger } = await agent.reaches(body.id, 'confirmed');
    expect(ledger).toBeLessThanOrEqual((await chain.server.getLatestLedger()).sequence);
  });

  test('a header that waits for its seller keeps no worker waiting', async () => {
    const agent = await spender();
    const { id } = (await agent.buy(1)).body;
    await purser.services.db.sql.execute(sql`update intents set busy_until = null where id = ${id}`);
    await createWorker({ ...purser.services, sign: null }).work({ v: 1, kind: 'intent', intentId: id });
    expect((await agent.read(id)).status).toBe('submitted');
  });

  test('an expired entry whose outcome cannot be proved does not keep the account from closing', async () => {
    const agent = await spender();
    const { id } = (await agent.buy(1)).body;
    const { rows } = await purser.services.db.sql.execute(
      sql`select nonce::text from attempts where intent_ids[1] = ${id}`,
    );
    const nonce = Buffer.from(BigInt(rows[0].nonce).toString(16).padStart(16, '0'), 'hex');
    const asksNonce = (body) =>
      JSON.parse(body).params?.keys?.some((key) => atob(key).includes(nonce.toString('latin1')));
    purser.proxy.intercept(({ body, forward }) => (asksNonce(body) ? 'drop' : forward()));
    purser.sandbox.skip(60);
    await purser.owner.patch(agent.path, { status: 'deactivated' });
    expect((await purser.owner.post(`${agent.path}/close`, undefined, WAIT)).body.status).toBe('confirmed');
    expect((await agent.read(id)).status).toBe('submitted');
  });

  test.each([
    ['transfer', 'confirmed', 'Authorise: transfer 30.0000000 XLM'],
    ['buy', 'submitted', 'Pay: 30.0000000 XLM'],
  ])(
    'Approved: from the pinned amount, a %s needs a pinned key, whatever the policy says',
    async (how, end, line) => {
      const agent = await spender();
      const { body } = await agent[how](30);
      expect((await approve(purser.owner, body)).body.code).toBe('signature_required');
      const path = `/v1/approvals/${body.approvalId}`;
      const { message } = (await purser.owner.get(path)).body;
      expect(message).toContain(line);
      await purser.owner.post(`${path}/approve`, {
        intentHash: body.intentHash,
        signature: ann.sign(message),
      });
      const signed = await agent.reaches(body.id, end, 'failed');
      if (how === 'buy') await agent.settle(signed, 30);
      expect(agent.received()).toBe(XLM(30));
    },
  );

  // Last, as it leaves the pipeline held.
  test('an agent has a hundred x402 payments unsettled at most', async () => {
    const [agent, other] = [await spender(), await spender()];
    await purser.operator.put('/v1/hold', { engaged: true });
    const { id } = (await agent.buy(0.01, {})).body;
    await purser.services.db.sql.execute(sql`
      insert into intents (id, agent_id, intent, intent_hash, status, decision, submitted_by, created_at, updated_at)
      select id || '_' || n, agent_id, intent, intent_hash, status, decision, submitted_by, now(), now()
      from intents, generate_series(1, 98) as n where id = ${id}`);
    expect((await agent.buy(0.01, {})).status).toBe(202);
    expect((await agent.buy(0.01, {})).body).toMatchObject({ status: 429, code: 'too_many_unsettled' });
    expect([(await agent.transfer(1, {})).status, (await other.buy(1, {})).status]).toEqual([202, 202]);

    await agent.api.post(`/v1/intents/${id}/cancel`);
    expect((await agent.buy(0.01, {})).status).toBe(202);
  });
});
