import { mkdir, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Keypair } from '@stellar/stellar-sdk/base';
import { openLocalDatabase } from '../../lib/hosts/dev/database.ts';
import { startLocalPurser } from '../../lib/hosts/dev/server.ts';
import { readLocalSettings } from '../../lib/hosts/dev/settings.ts';
import { createLogger } from '../../lib/core/log.ts';
import { serveSandbox } from '../../lib/sandbox/index.ts';
import { followClock, takeClock } from '../support/clock.ts';
import { startFaultProxy } from '../support/fault-proxy.ts';
import { caller, newKey } from '../support/http.ts';
import { httpError } from '../support/ledger-checks.ts';
import { query, startPostgres } from '../support/postgres.ts';
import { cleanUp, keptFile, readKept, REWRITE, run } from './kept.ts';

const writtenAtOf = ({ tables, unprovisioned }) =>
  Date.parse(tables.agents.find(({ id }) => id === unprovisioned).created_at);

/** A copy of a release's fixtures, migrated. What to undo afterwards is added to `cleanups`. */
export async function openKept(release, form, cleanups) {
  const kept = await readKept(release, 'contents');
  const dataDir = await mkdtemp(join(tmpdir(), 'purser-test-'));
  cleanups.push(() => rm(dataDir, { recursive: true, force: true }));
  await run('tar', ['-xJf', keptFile(release, `${form}.tar.xz`), '-C', dataDir]);
  const postgres = form === 'postgres' ? await startPostgres() : null;
  if (postgres) {
    cleanups.push(() => postgres.stop());
    await query(postgres.url, await readFile(join(dataDir, 'database.sql'), 'utf8'));
  }

  // The fixtures hold no key. This is where that release's signer would have put this agent's.
  const keypair = Keypair.random();
  await mkdir(join(dataDir, 'keys'));
  await writeFile(join(dataDir, `keys/agent-${kept.unprovisioned}.key`), `${keypair.secret()}\n`, {
    mode: 0o600,
  });

  const keys = { owner: newKey(), operator: newKey() };
  const env = {
    PORT: '0',
    PURSER_DATA_DIR: dataDir,
    DATABASE_URL: postgres?.url,
    API_KEYS: `${keys.owner}:acme:olivia`,
    OPERATOR_KEY: keys.operator,
    SANDBOX_CLOSE_MS: '100',
    LEDGER_POLL_MS: '50',
    SWEEP_SECONDS: '1',
    RATE_LIMIT_PER_MINUTE: '0',
  };
  const logs = [];
  const log = createLogger((line) => logs.push(JSON.parse(line)));
  // PGlite migrates at the moment that the fixtures were written. Postgres has no clock to set until it has migrated.
  const clock = takeClock();
  clock.skip(writtenAtOf(kept) - Date.now());
  const db = await openLocalDatabase(readLocalSettings(env), log)
    .catch((error) => {
      throw new Error(`${error.message}. Was a migration edited, or PGlite’s Postgres raised? ${REWRITE}`);
    })
    .finally(clock.giveBack);
  await db.close();
  if (postgres) cleanups.push(followClock(postgres.url));

  async function start(undo, settings) {
    const local = await startLocalPurser(readLocalSettings({ ...env, ...settings }), log);
    undo.push(() => local.stop());
    return { ...local, owner: caller(local.url, keys.owner), operator: caller(local.url, keys.operator) };
  }
  return { kept, dataDir, keypair, logs, start };
}

/**
 * Starts Purser at the moment that the fixtures were written. The ledger's clock stands still and submissions
 * are lost, so that nothing ends by itself.
 */
export async function startAsItWas({ kept, dataDir, start }, cleanups) {
  const undo = [];
  const stop = () => cleanUp(undo);
  cleanups.push(stop);
  const writtenAt = writtenAtOf(kept);
  const clock = takeClock();
  undo.push(() => clock.giveBack());
  clock.skip(writtenAt - Date.now());

  const stateFile = join(dataDir, 'sandbox.jsonl');
  const ledger = await serveSandbox({ closeMs: 100, stateFile, now: () => writtenAt });
  undo.push(ledger.stop);
  const proxy = await startFaultProxy(ledger.url);
  undo.push(proxy.stop);
  proxy.intercept((request) => (request.kind === 'submit' ? httpError(503) : request.forward()));
  const servers = { HORIZON_URL: proxy.url, FRIENDBOT_URL: `${proxy.url}/friendbot` };
  return { ...(await start(undo, servers)), proxy, stop };
}
