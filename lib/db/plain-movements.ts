import { and, eq, sql } from 'drizzle-orm';
import { MAX_ENTRY_LEDGERS } from '../kinds/entry.ts';
import { NOW, type Sql } from './database.ts';
import { type AccountRef, findCursor, HAS_DEBIT, unjudgedOf } from './movements.ts';
import { attempts } from './schema/attempts.ts';
import { movements } from './schema/movements.ts';

/**
 * Judges our own payments, and deposits, in bulk and without the agent's lock. Returns the ledger up to
 * which it has: beyond that, an unjudged movement may yet be ours.
 */
export async function judgePlainMovements(db: Sql, which: AccountRef): Promise<number> {
  const { agentId, account } = which;
  const through = (await findCursor(db, which))?.checked.ledger ?? 0;
  // An envelope is stored before it is signed, and a fee bump is known by its inner hash.
  await db
    .update(movements)
    .set({
      verdict: 'ours',
      intentId: sql`intent_ids[1]`,
      riders: sql`nullif(intent_ids[2:], '{}')`,
      judgedAt: NOW,
    })
    .from(attempts)
    .where(
      and(
        unjudgedOf(which, through),
        eq(attempts.id, movements.hash),
        eq(attempts.agentId, agentId),
        // One that the books hold to have missed the ledger was not counted, and may have been paid again.
        sql`(outcome is null or outcome in ('succeeded', 'failed'))`,
      ),
    );
  // As a funder, or as the account that one creates. Someone with this key could put a dearer fee bump in its place.
  await db
    .update(movements)
    .set({ verdict: 'ours', judgedAt: NOW })
    .from(attempts)
    .where(
      sql`${unjudgedOf(which, through)} and ${attempts.id} = hash and partner ->> 'agentId' = ${agentId}
        and fee <= bid and not ${HAS_DEBIT}`,
    );
  // An x402 payment is settled by the seller's transaction, and known by its nonce if no other names that.
  const since = sql`(select min(ledger) from movements where ${unjudgedOf(which, through)})`;
  const namedOnce = sql`select named from movements as near, jsonb_array_elements_text(near.nonces) as named
    where near.agent_id = ${agentId} and near.account = ${account} and near.ledger >= ${since} - ${MAX_ENTRY_LEDGERS}
    group by named having count(*) = 1`;
  await db
    .update(movements)
    .set({ verdict: 'ours', intentId: sql`intent_ids[1]`, judgedAt: NOW })
    .from(attempts)
    .where(
      sql`${unjudgedOf(which, through)} and ${attempts.agentId} = ${agentId} and type = 'entry' and fee = 0 and not as_source
        and (outcome is null or ${attempts.ledger} >= ${since}) and ${movements.ledger} <= expires_at_ledger
        and nonces = jsonb_build_array(nonce::text) and nonce::text in (${namedOnce})
        and jsonb_array_length(changes) = 1
        and changes -> 0 ->> 'amount' = '-' || (debits ->> (changes -> 0 ->> 'asset'))`,
    );
  await db
    .update(movements)
    .set({ verdict: 'other', judgedAt: NOW })
    .where(
      sql`${unjudgedOf(which, through)} and hash is not null and not signed and fee = 0
        and not ${HAS_DEBIT}`,
    );
  return through;
}
