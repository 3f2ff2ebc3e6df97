import { Operation, TransactionBuilder } from '@stellar/stellar-sdk/base';
import { SANDBOX_PASSPHRASE } from '../../lib/sandbox/index.ts';
import { eventually, readAll } from './http.ts';
import { sdkAsset } from './stellar.ts';

const WIDE = { maxTxAmount: '100000', dailySpendingLimit: '100000', approvalThreshold: '100000' };

/** Every batch needs an approval, since its payees are strangers. */
export const payrollPolicy = (...assets) => ({
  unknownDestination: 'requires_approval',
  limits: Object.fromEntries(['XLM', ...assets].map((asset) => [asset, WIDE])),
});

/** Each amount is its own, so that one payment cannot stand in for another. */
export const rowsFor = (payees, asset = 'XLM', from = 0) =>
  payees.map((payee, n) => ({
    destination: payee.publicKey(),
    asset,
    amount: `1.${String(from + n).padStart(7, '0')}`,
    reference: `row-${from + n}`,
  }));

export const strangers = ({ others }, count) => Array.from({ length: count }, () => others.account());

/** Submits a batch, and approves it once if it asks. `approver` is a pinned one. */
export async function sendBatch({ owner }, agent, payments, { approver, headers } = {}) {
  const { status, text, body: batch } = await owner.post(`${agent.path}/batches`, { payments }, headers);
  if (status !== 202) throw new Error(text);
  if (batch.status === 'awaiting_approval') await approveBatch({ owner }, batch, approver);
  return batch;
}

export async function approveBatch({ owner }, batch, approver) {
  const path = `/v1/approvals/${batch.approvalId}`;
  const signature = approver?.sign((await owner.get(path)).body.message);
  const approved = await owner.post(`${path}/approve`, { intentHash: batch.hash, signature });
  if (approved.status !== 200) throw new Error(approved.text);
}

export const rowsOf = async ({ owner }, { id }) =>
  (await readAll(owner, `/v1/batches/${id}/intents`)).toSorted((a, b) => a.batchIndex - b.batchIndex);

export async function whenDone(purser, batch, timeoutMs = 90_000) {
  const isDone = async () => (await purser.owner.get(`/v1/batches/${batch.id}`)).body.status === 'done';
  await eventually(isDone, 'the batch to be done', timeoutMs);
  return rowsOf(purser, batch);
}

/** An asset of which the agent holds plenty, and that each of `holders` trusts. */
export async function issueTo(purser, usdc, agent, holders) {
  await Promise.all(holders.map((holder) => usdc.trustedBy(holder)));
  const { body } = await purser.owner.post(`${agent.path}/intents`, { type: 'trustline', asset: usdc.asset });
  await agent.reaches(body.id, 'confirmed');
  await usdc.send(agent.address, '5000');
}

export const decodeEnvelope = (xdr) => TransactionBuilder.fromXdr(xdr, SANDBOX_PASSPHRASE);

export const submittedIn = ({ body }) =>
  decodeEnvelope(
    body.startsWith('{') ? JSON.parse(body).params.transaction : new URLSearchParams(body).get('tx'),
  );

/** An interceptor. Before each envelope goes on, the first of these that it pays closes its trustline. */
export function closingTrustlines({ others }, victims, asset) {
  const left = new Map(victims.map((victim) => [victim.publicKey(), victim]));
  const closings = new Map();
  async function closeOne({ operations }) {
    const address = operations.find(({ destination }) => left.has(destination))?.destination;
    const victim = left.get(address);
    if (left.delete(address))
      await others.run(victim, Operation.changeTrust({ asset: sdkAsset(asset), limit: '0' }));
  }
  return async (request) => {
    if (request.kind === 'submit') {
      const envelope = submittedIn(request);
      const key = Buffer.from(envelope.hash()).toString('hex');
      if (!closings.has(key)) closings.set(key, closeOne(envelope));
      await closings.get(key);
    }
    return request.forward();
  };
}

/** By the ledger alone: the agent's transactions that hold payments, and what the successful ones paid. */
export function onLedger({ sandbox }, agent) {
  const paying = ({ type, source }) =>
    source === agent.address && ['payment', 'createAccount'].includes(type);
  const transactions = sandbox
    .transactions()
    .map((landed) => ({ ...landed, envelope: decodeEnvelope(landed.envelopeXdr) }))
    .map((landed) => ({ ...landed, payments: landed.envelope.operations.filter(paying) }))
    .filter(({ payments }) => payments.length > 0);
  const paid = transactions
    .flatMap(({ successful, payments }) => (successful ? payments : []))
    .map(({ destination, amount, startingBalance }) => `${amount ?? startingBalance} ${destination}`);
  return { transactions, paid: paid.toSorted() };
}

export const asPaid = (rows) => rows.map(({ destination, amount }) => `${amount} ${destination}`).toSorted();
