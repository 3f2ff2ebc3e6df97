import { Refusal } from '../core/refusal.ts';
import { assertNotDeactivated } from '../db/agents.ts';
import { gains, loosenedFields } from '../policy/loosening.ts';
import type { Policy } from '../policy/schema.ts';
import { LockedAgent } from '../pipeline/locked-agent.ts';
import { readBeat } from '../db/beat.ts';
import { NOW } from '../db/database.ts';
import { insertKey, keyDetails } from '../db/keys.ts';
import { type Agent, agents } from '../db/schema/agents.ts';
import type { PolicyChange } from './tables.ts';
import { cancelWaiting } from '../pipeline/cancel.ts';
import { type UnitOfWork, changeAgent } from '../pipeline/unit-of-work.ts';
import { pausedBy } from '../pipeline/pause.ts';
import { delayIfLooser, dropChanges, writePolicy } from './policy-changes.ts';
import { claimAddress } from '../pipeline/wallet-address.ts';
import type { Services } from '../pipeline/services.ts';
import { hint, hurryQueued } from '../pipeline/wake.ts';
import type { Actor } from '../db/chain.ts';

export type NewAgent = Pick<Agent, 'ownerId' | 'name' | 'capabilities' | 'signer'> & {
  id?: string;
  /** For a wallet or a hardware device. */
  address?: string | undefined;
  fundedBy?: string | undefined;
  funderAddress?: string | undefined;
  persona?: string | undefined;
  tags?: Agent['tags'] | undefined;
  policy: Policy;
};

export interface AgentChanges {
  name?: string | undefined;
  persona?: string | null | undefined;
  tags?: Agent['tags'] | undefined;
  capabilities?: Agent['capabilities'] | undefined;
  status?: Agent['standing'] | undefined;
}

/** `finish` runs in the same transaction. */
async function insertAgent<Result>(
  services: Services,
  actor: Actor,
  { policy, ...fields }: NewAgent,
  finish: (locked: LockedAgent) => Promise<Result>,
): Promise<Result> {
  const { db, runtime } = services;
  const id = fields.id ?? runtime.newId('agt');
  const created = await db.transaction(async (tx) => {
    await tx.insert(agents).values({ ...fields, address: null, id, createdAt: NOW });
    const locked = await LockedAgent.open(tx, id, actor);
    const { name, capabilities, signer, tags, fundedBy } = fields;
    locked.record({ event: 'agent.created', details: { name, capabilities, signer, tags, fundedBy } });
    if (fields.address !== undefined) await claimAddress(locked, fields.address);
    await writePolicy(locked, policy);
    const result = await finish(locked);
    await locked.close();
    // Before any intent, so that a new deployment's first need not wait for the signer's answer.
    await readBeat(tx, () => runtime.newId('beat'));
    return result;
  });
  await hint(services, { v: 1, kind: 'agent', agentId: id });
  return created;
}

export const createAgent = (
  services: Services,
  actor: Actor,
  fields: NewAgent,
): Promise<{ agent: Agent; apiKey: string }> =>
  insertAgent(services, actor, fields, async (locked) => {
    const { id, ownerId } = locked.agent;
    const { key, apiKey } = await insertKey(locked.tx, {
      id: services.runtime.newId('key'),
      ownerId,
      role: 'agent',
      subject: `agent:${id}`,
      agentIds: [id],
      createdAt: locked.now,
    });
    locked.record({ event: 'key.issued', details: keyDetails(key) });
    return { agent: locked.agent, apiKey };
  });

/** For a caller that can hand a key to nobody. */
export const createKeylessAgent = (services: Services, actor: Actor, fields: NewAgent): Promise<Agent> =>
  insertAgent(services, actor, fields, async ({ agent }) => agent);

/** `expectedVersions` is an `If-Match`: the policy is replaced only if its version is one of them. */
export function replacePolicy(
  services: Services,
  agentId: string,
  actor: Actor,
  policy: Policy,
  expectedVersions?: string[],
): Promise<{ agent: Agent; pending: PolicyChange | null }> {
  return changeAgent(services, agentId, actor, async (unit) => {
    const { locked } = unit;
    const { policyVersion } = locked.agent;
    assertNotDeactivated(locked.agent);
    if (expectedVersions && !expectedVersions.includes(String(policyVersion))) {
      throw new Refusal(
        412,
        'policy_changed',
        `If-Match: the policy is now at version ${policyVersion}. Read it again.`,
      );
    }
    const pending = await delayIfLooser(unit, { policy }, loosenedFields(await locked.policy(), policy));
    if (!pending) await writePolicy(locked, policy);
    unit.afterCommit(() => hint(services, { v: 1, kind: 'agent', agentId }));
    return { agent: locked.agent, pending };
  });
}

/** Returns those that the agent has from now. What it loses goes at once, even while what it gains waits. */
async function grant(unit: UnitOfWork, capabilities: Agent['capabilities']): Promise<Agent['capabilities']> {
  const had = unit.locked.agent.capabilities;
  const kept = capabilities.filter((type) => had.includes(type));
  await unit.locked.changeAgent({ capabilities: kept });
  const loosens = gains(had, capabilities) ? ['capabilities'] : [];
  return (await delayIfLooser(unit, { capabilities }, loosens)) ? kept : capabilities;
}

const STANDING_EVENTS = { active: 'agent.resumed', paused: 'agent.paused', deactivated: 'agent.deactivated' };

async function setStanding(unit: UnitOfWork, standing: Agent['standing']): Promise<void> {
  const { locked, services } = unit;
  const pause = standing === 'paused' ? pausedBy(locked.actor) : null;
  await locked.changeAgent(standing === 'active' ? { standing, pause, failures: 0 } : { standing, pause });
  locked.record({ event: STANDING_EVENTS[standing] });
  if (standing === 'paused') unit.afterCommit(() => hurryQueued(services, locked.agent.id));
  if (standing !== 'deactivated') return;
  await cancelWaiting(unit, 'The agent was deactivated.');
  await dropChanges(locked, 'The agent was deactivated.');
}

export function updateAgent(
  services: Services,
  agentId: string,
  actor: Actor,
  { status, ...fields }: AgentChanges,
): Promise<Agent> {
  return changeAgent(services, agentId, actor, async (unit) => {
    const { locked } = unit;
    const edits = Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined));
    if (Object.keys(edits).length > 0) {
      assertNotDeactivated(locked.agent);
      if (fields.capabilities) edits.capabilities = await grant(unit, fields.capabilities);
      await locked.changeAgent(edits);
      locked.record({ event: 'agent.updated', details: edits });
    }
    if (status !== undefined && status !== locked.agent.standing) {
      assertNotDeactivated(locked.agent);
      await setStanding(unit, status);
    }
    return locked.agent;
  });
}
