import { Keypair } from '@stellar/stellar-sdk/base';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { commandsFor } from '../cli/terminal.ts';
import { takeClock } from '../support/clock.ts';
import { startFaultProxy } from '../support/fault-proxy.ts';
import { connectMcp } from '../support/mcp.ts';
import { approve, startPurser, WAIT } from '../support/purser.ts';
import { XLM } from '../support/stellar.ts';

const pinned = Keypair.random();
let purser;
beforeAll(async () => {
  purser = await startPurser({
    env: { APPROVER_KEYS: `carol=${pinned.publicKey()}`, SIGNED_APPROVAL_FROM: 'XLM=20' },
  });
});
afterAll(() => purser.stop());

const rows = (...amounts) => amounts.map((amount) => ({ destination: 'alice', amount }));

test('Approved: a total above the pinned amount needs a signature, which the command gives only for what it showed', async () => {
  const agent = await purser.agent();
  const carol = await agent.approver();
  const { body: batch } = await agent.api.post(`${agent.path}/batches`, { payments: rows('8', '9', '7') });
  const refused = await approve(carol, { approvalId: batch.approvalId, intentHash: batch.hash });
  expect(refused.body.code).toBe('signature_required');

  const proxy = await startFaultProxy(purser.url);
  onTestFinished(() => proxy.stop());
  const run = commandsFor(proxy.url)(carol, { env: { PURSER_APPROVER_SECRET_KEY: pinned.secret() } });
  expect((await run('approvals', 'list')).stdout).toContain('3 payments, 24.0000000 XLM in all');
  proxy.intercept(async ({ path, forward }) => {
    const reply = await forward();
    if (!path.endsWith(batch.approvalId)) return reply;
    const approval = await reply.json();
    return Response.json({ ...approval, batch: { ...approval.batch, totals: { XLM: '1.0000000' } } });
  });
  expect((await run('approvals', 'approve', batch.approvalId, '--sign', '--yes')).stderr).toContain(
    'Nothing was signed',
  );
  proxy.intercept(null);
  const signed = await run('approvals', 'approve', batch.approvalId, '--sign', '--yes');
  expect(signed.code, signed.stderr).toBe(0);
  expect(signed.stderr).toContain('An earlier row pays this payee');
  expect((await carol.get(`/v1/batches/${batch.id}`, WAIT)).body.counts.confirmed).toBe(3);
  expect(agent.received()).toBe(XLM(24));
});

test('Once: a model that repeats pay_batch pays once, and once more only by naming that batch', async () => {
  const agent = await purser.agent();
  const client = await connectMcp(purser, agent);
  const call = async (name, more) =>
    (await client.callTool({ name, arguments: { payments: rows('1', '2'), ...more } })).structuredContent;
  expect(await call('check_batch')).toMatchObject({
    result: 'allow',
    totals: { XLM: '3.0000000' },
    badRows: 0,
  });
  const { batch } = await call('pay_batch');
  expect(batch.counts).toEqual({ confirmed: 2 });
  expect(await call('pay_batch', { reference: 'invented' })).toMatchObject({
    batch: null,
    advice: expect.stringContaining(batch.id),
  });
  for (let repeat = 0; repeat < 2; repeat++) await call('pay_batch', { payAgainAfter: batch.id });
  expect(agent.received()).toBe(XLM(6));
});

test('a batch that nobody approves expires whole', async () => {
  const agent = await purser.agent({ approvals: { expiresAfterSeconds: 60 } });
  const { body: batch } = await agent.api.post(`${agent.path}/batches`, { payments: rows('30', '30') });
  const clock = takeClock();
  onTestFinished(clock.giveBack);
  clock.skip(61_000);
  expect((await approve(purser.owner, { approvalId: batch.approvalId, intentHash: batch.hash })).status).toBe(
    410,
  );
  expect((await agent.api.get(`/v1/batches/${batch.id}`)).body).toMatchObject({
    status: 'expired',
    counts: { expired: 2 },
  });
  expect((await agent.budget()).data[0].held).toBe('0.0000000');
});
