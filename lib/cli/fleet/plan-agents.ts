import { isDeepStrictEqual } from 'node:util';
import type { Agent, AgentChanges } from '../../client/index.ts';
import { hashOf } from '../../core/hash.ts';
import { foldName } from '../../core/text.ts';
import { newAgentSchema } from '../../wire/agents.ts';
import { inTurn } from '../in-turn.ts';
import { changedLines } from '../policy-diff.ts';
import type { WantedAgent } from './file.ts';
import { agentDebt } from './keys-file.ts';
import { allOf, type Change, type Part, type Planning, READS_AT_ONCE } from './plan.ts';
import { holderOf, withPayees } from '../agent-payees.ts';
import { toppedUpBy } from './plan-top-ups.ts';

const USUAL = newAgentSchema.parse({ name: 'usual' });
/** What an agent may spend is always shown. */
const USUAL_POLICY = { ...USUAL.policy, limits: undefined, allowedAssets: undefined };

/** Leaves out the fields that are at their defaults. */
const unlike = (usual: Record<string, unknown>, fields: object): object =>
  Object.fromEntries(
    Object.entries(fields).filter(([name, value]) => !isDeepStrictEqual(value, usual[name])),
  );

/** `others` is the same for two runs at once, and so they create one agent between them. */
function creation({ client, keys, agents }: Planning, wanted: WantedAgent, others: string): Change {
  const { topUp: _, ...fields } = wanted;
  const { name, policy, ...traits } = fields;
  return {
    kind: 'agent',
    name,
    action: 'create',
    lines: changedLines({}, { ...unlike(USUAL, traits), policy: unlike(USUAL_POLICY, policy) }),
    at: ['agents', name],
    debt: agentDebt(name),
    async make() {
      const idempotencyKey = hashOf('purser/apply/1', [foldName(name), others]);
      const fundedBy = wanted.fundedBy && (agents.get(foldName(wanted.fundedBy))?.id ?? wanted.fundedBy);
      const { apiKey, ...agent } = await client.agents.create({ ...fields, fundedBy }, { idempotencyKey });
      const { id, xlmNeeded, stellarAddress } = agent;
      agents.set(foldName(name), agent);
      await keys?.add({ agent: name, id, apiKey });
      return { note: xlmNeeded ? `${id}, which needs ${xlmNeeded} XLM at ${stellarAddress}` : id };
    },
  };
}

async function compare(
  { client, keys, fleet, agents }: Planning,
  wanted: WantedAgent,
  agent: Agent,
): Promise<Omit<Part, 'unlisted'>> {
  const { name, tags, persona = null, capabilities } = wanted;
  const paid = toppedUpBy(fleet, name).flatMap((each) => holderOf(agents.get(foldName(each.name))));
  const policy = withPayees(wanted.policy, paid);
  const { id } = agent;
  // In this order, a change that takes effect between the two reads is seen in one of them.
  const pending = await client.policies.pending(id);
  const inForce = await client.policies.get(id);

  const differs = (now: object, next: object): boolean => changedLines(now, next).length > 0;
  const awaited = pending.filter((change) =>
    change.policy
      ? !differs(change.policy, policy)
      : !differs({ capabilities: change.capabilities }, { capabilities }),
  );
  const unwanted = pending.filter((change) => !awaited.includes(change));
  const traits: AgentChanges = {
    name,
    tags,
    persona,
    ...(!awaited.some((change) => change.capabilities) && { capabilities }),
  };
  const traitsNow = Object.fromEntries(
    Object.keys(traits).map((field) => [field, agent[field as keyof Agent]]),
  );
  const traitLines = changedLines(traitsNow, traits);
  const policyLines = awaited.some((change) => change.policy)
    ? []
    : changedLines({ policy: inForce.policy }, { policy });
  const debt = keys?.owed.has(agentDebt(name)) ? agentDebt(name) : undefined;
  const lines = [
    ...traitLines,
    ...policyLines,
    ...unwanted.map(({ loosens }) => `cancels the change to ${loosens.join(', ')} that waits`),
    ...(debt ? ['gets a key, since the run that created it wrote none down'] : []),
  ];

  async function make(): ReturnType<Change['make']> {
    if (debt) {
      const { apiKey } = await client.keys.create({ role: 'agent', subject: `agent:${id}`, agentIds: [id] });
      await keys?.add({ agent: name, id, apiKey });
    }
    for (const change of unwanted) await client.policies.cancel(change.id);
    if (policyLines.length > 0) await client.policies.replace(id, policy, { ifVersion: inForce.version });
    if (traitLines.length > 0) await client.agents.update(id, traits);
    return { effectiveAt: (await client.policies.pending(id)).at(-1)?.effectiveAt };
  }

  return {
    changes:
      lines.length > 0
        ? [{ kind: 'agent', name, action: 'change', lines, at: ['agents', name], debt, make }]
        : [],
    waiting: awaited.slice(-1).map(({ effectiveAt }) => ({ kind: 'agent', name, effectiveAt })),
  };
}

