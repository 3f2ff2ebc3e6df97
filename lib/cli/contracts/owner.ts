import { Operation } from '@stellar/stellar-sdk/base';
import { addressSchema, contractIdSchema, isAccountId, isContract } from '../../core/address.ts';
import { amountSchema, formatAmount, toStroops } from '../../core/amount.ts';
import { address, type ContractValue, i128 } from '../../kinds/contract-value.ts';
import { toAsset, tokenOf } from '../../kinds/xdr/assets.ts';
import { type AgentAccount, permissionValue } from '../../stellar/soroban/account.ts';
import { readInstance } from '../../stellar/soroban/storage.ts';
import { CommandError } from '../exit.ts';
import { checked } from '../options.ts';
import type { Session } from '../session.ts';
import { balanceOf, describeAccount, permissionLines, readAccount } from './describe.ts';
import { connect } from './network.ts';
import type { PermissionOptions, RpcOption, SendOptions } from './options.ts';
import { assertNotOwner, checkedAsset, fromPolicy, readContractAgent, withFlags } from './permission.ts';
import { callOperation, openSender, send, type Sender, type Step } from './send.ts';

// An account contract's own commands. Only `grant --agent` asks Purser anything.

export type MoveOptions = SendOptions & { asset: string; to?: string };

const CHECK_FIRST = 'After that, see "purser contracts show" before you send it again.';

async function asOwner(
  session: Session,
  given: string,
  options: SendOptions,
): Promise<{
  sender: Sender;
  account: AgentAccount;
  contractId: string;
  call: (name: string, ...args: ContractValue[]) => Step['operation'];
}> {
  const contractId = checked('account', contractIdSchema, given);
  const network = await connect(session, options);
  const account = await readAccount(network, contractId);
  const sender = await openSender(session, network, options, 'The owner’s key');
  if (sender.key.publicKey() !== account.owner)
    throw new CommandError(`The owner is ${account.owner}, and this key is ${sender.key.publicKey()}.`);
  return {
    sender,
    account,
    contractId,
    call: (name, ...args) => callOperation({ contractId, function: name, args }),
  };
}

export async function show(
  session: Session,
  given: string,
  options: RpcOption & { asset?: string[] },
): Promise<void> {
  const contractId = checked('account', contractIdSchema, given);
  const network = await connect(session, options);
  const more = options.asset?.map((asset) => checkedAsset('--asset', asset, network.passphrase));
  session.show(...(await describeAccount(network, contractId, more)));
}

export async function grant(
  session: Session,
  given: string,
  options: SendOptions & PermissionOptions,
): Promise<void> {
  const { sender, account, contractId, call } = await asOwner(session, given, options);
  const agent = options.agent === undefined ? null : await readContractAgent(session, sender, options.agent);
  if (agent?.contractAddress && agent.contractAddress !== contractId)
    throw new CommandError(`That agent’s account contract is ${agent.contractAddress}.`);
  const base = agent
    ? fromPolicy(
        (await session.client.policies.get(agent.id)).policy,
        agent.stellarAddress,
        sender.passphrase,
      )
    : account.permission;
  const permission = withFlags(base ?? {}, options, sender.passphrase);
  assertNotOwner(permission, account.owner);
  session.tell(await permissionLines(sender, permission));
  await send(sender, { purpose: 'grant this', operation: call('grant', permissionValue(permission)) });
  session.show(...(await describeAccount(sender, contractId)));
}

export async function revoke(session: Session, given: string, options: SendOptions): Promise<void> {
  const { sender, contractId, call } = await asOwner(session, given, options);
  const txHash = await send(sender, { purpose: 'revoke the agent’s key', operation: call('revoke') });
  session.show({ contractId, txHash }, ['Revoked. The funds stay in the contract.']);
}

export async function withdraw(
  session: Session,
  given: string,
  amount: string,
  options: MoveOptions,
): Promise<void> {
  const wanted = amount === 'all' ? null : toStroops(checked('amount', amountSchema, amount));
  const { sender, account, contractId, call } = await asOwner(session, given, options);
  const asset = checkedAsset('--asset', options.asset, sender.passphrase);
  const to = checked('--to', addressSchema, options.to ?? account.owner);
  if (isAccountId(to) && (await sender.ledger.accounts([to], [])).accounts.get(to)?.memoRequired)
    throw new CommandError('--to needs a memo, which a contract cannot send. Give an M… address.');
  const token = tokenOf(asset, sender.passphrase);
  const held = await balanceOf(sender, token, contractId);
  const stroops = wanted ?? held;
  if (stroops === 0n || stroops > held)
    throw new CommandError(`The contract holds ${formatAmount(held)} ${asset}.`);
  const moved = `${formatAmount(stroops)} ${asset} to ${to}`;
  const operation = call('withdraw', address(token), address(to), i128(stroops));
  const txHash = await send(sender, { purpose: `withdraw ${moved}`, operation, ifUnknown: CHECK_FIRST });
  session.show({ asset, amount: formatAmount(stroops), to, txHash }, [`Withdrew ${moved}.`]);
}

/** An ordinary payment cannot reach a C… address. */
export async function fund(
  session: Session,
  given: string,
  amount: string,
  options: MoveOptions,
): Promise<void> {
  const contractId = checked('account', contractIdSchema, given);
  const stroops = toStroops(checked('amount', amountSchema, amount));
  const network = await connect(session, options);
  const asset = checkedAsset('--asset', options.asset, network.passphrase);
  session.tell(`Its owner is ${(await readAccount(network, contractId)).owner}.`);
  const sender = await openSender(session, network, options, 'The payer’s key');
  const token = tokenOf(asset, network.passphrase);
  if (!isContract(asset) && !(await readInstance(network.soroban, token))) {
    const operation = Operation.createStellarAssetContract({ asset: toAsset(asset) });
    await send(sender, { purpose: 'create this asset’s contract, which it lacks,', operation });
  }
  const moved = `${formatAmount(stroops)} ${asset} to ${contractId}`;
  const args = [address(sender.key.publicKey()), address(contractId), i128(stroops)];
  const operation = callOperation({ contractId: token, function: 'transfer', args });
  const txHash = await send(sender, { purpose: `send ${moved}`, operation, ifUnknown: CHECK_FIRST });
  session.show({ asset, amount: formatAmount(stroops), to: contractId, txHash }, [`Sent ${moved}.`]);
}
