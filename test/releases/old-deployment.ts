import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { serveSandbox } from '../../lib/sandbox/index.ts';
import { startFaultProxy } from '../support/fault-proxy.ts';
import { caller, newKey } from '../support/http.ts';
import { httpError, offeredIn } from '../support/ledger-checks.ts';
import { freePort, startPostgres } from '../support/postgres.ts';
import { spawnServer } from '../support/process.ts';
import { createTestAgent } from '../support/purser.ts';
import { outsiders } from '../support/stellar.ts';
import { OLD_PROTOCOL, startOldServer } from './source.ts';

const QUICK_CLOSE_MS = 150;

/** A sandbox whose ledgers close quickly, or at the network's own pace while something must not expire. */
async function startLedger() {
  let reached = 0;
  let quick = true;
  const now = () => Math.max(Date.now(), reached);
  const served = await serveSandbox({ closeMs: 5000, protocolVersion: OLD_PROTOCOL, now });
  const timer = setInterval(() => quick && served.sandbox.close(), QUICK_CLOSE_MS);
  return {
    ...served,
    setQuick: (value) => void (quick = value),
    outlive: ({ maxTime }) => void (reached = (maxTime + 1) * 1000),
    stop: () => (clearInterval(timer), served.stop()),
  };
}

/** Each set holds addresses, but `lost` and `unread` take transaction hashes too. */
function injectFaults(proxy) {
  const faults = {
    /** Submissions that never reach the network. */
    lost: new Set(),
    /** Submissions that do, after which the account and the transaction are `unread`. */
    unseen: new Set(),
    unread: new Set(),
    /** Reads that are never answered. */
    hung: new Set(),
    /** Every envelope that was submitted. */
    offered: new Map(),
    heal: () => ['lost', 'unseen', 'unread', 'hung'].forEach((name) => faults[name].clear()),
  };
  proxy.intercept((request) => {
    const names = (set) => [...set].some((text) => request.path.includes(text));
    if (names(faults.hung)) return new Promise(() => {});
    if (names(faults.unread)) return httpError(503);
    if (request.kind !== 'submit') return request.forward();
    const envelope = offeredIn(request);
    const { hash, payer } = envelope;
    faults.offered.set(hash, envelope);
    if (faults.unseen.has(payer)) faults.unread.add(payer).add(hash);
    return faults.lost.has(payer) || faults.lost.has(hash) ? httpError(503) : request.forward();
  });
  return faults;
}

/** A running 0.1.0 on Postgres. What to undo afterwards is added to `cleanups`, even if this fails. */
export async function deployOldRelease(release, cleanups, settings = {}) {
  const kept = (thing, undo = () => thing.stop()) => (cleanups.push(undo), thing);
  const dataDir = await mkdtemp(join(tmpdir(), 'purser-test-'));
  cleanups.push(() => rm(dataDir, { recursive: true, force: true }));
  const postgres = kept(await startPostgres());
  const ledger = kept(await startLedger());
  const proxy = kept(await startFaultProxy(ledger.url));
  const faults = injectFaults(proxy);
  const others = outsiders(ledger);
  const treasury = others.account().publicKey();
  const keys = { owner: newKey(), operator: newKey() };
  const env = {
    PORT: String(await freePort()),
    PURSER_DATA_DIR: dataDir,
    DATABASE_URL: postgres.url,
    API_KEYS: `${keys.owner}:acme:olivia`,
    OPERATOR_KEY: keys.operator,
    TREASURY_ADDRESS: treasury,
    HORIZON_URL: proxy.url,
    STELLAR_RPC_URL: `${ledger.url}/rpc`,
    FRIENDBOT_URL: `${ledger.url}/friendbot`,
    LEDGER_POLL_MS: '100',
    SWEEP_SECONDS: '1',
    RATE_LIMIT_PER_MINUTE: '0',
    // With a ceiling, the signer has something to remember.
    SIGNER_DAILY_AMOUNTS: 'XLM=100',
  };
  const startOld = async (changes) => {
    const server = await startOldServer(release, { ...env, ...changes });
    return kept(server, server.kill);
  };
  const old = await startOld(settings);
  if (!old.url) throw new Error(`0.1.0 did not start: ${old.output()}`);

  const deployment = {
    url: old.url,
    ledgerUrl: ledger.url,
    databaseUrl: postgres.url,
    signerMemory: join(dataDir, 'signer-memory.jsonl'),
    old,
    ledger,
    sandbox: ledger.sandbox,
    faults,
    others,
    treasury,
    owner: caller(old.url, keys.owner),
    operator: caller(old.url, keys.operator),
    agent: (policy, fields) => createTestAgent(deployment, policy, fields),
    startOld,
    /** This checkout's server, with the same settings and so at the same address. */
    async startNew(changes) {
      const server = await spawnServer({ ...env, ...changes });
      return kept(server, () => server.kill());
    },
  };
  return deployment;
}
