import type { RegistryEntry } from '../kinds/plan.ts';
import type { Listing } from '../stellar/soroban/registry.ts';
import { addressOf, personSigns, statusOf } from '../db/agents.ts';
import { one } from '../db/database.ts';
import { isOnHold, readDeployment } from '../db/deployment.ts';
import { latestSystemIntent } from '../db/intents.ts';
import { saveNotes, takeUnread } from './notes.ts';
import type { Agent } from '../db/schema/agents.ts';
import { cancelWaiting } from '../pipeline/cancel.ts';
import { changeAgent, isHeld } from '../pipeline/unit-of-work.ts';
import { eachAlone } from '../core/each-alone.ts';
import { isUnseen, standsInTheWay, submitSystemIntent } from '../pipeline/system-intents.ts';
import { dropChanges } from '../agents/policy-changes.ts';
import { dueAnchor } from './anchor.ts';
import { isAffordable } from './cost.ts';
import { sorobanFor } from '../pipeline/rpc.ts';
import { type Services, SYSTEM } from '../pipeline/services.ts';
import { failure } from '../pipeline/status.ts';
import type { Watched } from './watched.ts';

// Each sweep compares agents with the registry and closes the gap, so it needs no memory to be right.

/** What one request to RPC can ask about. */
const READ_PER_SWEEP = 200;
/** Each costs a simulation and a read of the account. */
const TRIED_PER_SWEEP = 20;

export async function readListings(
  services: Services,
  registry: string,
  agents: Agent[],
): Promise<Listing[]> {
  const reader = await import('../stellar/soroban/registry.ts');
  const named = agents.map((agent) => ({ id: agent.id, address: addressOf(agent) }));
  return reader.readListings(sorobanFor(services), registry, named);
}

export const readListing = async (services: Services, registry: string, agent: Agent): Promise<Listing> =>
  one(await readListings(services, registry, [agent]));

export const isLive = ({ registered }: Listing): boolean => registered?.tombstonedAt === null;

function stopTombstoned(services: Services, { agent, notes, listing }: Watched): Promise<void> {
  return changeAgent(services, agent.id, SYSTEM, async (unit) => {
    const { locked } = unit;
    if (locked.agent.standing === 'deactivated') return;
    const why = 'The agent is tombstoned in the registry.';
    await locked.changeAgent({ standing: 'deactivated' });
    locked.record({
      event: 'agent.deactivated',
      error: failure('tombstoned', why),
      details: { registry: notes.registry, tombstonedAt: listing.registered?.tombstonedAt?.toISOString() },
    });
    await dropChanges(locked, why);
    // In a restored database a waiting intent may have been paid. Whatever was not is denied in its turn.
    if (!isHeld(unit)) await cancelWaiting(unit, why);
  });
}

async function nextEntry(services: Services, watched: Watched, now: Date): Promise<RegistryEntry | null> {
  const { agent, listing } = watched;
  if (personSigns(agent)) return null;
  if (agent.standing === 'deactivated') return isLive(listing) ? { action: 'deactivate' } : null;
  if (statusOf(agent) !== 'active') return null;
  if (!listing.registered) return { action: 'register' };
  return isLive(listing) ? dueAnchor(services, watched, now) : null;
}

/** Returns whether it asked the network anything. */
async function tend(services: Services, watched: Watched, now: Date): Promise<boolean> {
  const { db } = services;
  const { agent, notes, listing } = watched;
  const last = (): ReturnType<typeof latestSystemIntent> => latestSystemIntent(db.sql, agent.id, 'registry');
  if (agent.standing === 'deactivated' && !isLive(listing)) {
    // A registration may still be on its way.
    if (!isUnseen(await last(), listing.asOf))
      await saveNotes(db.sql, notes, { settled: true, obstacle: null });
    return false;
  }
  const entry = await nextEntry(services, watched, now);
  if (!entry || (notes.obstacle?.action === entry.action && notes.retryAt && notes.retryAt > now))
    return false;
  const intent = { type: 'registry', contractId: notes.registry, entry } as const;
  if (standsInTheWay(await last(), intent, now, listing.asOf)) return false;
  if (await isAffordable(services, watched, intent))
    await submitSystemIntent(services, agent.id, intent, listing.asOf);
  return true;
}

/** Tombstones first, then whoever has waited longest, so that blocked agents starve nobody. */
const inTurn = (a: Watched, b: Watched): number =>
  Number(b.agent.standing === 'deactivated') - Number(a.agent.standing === 'deactivated') ||
  Number(a.notes.retryAt) - Number(b.notes.retryAt);

export async function keepRegistry(services: Services): Promise<void> {
  const { db, config } = services;
  const { registry } = config.pins;
  if (registry === null) return;
  const unread = await takeUnread(db.sql, registry, READ_PER_SWEEP);
  if (unread.length === 0) return;
  const agents = unread.map(({ agent }) => agent);
  const listings = await readListings(services, registry, agents);
  const all = unread.map((row, place) => ({ ...row, listing: listings[place] as Listing }));

  const tombstoned = all.filter(({ listing }) => listing.registered?.tombstonedAt);
  await eachAlone(tombstoned, (watched) => stopTombstoned(services, watched));

  const { now, killSwitch, ...state } = await readDeployment(db.sql);
  if (killSwitch || isOnHold(config, state)) return;
  let tried = 0;
  await eachAlone(all.toSorted(inTurn), async (watched) => {
    if (tried >= TRIED_PER_SWEEP) return;
    // Counted first, since one that throws may have waited out a time-out.
    tried++;
    if (!(await tend(services, watched, now))) tried--;
  });
}
