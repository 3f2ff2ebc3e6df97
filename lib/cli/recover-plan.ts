import { splitAddress } from '../core/address.ts';
import { readNetworkSettings } from '../hosts/settings/network.ts';
import { connectLedger } from '../stellar/connect.ts';
import { openEndpoint } from '../stellar/endpoint.ts';
import type { Ledger, LedgerAccount } from '../stellar/ledger.ts';
import { networkNameOf } from '../core/networks.ts';
import { type Line, readAccount } from '../stellar/recovery/sender.ts';
import { accountsSignedBy } from '../stellar/recovery/signers.ts';
import type { Destination } from '../stellar/recovery/steps.ts';
import { canRecover } from '../stellar/spendable.ts';
import { CommandError, EXIT } from './exit.ts';
import type { Session } from './session.ts';

export interface Server {
  ledger: Ledger;
  passphrase: string;
  network: string;
  pollMs: number;
  findAccounts(signer: string): Promise<string[]>;
}

/** The server says which network it is, and `STELLAR_NETWORK`, if set, must agree. */
export async function connect(
  { host: { env } }: Session,
  urls: { horizon?: string; rpc?: string },
): Promise<Server> {
  const given = urls.horizon || urls.rpc ? { HORIZON_URL: urls.horizon, STELLAR_RPC_URL: urls.rpc } : {};
  const settings = readNetworkSettings({ ...env, ...given });
  const { horizonUrl, rpcUrl } = settings;
  // The header is a token for the server in the settings.
  const headers = 'HORIZON_URL' in given ? undefined : settings.headers;
  if (!horizonUrl && !rpcUrl) throw new CommandError('Give --horizon URL, or --rpc URL.', EXIT.usage);
  const ledger = connectLedger({ horizonUrl, rpcUrl, headers });
  const { passphrase } = await ledger.network();
  if (env.STELLAR_NETWORK && passphrase !== settings.passphrase)
    throw new CommandError(`STELLAR_NETWORK is ${settings.name}, and the server is on "${passphrase}".`);
  const network = networkNameOf(passphrase);
  return {
    ledger,
    passphrase,
    network: network ?? passphrase,
    pollMs: network === 'sandbox' ? settings.pollMs : 1000,
    async findAccounts(signer) {
      if (horizonUrl) return accountsSignedBy(openEndpoint('Horizon', horizonUrl, { headers }), signer);
      throw new CommandError('RPC cannot find accounts. Give their addresses, or use --horizon.', EXIT.usage);
    },
  };
}

export async function readDestination(line: Line, address: string): Promise<Destination> {
  const { account: holder, id } = splitAddress(address);
  const account = await readAccount(line, holder);
  const meanwhile = 'Nothing was moved. To shut the old keys out meanwhile, use --lock-only.';
  if (!account) throw new CommandError(`The destination is not on the ledger. ${meanwhile}`);
  const shared = id !== null || line.memo !== undefined;
  if (account.memoRequired && !shared) throw new CommandError(`The destination needs --memo. ${meanwhile}`);
  return { address, account, shared };
}

/** Never the recovery key's own account, nor the destination. */
export async function chooseAccounts(
  line: Line,
  addresses: string[],
  to: Destination | null,
): Promise<{ accounts: LedgerAccount[]; skipped: { address: string; why: string; isFault: boolean }[] }> {
  const key = line.key.publicKey();
  const read = (await line.ledger.accounts(addresses, line.assets)).accounts;
  const accounts = [];
  const skipped = [];
  for (const address of new Set(addresses)) {
    const account = read.get(address);
    if (address === key || address === to?.account.address)
      skipped.push({ address, why: 'it is the destination, or the recovery key’s own', isFault: false });
    else if (!account) skipped.push({ address, why: 'it is not on the ledger', isFault: false });
    else if (canRecover(account, key)) accounts.push(account);
    else skipped.push({ address, why: 'this key alone cannot sign for it', isFault: true });
  }
  return { accounts, skipped };
}
