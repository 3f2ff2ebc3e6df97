import { Option } from 'commander';
import { CommandError } from './exit.ts';
import type { AgentOption } from './options.ts';
import type { Session } from './session.ts';

export interface AgentsOption extends AgentOption {
  all?: boolean;
}

export const allOption = (): Option =>
  new Option('--all', 'all of your agents; the default when there are several').conflicts('agent');

/** The agent that was named, or the key's only one. Undefined means all. */
export async function agentOrAll(
  session: Session,
  { agent, all }: AgentsOption,
): Promise<string | undefined> {
  if (all) return undefined;
  return session.agentId(agent).catch((error: unknown) => {
    if (error instanceof CommandError) return undefined;
    throw error;
  });
}
