import { eq, min } from 'drizzle-orm';
import { XLM } from '../../intent/asset.ts';
import { type LedgerHead, LedgerUnavailableError } from '../../stellar/ledger.ts';
import { addressOf } from '../../store/agents.ts';
import { one } from '../../store/database.ts';
import { findTrail, updateTrail } from '../../store/movements.ts';
import { readPolicy } from '../../store/policies.ts';
import type { Agent } from '../../store/schema/agents.ts';
import { envelopes } from '../../store/schema/intents.ts';
import { type Checkpoint, type Trail, trails } from '../../store/schema/movements.ts';
import type { Services } from '../services.ts';
import { extendTrail } from './trail.ts';

interface Visit {
  agent: Agent;
  trail: Trail | undefined;
  assets: string[];
}

interface Reading {
  checkpoint: Checkpoint;
  /** The ledger that created the account, unless its sequence number was bumped. */
  bornAt: number | null;
}

/** Null if the node that answered is behind `head`, whose close time would then be no bound. */
async function readBalances(
  { ledger }: Services,
  { agent, assets }: Visit,
  head: LedgerHead,
): Promise<Reading | null> {
  const { asOf, accounts } = await ledger.accounts([addressOf(agent)], assets);
  if (asOf === null)
    throw new LedgerUnavailableError('The server does not say as of which ledger it reads accounts.');
  if (asOf < head.sequence) return null;
  const account = accounts.get(addressOf(agent));
  const balances = Object.fromEntries([
    ...assets.map((asset) => [asset, '0'] as const),
    ...[...(account?.trustlines ?? [])].map(([asset, { balance }]) => [asset, String(balance)] as const),
    [XLM, String(account?.balance ?? 0n)] as const,
  ]);
  return {
    checkpoint: { ledger: asOf, time: head.closeTime, balances },
    bornAt: account ? Number(account.sequence >> 32n) : null,
  };
}

/**
 * An account whose key Purser made is followed from its creation. Any other may have years of history
 * that are not the agent's, and is followed from now, or from the agent's first envelope.
 */
async function beginTrail(
  { db }: Services,
  agent: Agent,
  { checkpoint, bornAt }: Reading,
): Promise<Trail | null> {
  const first = one(
    await db.sql
      .select({ ledger: min(envelopes.builtAtLedger), at: min(envelopes.createdAt) })
      .from(envelopes)
      .where(eq(envelopes.agentId, agent.id)),
  );
  const whole =
    agent.signer === 'managed' && bornAt !== null && bornAt <= (first.ledger ?? checkpoint.ledger) + 1;
  const ledger = Math.min(whole ? bornAt - 1 : (first.ledger ?? Infinity), checkpoint.ledger);
  const unread = ledger < checkpoint.ledger;
  const since = whole ? null : unread ? first.at : new Date(checkpoint.time * 1000);
  const time = Math.floor((since ?? agent.createdAt).getTime() / 1000);
  const [trail] = await db.sql
    .insert(trails)
    .values({
      agentId: agent.id,
      since,
      checked: unread ? { ledger, time, balances: {} } : checkpoint,
      opened: whole || !unread,
      target: unread ? checkpoint : null,
      readThrough: ledger,
      visitedAtLedger: checkpoint.ledger,
    })
    .onConflictDoNothing()
    .returning();
  return trail ?? null;
}

/** A target stays until it is reached, so that even a busy account's history is checked. */
async function aim(
  services: Services,
  { agent, trail }: Visit,
  reading: Reading | null,
): Promise<Trail | null> {
  if (!trail) return reading && beginTrail(services, agent, reading);
  const fresh = reading && reading.checkpoint.ledger > trail.checked.ledger ? reading.checkpoint : null;
  return trail.target || !fresh ? trail : updateTrail(services.db.sql, trail, { target: fresh });
}

/** Takes the history of funded agents' accounts one bounded step on. Any number may run at once. */
export async function follow(services: Services, agents: Agent[], seconds: number): Promise<void> {
  const { db, ledger, watch, runtime } = services;
  const deadline = runtime.now() + seconds * 1000;
  const visits: Visit[] = [];
  for (const agent of agents) {
    const trail = await findTrail(db.sql, agent.id);
    const { allowedAssets } = await readPolicy(db.sql, agent);
    visits.push({ agent, trail, assets: [...allowedAssets, ...Object.keys(trail?.checked.balances ?? {})] });
  }
  const head = await watch.head();
  const readings = await Promise.all(
    visits.map(async (visit) => (visit.trail?.target ? null : readBalances(services, visit, head))),
  );

  const aimed = new Map<string, Trail & { target: Checkpoint; address: string }>();
  for (const [index, visit] of visits.entries()) {
    const trail = await aim(services, visit, readings[index] ?? null);
    if (trail?.target)
      aimed.set(visit.agent.id, { ...trail, target: trail.target, address: addressOf(visit.agent) });
  }
  if (aimed.size === 0) return;
  const spans = [...aimed].map(([tag, trail]) => ({
    tag,
    address: trail.address,
    after: trail.readThrough,
    through: trail.target.ledger,
  }));
  for (const history of await ledger.history(spans, () => runtime.now() >= deadline)) {
    const trail = aimed.get(history.tag ?? '');
    if (trail) await extendTrail(services, trail, history, head.sequence);
  }
}
