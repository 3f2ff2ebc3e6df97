import * as z from 'zod';
import { XLM } from '../../core/asset.ts';
import { type LedgerAccount, LedgerUnavailableError } from '../../stellar/ledger.ts';
import { addressOf } from '../../db/agents.ts';
import type { Agent } from '../../db/schema/agents.ts';
import type { AccountKind, Checkpoint, Weights } from '../../db/schema/movements.ts';
import { sorobanFor } from '../../pipeline/rpc.ts';
import type { Services } from '../../pipeline/services.ts';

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
export const isReadable = ({ soroban }: Services, { account }: Watched): boolean =>
  account === 'own' || soroban !== undefined;

export interface Reading extends Omit<Checkpoint, 'time'> {
  /** The ledger that created the account, unless its sequence number was bumped. */
  bornAt: number | null;
}

const weightsOf = ({ signers, thresholds }: LedgerAccount): Weights => ({
  ...Object.fromEntries(signers),
  ...thresholds,
});

async function readOwn({ ledger }: Services, address: string, assets: string[]): Promise<Reading> {
  const { asOf, accounts } = await ledger.accounts([address], assets);
  if (asOf === null)
    throw new LedgerUnavailableError('The server does not say as of which ledger it reads accounts.');
  const account = accounts.get(address);
  const balances = Object.fromEntries([
    ...assets.map((asset) => [asset, '0'] as const),
    ...[...(account?.trustlines ?? [])].map(([asset, { balance }]) => [asset, String(balance)] as const),
    [XLM, String(account?.balance ?? 0n)] as const,
  ]);
  if (!account) return { ledger: asOf, balances, bornAt: null };
  return { ledger: asOf, balances, weights: weightsOf(account), bornAt: Number(account.sequence >> 32n) };
}

async function readContract(services: Services, holder: string, wanted: string[]): Promise<Reading> {
  const [{ tokenOf }, { readStored, storageKey }] = await Promise.all([
    import('../../kinds/xdr/assets.ts'),
    import('../../stellar/soroban/storage.ts'),
  ]);
  const assets = [...new Set([XLM, ...wanted])];
  const keys = assets.map((asset) =>
    storageKey(tokenOf(asset, services.config.networkPassphrase), 'Balance', {
      type: 'address',
      value: holder,
    }),
  );
  const { asOf, values } = await readStored(sorobanFor(services), keys, z.object({ amount: z.bigint() }));
  const balances = assets.map((asset, place) => [asset, String(values[place]?.amount ?? 0n)] as const);
  return { ledger: asOf, balances: Object.fromEntries(balances), bornAt: null };
}

export const readAccount = (services: Services, watched: Watched, assets: string[]): Promise<Reading> =>
  (watched.account === 'own' ? readOwn : readContract)(services, addressOfAccount(watched), assets);
