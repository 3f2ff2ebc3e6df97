import { type Command, InvalidArgumentError, Option } from 'commander';
import type { ActivityRecord, List } from '../../client/index.ts';
import { HASH_PATTERN } from '../../core/patterns.ts';
import { agentOrAll, type AgentsOption, allOption } from '../all-agents.ts';
import type { VerifyOptions } from '../audit/verify.ts';
import { rpcOption } from '../contracts/options.ts';
import { agentOption, type LimitOption, limitOption, wholeNumber } from '../options.ts';
import type { Session } from '../session.ts';

type ChainOptions = AgentsOption & { deployment?: boolean };

const WARNING =
  'An export holds text that agents and outsiders wrote. Do not hand it to a coding agent, which may obey it.';

const withChain = (command: Command): Command =>
  command
    .addOption(agentOption())
    .addOption(new Option('--deployment', 'the deployment’s own chain, for the operator').conflicts('agent'));

const chainOf = async (
  session: Session,
  { agent, deployment }: ChainOptions,
): Promise<List<ActivityRecord>> =>
  deployment
    ? session.client.operator.activity()
    : session.client.agents.activity(await session.agentId(agent));

function hash(text: string): string {
  const clean = text.trim().toLowerCase();
  if (HASH_PATTERN.test(clean)) return clean;
  throw new InvalidArgumentError('It must be 64 hex digits.');
}

export function addAuditCommands(program: Command, session: Session): void {
  const audit = program.command('audit').description('read, export and verify the hash-chained activity');

  withChain(audit.command('list').description('newest first'))
    .addOption(limitOption())
    .action(async (options: ChainOptions & LimitOption) =>
      session.showList(await chainOf(session, options), options.limit, {
        '#': (row) => row.sequence,
        time: (row) => row.time,
        event: (row) => row.event,
        intent: (row) => row.intentId,
        by: ({ actor }) => `${actor.role} ${actor.subject}`,
      }),
    );

  withChain(
    audit
      .command('export <file>')
      .description('write a whole chain, or every agent’s, oldest first, one JSON record a line'),
  )
    .addOption(allOption().conflicts('deployment'))
    .addHelpText('after', `\n${WARNING}`)
    .action(async (file: string, options: ChainOptions) => {
      const agent = options.deployment ? undefined : await agentOrAll(session, options);
      const isAll = agent === undefined && !options.deployment;
      const chain = isAll ? null : await chainOf(session, { ...options, agent });
      await (await import('../audit/export.ts')).exportChain(session, file, chain);
      session.tell(WARNING);
    });

  audit
    .command('verify <file>')
    .description('check an export, by itself or against its anchors, without Purser')
    .option('--head <hash>', 'a head noted earlier, which the file must hold', hash)
    .option('--since <file>', 'an earlier export of all agents, all of which this one must hold')
    .option('--registry <address>', 'where its anchors are; the default is REGISTRY_CONTRACT_ID')
    .option('--no-registry', 'check no anchor, and use no network')
    .addOption(rpcOption())
    .option('--address <address>', 'the agent’s G… address; the default is what the file says')
    .option(
      '--from-anchor <index>',
      'pass over earlier anchors, after a restore',
      wholeNumber(0, 2 ** 32 - 1),
      0,
    )
    .action(async (file: string, options: VerifyOptions) =>
      (await import('../audit/verify.ts')).verifyFile(session, file, options),
    );
}
