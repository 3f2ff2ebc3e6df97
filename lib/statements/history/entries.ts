import { and, between, eq, gte, isNull, or, type SQL, sql } from 'drizzle-orm';
import { MAX_ENTRY_LEDGERS } from '../../kinds/entry.ts';
import type { AgentIntent } from '../../kinds/schema.ts';
import type { LockedAgent } from '../../pipeline/locked-agent.ts';
import { HAS_DEBIT, movementsOf, spentIn } from '../../db/movements.ts';
import { type Movement, movements } from '../../db/schema/movements.ts';
import { addressOfAccount } from '../../settlement/history/accounts.ts';
import { attempts, type Debits } from '../../db/schema/attempts.ts';
import { intents } from '../../db/schema/intents.ts';
import { planOf } from '../../kinds/kinds.ts';

// The host ignores an auth entry that it does not need, so anyone's transaction can name any nonce, and
// again and again. The movements that name an entry therefore share what it authorised.

export interface EntryCover {
  /** What the entries authorised, and below zero what earlier movements took of that. */
  covered: Debits[];
  intentId: string | null;
}

export const CARRIES = sql`${intents.id} = any(${attempts.intentIds})`;

/** From whichever account pays it. The stored debits are only those of the agent's own. */
export const drawnBy = (intent: AgentIntent): Debits =>
  Object.fromEntries([...planOf(intent).draws].map(([asset, stroops]) => [asset, String(stroops)]));

/** As one parameter, since a stranger's transaction may name thousands. */
const noncesOf = (some: Movement[]): SQL =>
  sql`array(select jsonb_array_elements_text(${JSON.stringify(some.flatMap(({ nonces }) => nonces))}::text::jsonb))`;

/** What the agent's x402 entries can still account for of this movement. */
export async function entriesLeft({ tx, agent }: LockedAgent, movement: Movement): Promise<EntryCover> {
  const { ledger } = movement;
  const earlier = await tx
    .select()
    .from(movements)
    .where(
      and(
        movementsOf(movement),
        between(movements.ledger, ledger - MAX_ENTRY_LEDGERS, ledger),
        eq(movements.verdict, 'ours'),
        HAS_DEBIT,
        sql`nonces ?| ${noncesOf([movement])}`,
      ),
    );
  const sharers = [movement, ...earlier];
  const named = await tx
    .select({ entry: attempts, intentId: intents.id, intent: intents.intent })
    .from(attempts)
    .innerJoin(intents, CARRIES)
    .where(
      and(
        eq(attempts.agentId, agent.id),
        eq(attempts.type, 'entry'),
        eq(attempts.source, addressOfAccount({ agent, account: movement.account })),
        // Live or used. One that the books hold to have expired was never counted as spent.
        or(isNull(attempts.outcome), gte(attempts.ledger, ledger - 2 * MAX_ENTRY_LEDGERS)),
        sql`nonce::text = any(${noncesOf(sharers)})`,
      ),
    );
  const usableBy = (user: Movement): typeof named =>
    named.filter(
      ({ entry: { nonce, expiresAtLedger } }) =>
        user.nonces.includes(String(nonce)) && user.ledger <= (expiresAtLedger ?? 0),
    );
  return {
    covered: [
      ...[...new Set(sharers.flatMap(usableBy))].map(({ intent }) => drawnBy(intent)),
      ...earlier.flatMap(spentIn).map(({ asset, amount }) => ({ [asset]: String(-amount) })),
    ],
    intentId: usableBy(movement)[0]?.intentId ?? null,
  };
}
