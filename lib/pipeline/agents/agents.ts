import { Refusal } from '../../intent/refusal.ts';
import { gains, loosenedFields } from '../../policy/loosening.ts';
import type { Policy } from '../../policy/schema.ts';
import { Books } from '../../store/books.ts';
import type { Actor } from '../../store/chain.ts';
import { NOW } from '../../store/database.ts';
import { insertKey } from '../../store/keys.ts';
import { type Agent, agents } from '../../store/schema/agents.ts';
import type { PolicyChange } from '../../store/schema/policy-changes.ts';
import { cancelWaiting } from '../cancel.ts';
import { type Change, changeAgent } from '../change.ts';
import { pausedBy } from '../pause.ts';
import { keyDetails } from './keys.ts';
import { delayIfLooser, dropChanges, writePolicy } from './policy-changes.ts';
import { giveAddress } from './provisioning.ts';
import type { Services } from '../services.ts';
import { hint, hurryQueued } from '../wake.ts';

export type NewAgent = Pick<Agent, 'ownerId' | 'name' | 'capabilities' | 'signer'> & {
  id?: string;
  /** For a wallet or a hardware device. */
  address?: string | undefined;
  persona?: string | undefined;
  policy: Policy;
};

export interface AgentChanges {
  name?: string | undefined;
  persona?: string | null | undefined;
  capabilities?: Agent['capabilities'] | undefined;
  status?: Agent['standing'] | undefined;
}

/** `finish` runs in the same transaction. */
async function insertAgent<Result>(
  services: Services,
  actor: Actor,
  { policy, ...fields }: NewAgent,
  finish: (books: Books) => Promise<Result>,
): Promise<Result> {
  const { db, runtime } = services;
  const id = fields.id ?? runtime.newId('agt');
  const created = await db.transaction(async (tx) => {
    await tx.insert(agents).values({ ...fields, address: null, id, createdAt: NOW });
    const books = await Books.open(tx, id, actor);
    const { name, capabilities, signer } = fields;
    books.record({ event: 'agent.created', details: { name, capabilities, signer } });
    if (fields.address !== undefined && !(await giveAddress(books, fields.address))) {
      throw new Refusal(409, 'address_taken', 'stellarAddress: already belongs to an agent or a channel.');
    }
    await writePolicy(books, policy);
    const result = await finish(books);
    await books.close();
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
  insertAgent(services, actor, fields, async (books) => {
    const { id, ownerId } = books.agent;
    const { key, apiKey } = await insertKey(books.tx, {
      id: services.runtime.newId('key'),
      ownerId,
      role: 'agent',
      subject: `agent:${id}`,
      agentIds: [id],
      createdAt: books.now,
    });
    books.record({ event: 'key.issued', details: keyDetails(key) });
    return { agent: books.agent, apiKey };
  });

/** For a caller that can hand a key to nobody. */
export const createKeylessAgent = (services: Services, actor: Actor, fields: NewAgent): Promise<Agent> =>
  insertAgent(services, actor, fields, async ({ agent }) => agent);

function assertNotDeactivated({ standing }: Agent): void {
  if (standing === 'deactivated')
    throw new Refusal(409, 'agent_deactivated', 'This agent is deactivated, which is final.');
}

/** `expectedVersions` is an `If-Match`: the policy is replaced only if its version is one of them. */
export function replacePolicy(
  services: Services,
  agentId: string,
  actor: Actor,
  policy: Policy,
  expectedVersions?: string[],
): Promise<{ agent: Agent; pending: PolicyChange | null }> {
  return changeAgent(services, agentId, actor, async (change) => {
    const { books } = change;
    const { policyVersion } = books.agent;
    assertNotDeactivated(books.agent);
    if (expectedVersions && !expectedVersions.includes(String(policyVersion))) {
      throw new Refusal(
        412,
        'policy_changed',
        `If-Match: the policy is now at version ${policyVersion}. Read it again.`,
      );
    }
    const pending = await delayIfLooser(change, { policy }, loosenedFields(await books.policy(), policy));
    if (!pending) await writePolicy(books, policy);
    return { agent: books.agent, pending };
  });
}

/** Returns those that the agent has from now. What it loses goes at once, even while what it gains waits. */
async function grant(change: Change, capabilities: Agent['capabilities']): Promise<Agent['capabilities']> {
  const had = change.books.agent.capabilities;
  const kept = capabilities.filter((type) => had.includes(type));
  await change.books.changeAgent({ capabilities: kept });
  const loosens = gains(had, capabilities) ? ['capabilities'] : [];
  return (await delayIfLooser(change, { capabilities }, loosens)) ? kept : capabilities;
}

const STANDING_EVENTS = { active: 'agent.resumed', paused: 'agent.paused', deactivated: 'agent.deactivated' };

async function setStanding(change: Change, standing: Agent['standing']): Promise<void> {
  const { books, services } = change;
  const pause = standing === 'paused' ? pausedBy(books.actor) : null;
  await books.changeAgent(standing === 'active' ? { standing, pause, failures: 0 } : { standing, pause });
  books.record({ event: STANDING_EVENTS[standing] });
  if (standing === 'paused') change.afterCommit(() => hurryQueued(services, books.agent.id));
  if (standing !== 'deactivated') return;
  await cancelWaiting(change, 'The agent was deactivated.');
  await dropChanges(books, 'The agent was deactivated.');
}

export function updateAgent(
  services: Services,
  agentId: string,
  actor: Actor,
  { status, ...fields }: AgentChanges,
): Promise<Agent> {
  return changeAgent(services, agentId, actor, async (change) => {
    const { books } = change;
    const edits = Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined));
    if (Object.keys(edits).length > 0) {
      assertNotDeactivated(books.agent);
      if (fields.capabilities) edits.capabilities = await grant(change, fields.capabilities);
      await books.changeAgent(edits);
      books.record({ event: 'agent.updated', details: edits });
    }
    if (status !== undefined && status !== books.agent.standing) {
      assertNotDeactivated(books.agent);
      await setStanding(change, status);
    }
    return books.agent;
  });
}
