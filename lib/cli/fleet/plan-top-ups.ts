import { type Agent, ApiError, type PurserClient } from '../../client/index.ts';
import { foldName } from '../../core/text.ts';
import { allowPayees, holderOf } from '../agent-payees.ts';
import { inTurn } from '../in-turn.ts';
import { changedLines } from '../policy-diff.ts';
import type { Fleet, WantedAgent } from './file.ts';
import { type Change, type Part, type Planning, READS_AT_ONCE } from './plan.ts';

/** The file's agents that this one tops up. They are its payees, beside those that its policy names. */
export const toppedUpBy = ({ agents }: Fleet, payer: string): WantedAgent[] =>
  agents.filter(({ topUp }) => topUp?.from !== undefined && foldName(topUp.from) === foldName(payer));

async function readRule(client: PurserClient, agent: Agent | undefined): Promise<object | undefined> {
  if (!agent) return undefined;
  try {
    const { from, asset, below, to, error } = await client.topUps.get(agent.id);
    return { from, asset, below, to, ...(error?.code === 'key_ended' && { key: 'ended' }) };
  } catch (error) {
    if (error instanceof ApiError && error.status === 404) return undefined;
    throw error;
  }
}

/** In the order to make them: what goes, since it may be half of a loop, then new payees, then the rules. */
export async function planTopUps({ client, fleet, agents }: Planning): Promise<Part> {
  const named = (name: string): Agent | undefined => agents.get(foldName(name));
  const idOf = (name: string): string => named(name)?.id ?? name;
  const removals: Change[] = [];
  const rules: Change[] = [];
  await inTurn(fleet.agents, READS_AT_ONCE, async ({ name, topUp }) => {
    const now = await readRule(client, named(name));
    const wanted = (): typeof topUp => topUp && { ...topUp, from: topUp.from && idOf(topUp.from) };
    const lines = changedLines(now ?? {}, wanted() ?? {});
    if (lines.length === 0) return;
    (topUp ? rules : removals).push({
      kind: 'top-up',
      name,
      action: now ? 'change' : 'create',
      lines: topUp ? lines : ['is removed'],
      at: ['agents', name, ...(topUp ? ['topUp'] : [])],
      async make() {
        const rule = wanted();
        if (rule) await client.topUps.set(idOf(name), rule);
        else await client.topUps.remove(idOf(name));
        return {};
      },
    });
  });

  // The plan for agents has all the addresses that were known by then.
  const payers = new Set(fleet.agents.flatMap(({ topUp }) => (topUp?.from ? foldName(topUp.from) : [])));
  const payees = fleet.agents.flatMap(({ name }): Change[] => {
    const paid = payers.has(foldName(name)) ? toppedUpBy(fleet, name).map((each) => each.name) : [];
    const coming = paid.filter((each) => !named(name) || holderOf(named(each)).length === 0);
    if (coming.length === 0) return [];
    const addresses = (): string[] => paid.flatMap((each) => holderOf(named(each)));
    const make: Change['make'] = async () => ({
      effectiveAt: await allowPayees(client, idOf(name), addresses()),
    });
    return [
      {
        kind: 'agent',
        name,
        action: 'change',
        lines: [`may pay ${coming.join(', ')}`],
        at: ['agents', name],
        make,
      },
    ];
  });
  const inFileOrder = new Map(fleet.agents.map(({ name }, place) => [name, place]));
  const sorted = (changes: Change[]): Change[] =>
    changes.toSorted((a, b) => (inFileOrder.get(a.name) ?? 0) - (inFileOrder.get(b.name) ?? 0));
  return { changes: [...sorted(removals), ...payees, ...sorted(rules)], waiting: [], unlisted: [] };
}