/** The agent that a name in the file stands for, if it exists. */
function match({ fleet: { source } }: Planning, wanted: WantedAgent, namesakes: Agent[]): Agent | undefined {
  const at = ['agents', wanted.name];
  const [agent, another] = namesakes.filter(({ status }) => status !== 'deactivated');
  if (agent && another)
    throw source.mistake(at, `is the name of both ${agent.id} and ${another.id}. Rename one`);
  // An agent that somebody stopped for good must not come back with the next run.
  if (!agent && namesakes.some(({ error }) => !error))
    throw source.mistake(at, 'is deactivated, which is final. Remove it, or give it a new name');
  if (agent && agent.signer !== wanted.signer)
    throw source.mistake([...at, 'signer'], `is "${agent.signer}", and cannot be changed`);
  if (agent && wanted.stellarAddress && wanted.stellarAddress !== agent.stellarAddress)
    throw source.mistake([...at, 'stellarAddress'], `is ${agent.stellarAddress}, and cannot be changed`);
  return agent;
}

export async function planAgents(planning: Planning): Promise<Part> {
  const { client, fleet } = planning;
  const existing = await allOf(client.agents.list());
  const byName = new Map<string, Agent[]>(fleet.agents.map(({ name }) => [foldName(name), []]));
  for (const agent of existing) byName.get(foldName(agent.name))?.push(agent);
  const matches = fleet.agents.map((wanted) => ({
    wanted,
    agent: match(planning, wanted, byName.get(foldName(wanted.name)) ?? []),
    part: { changes: [], waiting: [] } as Omit<Part, 'unlisted'>,
  }));
  for (const { wanted, agent } of matches) if (agent) planning.agents.set(foldName(wanted.name), agent);
  for (const { wanted, agent } of matches) {
    const funder = wanted.fundedBy && (planning.agents.get(foldName(wanted.fundedBy))?.id ?? null);
    if (agent && wanted.fundedBy && funder !== agent.fundedBy)
      throw fleet.source.mistake(
        ['agents', wanted.name, 'fundedBy'],
        'cannot be changed once the agent exists',
      );
  }
  const matched = new Set(matches.map(({ agent }) => agent));
  const others = existing.filter((agent) => !matched.has(agent));
  const othersHash = hashOf(
    'purser/apply-others/1',
    others.map(({ id }) => id),
  );
  await inTurn(matches, READS_AT_ONCE, async (each) => {
    if (each.agent) each.part = await compare(planning, each.wanted, each.agent);
    else each.part.changes.push(creation(planning, each.wanted, othersHash));
  });
  return {
    changes: matches.flatMap(({ part }) => part.changes),
    waiting: matches.flatMap(({ part }) => part.waiting),
    unlisted: others
      .filter(({ status }) => status !== 'deactivated')
      .map(({ name }) => ({ kind: 'agent', name })),
  };
}
