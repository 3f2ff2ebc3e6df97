import { fillOutbox } from '../../lib/webhooks/outbox.ts';
import { Transaction } from '@stellar/stellar-sdk/base';
import type { Services } from '../../lib/pipeline/services.ts';
import { createWorker } from '../../lib/hosts/worker.ts';
import { noMetrics } from '../../lib/core/metrics.ts';
import type { SignedMessage, SignMessage, WorkMessage } from '../../lib/queue/messages.ts';
import { readNetworkSettings } from '../../lib/hosts/settings/network.ts';
import { readPipelineConfig } from '../../lib/hosts/settings/pipeline.ts';
import { readAmountCeilings } from '../../lib/hosts/settings/signer.ts';
import { createSignerHandler } from '../../lib/signer/handler.ts';
import { createVolatileMemory, type SignerMemory } from '../../lib/signer/memory.ts';
import { connectLedger } from '../../lib/stellar/connect.ts';
import { watchLedger } from '../../lib/stellar/watch.ts';
import type { SharedDatabase } from './database.ts';
import type { Keys } from './keys.ts';
import { type Network, ORIGIN } from './network.ts';
import { type Outcome, Process } from './process.ts';
import { createQueue } from './queue.ts';
import { createTransport } from './transport.ts';
import type { World } from './world.ts';

export const APPROVERS = ['approver-1', 'approver-2'];

const CLOCK_SLACK_SECONDS = 60;
/** Time-outs are the transport's, in virtual time. The client's real one must never fire. */
const REAL_TIMEOUT_MS = 3_600_000;

/** An envelope as it left the pipeline, and how many database turns had ended by then. */
export interface Departure {
  hash: string;
  to: 'signer' | 'ledger';
  envelopeXdr: string;
  turnsEnded: number;
}

export interface Surroundings {
  world: World;
  network: Network;
  database: SharedDatabase;
  keys: Keys;
}

function reachedFrom(process: Process, memory: SignerMemory): SignerMemory {
  async function call<Result>(operation: () => Promise<Result>) {
    await process.step('before the signer’s memory');
    const result = await operation();
    await process.step('after the signer’s memory');
    return result;
  }
  return {
    read: (...args) => call(() => memory.read(...args)),
    writeOnce: (...args) => call(() => memory.writeOnce(...args)),
    swap: (...args) => call(() => memory.swap(...args)),
    addWithin: (...args) => call(() => memory.addWithin(...args)),
  };
}

/** Purser's functions, each a few processes that are replaced when they die. */
export function deploy({ world, network, database, keys }: Surroundings, server: 'Horizon' | 'RPC') {
  const env = {
    ...(server === 'RPC' ? { STELLAR_RPC_URL: `${ORIGIN}/rpc` } : { HORIZON_URL: ORIGIN }),
    TX_TIMEOUT_SECONDS: world.random.pick(['16', '25']),
    POLL_SECONDS: world.random.pick(['8', '20', '40']),
    MAX_ATTEMPTS: world.random.pick(['3', '16', '16']),
    SIGNER_DAILY_AMOUNTS: world.random.pick([undefined, 'XLM=1000', 'XLM=1000', 'XLM=60']),
    LEDGER_POLL_MS: '3000',
    ...(world.random.chance(0.25) && {
      APPROVER_KEYS: APPROVERS.map((name) => `${name}=${keys.addressOf(name)}`).join(),
      SIGNED_APPROVAL_FROM: 'XLM=15',
    }),
  };
  const settings = readNetworkSettings(env);
  const config = readPipelineConfig(env, settings);
  const { networkPassphrase, maxFee, txTimeoutSeconds } = config;
  const signerMemory = createVolatileMemory();
  const processes: Process[] = [];
  /** By function. */
  const skewsMs = new Map<string, number>();
  const departures: Departure[] = [];

  function depart(to: Departure['to'], envelopeXdr: string) {
    const hash = Buffer.from(new Transaction(envelopeXdr, networkPassphrase).hash()).toString('hex');
    departures.push({ hash, to, envelopeXdr, turnsEnded: database.ledgerAtTurn.length });
  }

  function pool<Wired>(name: string, size: number, wire: (process: Process) => Wired) {
    const slots: { process: Process; wired: Wired }[] = [];
    return <Value>(job: (wired: Wired) => Promise<Value>): Promise<Outcome<Value>> => {
      const index = world.random.between(0, size - 1);
      let slot = slots[index];
      if (!slot?.process.alive) {
        // Instances of one function disagree too: the second is off the other way.
        const skewMs = () => (skewsMs.get(name) ?? 0) * (index === 0 ? 1 : -1);
        const process = new Process(world, `${name}#${processes.length}`, skewMs);
        processes.push(process);
        slot = slots[index] = { process, wired: wire(process) };
      }
      const { process, wired } = slot;
      return process.invoke(async () => job(wired));
    };
  }

  const work = createQueue<WorkMessage>(world, 'work', (body) => pipeline((worker) => worker.work(body)));
  const signed = createQueue<SignedMessage>(world, 'signed', (body) =>
    pipeline((worker) => worker.signed(body)),
  );
  const sign = createQueue<SignMessage>(
    world,
    'sign',
    (body) => signer((handle) => handle(body)),
    (message) => {
      if (message.kind === 'sign') depart('signer', message.envelopeXdr);
    },
  );

  function servicesOf(process: Process): Services {
    const { runtime, log } = process;
    const transport = createTransport(process, network, (envelopeXdr) => depart('ledger', envelopeXdr));
    const ledger = connectLedger({ ...settings, transport, runtime, timeoutMs: REAL_TIMEOUT_MS });
    const watch = watchLedger(ledger, runtime, settings.pollMs);
    const db = database.connect(process);
    return {
      outbox: fillOutbox,
      db,
      ledger,
      watch,
      work: work(process),
      runtime,
      log,
      metrics: noMetrics,
      config,
    };
  }

  const pipeline = pool('pipeline', 2, (process) =>
    createWorker({ ...servicesOf(process), sign: sign(process), friendbot: null }),
  );
  const signer = pool('signer', 1, (process) =>
    createSignerHandler({
      keyring: keys.keyring,
      ceilings: {
        networkPassphrase,
        ...readAmountCeilings(env),
        maxFee,
        maxResourceFee: config.maxResourceFee,
        pins: config.pins,
        maxTimeoutSeconds: txTimeoutSeconds + CLOCK_SLACK_SECONDS,
      },
      approvers: config.approvers,
      memory: reachedFrom(process, signerMemory),
      signed: signed(process),
      log: process.log,
      metrics: noMetrics,
      runtime: process.runtime,
    }),
  );

  return {
    api: pool('api', 2, servicesOf),
    sweeper: pool('sweeper', 1, servicesOf),
    config,
    skewsMs,
    departures,
    stop() {
      for (const process of processes) process.kill();
    },
  };
}

export type Deployment = ReturnType<typeof deploy>;
