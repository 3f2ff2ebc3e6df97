import { setTimeout as sleep } from 'node:timers/promises';
import { Account, Asset, Keypair, Operation, TransactionBuilder } from '@stellar/stellar-sdk/base';
import { inChunks } from '../../lib/core/chunks.ts';
import { SANDBOX_PASSPHRASE } from '../../lib/sandbox/index.ts';
import { caller } from '../support/http.ts';
import { query } from '../support/postgres.ts';
import { times, whole } from './figures.ts';
import { untilCount, withRig } from './rig.ts';
import { payeeAt } from './servers/payees.ts';

const AMOUNT = '0.0000001';
const POLL_MS = 250;

async function until(check) {
  while (!(await check())) await sleep(POLL_MS);
}

/** Seconds that `work` takes, begun as a ledger closes, so that each contender has the same wait for the first. */
async function timed(ledgerUrl, work) {
  const latest = async () => (await caller(ledgerUrl).get('/')).body.history_latest_ledger;
  const before = await latest();
  await until(async () => (await latest()) > before);
  const started = performance.now();
  await work();
  return (performance.now() - started) / 1000;
}

/** A hundred to a transaction, on as many accounts, with no check and no record. */
async function payBare(ledgerUrl, payees, lanes) {
  const horizon = caller(ledgerUrl);
  const keys = Array.from({ length: lanes }, () => Keypair.random());
  await Promise.all(keys.map((key) => horizon.get(`/friendbot?addr=${key.publicKey()}`)));
  const [payer] = keys;
  const chunks = inChunks(payees, 100);
  async function lane(key) {
    const account = new Account(
      key.publicKey(),
      (await horizon.get(`/accounts/${key.publicKey()}`)).body.sequence,
    );
    for (let chunk; (chunk = chunks.shift());) {
      const builder = new TransactionBuilder(account, { fee: '500', networkPassphrase: SANDBOX_PASSPHRASE });
      for (const destination of chunk)
        builder.addOperation(
          Operation.payment({
            source: payer.publicKey(),
            destination,
            asset: Asset.native(),
            amount: AMOUNT,
          }),
        );
      const transaction = builder.setTimeout(120).build();
      transaction.sign(...new Set([key, payer]));
      const body = new URLSearchParams({ tx: transaction.toXdr() });
      const reply = await fetch(`${ledgerUrl}/transactions`, { method: 'POST', body });
      if (!reply.ok) throw new Error(await reply.text());
    }
  }
  return timed(ledgerUrl, () => Promise.all(keys.map(lane)));
}

function payBatch(setup, withBare) {
  return withRig(setup, async ({ dev, agents: [agent], ownerKey, databaseUrl, ledgerUrl }) => {
    const owner = caller(dev.url, ownerKey);
    const limits = { XLM: { maxTxAmount: '1', dailySpendingLimit: '1', approvalThreshold: '1' } };
    await owner.put(`/v1/agents/${agent.id}/policy`, { unknownDestination: 'requires_approval', limits });
    const payees = Array.from({ length: setup.payees }, (_, n) => payeeAt(n));
    const payments = payees.map((destination, n) => ({ destination, amount: AMOUNT, reference: `row-${n}` }));
    const { body: batch, text } = await owner.post(`/v1/agents/${agent.id}/batches`, { payments });
    if (!batch.approvalId) throw new Error(text);

    const processorMs = await dev.ask('processorMs');
    const seconds = await timed(ledgerUrl, async () => {
      await owner.post(`/v1/approvals/${batch.approvalId}/approve`, { intentHash: batch.hash });
      await untilCount(databaseUrl, "select count(*) from intents where status = 'confirmed'", payees.length);
    });
    const msEach = ((await dev.ask('processorMs')) - processorMs) / payees.length;
    // The last ledger has only what is left over.
    const ledgers = await query(
      databaseUrl,
      `select count(id)::int as paid
       from generate_series((select min(ledger) from intents), (select greatest(max(ledger) - 1, min(ledger)) from intents)) as number
       left join intents on ledger = number group by number order by number`,
    );
    const sent = await query(databaseUrl, 'select signed_xdr from attempts where signed_xdr is not null');
    const signatures = sent.flatMap(
      (row) => TransactionBuilder.fromXdr(row.signed_xdr, SANDBOX_PASSPHRASE).signatures,
    );
    return {
      seconds,
      msEach,
      paid: ledgers.map((row) => row.paid),
      signatures: (1000 * signatures.length) / payees.length,
      bare: withBare && (await payBare(ledgerUrl, payees, setup.channels + 1)),
    };
  });
}

export async function* benchPacks({ tiny, profile }) {
  const setup = tiny
    ? { payees: 250, channels: 1, closeMs: 1000 }
    : { payees: 5000, channels: 10, closeMs: 5000 };
  const runs = {
    RPC: { ledger: 'rpc', profile },
    ...(!tiny && { witness: { ledger: 'rpc', witness: true }, Horizon: {} }),
  };
  let bare;
  for (const [name, options] of Object.entries(runs)) {
    const run = await payBatch({ ...setup, ...options }, !bare);
    bare ??= run.bare;
    const mean = run.paid.reduce((sum, each) => sum + each, 0) / run.paid.length;
    yield* [
      {
        measure: `Payments a ledger, a batch of ${whole(setup.payees)}, ${name}`,
        result: `${whole(mean)}, least ${whole(Math.min(...run.paid))}`,
        baseline: `one by one: ${setup.channels + 1}`,
        target: '≥ 1,000',
        met: mean >= 1000,
      },
      {
        measure: `Signatures for 1,000 of those, ${name}`,
        result: run.signatures.toFixed(1),
        baseline: 'one by one: 2,000',
        target: '≤ 20',
        met: run.signatures <= 20,
      },
      {
        measure: `Seconds from its approval to its end, ${name}`,
        result: `${run.seconds.toFixed(1)}, ${times(run.seconds / bare)}`,
        baseline: `bare SDK: ${bare.toFixed(1)}`,
        target: '≤ 1.5×',
        met: run.seconds <= 1.5 * bare,
      },
      { measure: `Processor ms for each row, ${name}`, result: run.msEach.toFixed(2) },
    ];
  }
}
