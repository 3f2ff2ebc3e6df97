import { and, between, eq, gte, isNull, lte, sql } from 'drizzle-orm';
import { isContract } from '../core/address.ts';
import { addSeconds, type Sql } from './database.ts';
import { type AccountRef, findCursor, movementsOf } from './movements.ts';
import type { Authorisation } from './schema/intents.ts';
import { movements } from './schema/movements.ts';

/** Far more than an entry's ledgers take. */
const LONGEST_LIFE_SECONDS = 86_400;

/**
 * The ledger in which the paying account used an entry's nonce, by the history that has been read.
 * Null if that history covers the entry's whole life without it, and undefined if it does not.
 */
export async function findNonceUse(db: Sql, entry: Authorisation): Promise<number | null | undefined> {
  const { agentId, builtAtLedger, expiresAtLedger, createdAt } = entry;
  const payer: AccountRef = { agentId, account: isContract(entry.payer) ? 'contract' : 'own' };
  // First, so that the movements are at least as new as the checkpoint.
  const cursor = await findCursor(db, payer);
  const own = movementsOf(payer);
  const [use] = await db
    .select({ ledger: movements.ledger })
    .from(movements)
    .where(
      and(
        own,
        between(movements.ledger, builtAtLedger, expiresAtLedger),
        eq(movements.successful, true),
        sql`${movements.nonces} ? ${String(entry.nonce)}`,
      ),
    );
  if (use) return use.ledger;
  if (!cursor || cursor.checked.ledger < expiresAtLedger || (cursor.since && cursor.since > createdAt))
    return undefined;
  const endedBy = addSeconds(createdAt, LONGEST_LIFE_SECONDS);
  const gaps = and(
    own,
    isNull(movements.hash),
    gte(movements.ledger, builtAtLedger),
    lte(movements.gapSince, endedBy),
  );
  return (await db.$count(movements, gaps)) === 0 ? null : undefined;
}
