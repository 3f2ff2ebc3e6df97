import { formatAmount } from '../../core/amount.ts';
import { type NetworkName, networkNameOf } from '../../core/networks.ts';
import { readNetwork } from '../../hosts/aws/ledger.ts';
import type { Environment } from '../../hosts/settings/read.ts';
import { connectLedger, type LedgerConnection } from '../../stellar/connect.ts';
import { openEndpoint } from '../../stellar/endpoint.ts';
import type { Ledger, LedgerAccount } from '../../stellar/ledger.ts';
import { accountsSignedBy } from '../../stellar/recovery/signers.ts';
import { CommandError } from '../exit.ts';
import type { AwsAccount } from './account.ts';

/** A server further behind than this may not know of an account. */
const LAG_SECONDS = 120;

export interface LedgerOptions {
  horizon?: string;
  rpc?: string;
}

export interface Network {
  name: NetworkName;
  ledger: Ledger;
  /** Only Horizon can tell. */
  accountsSignedBy(key: string): Promise<string[]>;
}

/** The server says which network it is, so no mistake in a setting can have the wrong one asked about funds. */
export async function openNetwork(connection: LedgerConnection): Promise<Network> {
  const { horizonUrl, rpcUrl, headers } = connection;
  const ledger = connectLedger({ horizonUrl, rpcUrl, headers });
  const { passphrase } = await ledger.network();
  const name = networkNameOf(passphrase);
  if (!name) throw new CommandError('The ledger server is on a network that Purser does not run on.');
  const horizon = horizonUrl && openEndpoint('Horizon', horizonUrl, { headers });
  return { name, ledger, accountsSignedBy: async (key) => (horizon ? accountsSignedBy(horizon, key) : []) };
}

export const givenNetwork = async ({ horizon, rpc }: LedgerOptions): Promise<Network | undefined> =>
  horizon || rpc ? openNetwork({ horizonUrl: horizon, rpcUrl: rpc }) : undefined;

/** The server that a function with these settings would ask. */
export async function deployedNetwork(aws: AwsAccount, settings: Environment): Promise<Network> {
  const wanted = await readNetwork(settings, (id) => aws.secret(id));
  const network = await openNetwork(wanted);
  if (network.name === wanted.name) return network;
  throw new CommandError(`The deployment is on ${wanted.name}, and its ledger server on ${network.name}.`);
}

function needs({ signers, thresholds }: LedgerAccount, key: string): boolean {
  const others = [...signers].reduce((sum, [signer, weight]) => sum + (signer === key ? 0 : weight), 0);
  return (signers.get(key) ?? 0) > 0 && others < Math.max(1, thresholds.medium, thresholds.high);
}

/** The key's own account, which holds at least its reserve, and any other that cannot be emptied without the key. */
export async function fundsOn(network: Network, key: string): Promise<string[]> {
  const { ledger } = network;
  if ((await ledger.head()).closeTime < Date.now() / 1000 - LAG_SECONDS)
    throw new CommandError(
      'The ledger server is behind, and may not know of an account. Give another with --horizon or --rpc.',
    );
  const { accounts } = await ledger.accounts(
    [...new Set([key, ...(await network.accountsSignedBy(key))])],
    [],
  );
  return [...accounts.values()]
    .filter((account) => account.address === key || needs(account, key))
    .map(({ address, balance }) => `${address} holds ${formatAmount(balance)} XLM on ${network.name}`);
}
