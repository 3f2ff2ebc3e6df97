import { createReadStream } from 'node:fs';
import { createInterface } from 'node:readline';
import { CommandError, EXIT } from '../exit.ts';
import type { Session } from '../session.ts';
import { fields } from '../text.ts';
import { type AnchorOptions, anchorWitness, Unanchored } from './anchors.ts';
import { progress, verifyChain, type Witness } from './chain.ts';
import { asManifest, type Manifest, verifyFleet } from './fleet.ts';

export type VerifyOptions = AnchorOptions & { head?: string; since?: string; registry?: string | false };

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
  const unanchored: string[] = [];
  async function witnessFor(agentId: string): Promise<Witness | undefined> {
    if (registry === false) return undefined;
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
  const registry = options.registry ?? (session.host.env.REGISTRY_CONTRACT_ID?.trim() || false);
  if (registry === false && (options.rpc ?? options.address) !== undefined)
    throw new CommandError('To check anchors, give --registry too.', EXIT.usage);
  const first = await input.next();
  const manifest = first.done ? undefined : asManifest(first.value);
  if (manifest) return verifyAll(session, manifest, input, options, registry);
  if (options.since !== undefined)
    throw new CommandError('--since is for an export of all agents. Give --head.', EXIT.usage);
  const witness = registry === false ? undefined : await anchorWitness(session, registry, options);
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

export const verifyFile = (session: Session, file: string, options: VerifyOptions): Promise<void> =>
  withLines(file, (lines) => verify(session, lines, options));
