import { splitAddress } from '../core/address.ts';
import { connectLedger } from '../stellar/connect.ts';
import { openEndpoint } from '../stellar/endpoint.ts';
import type { LedgerAccount } from '../stellar/ledger.ts';
import { type Line, readAccount } from '../stellar/recovery/sender.ts';
import { accountsSignedBy } from '../stellar/recovery/signers.ts';
import type { Destination } from '../stellar/recovery/steps.ts';
import { canRecover } from '../stellar/spendable.ts';
import { CommandError, EXIT } from './exit.ts';
import { identify, type Server, serverSettings } from './ledger-server.ts';
import type { Session } from './session.ts';

export async function connect(
  { host: { env } }: Session,
  urls: { horizon?: string; rpc?: string },
): Promise<Server & { findAccounts(signer: string): Promise<string[]> }> {
  const settings = serverSettings(env, urls);
  const { horizonUrl, rpcUrl, headers } = settings;
  if (!horizonUrl && !rpcUrl) throw new CommandError('Give --horizon URL, or --rpc URL.', EXIT.usage);
  return {
    ...(await identify(connectLedger({ horizonUrl, rpcUrl, headers }), settings, env)),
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
