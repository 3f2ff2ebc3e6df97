import * as z from 'zod';
import type { Agent } from '../../client/index.ts';
import {
  accountIdSchema,
  addressSchema,
  contractIdSchema,
  isContract,
  splitAddress,
} from '../../core/address.ts';
import { amountSchema, toStroops } from '../../core/amount.ts';
import { assetSchema, onNetwork } from '../../core/asset.ts';
import { payeesOf } from '../../policy/payees.ts';
import type { Policy } from '../../policy/schema.ts';
import { tokenOf } from '../../kinds/xdr/assets.ts';
import { MAX_PAYEES, MAX_TOKENS, type Permission } from '../../stellar/soroban/account.ts';
import { CommandError, EXIT } from '../exit.ts';
import { checked } from '../options.ts';
import type { Session } from '../session.ts';
import type { Network } from './network.ts';
import type { PermissionOptions } from './options.ts';

const DEFAULT_DAYS = 90;
const DAY = 86_400;

/** An asset, or a token's own address. */
export const checkedAsset = (name: string, text: string, passphrase: string): string =>
  onNetwork(passphrase, () => checked(name, isContract(text) ? contractIdSchema : assetSchema, text));

export async function readContractAgent(
  session: Session,
  network: Network,
  given: string | undefined,
): Promise<Agent & { stellarAddress: string }> {
  const { client } = session;
  const agentId = await session.agentId(given);
  const [me, agent] = await Promise.all([client.me(), client.agents.get(agentId)]);
  if (me.network !== network.passphrase)
    throw new CommandError(`Purser is on "${me.network}", and the RPC server on "${network.passphrase}".`);
  if (agent.signer !== 'contract')
    throw new CommandError('Only an agent made with --signer contract takes an account contract.');
  if (agent.status === 'deactivated') throw new CommandError('This agent is deactivated, which is final.');
  if (agent.stellarAddress === null) throw new CommandError('This agent has no key yet. Try again shortly.');
  return { ...agent, stellarAddress: agent.stellarAddress };
}

/** Leaves out a payee that the policy blocks, and one that pins a memo, which a contract's payment cannot carry. */
export function fromPolicy(policy: Policy, key: string, passphrase: string): Partial<Permission> {
  const blocked = new Set(policy.blockedDestinations);
  const tokens = [...new Set(policy.allowedAssets)].map((asset) => ({
    token: tokenOf(asset, passphrase),
    perPayment: toStroops(policy.limits[asset]?.maxTxAmount ?? '0'),
    perDay: toStroops(policy.limits[asset]?.dailySpendingLimit ?? '0'),
  }));
  return {
    key,
    tokens: tokens.filter(({ perPayment, perDay }) => perPayment > 0n && perDay > 0n),
    payees: payeesOf(policy)
      .filter(
        ({ address, memo }) => !memo && !blocked.has(address) && !blocked.has(splitAddress(address).account),
      )
      .map(({ address }) => address),
  };
}

function readLimit(text: string, passphrase: string): Permission['tokens'][number] {
  const [, asset, perPayment, perDay] = /^([^=]+)=([^/]+)\/([^/]+)$/.exec(text) ?? [];
  if (!asset)
    throw new CommandError('--limit must be ASSET=PER_PAYMENT/PER_DAY, such as XLM=10/50.', EXIT.usage);
  return {
    token: tokenOf(checkedAsset('--limit', asset, passphrase), passphrase),
    perPayment: toStroops(checked('--limit', amountSchema, perPayment)),
    perDay: toStroops(checked('--limit', amountSchema, perDay)),
  };
}

const inDays = (days: number): bigint => BigInt(Math.floor(Date.now() / 1000) + days * DAY);

function readExpiry(text: string): bigint {
  if (/^\d{1,4}$/.test(text)) return inDays(Number(text));
  const error = 'must be a number of days, or a time such as 2030-01-31T00:00:00Z';
  return BigInt(
    Math.floor(Date.parse(checked('--expires', z.iso.datetime({ offset: true, error }), text)) / 1000),
  );
}

/** Each flag that is given replaces that whole part of `base`. */
export function withFlags(
  base: Partial<Permission>,
  options: PermissionOptions,
  passphrase: string,
): Permission {
  const refuse = (message: string): never => {
    throw new CommandError(message, EXIT.usage);
  };
  const key = options.key === undefined ? base.key : checked('--key', accountIdSchema, options.key);
  const tokens = options.limit?.map((text) => readLimit(text, passphrase)) ?? base.tokens ?? [];
  const payees = [
    ...new Set(options.payee?.map((text) => checked('--payee', addressSchema, text)) ?? base.payees),
  ];
  const expiresAt =
    options.expires === undefined ? (base.expiresAt ?? inDays(DEFAULT_DAYS)) : readExpiry(options.expires);

  if (tokens.length === 0 || tokens.length > MAX_TOKENS)
    refuse(`A permission takes 1 to ${MAX_TOKENS} assets, not ${tokens.length}. Give them with --limit.`);
  if (new Set(tokens.map(({ token }) => token)).size < tokens.length) refuse('--limit names an asset twice.');
  if (payees.length === 0 || payees.length > MAX_PAYEES)
    refuse(`A permission takes 1 to ${MAX_PAYEES} payees, not ${payees.length}. Give them with --payee.`);
  if (expiresAt <= inDays(0)) refuse('The permission would have expired already. Give a later --expires.');
  return {
    key: key ?? refuse('Name the agent with --agent, or its address with --key.'),
    expiresAt,
    tokens,
    payees,
  };
}

export function assertNotOwner({ key }: Permission, owner: string): void {
  if (key === owner)
    throw new CommandError(
      'The agent’s key cannot be the owner, since it could then lift its own limits.',
      EXIT.usage,
    );
}
