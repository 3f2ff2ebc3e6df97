import { and, desc, eq, gt, inArray, isNull, sql } from 'drizzle-orm';
import { BY_ENTRY } from '../db/kinds.ts';
import { allCheckedOf } from '../db/movements.ts';
import { intents } from '../db/schema/intents.ts';
import { movements } from '../db/schema/movements.ts';
import { carriesOut } from './fingerprint.ts';
import { recover } from './recover.ts';
import { BATCH, type Step, WAITING, whileHeld } from './step.ts';

// What only one intent puts on the ledger: its hash as the memo or, for an auth entry, `nonceOf` that hash.
const MARK_OF_MOVEMENT = sql`coalesce(nonces ->> 0, memo ->> 'value')`;
const MARK_OF_INTENT = sql`case when ${BY_ENTRY}
  then (('x' || left(intent_hash, 16))::bit(64) >> 1)::bigint::text else intent_hash end`;

/** Ends each intent whose mark is on a transaction that the account signed. False if time ran out. */
export async function proveIntents(step: Step): Promise<boolean> {
  const { agent, cursors, enough } = step;
  for (let after = 0; !enough();) {
    const last = await whileHeld(step, async (unit) => {
      const pairs = await unit.locked.tx
        .selectDistinctOn([intents.serial], { intent: intents, movement: movements })
        .from(intents)
        .innerJoin(movements, eq(MARK_OF_MOVEMENT, MARK_OF_INTENT))
        .where(
          and(
            eq(intents.agentId, agent.id),
            inArray(intents.status, WAITING),
            gt(intents.serial, after),
            allCheckedOf(cursors),
            eq(movements.signed, true),
            isNull(movements.intentId),
          ),
        )
        .orderBy(intents.serial, desc(movements.successful), movements.ledger)
        .limit(BATCH);
      for (const { intent, movement } of pairs)
        if (carriesOut(movement, intent.intent)) await recover(unit, intent, movement);
      return pairs[BATCH - 1]?.intent.serial;
    });
    if (!last) return true;
    after = last;
  }
  return false;
}
