import type { RegistryEntry } from '../kinds/plan.ts';
import type { Anchor } from '../stellar/soroban/registry.ts';
import { addSeconds } from '../db/database.ts';
import { findNotes, hasNewsAfter, holdsHead, saveNotes } from './notes.ts';
import { changeAgent } from '../pipeline/unit-of-work.ts';
import { type Services, SYSTEM } from '../pipeline/services.ts';
import { failure } from '../pipeline/status.ts';
import type { Watched } from './watched.ts';

function recordDivergence(services: Services, { agent, notes }: Watched, anchor: Anchor): Promise<void> {
  const { index, head, length } = anchor;
  return changeAgent(services, agent.id, SYSTEM, async (unit) => {
    const { locked } = unit;
    if ((await findNotes(locked.tx, notes))?.divergedAt === index) return;
    await saveNotes(locked.tx, notes, { divergedAt: index });
    const message = `Anchor ${index} is not of this chain: the database was restored or changed, or someone else anchored.`;
    locked.record({
      event: 'registry.diverged',
      error: failure('diverged', message),
      details: { registry: notes.registry, index, head, length },
    });
    unit.afterCommit(async () => services.log.error('registry_diverged', { agentId: agent.id }));
  });
}

/** Null unless the last anchor is old enough, and there is something new to anchor. */
export async function dueAnchor(
  services: Services,
  watched: Watched,
  now: Date,
): Promise<RegistryEntry | null> {
  const { db, config } = services;
  const { agent, notes, listing } = watched;
  const { id, chainHead: head, chainLength: length, policyHash } = agent;
  const last = listing.latestAnchor;
  const since = last?.anchoredAt ?? listing.registered?.registeredAt;
  if (!since || addSeconds(since, config.anchorSeconds) > now) return null;
  if (head === null || notes.idleAtLength === length) return null;
  const entry = { action: 'anchor', head, length, policyHash } as const;
  if (!last) return entry;

  if (!(await holdsHead(db.sql, id, last))) {
    if (notes.divergedAt !== last.index) await recordDivergence(services, watched, last);
    // The registry takes no shorter chain, so a restored one has to grow past its last anchor.
    if (length > last.length) return entry;
  } else if (await hasNewsAfter(db.sql, id, last.length)) return length > last.length ? entry : null;
  await saveNotes(db.sql, notes, { idleAtLength: length });
  return null;
}
