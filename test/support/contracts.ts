import { setTimeout as sleep } from 'node:timers/promises';
import { serveSandbox } from '../../lib/sandbox/index.ts';
import { command } from '../cli/terminal.ts';
import { eventually } from './http.ts';
import { startPurser } from './purser.ts';
import { soroban } from './soroban.ts';
import { outsiders } from './stellar.ts';

/** `purser contracts …` with that key, and no Purser unless `env` names one. */
export const contractsAs =
  (ledgerUrl, keypair, env = {}) =>
  (...args) =>
    command(['contracts', ...args, '--json'], {
      env: {
        STELLAR_RPC_URL: `${ledgerUrl}/rpc`,
        LEDGER_POLL_MS: '25',
        PURSER_CONTRACT_SECRET_KEY: keypair.secret(),
        ...env,
      },
    });

/** A ledger with a registry on it, which outlives each Purser that `start` gives. */
export async function startRegistry() {
  const served = await serveSandbox({ port: 0, closeMs: 100 });
  const { url, sandbox } = served;
  const others = outsiders(served);
  const [deployer, recovery] = [others.account(), others.account()];
  const deployed = await contractsAs(url, deployer)('deploy', 'registry', '--yes');
  if (deployed.code !== 0) throw new Error(deployed.stderr);
  const registry = deployed.json.contractId;

  async function start(env = {}) {
    const purser = await startPurser({
      // Its own ledger is not used.
      closeMs: 60_000,
      env: {
        HORIZON_URL: url,
        STELLAR_RPC_URL: `${url}/rpc`,
        FRIENDBOT_URL: `${url}/friendbot`,
        TREASURY_ADDRESS: `acme=${deployer.publicKey()}`,
        RECOVERY_ADDRESS: recovery.publicKey(),
        REGISTRY_CONTRACT_ID: registry,
        LEDGER_POLL_MS: '50',
        ANCHOR_SECONDS: '1',
        ...env,
      },
    });
    // The harness's agents and payees must be on this ledger, not on its own.
    return Object.assign(purser, { sandbox, others });
  }
  return {
    url,
    sandbox,
    others,
    deployer,
    recovery,
    registry,
    chain: soroban(url),
    start,
    stop: () => served.stop(),
  };
}

export const registration = (purser, agent, holds, what = 'the registry to catch up') =>
  eventually(async () => {
    const { body } = await purser.owner.get(`${agent.path}/registry`);
    // Each look asks the chain, and nothing changes between sweeps.
    return holds(body) ? body : sleep(100);
  }, what);

/** Oldest first. */
export const activityOf = async (purser, agent) =>
  (await purser.owner.get(`${agent.path}/activity?limit=200`)).body.data.toReversed();
