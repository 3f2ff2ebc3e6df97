import type { AgentIntent } from '../kinds/schema.ts';
import { planOf } from '../kinds/kinds.ts';
import type { CallFacts } from '../policy/call-arguments.ts';
import type { Agent } from '../db/schema/agents.ts';
import type { Services } from './services.ts';

/** What the policy needs to judge these intents' arguments. Only a contract call loads Stellar's XDR. */
export async function callFactsFor(
  { config }: Services,
  agent: Agent,
  intents: readonly AgentIntent[],
): Promise<CallFacts | undefined> {
  if (!intents.some((intent) => planOf(intent).call)) return undefined;
  const { tokenOf } = await import('../kinds/xdr/assets.ts');
  const tokens = new Map<string, string>();
  return {
    agentAddress: agent.address ?? '',
    tokenOf(asset) {
      const token = tokens.get(asset) ?? tokenOf(asset, config.networkPassphrase);
      tokens.set(asset, token);
      return token;
    },
  };
}
