import { Keypair, Networks, Transaction, TransactionBuilder } from '@stellar/stellar-sdk/base';
import { sql } from 'drizzle-orm';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { recordProof } from '../../lib/pipeline/gates/record.ts';
import { acceptAnswer } from '../../lib/pipeline/gates/signature.ts';
import { readSituation } from '../../lib/pipeline/intent-state.ts';
import { walletApprover } from '../support/approvers.ts';
import { eventually } from '../support/http.ts';
import { approve, startPurser, WAIT } from '../support/purser.ts';
import { XLM } from '../support/stellar.ts';

const [ann, ben] = [walletApprover(), walletApprover()];
let purser;

beforeAll(async () => {
  const env = {
    APPROVER_KEYS: `ann=${ann.pin},ben=${ben.pin}`,
    APPROVER_QUORUM: '2',
    SIGNED_APPROVAL_FROM: 'XLM=80',
    TX_TIMEOUT_SECONDS: '4',
    WALLET_TIMEOUT_SECONDS: '8',
    CHANNEL_ACCOUNTS: '2',
  };
  purser = await startPurser({ env, faults: true });
  await eventually(
    async () => (await purser.operator.get('/v1/lanes')).body.data.length === 2,
    'the channels',
  );
});
afterAll(() => purser.stop());

const readApproval = async ({ approvalId }) => (await purser.owner.get(`/v1/approvals/${approvalId}`)).body;

async function signAs(who, key, intent) {
  const signature = key.sign((await readApproval(intent)).message);
  return who.post(`/v1/approvals/${intent.approvalId}/approve`, { intentHash: intent.intentHash, signature });
}

describe.concurrent('pinned approvers', () => {
  test('Approved: they must sign, whatever the owner’s policy says', async () => {
    const agent = await purser.agent({ limits: { XLM: { approvalThreshold: '1000' } } });
    const carol = await agent.approver();
    const intent = (await agent.pay('80')).body;
    expect(await readApproval(intent)).toMatchObject({
      required: 2,
      signatureRequired: true,
      message: expect.stringContaining(`Pay: 80.0000000 XLM\nTo: ${agent.payee}`),
    });

    expect((await approve(purser.owner, intent)).body.code).toBe('signature_required');
    expect((await signAs(purser.owner, walletApprover(), intent)).body.code).toBe('signature_required');
    expect((await signAs(purser.owner, { sign: () => ann.sign('other') }, intent)).body.code).toBe(
      'invalid_signature',
    );
    expect((await signAs(purser.owner, ann, intent)).body).toMatchObject({
      status: 'pending',
      votes: [{ signedBy: ann.pin }],
    });
    expect((await signAs(carol, ann, intent)).body.code).toBe('already_voted');
    expect((await signAs(carol, ben, intent)).body.status).toBe('approved');
    await agent.reaches(intent.id, 'confirmed');
    expect(agent.received()).toBe(XLM(80));
  });

  test('Approved: an approval forged straight into Postgres yields no signature', async () => {
    const agent = await purser.agent();
    const intent = (await agent.pay('90')).body;
    const { message } = await readApproval(intent);
    const forged = (subject, { pin }) => ({
      subject,
      keyId: null,
      decision: 'approve',
      at: new Date().toISOString(),
      signature: { ...walletApprover().sign(message), publicKey: pin },
    });
    await purser.services.db.transaction(async (tx) => {
      const votes = JSON.stringify([forged('ann', ann), forged('ben', ben)]);
      await tx.execute(
        sql`update approvals set status = 'approved', votes = ${votes}::jsonb where id = ${intent.approvalId}`,
      );
      await tx.execute(sql`update intents set status = 'queued', due_at = now() where id = ${intent.id}`);
    });
    const after = await eventually(async () => {
      const now = await agent.read(intent.id);
      return now.status !== 'queued' && now;
    });
    expect(after).toMatchObject({ status: 'awaiting_approval', txHash: null });
    expect(after.approvalId).not.toBe(intent.approvalId);
    expect(agent.received()).toBe(0n);
  });

  test('an expired envelope is rebuilt on the same sequence number, though others want its lane', async () => {
    const agent = await purser.agent();
    const intent = (await agent.pay('85')).body;
    let lost = null;
    purser.proxy.intercept(({ kind, body, forward }) => {
      if (kind !== 'submit') return forward();
      const transaction = new Transaction(
        new URLSearchParams(body).get('tx'),
        purser.services.config.networkPassphrase,
      );
      const hash = Buffer.from(transaction.hash()).toString('hex');
      if (transaction.operations[0].amount === '85.0000000') lost ??= hash;
      return hash === lost ? 'drop' : forward();
    });
    await signAs(purser.owner, ann, intent);
    await signAs(await agent.approver(), ben, intent);
    await eventually(() => lost);
    let small = 0;
    const done = await eventually(async () => {
      const now = await agent.read(intent.id);
      if (['confirmed', 'failed'].includes(now.status)) return now;
      small += (await Promise.all([1, 2, 3, 4].map(() => agent.pay('0.01')))).length;
    });
    expect(done.status).toBe('confirmed');
    expect(done.txHash).not.toBe(lost);
    expect(agent.received()).toBe(XLM(85 + small / 100));
  });
});

