import type { ActivityRecord } from '../../client/index.ts';
import { accountIdSchema, contractIdSchema } from '../../core/address.ts';
import { type Anchor, readAnchors, readListings } from '../../stellar/soroban/registry.ts';
import type { Fault, Witness } from './chain.ts';
import { connect } from '../contracts/network.ts';
import type { RpcOption } from '../contracts/options.ts';
import { CommandError } from '../exit.ts';
import { checked } from '../options.ts';
import type { Session } from '../session.ts';

export interface AnchorOptions extends RpcOption {
  address?: string;
  fromAnchor: number;
}

export interface Anchored {
  registry: string;
  agentId: string;
  address: string;
  anchors: number;
  /** The records after this one are not vouched for. */
  through: number;
  anchoredAt: string;
}

export class Unanchored extends CommandError {}

const named = ({ index, length, anchoredAt }: Anchor): string =>
  `Anchor ${index}, of ${length} records at ${anchoredAt.toISOString()},`;

/** Holds an export against its agent's anchors, which it reads from RPC: Purser is asked nothing. */
export async function anchorWitness(
  session: Session,
  given: string,
  options: AnchorOptions,
): Promise<Witness & { anchored(): Anchored | null }> {
  const registry = checked('--registry', contractIdSchema, given);
  const expected = checked('--address', accountIdSchema.optional(), options.address);
  const { soroban, name } = await connect(session, options);
  let anchored: Anchored | null = null;
  /** The next to check is last. */
  let due: Anchor[] = [];
  let policyHash: unknown;

  async function load(agentId: string, address: string): Promise<void> {
    const [listing] = await readListings(soroban, registry, [{ id: agentId, address }]);
    const unchecked = (why: string): CommandError =>
      new Unanchored(`Nothing vouches for this export: agent ${agentId} at ${address} ${why}.`);
    if (listing?.registered?.address !== address) throw unchecked(`is not in that registry on ${name}`);
    const { id, latestAnchor: latest } = listing;
    if (!latest || latest.index < options.fromAnchor) throw unchecked('has no anchor to check yet');
    const anchors = latest.index + 1 - options.fromAnchor;
    const wanted = Array.from({ length: anchors }, (_, back) => ({ id, index: latest.index - back }));
    due = await readAnchors(soroban, registry, wanted);
    anchored = {
      registry,
      agentId,
      address,
      anchors,
      through: latest.length,
      anchoredAt: latest.anchoredAt.toISOString(),
    };
  }

  return {
    anchored: () => anchored,
    async see({ agentId, event, details, sequence, hash }: ActivityRecord): Promise<Fault | null> {
      if (typeof agentId !== 'string')
        throw new CommandError('Only an agent’s chain is anchored. Check this one with --no-registry.');
      if (event === 'policy.changed') policyHash = details?.policyHash;
      const address =
        expected ??
        (event === 'agent.address_set' ? accountIdSchema.safeParse(details?.address).data : undefined);
      if (!anchored && address) await load(agentId, address);
      for (let anchor = due.at(-1); anchor && anchor.length <= sequence; anchor = due.at(-1)) {
        const why = 'the chain was rewritten at or before this record, or restored from a backup';
        if (anchor.head !== hash)
          return { kind: 'rewritten', message: `${named(anchor)} has another head: ${why}.` };
        if (anchor.policyHash !== policyHash)
          return {
            kind: 'rewritten',
            message: `${named(anchor)} names a policy that the chain does not have in force.`,
          };
        due.pop();
      }
      return null;
    },
    end(): Fault | null {
      if (!anchored)
        return {
          kind: 'cut_off',
          message: 'The export ends before its agent has an address. Give --address.',
        };
      const [latest] = due;
      const why = 'the tail was cut off, or the export is older than the anchor';
      return latest ? { kind: 'cut_off', message: `${named(latest)} is past the end: ${why}.` } : null;
    },
  };
}
