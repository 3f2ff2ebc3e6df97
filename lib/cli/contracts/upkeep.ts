import { Operation } from '@stellar/stellar-sdk/base';
import { accountIdSchema, contractIdSchema } from '../../core/address.ts';
import type { Call } from '../../kinds/calls.ts';
import { address } from '../../kinds/contract-value.ts';
import { readAgentAccount, readCall } from '../../stellar/soroban/account.ts';
import { readListings } from '../../stellar/soroban/registry.ts';
import { NO_SOURCE } from '../../stellar/soroban/soroban.ts';
import { bytes32 } from '../../stellar/soroban/storage.ts';
import { toHostFunction } from '../../kinds/xdr/values.ts';
import { canSign } from '../../stellar/spendable.ts';
import { CommandError } from '../exit.ts';
import { checked } from '../options.ts';
import type { Session } from '../session.ts';
import { connect, type Network } from './network.ts';
import type { SendOptions } from './options.ts';
import { callOperation, openSender, send } from './send.ts';

export type RestoreOptions = SendOptions & { address?: string[] };
export type TombstoneOptions = SendOptions & { registry?: string };

export async function tombstone(
  session: Session,
  agentId: string,
  given: string,
  options: TombstoneOptions,
): Promise<void> {
  const agent = { id: agentId, address: checked('address', accountIdSchema, given) };
  const named = options.registry ?? session.host.env.REGISTRY_CONTRACT_ID ?? '';
  const contractId = checked('--registry', contractIdSchema, named);
  const network = await connect(session, options);
  const [listing] = await readListings(network.soroban, contractId, [agent]);
  if (!listing?.registered) throw new CommandError('That registry has no agent with this id and address.');
  const { id } = listing;
  if (listing.registered.tombstonedAt)
    return session.show({ id, txHash: null }, ['It was tombstoned already.']);

  const sender = await openSender(session, network, options, 'A key that signs for the agent’s account');
  const account = (await network.ledger.accounts([agent.address], [])).accounts.get(agent.address);
  if (!account || !canSign(account, sender.key.publicKey(), 'medium'))
    throw new CommandError(`This key cannot sign for ${agent.address}, or that account is closed.`);
  const call: Call = { contractId, function: 'deactivate_agent', args: [{ type: 'bytes', value: id }] };
  const txHash = await send(sender, {
    purpose: `tombstone ${agentId} for good`,
    operation: callOperation(call, agent.address),
  });
  session.show({ id, txHash }, ['Tombstoned. Purser deactivates the agent when it next reads the registry.']);
}

/** Reads that between them touch the contract's code, its instance, and an account's counters or agents' entries. */
async function touchesOf({ soroban }: Network, contractId: string, agents: string[]): Promise<Call[]> {
  const account = await readAgentAccount(soroban, contractId);
  if (!account) {
    const calls: Call[] = [{ contractId, function: 'id_at', args: [address(NO_SOURCE)] }];
    for (const agent of agents) {
      const id = await readCall(soroban, bytes32, contractId, 'id_at', address(agent));
      if (!id) throw new CommandError(`--address: ${agent} is not in that registry.`);
      calls.push({ contractId, function: 'latest_anchor', args: [{ type: 'bytes', value: id }] });
    }
    return calls;
  }
  const ofTokens = (account.permission?.tokens ?? []).flatMap(({ token }) => [
    { contractId, function: 'spent_today', args: [address(token)] },
    { contractId: token, function: 'balance', args: [address(contractId)] },
  ]);
  return [{ contractId, function: 'owner', args: [] }, ...ofTokens];
}

/** A call restores what it touches, and restoring code costs more than an agent may pay. */
export async function restore(session: Session, given: string, options: RestoreOptions): Promise<void> {
  const agents = options.address?.map((text) => checked('--address', accountIdSchema, text)) ?? [];
  const contractId = checked('contract', contractIdSchema, given);
  const sender = await openSender(session, await connect(session, options), options, 'The payer’s key');
  const txHashes: string[] = [];
  for (const call of await touchesOf(sender, contractId, agents)) {
    const run = await sender.soroban.simulate(call, NO_SOURCE);
    if (!run.ok && call.contractId === contractId)
      throw new CommandError(
        `${contractId} is neither a registry nor an account contract on ${sender.name}.`,
      );
    // A read writes only what it restores.
    if (!run.ok || run.data.resources.footprint.readWrite.length === 0) continue;
    const operation = Operation.invokeHostFunction({ func: toHostFunction(call), auth: [] });
    txHashes.push(await send(sender, { purpose: 'restore archived entries', operation }));
  }
  session.show({ contractId, txHashes }, [txHashes.length > 0 ? 'Restored.' : 'Nothing is archived.']);
}
