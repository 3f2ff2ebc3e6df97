import { eq, min } from 'drizzle-orm';
import { addressOf } from '../../db/agents.ts';
import { one, type Sql } from '../../db/database.ts';
import { findCursor, updateCursor } from '../../db/movements.ts';
import { readPolicy } from '../../db/policies.ts';
import type { Agent } from '../../db/schema/agents.ts';
import { attempts } from '../../db/schema/attempts.ts';
import { type Checkpoint, type HistoryCursor, trails } from '../../db/schema/movements.ts';
import type { Services } from '../../pipeline/services.ts';
import type { LedgerHead } from '../../stellar/ledger.ts';
import { addressOfAccount, hasNewKey, isReadable, readAccount, type Watched } from './accounts.ts';
import { extendTrail } from './cursor.ts';

type NewTrail = typeof trails.$inferInsert;

interface Visit extends Watched {
  cursor: HistoryCursor | undefined;
  assets: string[];
}

interface DatedReading {
  checkpoint: Checkpoint;
  bornAt: number | null;
}

/** Null if the node that answered is behind `head`, whose close time would then be no bound. */
async function readBalances(
  services: Services,
  visit: Visit,
  head: LedgerHead,
): Promise<DatedReading | null> {
  const { bornAt, ...state } = await readAccount(services, visit, visit.assets);
  return state.ledger < head.sequence ? null : { checkpoint: { ...state, time: head.closeTime }, bornAt };
}

/**
 * An account whose key Purser made is followed from its creation. Any other may have years of history
 * that are not the agent's, and is followed from now, or from the agent's first envelope.
 */
async function ownOpening(db: Sql, agent: Agent, { checkpoint, bornAt }: DatedReading): Promise<NewTrail> {
  const first = one(
    await db
      .select({ ledger: min(attempts.builtAtLedger), at: min(attempts.createdAt) })
      .from(attempts)
      .where(eq(attempts.agentId, agent.id)),
  );
  const whole = hasNewKey(agent) && bornAt !== null && bornAt <= (first.ledger ?? checkpoint.ledger) + 1;
  const ledger = Math.min(whole ? bornAt - 1 : (first.ledger ?? Infinity), checkpoint.ledger);
  const unread = ledger < checkpoint.ledger;
  const since = whole ? null : unread ? first.at : new Date(checkpoint.time * 1000);
  const time = Math.floor((since ?? agent.createdAt).getTime() / 1000);
  const atBirth = whole && { weights: { [addressOf(agent)]: 1 } };
  return {
    agentId: agent.id,
    since,
    checked: unread ? { ledger, time, balances: {}, ...atBirth } : checkpoint,
    opened: whole || !unread,
    target: unread ? checkpoint : null,
    readThrough: ledger,
    visitedAtLedger: checkpoint.ledger,
  };
}

const contractOpening = (agent: Agent, checked: Checkpoint, since: Date | null): NewTrail => ({
  agentId: agent.id,
  account: 'contract',
  since,
  checked,
  opened: true,
  readThrough: checked.ledger,
  visitedAtLedger: checked.ledger,
});

/** Where the books of a contract that is being linked begin. Store it with the link, so that nothing is missed. */
export async function openingAtLink(
  services: Services,
  agent: Agent,
  contractAddress: string,
): Promise<NewTrail> {
  const { allowedAssets } = await readPolicy(services.db.sql, agent);
  const linked = { agent: { ...agent, contractAddress }, account: 'contract' as const };
  const { ledger, balances } = await readAccount(services, linked, allowedAssets);
  const { sequence, closeTime } = await services.watch.head();
  const time = ledger < sequence ? Math.floor(agent.createdAt.getTime() / 1000) : closeTime;
  const isEmpty = Object.values(balances).every((balance) => balance === '0');
  return contractOpening(agent, { ledger, time, balances }, isEmpty ? null : new Date(closeTime * 1000));
}

async function beginTrail(
  db: Sql,
  { agent, account }: Watched,
  reading: DatedReading,
): Promise<HistoryCursor | null> {
  const { checkpoint } = reading;
  const opening =
    account === 'own'
      ? await ownOpening(db, agent, reading)
      : contractOpening(agent, checkpoint, new Date(checkpoint.time * 1000));
  const [cursor] = await db.insert(trails).values(opening).onConflictDoNothing().returning();
  return cursor ?? null;
}

/** A target stays until it is reached, so that even a busy account's history is checked. */
async function aim(db: Sql, visit: Visit, reading: DatedReading | null): Promise<HistoryCursor | null> {
  const { cursor } = visit;
  if (!cursor) return reading && beginTrail(db, visit, reading);
  const fresh = reading && reading.checkpoint.ledger > cursor.checked.ledger ? reading.checkpoint : null;
  return cursor.target || !fresh ? cursor : updateCursor(db, cursor, { target: fresh });
}

/** Takes the history of these accounts one bounded step on. Any number may run at once. */
export async function follow(services: Services, accounts: Watched[], seconds: number): Promise<void> {
  const { db, ledger, watch, runtime, config } = services;
  const deadline = runtime.now() + seconds * 1000;
  const visits: Visit[] = [];
  for (const { agent, account } of accounts.filter((watched) => isReadable(services, watched))) {
    const cursor = await findCursor(db.sql, { agentId: agent.id, account });
    const { allowedAssets } = await readPolicy(db.sql, agent);
    const assets = [...allowedAssets, ...Object.keys(cursor?.checked.balances ?? {})];
    visits.push({ agent, account, cursor, assets });
  }
  const head = await watch.head();
  // Contracts may be read from another server, and one that is down must not stop the watch on the other.
  const readings = await Promise.allSettled(
    visits.map(async (visit) => (visit.cursor?.target ? null : readBalances(services, visit, head))),
  );

  const aimed = new Map<string, HistoryCursor & { target: Checkpoint; address: string }>();
  for (const [index, visit] of visits.entries()) {
    const reading = readings[index];
    const cursor = await aim(db.sql, visit, reading?.status === 'fulfilled' ? reading.value : null);
    if (cursor?.target)
      aimed.set(`${cursor.agentId}/${cursor.account}`, {
        ...cursor,
        target: cursor.target,
        address: addressOfAccount(visit),
      });
  }
  const spans = [...aimed].map(([tag, cursor]) => ({
    tag,
    address: cursor.address,
    network: config.networkPassphrase,
    after: cursor.readThrough,
    through: cursor.target.ledger,
  }));
  for (const history of spans.length > 0
    ? await ledger.history(spans, () => runtime.now() >= deadline)
    : []) {
    const cursor = aimed.get(history.tag ?? '');
    if (cursor) await extendTrail(services, cursor, history, head.sequence);
  }
  for (const reading of readings) if (reading.status === 'rejected') throw reading.reason;
}
