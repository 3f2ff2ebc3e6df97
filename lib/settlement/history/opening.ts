import { eq, min } from 'drizzle-orm';
import { addressOf } from '../../db/agents.ts';
import { one, type Sql } from '../../db/database.ts';
import { readPolicy } from '../../db/policies.ts';
import type { Agent } from '../../db/schema/agents.ts';
import { attempts } from '../../db/schema/attempts.ts';
import { type Checkpoint, type HistoryCursor, historyCursors } from '../../db/schema/movements.ts';
import { hasNewKey, type HistoryDeps, readAccount, type Watched } from './accounts.ts';

type NewCursor = typeof historyCursors.$inferInsert;

/**
 * An account whose key Purser made is followed from its creation. Any other may have years of history
 * that are not the agent's, and is followed from now, or from the agent's first envelope.
 */
async function ownOpening(
  db: Sql,
  agent: Agent,
  checkpoint: Checkpoint,
  bornAt: number | null,
): Promise<NewCursor> {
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
    visitedAtLedger: 0,
  };
}

const contractOpening = (agent: Agent, checked: Checkpoint, since: Date | null): NewCursor => ({
  agentId: agent.id,
  account: 'contract',
  since,
  checked,
  opened: true,
  readThrough: checked.ledger,
  visitedAtLedger: 0,
});

/** Where the books of a contract that is being linked begin. Store it with the link, so that nothing is missed. */
export async function openingAtLink(
  deps: HistoryDeps,
  agent: Agent,
  contractAddress: string,
): Promise<NewCursor> {
  const { allowedAssets } = await readPolicy(deps.db.sql, agent);
  const linked = { agent: { ...agent, contractAddress }, account: 'contract' as const };
  const { ledger, balances } = await readAccount(deps, linked, allowedAssets);
  const { sequence, closeTime } = await deps.watch.head();
  const time = ledger < sequence ? Math.floor(agent.createdAt.getTime() / 1000) : closeTime;
  const isEmpty = Object.values(balances).every((balance) => balance === '0');
  return contractOpening(agent, { ledger, time, balances }, isEmpty ? null : new Date(closeTime * 1000));
}

export async function openCursor(
  db: Sql,
  { agent, account }: Watched,
  checkpoint: Checkpoint,
  bornAt: number | null,
): Promise<HistoryCursor | null> {
  const opening =
    account === 'own'
      ? await ownOpening(db, agent, checkpoint, bornAt)
      : contractOpening(agent, checkpoint, new Date(checkpoint.time * 1000));
  const [cursor] = await db.insert(historyCursors).values(opening).onConflictDoNothing().returning();
  return cursor ?? null;
}
