import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Keypair, TransactionBuilder } from '@stellar/stellar-sdk/base';
import { expect } from 'vitest';
import { toStroops } from '../../lib/core/amount.ts';
import { createLocalSigner, readLocalSignerSettings } from '../../lib/hosts/dev/signer.ts';
import { createWorker } from '../../lib/hosts/worker.ts';
import { MemoryQueue } from '../../lib/queue/memory.ts';
import { SANDBOX_PASSPHRASE } from '../../lib/sandbox/index.ts';
import { fundByFriendbot } from '../../lib/stellar/friendbot.ts';
import { eventually } from './http.ts';
import { startPurser } from './purser.ts';

// Faults aimed at one agent, and the ledger's own account of what came of them.

export const LEDGERS = ['horizon', 'rpc'];

export const sum = (amounts) => amounts.reduce((total, amount) => total + amount, 0n);

export function decode(xdr) {
  const outer = TransactionBuilder.fromXdr(xdr, SANDBOX_PASSPHRASE);
  const transaction = outer.innerTransaction ?? outer;
  const [operation] = transaction.operations;
  return {
    xdr,
    hash: Buffer.from(transaction.hash()).toString('hex'),
    source: transaction.source,
    sequence: BigInt(transaction.sequence),
    bid: BigInt(transaction.fee),
    maxTime: Number(transaction.timeBounds?.maxTime),
    payer: operation.type === 'payment' ? operation.source : undefined,
    amount: operation.type === 'payment' ? toStroops(operation.amount) : 0n,
  };
}

/** Every payment out of `address` that a ledger holds, failed ones too. */
export const paymentsOf = (sandbox, address) =>
  sandbox
    .transactions()
    .map((applied) => ({ ...applied, ...decode(applied.envelopeXdr) }))
    .filter(({ payer }) => payer === address);

/** The ledger holds these intents once each and nothing else of the agent's, and its budget says the same. */
export async function expectPaidOnce(sandbox, agent, intents) {
  const payments = paymentsOf(sandbox, agent.address);
  const byHash = (a, b) => a.hash.localeCompare(b.hash);
  expect(intents.map(({ status }) => status)).toEqual(intents.map(() => 'confirmed'));
  expect(
    payments
      .map(({ hash, ledger, amount, feeCharged, successful }) => ({
        hash,
        ledger,
        amount,
        fee: feeCharged,
        successful,
      }))
      .toSorted(byHash),
  ).toEqual(
    intents
      .map(({ txHash, ledger, intent, fee }) => ({
        hash: txHash,
        ledger,
        amount: toStroops(intent.amount),
        fee: toStroops(fee),
        successful: true,
      }))
      .toSorted(byHash),
  );
  expect(agent.received()).toBe(sum(payments.map(({ amount }) => amount)));

  const {
    data: [xlm],
    fees,
  } = await agent.budget();
  const startOfDay = Date.parse(xlm.resetsAt) / 1000 - 86_400;
  const today = payments.filter(({ closeTime }) => closeTime >= startOfDay);
  expect([xlm.spent, fees.spent, xlm.held, fees.held].map(toStroops)).toEqual([
    sum(today.map(({ amount }) => amount)),
    sum(today.map(({ feeCharged }) => feeCharged)),
    0n,
    0n,
  ]);
}

/** The agent's key, for acting as someone else who holds it too. */
export const keyOf = async ({ dataDir }, { id }) =>
  Keypair.fromSecret((await readFile(join(dataDir, 'keys', `agent-${id}.key`), 'utf8')).trim());

export const FINAL = ['confirmed', 'failed', 'denied', 'dead_letter'];

/** Waits for the replies to `submit` to end, one after the other so that polling stays light. */
export async function settled(agent, replies) {
  const intents = [];
  for (const { body } of replies) intents.push(await agent.reaches(body.id, ...FINAL));
  return intents;
}

export const httpError = (status, headers) => new Response('<h1>Error</h1>', { status, headers });

/** Stellar Core's answer to a submission, as the server that was asked would pass it on. */
export function coreAnswer({ body, envelope: { hash } }, status) {
  if (body.startsWith('{'))
    return Response.json({ jsonrpc: '2.0', id: JSON.parse(body).id, result: { status, hash } });
  return Response.json({ tx_status: status, hash }, { status: status === 'PENDING' ? 201 : 503 });
}

