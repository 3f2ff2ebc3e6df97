import type { Command } from 'commander';
import type { AccountOptions, DeployOptions } from '../contracts/deploy.ts';
import {
  KEY_VARIABLE,
  type PermissionOptions,
  type RpcOption,
  rpcOption,
  type SendOptions,
  type WasmOption,
} from '../contracts/options.ts';
import type { MoveOptions } from '../contracts/owner.ts';
import type { RestoreOptions, TombstoneOptions } from '../contracts/upkeep.ts';
import { type AgentOption, agentOption, waitOption, yesOption } from '../options.ts';
import type { Session } from '../session.ts';
import { fields } from '../text.ts';

const KEY_HELP = `\nThe key that signs and pays is ${KEY_VARIABLE}, or is asked for, or is read from standard input.`;
const ASSET = ['--asset <asset>', 'XLM, USDC, EURC or CODE:ISSUER', 'XLM'] as const;
const WASM = ['--wasm <file>', 'the built contract, if it is not in contracts/target'] as const;

const sending = (parent: Command, usage: string, description: string): Command =>
  parent
    .command(usage)
    .description(description)
    .addOption(rpcOption())
    .addOption(waitOption(150))
    .addOption(yesOption())
    .addHelpText('after', KEY_HELP);

const deploying = (parent: Command, usage: string, description: string): Command =>
  sending(parent, usage, description)
    .option(...WASM)
    .option('--name <name>', 'to deploy another: the same key and name always give the same contract');

const granting = (command: Command): Command =>
  command
    .option('--limit <limits...>', 'all its assets, each as ASSET=PER_PAYMENT/PER_DAY')
    .option('--payee <addresses...>', 'all its payees')
    .option('--expires <when>', 'in so many days, or at an ISO time; a new permission lasts 90 days');

async function showRegistration(session: Session, { agent }: AgentOption): Promise<void> {
  const view = await session.client.contracts.registration(await session.agentId(agent));
  const { latestAnchor: anchor } = view;
  session.show(
    view,
    fields({
      State: view.state.replace('_', ' '),
      Registry: view.registry,
      Id: view.id,
      Registered: view.registeredAt,
      Tombstoned: view.tombstonedAt,
      Anchored:
        anchor &&
        `${anchor.length} records at ${anchor.anchoredAt}${anchor.matches ? '' : ', NOT this database’s'}`,
      'Under way': view.pendingIntentId,
      Waiting: view.obstacle?.message,
    }),
  );
}

export function addContractCommands(program: Command, session: Session): void {
  const contracts = program
    .command('contracts')
    .description('deploy and run the registry and account contracts');
  const deploy = contracts.command('deploy').description('upload the code if need be, and create a contract');

  deploying(deploy, 'registry', 'the registry of agents, tombstones and anchors').action(
    async (options: DeployOptions) =>
      (await import('../contracts/deploy.ts')).deployRegistry(session, options),
  );
  granting(
    deploying(deploy, 'account', 'an agent’s account, with its policy’s limits and payees, and link it'),
  )
    .addOption(agentOption())
    .option('--owner <address>', 'who administers it, for good; the default is the deployer')
    .action(async (options: AccountOptions) =>
      (await import('../contracts/deploy.ts')).deployAccount(session, options),
    );

  contracts
    .command('link <account>')
    .description('give an agent an account contract that exists')
    .addOption(agentOption())
    .option(...WASM)
    .action(async (account: string, options: AgentOption & WasmOption) =>
      (await import('../contracts/deploy.ts')).link(session, account, options),
    );
  contracts
    .command('show <account>')
    .description('an account’s owner, permission and funds')
    .addOption(rpcOption())
    .option('--asset <assets...>', 'besides XLM and those in the permission')
    .action(async (account: string, options: RpcOption) =>
      (await import('../contracts/owner.ts')).show(session, account, options),
    );
  sending(contracts, 'fund <account> <amount>', 'pay into an account')
    .option(...ASSET)
    .action(async (account: string, amount: string, options: MoveOptions) =>
      (await import('../contracts/owner.ts')).fund(session, account, amount, options),
    );
  granting(
    sending(contracts, 'grant <account>', 'as the owner, change the permission; what is not given stays'),
  )
    .option('-a, --agent <id>', 'start from this agent’s key and policy, which needs Purser')
    .option('--key <address>', 'the agent’s G… address')
    .action(async (account: string, options: SendOptions & PermissionOptions) =>
      (await import('../contracts/owner.ts')).grant(session, account, options),
    );
  sending(contracts, 'revoke <account>', 'as the owner, stop the agent’s key').action(
    async (account: string, options: SendOptions) =>
      (await import('../contracts/owner.ts')).revoke(session, account, options),
  );
  sending(contracts, 'withdraw <account> <amount>', 'as the owner, take out an amount, or "all"')
    .option(...ASSET)
    .option('--to <address>', 'the default is the owner')
    .action(async (account: string, amount: string, options: MoveOptions) =>
      (await import('../contracts/owner.ts')).withdraw(session, account, amount, options),
    );

  contracts
    .command('status')
    .description('an agent’s registration and latest anchor')
    .addOption(agentOption())
    .action((options: AgentOption) => showRegistration(session, options));
  sending(
    contracts,
    'tombstone <agent-id> <address>',
    'with the recovery key, end an agent in the registry for good',
  )
    .option('--registry <address>', 'the default is REGISTRY_CONTRACT_ID')
    .action(async (agentId: string, address: string, options: TombstoneOptions) =>
      (await import('../contracts/upkeep.ts')).tombstone(session, agentId, address, options),
    );
  sending(contracts, 'restore <contract>', 'pay the rent of a registry or an account that has been archived')
    .option('--address <addresses...>', 'in a registry, also the entries of the agents at these addresses')
    .action(async (contract: string, options: RestoreOptions) =>
      (await import('../contracts/upkeep.ts')).restore(session, contract, options),
    );
}
