import type { Command } from 'commander';
import { CommandError, EXIT } from './exit.ts';
import type { Session } from './session.ts';

const NAMES_AGENTS = /--agent\b|[<[]agents?(?:\.\.\.)?[>\]]/;

async function idOf(session: Session, given: string): Promise<string> {
  if (given.startsWith('agt_')) return given;
  const ids = (await session.client.agents.named(given)).map(({ id }) => id);
  if (ids.length > 1) {
    const message = `Several agents are named ${JSON.stringify(given)}. Give an id: ${ids.join(', ')}.`;
    throw new CommandError(message, EXIT.usage);
  }
  if (ids[0] !== undefined) return ids[0];
  session.show({ error: { code: 'not_found' } }, []);
  throw new CommandError(`There is no such agent as ${JSON.stringify(given)}, or this key cannot reach it.`);
}

/** Before a command runs: turns names into ids, in `--agent` and in whatever is declared as `<agent>` or `<agents...>`. */
export async function resolveAgentNames(session: Session, command: Command): Promise<void> {
  const resolve = async (given: string | string[] | undefined): Promise<typeof given> =>
    typeof given === 'string'
      ? idOf(session, given)
      : given && Promise.all(given.map((each) => idOf(session, each)));
  for (const option of command.options) {
    const name = option.attributeName();
    if (NAMES_AGENTS.test(option.flags) && command.getOptionValue(name) !== undefined)
      command.setOptionValue(name, await resolve(command.getOptionValue(name)));
  }
  for (const [place, argument] of command.registeredArguments.entries()) {
    if (NAMES_AGENTS.test(`<${argument.name()}>`))
      command.processedArgs[place] = await resolve(command.processedArgs[place]);
  }
}
