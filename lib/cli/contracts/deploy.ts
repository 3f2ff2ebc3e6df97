import { accountIdSchema, contractIdSchema } from '../../core/address.ts';
import { address } from '../../kinds/contract-value.ts';
import { permissionValue } from '../../stellar/soroban/account.ts';
import { CommandError } from '../exit.ts';
import { type AgentOption, checked } from '../options.ts';
import type { Session } from '../session.ts';
import { addressFor, create, existsAlready } from './create.ts';
import { describeAccount, permissionLines, readAccount } from './describe.ts';
import { connect } from './network.ts';
import type { PermissionOptions, SendOptions, WasmOption } from './options.ts';
import { assertNotOwner, fromPolicy, readContractAgent, withFlags } from './permission.ts';
import { openSender } from './send.ts';
import { readWasm } from './wasm.ts';

export type DeployOptions = SendOptions & WasmOption & { name?: string };
export type AccountOptions = DeployOptions & PermissionOptions & { owner?: string };

const DEPLOYER = 'The deployer’s key';

export async function deployRegistry(session: Session, options: DeployOptions): Promise<void> {
  const wasm = readWasm('agent_registry', options);
  const sender = await openSender(session, await connect(session, options), options, DEPLOYER);
  const label = `registry\n${options.name ?? ''}`;
  const contractId = addressFor(sender, label);
  const created = !(await existsAlready(sender, contractId, wasm));
  if (created) await create(sender, label, wasm, []);
  session.show({ contractId, wasmHash: wasm.wasmHash, created }, [
    `The registry ${created ? 'is deployed' : 'was deployed already'}. Give Purser this setting:`,
    `REGISTRY_CONTRACT_ID=${contractId}`,
  ]);
}

export async function link(
  session: Session,
  contractId: string,
  options: AgentOption & WasmOption,
): Promise<void> {
  const contractAddress = checked('account', contractIdSchema, contractId);
  const { wasmHash } = readWasm('agent_account', options);
  const id = await session.agentId(options.agent);
  const agent = await session.client.contracts.link(id, { contractAddress, wasmHash });
  session.show(agent, [`Agent ${id} now pays from ${contractAddress}.`]);
}

export async function deployAccount(session: Session, options: AccountOptions): Promise<void> {
  const wasm = readWasm('agent_account', options);
  const network = await connect(session, options);
  const agent = await readContractAgent(session, network, options.agent);
  const sender = await openSender(session, network, options, DEPLOYER);
  const owner = checked('--owner', accountIdSchema, options.owner ?? sender.key.publicKey());
  const label = `account\n${agent.id}\n${options.name ?? ''}`;
  const contractId = addressFor(sender, label);
  if (agent.contractAddress !== undefined && agent.contractAddress !== contractId)
    throw new CommandError(`This agent’s account contract is ${agent.contractAddress}, for good.`);

  if (await existsAlready(sender, contractId, wasm)) {
    const actual = (await readAccount(network, contractId)).owner;
    if (actual !== owner)
      throw new CommandError(`${contractId} was deployed already, with the owner ${actual}.`);
    session.tell('It was deployed already, and keeps its permission. "purser contracts grant" changes that.');
  } else {
    const { policy } = await session.client.policies.get(agent.id);
    const base = fromPolicy(policy, agent.stellarAddress, network.passphrase);
    const permission = withFlags(base, options, network.passphrase);
    assertNotOwner(permission, owner);
    // The owner can never be changed, so a mistyped one would keep the funds for good.
    if (!(await network.ledger.accounts([owner], [])).accounts.has(owner))
      throw new CommandError(`The owner’s account, ${owner}, is not on ${network.name}. Fund it first.`);
    session.tell([`Owner, for good: ${owner}`, ...(await permissionLines(network, permission))]);
    await create(sender, label, wasm, [address(owner), permissionValue(permission)]);
  }
  session.tell(`Linking ${contractId} to the agent. If that fails, run this again.`);
  const linked = { contractAddress: contractId, wasmHash: wasm.wasmHash };
  await session.client.contracts.link(agent.id, linked);
  session.show(...(await describeAccount(network, contractId)));
  session.tell(`Fund it with: purser contracts fund ${contractId} AMOUNT`);
}
