// What an owner and the payees would have done beforehand, on the sandbox of `npm start`.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Asset, Keypair, Operation } from '@stellar/stellar-sdk/base';
import { readCredentials } from '../lib/cli/credentials.ts';
import { createClient, type PolicyInput, type PurserClient } from '../lib/client/index.ts';
import { PRACTICE_ISSUER } from '../lib/core/asset.ts';
import { PASSPHRASES } from '../lib/core/networks.ts';
import { practiceKey } from '../lib/hosts/dev/practice.ts';
import { readLocalSettings } from '../lib/hosts/dev/settings.ts';
import { Ledger } from './ledger.ts';

export const USDC = new Asset('USDC', PRACTICE_ISSUER);
const SET_UP_SECONDS = 60;
const HOUR_MS = 3_600_000;

export function fail(error: Error): never {
  console.error(error.message);
  process.exit(1);
}

async function connect(): Promise<{ url: string; owner: PurserClient; ledger: Ledger }> {
  const portFile = join(readLocalSettings(process.env).dataDir, 'sandbox.port');
  if (!existsSync(portFile)) throw new Error('Run "npm start" first, in another terminal.');
  const credentials = readCredentials(process.env);
  const owner = createClient(credentials);
  const { network, role } = await owner.me();
  if (network !== PASSPHRASES.sandbox) throw new Error('The examples are only for the sandbox.');
  if (role !== 'owner')
    throw new Error(`Only an owner can set this up, and ${credentials.source} is not one’s key.`);
  const ledger = new Ledger(`http://127.0.0.1:${readFileSync(portFile, 'utf8')}`, network, Keypair.random());
  return { url: credentials.url, owner, ledger };
}

const { url, owner, ledger } = await connect().catch(fail);
export { ledger };

export async function fund(key: Keypair): Promise<void> {
  await fetch(`${ledger.url}/friendbot?addr=${key.publicKey()}`);
}

/** An account that can receive USDC. Each name always has the same one. */
export async function openPayee(name: string): Promise<{ name: string; address: string }> {
  const key = practiceKey(name);
  await fund(key);
  const trust = await ledger.build(Operation.changeTrust({ asset: USDC }), key);
  trust.sign(key);
  if (!(await ledger.submit(trust))) throw new Error(`The sandbox did not open the account of "${name}".`);
  return { name, address: key.publicKey() };
}

/** Makes the agent unless it is there, gives it practice USDC, and returns a key of its own that lasts an hour. */
export async function hire(name: string, policy: PolicyInput): Promise<{ url: string; apiKey: string }> {
  const [known] = await owner.agents.named(name);
  const { id } = known ?? (await owner.agents.create({ name, policy }));
  const agentIds = [id];
  for (let waited = 0; waited < SET_UP_SECONDS; waited++) {
    const isActive = (await owner.agents.get(id)).status === 'active';
    if (isActive && (await owner.agents.faucet({ agentIds, amount: '1000' })).agentIds.length > 0) {
      const expiresAt = new Date(Date.now() + HOUR_MS).toISOString();
      const { apiKey } = await owner.keys.create({ role: 'agent', subject: name, agentIds, expiresAt });
      if (apiKey) return { url, apiKey };
    }
    await sleep(1000);
  }
  throw new Error(`The agent "${name}" did not become active.`);
}
