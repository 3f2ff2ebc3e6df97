import * as z from 'zod';
import { formatAmount } from '../../core/amount.ts';
import { parseAsset, XLM } from '../../core/asset.ts';
import { address } from '../../kinds/contract-value.ts';
import { tokenOf } from '../../kinds/xdr/assets.ts';
import {
  type AgentAccount,
  type Permission,
  readAgentAccount,
  readCall,
} from '../../stellar/soroban/account.ts';
import { CommandError } from '../exit.ts';
import { fields, indent, table } from '../text.ts';
import type { Network } from './network.ts';

/** The last second that a date can show. A wallet may have granted any u64. */
const END_OF_TIME = 253_402_300_799;

export async function readAccount({ soroban, name }: Network, contractId: string): Promise<AgentAccount> {
  const account = await readAgentAccount(soroban, contractId);
  if (!account) throw new CommandError(`${contractId} is not an AgentAccount contract on ${name}.`);
  return account;
}

/** Any token can claim a name, so it counts only if that asset's contract has this address. */
async function assetOf({ soroban, passphrase }: Network, token: string): Promise<string> {
  const asset = parseAsset((await readCall(soroban, z.string(), token, 'name')) ?? '');
  return asset !== null && tokenOf(asset, passphrase) === token ? asset : token;
}

const timeOf = (seconds: bigint): string =>
  new Date(Math.min(Number(seconds), END_OF_TIME) * 1000).toISOString();

export async function permissionLines(network: Network, permission: Permission): Promise<string[]> {
  const { key, expiresAt, tokens, payees } = permission;
  const named = await Promise.all(
    tokens.map(async (row) => ({ ...row, asset: await assetOf(network, row.token) })),
  );
  return [
    ...fields({ 'Agent’s key': key, Expires: timeOf(expiresAt) }),
    ...table(named, {
      asset: (row) => row.asset,
      'per payment': (row) => formatAmount(row.perPayment),
      'per day': (row) => formatAmount(row.perDay),
    }),
    'Payees:',
    ...indent(payees),
  ];
}

export const balanceOf = async ({ soroban }: Network, token: string, holder: string): Promise<bigint> =>
  (await readCall(soroban, z.bigint(), token, 'balance', address(holder))) ?? 0n;

/** For `session.show`. It lists XLM, the permission's tokens and `more`. */
export async function describeAccount(
  network: Network,
  contractId: string,
  more: string[] = [],
): Promise<[value: object, lines: string[]]> {
  const { owner, wasmHash, permission } = await readAccount(network, contractId);
  const limits = new Map(permission?.tokens.map((row) => [row.token, row]));
  const tokens = new Set([
    ...[XLM, ...more].map((asset) => tokenOf(asset, network.passphrase)),
    ...limits.keys(),
  ]);
  const amount = (stroops: bigint | undefined): string | null =>
    stroops === undefined ? null : formatAmount(stroops);
  const assets = await Promise.all(
    [...tokens].map(async (token) => ({
      asset: await assetOf(network, token),
      balance: formatAmount(await balanceOf(network, token, contractId)),
      spentToday: amount(
        await readCall(network.soroban, z.bigint(), contractId, 'spent_today', address(token)),
      ),
      perPayment: amount(limits.get(token)?.perPayment),
      perDay: amount(limits.get(token)?.perDay),
    })),
  );
  const granted =
    permission && permission.expiresAt <= (await network.ledger.head()).closeTime ? 'expired' : 'granted';
  const [state, key, payees] = [
    permission ? granted : 'revoked',
    permission?.key ?? null,
    permission?.payees ?? [],
  ];
  const expiresAt = permission && timeOf(permission.expiresAt);
  return [
    { contractId, owner, wasmHash, state, key, expiresAt, assets, payees },
    [
      ...fields({
        Account: contractId,
        Owner: owner,
        Code: wasmHash,
        Permission: state,
        'Agent’s key': key,
        Expires: expiresAt,
      }),
      ...table(assets, {
        asset: (row) => row.asset,
        balance: (row) => row.balance,
        'spent today': (row) => row.spentToday,
        'per payment': (row) => row.perPayment,
        'per day': (row) => row.perDay,
      }),
      ...(permission ? ['Payees:', ...indent(payees)] : []),
    ],
  ];
}
