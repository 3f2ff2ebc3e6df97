import type { Command } from 'commander';
import { inChunks } from '../../core/chunks.ts';
import { CommandError } from '../exit.ts';
import type { Session } from '../session.ts';

const AGENTS_AT_ONCE = 100;

interface FaucetOptions {
  agent?: string[];
  asset: string;
}

async function everyAgent({ client }: Session): Promise<string[]> {
  const ids: string[] = [];
  for await (const { id, status } of client.agents.list()) if (status !== 'deactivated') ids.push(id);
  return ids;
}

export function addFaucetCommand(program: Command, session: Session): void {
  program
    .command('faucet')
    .description('on the sandbox, give agents practice money')
    .argument('[amount]', 'for each', '1000')
    .option('--asset <asset>', 'USDC or EURC', 'USDC')
    .option('-a, --agent <agents...>', 'only these, in place of all that may hold it')
    .action(async (amount: string, { agent: named, asset }: FaucetOptions) => {
      const agentIds: string[] = [];
      for (const some of inChunks(named ?? (await everyAgent(session)), AGENTS_AT_ONCE))
        agentIds.push(...(await session.client.agents.faucet({ agentIds: some, asset, amount })).agentIds);
      const count = agentIds.length === 1 ? agentIds[0] : `each of ${agentIds.length} agents`;
      if (agentIds.length > 0)
        session.show({ agentIds, asset, amount }, [`Gave ${amount} ${asset} to ${count}.`]);
      const left = named?.filter((id) => !agentIds.includes(id)) ?? [];
      if (left.length > 0 || agentIds.length === 0) {
        const who = left.length > 0 ? `${left.join(', ')} cannot` : 'No agent can';
        throw new CommandError(
          `${who} hold ${asset}. An agent gets a trustline once its policy allows the asset.`,
        );
      }
    });
}
