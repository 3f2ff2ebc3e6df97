import { XLM } from '../../core/asset.ts';
import { type Ledger, type LedgerAccount, LedgerUnavailableError } from '../../stellar/ledger.ts';
import { addressOf } from '../../db/agents.ts';
import type { Agent } from '../../db/schema/agents.ts';
import type { AccountKind, Checkpoint, Weights } from '../../db/schema/movements.ts';
import type { Database } from '../../db/database.ts';
import type { Logger } from '../../core/log.ts';
import type { Runtime } from '../../core/runtime.ts';
import type { Soroban } from '../../stellar/soroban/soroban.ts';
import type { LedgerWatch } from '../../stellar/watch.ts';

/** What the reading of history needs. */
export interface HistoryDeps {
  db: Database;
  ledger: Ledger;
  soroban?: Soroban | undefined;
  watch: LedgerWatch;
  runtime: Runtime;
  log: Logger;
  config: { networkPassphrase: string; held: boolean };
}

/** One of an agent's accounts: its own, or its account contract. */
export interface Watched {
  agent: Agent;
  account: AccountKind;
}

export const accountsOf = (agent: Agent): Watched[] => [
  { agent, account: 'own' },
  ...(agent.contractAddress === null ? [] : [{ agent, account: 'contract' as const }]),
];

export const addressOfAccount = ({ agent, account }: Watched): string =>
  (account === 'contract' ? agent.contractAddress : null) ?? addressOf(agent);

/** Purser made its key, so nobody has used the account before. */
export const hasNewKey = ({ signer }: Agent): boolean => signer === 'managed' || signer === 'contract';

/** Only RPC knows a contract. */
export const isReadable = ({ soroban }: HistoryDeps, { account }: Watched): boolean =>
  account === 'own' || soroban !== undefined;

export interface Reading extends Omit<Checkpoint, 'time' | 'changedAt'> {
  /** The ledger that created the account, unless its sequence number was bumped. */
  bornAt: number | null;
  /** No later ledger changed it. */
  changedAt: number;
}

const weightsOf = ({ signers, thresholds }: LedgerAccount): Weights => ({
  ...Object.fromEntries(signers),
  ...thresholds,
});

async function readOwn({ ledger }: HistoryDeps, address: string, assets: string[]): Promise<Reading> {
  const { asOf, accounts, changedAt } = await ledger.accounts([address], assets);
  if (asOf === null)
    throw new LedgerUnavailableError('The server does not say as of which ledger it reads accounts.');
  const account = accounts.get(address);
  const balances = Object.fromEntries([
    ...assets.map((asset) => [asset, '0'] as const),
    ...[...(account?.trustlines ?? [])].map(([asset, { balance }]) => [asset, String(balance)] as const),
    [XLM, String(account?.balance ?? 0n)] as const,
  ]);
  const read = { ledger: asOf, balances, changedAt: Math.min(changedAt.get(address) ?? asOf, asOf) };
  if (!account) return { ...read, bornAt: null };
  return { ...read, weights: weightsOf(account), bornAt: Number(account.sequence >> 32n) };
}

async function readContract(
  { soroban, config }: HistoryDeps,
  holder: string,
  wanted: string[],
  since: number,
): Promise<Reading> {
  if (!soroban) throw new LedgerUnavailableError('Only Stellar RPC can read an account contract.');
  const { readContractState } = await import('../../stellar/soroban/contract-state.ts');
  const assets = [...new Set([XLM, ...wanted])];
  return {
    ...(await readContractState(soroban, holder, assets, config.networkPassphrase, since)),
    bornAt: null,
  };
}

/** `since` is the ledger of the last reading. Accounts that are read together share RPC's requests. */
export const readAccount = (
  deps: HistoryDeps,
  watched: Watched,
  assets: string[],
  since = 0,
): Promise<Reading> =>
  watched.account === 'own'
    ? readOwn(deps, addressOfAccount(watched), assets)
    : readContract(deps, addressOfAccount(watched), assets, since);
