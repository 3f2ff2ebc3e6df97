import { once, setMaxListeners } from 'node:events';
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { getRequestListener } from '@hono/node-server';
import { guardAgainstReset } from '../../operator/network-reset.ts';
import { preloadPipeline } from '../../pipeline/pipeline.ts';
import type { Services } from '../../pipeline/services.ts';
import { sweep } from '../sweeper.ts';
import { describeError, type Logger } from '../../core/log.ts';
import { type Runtime, systemRuntime } from '../../core/runtime.ts';
import type { NetworkSettings } from '../settings/network.ts';
import { SettingError } from '../settings/read.ts';
import { connectLedger } from '../../stellar/connect.ts';
import type { Ledger } from '../../stellar/ledger.ts';
import { connectSoroban } from '../../stellar/soroban/client.ts';
import { pinNetwork } from '../../db/deployment.ts';
import { openLocalDatabase } from './database.ts';
import { renameFormerSubjects } from './former-subjects.ts';
import { type LocalFunctions, wireFunctions } from './functions.ts';
import { createHttpServer } from './http-server.ts';
import type { LocalSettings } from './settings.ts';
import { openSharedSandbox } from './shared-sandbox.ts';

const CONNECT_TRIES = 5;
const CONNECT_PAUSE_MS = 200;

export interface LocalPurser {
  url: string;
  /** Set when the built-in sandbox serves. */
  sandboxUrl: string | undefined;
  friendbotUrl: string;
  services: Services;
  stop(): Promise<void>;
}

type Cleanup = () => Promise<unknown>;

async function assertNetwork(ledger: Ledger, network: NetworkSettings, tries = CONNECT_TRIES): Promise<void> {
  const info = await ledger.network().catch((error: unknown) => {
    if (tries > 1) return null;
    throw new SettingError(
      network.rpcUrl && !network.horizonUrl ? 'STELLAR_RPC_URL' : 'HORIZON_URL',
      describeError(error),
    );
  });
  if (!info) return sleep(CONNECT_PAUSE_MS).then(() => assertNetwork(ledger, network, tries - 1));
  if (info.passphrase !== network.passphrase) {
    throw new SettingError(
      'STELLAR_NETWORK',
      `is ${network.name}, but the server’s passphrase is that of another network`,
    );
  }
}

async function listen(
  { api }: LocalFunctions,
  { host, port }: LocalSettings,
  cleanups: Cleanup[],
): Promise<string> {
  const listener = getRequestListener(api.fetch);
  const server = createHttpServer((request, response) => void listener(request, response));
  await once(server.listen(port, host), 'listening').catch((error: unknown) => {
    const inUse = (error as NodeJS.ErrnoException).code === 'EADDRINUSE';
    throw inUse
      ? new SettingError('PORT', `${port} is in use`)
      : new SettingError('HOST', describeError(error));
  });
  cleanups.push(async () => server.close().closeAllConnections());
  return `http://${host.includes(':') ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`;
}

async function start(
  settings: LocalSettings,
  log: Logger,
  stopping: AbortSignal,
  cleanups: Cleanup[],
): Promise<Omit<LocalPurser, 'stop'>> {
  const { dataDir, network } = settings;
  const made = await mkdir(dataDir, { recursive: true, mode: 0o700 }).catch((error: unknown) => {
    throw new SettingError('PURSER_DATA_DIR', describeError(error));
  });
  // It will hold keys, and may lie in a user's repository.
  if (made) await writeFile(join(dataDir, '.gitignore'), '*\n');
  const db = await openLocalDatabase(settings, log);
  cleanups.push(() => db.close());

  const sandbox =
    network.horizonUrl || network.rpcUrl ? null : await openSharedSandbox(dataDir, settings.sandboxCloseMs);
  if (sandbox) cleanups.push(() => sandbox.stop());
  const rpcUrl = sandbox ? `${sandbox.url}/rpc` : network.rpcUrl;
  const ledger = connectLedger({ ...network, horizonUrl: sandbox?.url ?? network.horizonUrl, rpcUrl });
  await assertNetwork(ledger, network);
  // With both servers given, only Horizon has been asked.
  if (network.horizonUrl && network.rpcUrl) {
    const rpcAlone = { ...network, horizonUrl: undefined };
    await assertNetwork(connectLedger(rpcAlone), rpcAlone);
  }
  const soroban = rpcUrl === undefined ? undefined : connectSoroban(rpcUrl, network);
  await preloadPipeline();
  await pinNetwork(db.sql, network.passphrase);
  await renameFormerSubjects(db, settings.access.ownerKeys);

  // Stopping cuts every wait short. That is a crash like any other: the next start takes the work up.
  const runtime: Runtime = { ...systemRuntime, sleep: (ms) => sleep(ms, undefined, { signal: stopping }) };
  const friendbotUrl = network.friendbotUrl ?? `${sandbox?.url}/friendbot`;
  const functions = await wireFunctions(settings, {
    db,
    ledger: guardAgainstReset(ledger, db, network.passphrase),
    soroban,
    friendbotUrl,
    runtime,
    log,
    stopping,
  });
  cleanups.push(() => functions.close());
  const url = await listen(functions, settings, cleanups);
  // With PORT=0 the address is known only now.
  settings.webhooks.publicUrl ??= url;

  const sweeping = (async (): Promise<void> => {
    while (!stopping.aborted) {
      await Promise.all([sandbox?.takeOver(), sweep(functions.services)]).catch((error: unknown) =>
        log.error('sweep_failed', { error: describeError(error) }),
      );
      await runtime.sleep(settings.sweepSeconds * 1000).catch(() => {});
    }
  })();
  cleanups.push(() => sweeping);
  return { url, sandboxUrl: sandbox?.url, friendbotUrl, services: functions.services };
}

/** Every function in one process. */
export async function startLocalPurser(settings: LocalSettings, log: Logger): Promise<LocalPurser> {
  const stopping = new AbortController();
  setMaxListeners(0, stopping.signal);
  const cleanups: Cleanup[] = [];
  const stop = async (): Promise<void> => {
    stopping.abort();
    for (const cleanup of cleanups.splice(0).toReversed()) await cleanup();
  };
  try {
    return { ...(await start(settings, log, stopping.signal, cleanups)), stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
