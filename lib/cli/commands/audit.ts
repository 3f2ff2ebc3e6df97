import { createReadStream, createWriteStream } from 'node:fs';
import { rename, rm } from 'node:fs/promises';
import { createInterface } from 'node:readline';
import { pipeline } from 'node:stream/promises';
import { type Command, InvalidArgumentError, Option } from 'commander';
import type { ActivityRecord, List } from '../../client/index.ts';
import { HASH_PATTERN } from '../../core/patterns.ts';
import type { AnchorOptions } from '../audit-anchors.ts';
import { rpcOption } from '../contracts/options.ts';
import { CommandError, EXIT } from '../exit.ts';
import { type AgentOption, agentOption, type LimitOption, limitOption, wholeNumber } from '../options.ts';
import type { Session } from '../session.ts';
import { fields, visible } from '../text.ts';

type ChainOptions = AgentOption & { deployment?: boolean };

const PROGRESS_EVERY = 10_000;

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

function progress(session: Session, count: number): void {
  if (count % PROGRESS_EVERY === 0) session.tell(`${count} records so far`);
}

function hash(text: string): string {
  const clean = text.trim().toLowerCase();
  if (HASH_PATTERN.test(clean)) return clean;
  throw new InvalidArgumentError('It must be 64 hex digits.');
}

async function exportChain(session: Session, file: string, options: ChainOptions): Promise<void> {
  const { oldestFirst } = await import('../audit-log.ts');
  const chain = await chainOf(session, options);
  const result = { records: 0, head: null as string | null };
  async function* lines(): AsyncGenerator<string> {
    for await (const record of oldestFirst(chain)) {
      result.head = record.hash;
      progress(session, ++result.records);
      yield `${visible(JSON.stringify(record))}\n`;
    }
  }
  // Half an export would verify, so it never gets the file's name.
  const partial = `${file}.${process.pid}.partial`;
  try {
    await pipeline(lines, createWriteStream(partial, { mode: 0o600 }));
    await rename(partial, file);
  } finally {
    await rm(partial, { force: true });
  }
  session.show(result, [
    `Wrote ${result.records} records. Keep the head elsewhere, for a later "verify --head":`,
    `  ${result.head}`,
  ]);
  session.tell(WARNING);
}

type VerifyOptions = AnchorOptions & { head?: string; registry?: string | false };

async function verify(session: Session, file: string, options: VerifyOptions): Promise<void> {
  const { verifyChain } = await import('../audit-log.ts');
  const registry = options.registry ?? (session.host.env.REGISTRY_CONTRACT_ID?.trim() || false);
  if (registry === false && (options.rpc ?? options.address) !== undefined)
    throw new CommandError('To check anchors, give --registry too.', EXIT.usage);
  const witness =
    registry === false
      ? undefined
      : await (await import('../audit-anchors.ts')).anchorWitness(session, registry, options);
  const input = createReadStream(file);
  const lines = createInterface({ input, crlfDelay: Infinity });
  const result = await verifyChain(lines, options.head, (count) => progress(session, count), witness).finally(
    () => input.destroy(),
  );
  const { records, head, broken } = result;
  if (broken) {
    session.exitCode = EXIT.failed;
    return session.show(result, [`Broken at line ${broken.line}. ${broken.message}`]);
  }
  const anchored = witness?.anchored() ?? undefined;
  session.show({ ...result, anchored }, [
    `Intact: ${records} records, with the head ${head}`,
    ...(anchored
      ? fields({
          Agent: `${anchored.agentId} at ${anchored.address}`,
          'Anchors checked': anchored.anchors,
          'Vouched for': `the first ${anchored.through} records, since ${anchored.anchoredAt}`,
        })
      : []),
  ]);
  if (anchored && options.address === undefined)
    session.tell('That address came from the file. Check that it is your agent’s, or give --address.');
  else if (!anchored && options.head === undefined)
    session.tell(
      'Without --head or --registry, a cut-off tail or a chain rewritten to its end would pass too.',
    );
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
    audit.command('export <file>').description('write a whole chain, oldest first, one JSON record a line'),
  )
    .addHelpText('after', `\n${WARNING}`)
    .action((file: string, options: ChainOptions) => exportChain(session, file, options));

  audit
    .command('verify <file>')
    .description('check an export, by itself or against its anchors, without Purser')
    .option('--head <hash>', 'a head noted earlier, which the file must hold', hash)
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
    .action((file: string, options: VerifyOptions) => verify(session, file, options));
}
