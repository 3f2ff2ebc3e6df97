import { createReadStream, createWriteStream } from 'node:fs';
import { rename, rm } from 'node:fs/promises';
import { createInterface } from 'node:readline';
import { pipeline } from 'node:stream/promises';
import { type Command, InvalidArgumentError, Option } from 'commander';
import type { ActivityRecord, List } from '../../client/index.ts';
import { HASH_PATTERN } from '../../core/patterns.ts';
import { agentOrAll, type AgentsOption, allOption } from '../all-agents.ts';
import type { AnchorOptions } from '../audit-anchors.ts';
import type { Manifest } from '../audit-fleet.ts';
import type { Witness } from '../audit-log.ts';
import { rpcOption } from '../contracts/options.ts';
import { CommandError, EXIT } from '../exit.ts';
import { agentOption, type LimitOption, limitOption, wholeNumber } from '../options.ts';
import type { Session } from '../session.ts';
import { fields, visible } from '../text.ts';

type ChainOptions = AgentsOption & { deployment?: boolean };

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
  const { headOf, readManifest, recordsOf } = await import('../audit-fleet.ts');
  const agent = options.deployment ? undefined : await agentOrAll(session, options);
  const manifest = agent === undefined && !options.deployment ? await readManifest(session.client) : null;
  const records = manifest
    ? recordsOf(session.client, manifest)
    : oldestFirst(await chainOf(session, { ...options, agent }));
  const result = { agents: manifest?.chains.length, records: 0, head: manifest && headOf(manifest) };
  async function* lines(): AsyncGenerator<string> {
    if (manifest) yield `${JSON.stringify(manifest)}\n`;
    for await (const record of records) {
      if (!manifest) result.head = record.hash;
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
    `Wrote ${result.records} records${manifest ? ` of ${result.agents} agents` : ''}. Keep the head elsewhere, for a later "verify --head":`,
    `  ${result.head}`,
  ]);
  session.tell(WARNING);
}

type VerifyOptions = AnchorOptions & { head?: string; since?: string; registry?: string | false };

/** Calls `read` with a file's lines, and closes it. */
function withLines<Result>(
  file: string,
  read: (lines: AsyncIterableIterator<string>) => Promise<Result>,
): Promise<Result> {
  const input = createReadStream(file);
  return read(createInterface({ input, crlfDelay: Infinity })[Symbol.asyncIterator]()).finally(() =>
    input.destroy(),
  );
}

async function readEarlier(file: string): Promise<Manifest> {
  const { asManifest } = await import('../audit-fleet.ts');
  const manifest = await withLines(file, async (lines) => asManifest((await lines.next()).value ?? ''));
  if (!manifest) throw new CommandError('--since: must be an export of all agents.', EXIT.usage);
  return manifest;
}

async function verifyAll(
  session: Session,
  manifest: Manifest,
  lines: AsyncIterator<string>,
  options: VerifyOptions,
  registry: string | false,
): Promise<void> {
  if (options.address !== undefined || options.fromAnchor > 0)
    throw new CommandError('--address and --from-anchor are for the export of one agent.', EXIT.usage);
  const { verifyFleet } = await import('../audit-fleet.ts');
  const unanchored: string[] = [];
  async function witnessFor(agentId: string): Promise<Witness | undefined> {
    if (registry === false) return undefined;
    const { anchorWitness, Unanchored } = await import('../audit-anchors.ts');
    const witness = await anchorWitness(session, registry, options);
    let isOver = false;
    // An agent with no anchor yet must not keep the others from being checked.
    const giveUp = (error?: unknown): null => {
      if (error && !(error instanceof Unanchored)) throw error;
      if (!isOver) unanchored.push(agentId);
      isOver = true;
      return null;
    };
    return {
      see: async (record) => (isOver ? null : witness.see(record).catch(giveUp)),
      end: () => (witness.anchored() ? witness.end() : giveUp()),
    };
  }
  const result = await verifyFleet(manifest, lines, {
    head: options.head,
    earlier: options.since === undefined ? undefined : await readEarlier(options.since),
    onRecord: (count) => progress(session, count),
    witnessFor,
  });
  const { records, head, broken } = result;
  const agents = manifest.chains.length;
  if (broken || unanchored.length > 0) session.exitCode = EXIT.failed;
  if (broken) return session.show(result, [`Broken at line ${broken.line}. ${broken.message}`]);
  session.show({ ...result, agents, ...(registry !== false && { unanchored }) }, [
    `Intact: ${records} records of ${agents} agents, with the head ${head}`,
    ...unanchored.map((agentId) => `No anchor vouches for agent ${agentId}.`),
  ]);
  if (registry !== false)
    session.tell('The agents’ addresses came from the file. Check that they are yours.');
  else if (options.head === undefined && options.since === undefined)
    session.tell('Without --head, --since or --registry, an export rewritten as a whole would pass too.');
}

async function verify(
  session: Session,
  input: AsyncIterableIterator<string>,
  options: VerifyOptions,
): Promise<void> {
  const { asManifest } = await import('../audit-fleet.ts');
  const { verifyChain } = await import('../audit-log.ts');
  const registry = options.registry ?? (session.host.env.REGISTRY_CONTRACT_ID?.trim() || false);
  if (registry === false && (options.rpc ?? options.address) !== undefined)
    throw new CommandError('To check anchors, give --registry too.', EXIT.usage);
  const first = await input.next();
  const manifest = first.done ? undefined : asManifest(first.value);
  if (manifest) return verifyAll(session, manifest, input, options, registry);
  if (options.since !== undefined)
    throw new CommandError('--since is for an export of all agents. Give --head.', EXIT.usage);
  const witness =
    registry === false
      ? undefined
      : await (await import('../audit-anchors.ts')).anchorWitness(session, registry, options);
  async function* lines(): AsyncGenerator<string> {
    if (!first.done) yield first.value;
    yield* input;
  }
  const result = await verifyChain(lines(), options.head, (count) => progress(session, count), witness);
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
    audit
      .command('export <file>')
      .description('write a whole chain, or every agent’s, oldest first, one JSON record a line'),
  )
    .addOption(allOption().conflicts('deployment'))
    .addHelpText('after', `\n${WARNING}`)
    .action((file: string, options: ChainOptions) => exportChain(session, file, options));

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
    .action((file: string, options: VerifyOptions) =>
      withLines(file, (lines) => verify(session, lines, options)),
    );
}