describe.concurrent('a person’s wallet', () => {
  async function walletAgent(policy) {
    const keypair = purser.others.account();
    const agent = await purser.agent(policy, { signer: 'wallet', stellarAddress: keypair.publicKey() });
    const intent = (await agent.pay('5')).body;
    const path = `/v1/intents/${intent.id}`;
    const prepare = () =>
      eventually(async () =>
        purser.owner.post(`${path}/envelope`).then(({ status, body }) => status === 200 && body),
      );
    const handBack = (envelopeXdr) => purser.owner.post(`${path}/signature`, { envelopeXdr }, WAIT);
    return { keypair, agent, intent, path, prepare, handBack };
  }

  function signed({ envelopeXdr, networkPassphrase }, keypair) {
    const transaction = new Transaction(envelopeXdr, networkPassphrase);
    transaction.sign(keypair);
    return transaction.toXdr();
  }

  test('Checked: only the same bytes, validly signed, are taken', async () => {
    const { keypair, agent, intent, prepare, handBack } = await walletAgent();
    expect(intent).toMatchObject({ status: 'awaiting_signature', txHash: null, simulation: { ok: true } });
    expect((await agent.budget()).data[0].held).toBe('5.0000000');

    const envelope = await prepare();
    const built = new Transaction(envelope.envelopeXdr, envelope.networkPassphrase);
    expect(built.source).toBe(keypair.publicKey());
    const altered = TransactionBuilder.cloneFrom(built, { fee: '777' }).build().toXdr();
    const wrong = await Promise.all(
      [
        envelope.envelopeXdr,
        signed(envelope, Keypair.random()),
        signed({ ...envelope, networkPassphrase: Networks.TESTNET }, keypair),
        signed({ ...envelope, envelopeXdr: altered }, keypair),
        'AAAA',
      ].map(async (xdr) => (await handBack(xdr)).body.code),
    );
    expect(wrong).toEqual([
      'invalid_signature',
      'invalid_signature',
      'invalid_signature',
      'envelope_mismatch',
      'envelope_malformed',
    ]);
    expect((await handBack(signed(envelope, keypair))).body).toMatchObject({
      status: 'confirmed',
      txHash: envelope.txHash,
    });
    expect(agent.received()).toBe(XLM(5));
  });

  test('Truthful: a wallet that follows the SEP-7 link and submits by itself is seen on the ledger', async () => {
    const { keypair, agent, intent, prepare } = await walletAgent();
    const link = new URL((await prepare()).sep7).searchParams;
    const tx = signed(
      { envelopeXdr: link.get('xdr'), networkPassphrase: link.get('network_passphrase') },
      keypair,
    );
    await fetch(`${purser.ledgerUrl}/transactions`, { method: 'POST', body: new URLSearchParams({ tx }) });
    await agent.reaches(intent.id, 'confirmed');
    expect((await agent.budget()).data[0]).toMatchObject({ spent: '5.0000000', held: '0.0000000' });
  });

  test('an envelope that nobody signs cannot be cancelled until it is proved dead, and then waits again', async () => {
    const { keypair, agent, intent, path, prepare, handBack } = await walletAgent();
    const first = await prepare();
    expect((await purser.owner.post(`${path}/cancel`)).status).toBe(409);
    await agent.reaches(intent.id, 'awaiting_signature');
    const second = await prepare();
    expect((await handBack(signed(first, keypair))).body.code).toBe('envelope_mismatch');
    expect((await handBack(signed(second, keypair))).body.status).toBe('confirmed');
    expect(agent.received()).toBe(XLM(5));
  });

  test('a signature that commits together with the proof of its envelope’s expiry is not sent', async () => {
    const { keypair, intent, prepare } = await walletAgent();
    const { txHash } = await prepare();
    const { services } = purser;
    const situation = await readSituation(services.db.sql, intent.id);
    const signature = Buffer.from(keypair.sign(Buffer.from(txHash, 'hex'))).toString('base64');
    const answer = { kind: 'signed', txHash, signatures: [{ publicKey: keypair.publicKey(), signature }] };
    // No door can put two steps into one transaction, in this order.
    const toSend = acceptAnswer(services, situation, answer);
    await new Promise((resolve) => process.nextTick(resolve));
    await recordProof(services, situation.attempt, { outcome: 'expired' });
    expect(await toSend).toBeNull();
    const { attempt } = await readSituation(services.db.sql, intent.id);
    expect(attempt).toMatchObject({ outcome: 'expired', signedXdr: expect.any(String) });
  });

  test('an intent that nobody comes to sign expires and frees its hold', async () => {
    const { agent, intent } = await walletAgent({ approvals: { expiresAfterSeconds: 1 } });
    expect((await agent.reaches(intent.id, 'expired')).error.code).toBe('signature_expired');
    expect((await agent.budget()).data[0].held).toBe('0.0000000');
  });

  test('Stoppable: a paused agent gets no envelope, and the policy runs again when the person is ready', async () => {
    const { agent, intent, path } = await walletAgent();
    await purser.owner.patch(agent.path, { status: 'paused' });
    expect((await purser.owner.post(`${path}/envelope`)).body.code).toBe('stopped');
    await purser.owner.patch(agent.path, { status: 'active' });
    await agent.setPolicy({ allowedDestinations: [] });
    expect((await purser.owner.post(`${path}/envelope`)).status).toBe(409);
    expect((await agent.read(intent.id)).decision.rule).toBe('destination');
  });

  test('an address belongs to one agent, and only a wallet or a device brings its own', async () => {
    const { address: stellarAddress } = await purser.agent();
    const create = async (fields) => (await purser.owner.post('/v1/agents', { name: 'x', ...fields })).status;
    expect(await create({ signer: 'hardware', stellarAddress })).toBe(409);
    expect(await create({ signer: 'wallet' })).toBe(400);
    expect(await create({ stellarAddress: Keypair.random().publicKey() })).toBe(400);
  });
});

test('a policy’s quorum beyond the pinned people is made up by other approvers', async () => {
  const agent = await purser.agent({ approvals: { required: 3 } });
  const intent = (await agent.pay('80')).body;
  await signAs(purser.owner, ann, intent);
  await signAs(await agent.approver('carol'), ben, intent);
  expect((await approve(await agent.approver('dan'), intent)).body.status).toBe('approved');
  await agent.reaches(intent.id, 'confirmed');
});