/** Has `node`, a sandbox, answer a request that was meant for the server behind the proxy. */
export function askNode(node, { method, path, body }) {
  const type = body.startsWith('{') ? 'application/json' : 'application/x-www-form-urlencoded';
  return node.fetch(
    new Request(`http://127.0.0.1${path}`, { method, body: body || null, headers: { 'content-type': type } }),
  );
}

export const offeredIn = ({ body }) =>
  decode(body.startsWith('{') ? JSON.parse(body).params.transaction : new URLSearchParams(body).get('tx'));

/**
 * Shares one proxy between concurrent tests. `tap(agent, fault)` shows `fault` that agent's submissions
 * and look-ups, with their `envelope`; `tap.rest` gets all other requests. No answer means "pass it on".
 */
export function tapLedger(proxy) {
  const taps = new Map();
  const envelopes = new Map();
  function tap(agent, fault = () => {}) {
    /** `offers` has each envelope once. */
    const own = { fault, offers: [], submit: 0, find: 0 };
    taps.set(agent.address, own);
    return Object.assign(own, {
      heal: () => void (own.fault = () => {}),
      /** Waits until Purser has made this many more requests of a kind, so it has acted on all but the last. */
      async after(count, kind) {
        const target = own[kind] + count;
        await eventually(() => own[kind] >= target, `${count} more of ${kind}`);
      },
    });
  }
  tap.rest = async () => {};
  proxy.intercept(async (request) => {
    const { kind, path, body } = request;
    const envelope =
      kind === 'submit'
        ? offeredIn(request)
        : kind === 'find' && envelopes.get(/[0-9a-f]{64}/.exec(path + body)[0]);
    const own = taps.get(envelope?.payer);
    if (!own) return (await tap.rest(request)) ?? request.forward();
    if (!envelopes.has(envelope.hash)) {
      envelopes.set(envelope.hash, envelope);
      own.offers.push(envelope);
    }
    own[kind] += 1;
    return (await own.fault({ ...request, envelope })) ?? request.forward();
  });
  return tap;
}

/**
 * A clock for the sandbox that trails ours, by less than a server may. So even on a busy machine an
 * envelope of a few seconds expires when the test says, and not before.
 */
export function ledgerClock() {
  let reached = 0;
  return {
    now: () => Math.max(reached, Date.now() - 35_000),
    reach: ({ maxTime }) => void (reached = maxTime * 1000),
    pass: ({ maxTime }) => void (reached = (maxTime + 1) * 1000),
  };
}

/** A Purser behind the fault proxy, whose envelopes expire when a `ledgerClock` says. */
export const startOnClock = (ledger, { now }, { env, stateFile } = {}) =>
  startPurser({
    ledger,
    faults: true,
    closeMs: 100,
    sandboxOptions: { now, stateFile },
    env: { TX_TIMEOUT_SECONDS: '2', ...env },
  });

/** The real pipeline and signer, joined by a sign queue that passes each request through `alter`. */
export function tapSigner({ services, dataDir, ledgerUrl }, alter) {
  const { config, log, metrics, runtime } = services;
  const signerTo = (signed) =>
    createLocalSigner(
      { dataDir, pipeline: config, signer: readLocalSignerSettings({}) },
      { signed, log, metrics, runtime },
    );
  const sign = new MemoryQueue('sign', log);
  const signed = new MemoryQueue('signed', log);
  const signer = signerTo(signed);
  const friendbot = (address) => fundByFriendbot({ url: `${ledgerUrl}/friendbot` }, address);
  const worker = createWorker({ ...services, sign, friendbot });
  services.work.consume(worker.work);
  signed.consume(worker.signed);
  sign.consume(async (request) => signer(request.kind === 'sign' ? alter(request) : request));
  return {
    /** The signer's answer to a request that the pipeline never made. */
    async ask(request) {
      let answer;
      await signerTo({ send: async (message) => void (answer = message) })(request);
      return answer;
    },
    close: () => Promise.all([sign.close(), signed.close()]),
  };
}
