import { fillOutbox } from '../../lib/webhooks/outbox.ts';
import type { Services } from '../../lib/pipeline/services.ts';
import { createWorker } from '../../lib/hosts/worker.ts';
import { noMetrics } from '../../lib/core/metrics.ts';
import {
  membersOf,
  type SignedMessage,
  type SignMessage,
  type WorkMessage,
} from '../../lib/queue/messages.ts';
import { readNetworkSettings } from '../../lib/hosts/settings/network.ts';
import { readPipelineConfig } from '../../lib/hosts/settings/pipeline.ts';
import { readAmountCeilings } from '../../lib/hosts/settings/signer.ts';
import { createSignerHandler } from '../../lib/signer/handler.ts';
import { connectLedger } from '../../lib/stellar/connect.ts';
import { connectSoroban } from '../../lib/stellar/soroban/client.ts';
import { watchLedger } from '../../lib/stellar/watch.ts';
import type { SharedDatabase } from './database.ts';
import { decode } from './envelopes.ts';
import { addressOf, keyring } from './keys.ts';
import { KINDS } from './kinds.ts';
import type { Memory } from './memory.ts';
import { type Network, ORIGIN } from './network.ts';
import { never, type Outcome, Process } from './process.ts';
import { createQueue } from './queue.ts';
import type { Scenario } from './scenario.ts';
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
  /** Told to the signer only. */
  members?: { intentId: string; intent: { reason?: string | undefined } }[] | undefined;
}

export interface Surroundings {
  world: World;
  network: Network;
  database: SharedDatabase;
  scenario: Scenario;
  memory: Memory;
}

const urlsOf = (server: Scenario['server']) => ({
  horizonUrl: server.includes('Horizon') ? ORIGIN : undefined,
  rpcUrl: server.includes('RPC') ? `${ORIGIN}/rpc` : undefined,
});

/** Purser's functions, each a few processes that are replaced when they die. */
export function deploy({ world, scenario, network, database, memory }: Surroundings) {
  const forEachAsset = (amount: number) =>
    [...new Set(Object.values(KINDS).map(({ asset }) => `${asset}=${amount}`))].join();
  const env = {
    HORIZON_URL: urlsOf(scenario.server).horizonUrl,
    STELLAR_RPC_URL: urlsOf(scenario.server).rpcUrl,
    TX_TIMEOUT_SECONDS: world.random.pick(['16', '16', '25']),
    POLL_SECONDS: world.random.pick(['8', '20', '40', '40']),
    MAX_ATTEMPTS: world.random.pick(['3', '16', '16']),
    SIGNER_DAILY_AMOUNTS: world.random.pick([undefined, undefined, forEachAsset(1000), forEachAsset(60)]),
    LEDGER_POLL_MS: world.random.pick(['3000', '5000', '5000', '5000']),
    SWEEP_SECONDS: world.random.pick(['5', '10']),
    ...(scenario.approvals === 'signed' && {
      APPROVER_KEYS: APPROVERS.map((name) => `${name}=${addressOf(name)}`).join(),
      SIGNED_APPROVAL_FROM: forEachAsset(8),
    }),
  };
  const settings = readNetworkSettings(env);
  const config = readPipelineConfig(env, settings);
  const { networkPassphrase, maxFee, txTimeoutSeconds } = config;
  const processes: Process[] = [];
  /** By function. */
  const skewsMs = new Map<string, number>();
  let state: 'up' | 'down' | 'stopped' = 'up';
  /** The envelopes for which the signer answered with an earlier signature. */
  const signedBefore = new Set<string>();
  const departures: Departure[] = [];

  function depart(to: Departure['to'], envelopeXdr: string, members?: Departure['members']) {
    const hash =
      departures.find((departure) => departure.envelopeXdr === envelopeXdr)?.hash ??
      Buffer.from(decode(envelopeXdr).hash()).toString('hex');
    departures.push({ hash, to, envelopeXdr, members, turnsEnded: database.turnsEnded });
  }

  function pool<Wired>(name: string, size: number, wire: (process: Process) => Wired) {
    const slots: { process: Process; wired: Wired }[] = [];
    return <Value>(job: (wired: Wired) => Promise<Value>): Promise<Outcome<Value>> => {
      if (state === 'stopped') return never();
      if (state === 'down' && name !== 'signer') return Promise.resolve({ lost: true });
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
  const signed = createQueue<SignedMessage>(
    world,
    'signed',
    (body) => pipeline((worker) => worker.signed(body)),
    (message) => {
      if (message.kind === 'signed_before') signedBefore.add(message.txHash);
    },
  );
  const sign = createQueue<SignMessage>(
    world,
    'sign',
    (body) => signer((handle) => handle(body)),
    (message) => {
      if (message.kind === 'sign') depart('signer', message.envelopeXdr, membersOf(message));
    },
  );

  function servicesOf(process: Process): Services {
    const { runtime, log } = process;
    function connectTo(urls: Pick<typeof settings, 'horizonUrl' | 'rpcUrl'>, honest: boolean) {
      const transport = createTransport(
        process,
        network,
        (envelopeXdr) => depart('ledger', envelopeXdr),
        honest,
      );
      const connection = { ...urls, transport, runtime, timeoutMs: REAL_TIMEOUT_MS };
      return {
        ledger: connectLedger(connection),
        soroban: urls.rpcUrl ? connectSoroban(urls.rpcUrl, connection) : undefined,
      };
    }
    const { ledger, soroban } = connectTo(settings, false);
    const watch = watchLedger(ledger, runtime, settings.pollMs);
    const db = database.connect(process);
    return {
      outbox: fillOutbox,
      db,
      ledger,
      soroban,
      second: scenario.secondServer && connectTo(urlsOf(scenario.secondServer), true),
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
      keyring,
      ceilings: {
        networkPassphrase,
        ...readAmountCeilings(env),
        maxFee,
        maxResourceFee: config.maxResourceFee,
        pins: config.pins,
        maxTimeoutSeconds: txTimeoutSeconds + CLOCK_SLACK_SECONDS,
      },
      approvers: config.approvers,
      memory: memory.reachedFrom(process),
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
    signedBefore,
    /** Ends every process that has the database, and starts no other until `work` is done. */
    async whileDown(work: () => Promise<void>) {
      state = 'down';
      for (const process of processes) if (!process.name.startsWith('signer')) process.kill();
      await database.drain();
      await work();
      state = 'up';
    },
    stop() {
      state = 'stopped';
      for (const process of processes) process.kill();
    },
  };
}

export type Deployment = ReturnType<typeof deploy>;
