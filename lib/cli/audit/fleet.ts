import * as z from 'zod';
import type { ActivityRecord, PurserClient } from '../../client/index.ts';
import { hashOf } from '../../core/hash.ts';
import { hashSchema, idSchema } from '../../core/text.ts';
import { type Break, oldestFirst, type Verification, verifyChain, type Witness } from './chain.ts';

// An export of every agent: a first line that lists the chains, then each chain in turn. That line's hash is the
// export's head, so no chain can be dropped or cut short.

const FORMAT = 'purser/audit/1';

const manifestSchema = z.strictObject({
  format: z.literal(FORMAT),
  chains: z.array(z.strictObject({ agentId: idSchema, records: z.int().min(1), head: hashSchema })),
});
export type Manifest = z.output<typeof manifestSchema>;

export const headOf = ({ chains }: Manifest): string => hashOf(FORMAT, chains);

function parsed(line: string): unknown {
  try {
    return JSON.parse(line.trim());
  } catch {
    return null;
  }
}

/** Undefined for any other line. */
export const asManifest = (line: string): Manifest | undefined => manifestSchema.safeParse(parsed(line)).data;

export async function readManifest({ agents }: PurserClient): Promise<Manifest> {
  const chains: Manifest['chains'] = [];
  for await (const { id } of agents.list()) {
    const [last] = (await agents.activity(id).page({ limit: 1 })).data;
    if (last) chains.push({ agentId: id, records: last.sequence, head: last.hash });
  }
  return { format: FORMAT, chains: chains.toReversed() };
}

export async function* recordsOf(
  { agents }: PurserClient,
  chains: Manifest['chains'],
): AsyncGenerator<ActivityRecord> {
  for (const { agentId, records } of chains) yield* oldestFirst(agents.activity(agentId), records);
}

interface Checks {
  /** Of this export. */
  head: string | undefined;
  /** Of an earlier export, all of which this one must hold. */
  earlier: Manifest | undefined;
  onRecord: (count: number) => void;
  witnessFor: (agentId: string) => Promise<Witness | undefined>;
}

/** `lines` are those after the manifest. */
export async function verifyFleet(
  manifest: Manifest,
  lines: AsyncIterator<string>,
  { head: expected, earlier, onRecord, witnessFor }: Checks,
): Promise<Verification> {
  const head = headOf(manifest);
  let [records, line] = [0, 1];
  const broken = (kind: Break['kind'], message: string, at = line): Verification => ({
    records,
    head,
    broken: { kind, line: at, message },
  });
  if (expected !== undefined && expected !== head)
    return broken(
      'rewritten',
      'This export has another head. To hold it against an earlier export, give that file as --since.',
    );
  const listed = new Set<unknown>(manifest.chains.map(({ agentId }) => agentId));
  const earlierHeads = new Map(earlier?.chains.map((chain) => [chain.agentId, chain.head]));
  const dropped = [...earlierHeads.keys()].find((agentId) => !listed.has(agentId));
  if (dropped) return broken('removed', `The earlier export has agent ${dropped}, and this one does not.`);

  let next = await lines.next();
  async function* linesOf(agentId: string): AsyncGenerator<string> {
    for (; !next.done; next = await lines.next()) {
      const whose = (parsed(next.value) as { agentId?: unknown } | null)?.agentId;
      if (whose !== agentId && listed.has(whose)) return;
      line++;
      yield next.value;
    }
  }
  for (const chain of manifest.chains) {
    const [before, start] = [records, line];
    const held = earlierHeads.get(chain.agentId) ?? chain.head;
    const counted = (count: number): void => onRecord(before + count);
    const found = await verifyChain(linesOf(chain.agentId), held, counted, await witnessFor(chain.agentId));
    records += found.records;
    const about = `Agent ${chain.agentId}:`;
    if (found.broken)
      return broken(found.broken.kind, `${about} ${found.broken.message}`, start + found.broken.line);
    if (found.head !== chain.head || found.records !== chain.records)
      return broken('cut_off', `${about} Its chain does not end where the first line says.`);
  }
  return next.done
    ? { records, head, broken: null }
    : broken('reordered', 'This belongs to an earlier chain.', line + 1);
}
