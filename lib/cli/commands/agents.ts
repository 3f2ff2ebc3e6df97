import { type Command, Option } from 'commander';
import type { Agent, AgentChanges, NewAgent } from '../../client/index.ts';
import { CommandError, EXIT } from '../exit.ts';
import { keyed, type KeyOption, keyOption } from '../idempotency.ts';
import { type LimitOption, limitOption, type YesOption, yesOption } from '../options.ts';
import type { Session } from '../session.ts';
import { type TagOption, tagOption, tagsText } from '../tags.ts';
import { fields, quoted } from '../text.ts';
import { newKeyLines } from './keys.ts';
import { mentionPending } from './policy.ts';

const describe = (agent: Agent): string[] =>
  fields({
    Agent: agent.id,
    Name: quoted(agent.name),
    Status: agent.status,
    Paused: agent.pause?.message,
    Address: agent.stellarAddress,
    Contract: agent.contractAddress,
    'Funded by': agent.fundedBy,
    Tags: tagsText(agent.tags),
    Signer: agent.signer,
    Capabilities: agent.capabilities.join(', '),
    Persona: quoted(agent.persona),
    Needs: agent.xlmNeeded && `${agent.xlmNeeded} XLM, to create its account`,
    Error: agent.error?.message,
  });

const withTraits = (command: Command): Command =>
  command
    .option('--capabilities <types...>', 'the types of intent that it may use')
    .addOption(tagOption('for filters and reports, in place of all that it has'))
    .option('--persona <text>', 'standing text for the model that reads its instructions');

type CreateOptions = Pick<NewAgent, 'capabilities' | 'persona' | 'signer' | 'fundedBy'> & {
  policy?: string;
  address?: string;
};

export function addAgentCommands(program: Command, session: Session): void {
  const agents = program.command('agents').description('create, list, change and pause agents');
  const show = (agent: Agent): void => session.show(agent, describe(agent));
  const update = async (id: string, changes: AgentChanges): Promise<void> => {
    show(await session.client.agents.update(id, changes));
    if (changes.capabilities) await mentionPending(session, id);
  };

  agents
    .command('list')
    .description('newest first')
    .addOption(limitOption())
    .addOption(tagOption('only those with this tag'))
    .action(({ limit, tag }: LimitOption & TagOption) =>
      session.showList(session.client.agents.list({ tag }), limit, {
        id: (row) => row.id,
        status: (row) => row.status,
        address: (row) => row.stellarAddress,
        name: (row) => row.name,
      }),
    );

  withTraits(agents.command('create <name>').description('create an agent, and show its key once'))
    .option('--policy <file>', 'JSON or YAML; without one it can pay nobody')
    .addOption(
      new Option('--signer <signer>', 'who holds its key').choices([
        'managed',
        'testnet',
        'wallet',
        'hardware',
        'contract',
      ]),
    )
    .option('--address <address>', 'the account of a wallet or a hardware device')
    .option('--funded-by <agent>', 'another agent, which holds its reserves and pays its fees')
    .addOption(keyOption())
    .action(
      async (
        name: string,
        { policy: file, address, idempotencyKey, tag, ...traits }: CreateOptions & KeyOption & TagOption,
      ) => {
        const policy =
          file === undefined
            ? undefined
            : await (await import('../files.ts')).readPolicyFile(file, session.network);
        const agent = await session.client.agents.create(
          { name, policy, stellarAddress: address, tags: tag, ...traits },
          keyed(session, idempotencyKey),
        );
        session.show(agent, [...describe(agent), ...newKeyLines(agent.apiKey)]);
      },
    );

  agents
    .command('show <agent>')
    .description('show one')
    .action(async (id: string) => show(await session.client.agents.get(id)));

  withTraits(agents.command('update <agent>').description('rename an agent, or change what it may do'))
    .option('--name <name>', 'its new name')
    .action((id: string, { tag, ...changes }: AgentChanges & TagOption) => {
      if (!tag && Object.keys(changes).length === 0)
        throw new CommandError('Say what to change: --name, --tag, --capabilities or --persona.', EXIT.usage);
      return update(id, { ...changes, tags: tag });
    });

  agents
    .command('pause <agent>')
    .description('stop its payments')
    .action((id: string) => update(id, { status: 'paused' }));
  agents
    .command('resume <agent>')
    .description('let it pay again')
    .action((id: string) => update(id, { status: 'active' }));

  agents
    .command('deactivate <agent>')
    .description('stop it for good')
    .addOption(yesOption())
    .action(async (id: string, { yes }: YesOption) => {
      session.tell(describe(await session.client.agents.get(id)));
      await session.confirm(
        'Deactivate this agent? That is final. Its funds stay in its account, for "purser withdraw" or "purser close".',
        yes,
      );
      await update(id, { status: 'deactivated' });
    });
}
