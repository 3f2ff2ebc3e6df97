import { and, gte, inArray, or, sql } from 'drizzle-orm';
import { NOW, type Sql } from '../db/database.ts';
import { recollections } from '../db/schema/attempts.ts';
import type { StoredIntent } from '../db/schema/intents.ts';
import { type Movement, movements } from '../db/schema/movements.ts';
import { nonceOf } from '../kinds/entry.ts';
import { failure } from '../pipeline/status.ts';
import type { UnitOfWork } from '../pipeline/unit-of-work.ts';
import { contentOf, type Signing } from '../queue/messages.ts';
import { carriesOut } from './fingerprint.ts';
import { recover } from './recover.ts';
import { endWait } from './step.ts';
import { hasRoomFor } from './pack.ts';

// What the signer's memory says was signed, laid beside the accounts' history.

/** Between the signer's clock, the database's and the ledger's. */
const SLACK_MS = 300_000;

export const isEntry = ({ pair }: Signing): boolean => pair.startsWith('entry/');

/** Of two such, at most one can enter a ledger. */
export const sameNumber = (a: Signing, b: Signing): boolean => a.pair === b.pair && a.sequence === b.sequence;

/** Adds to what is known. A person's decision covers only what was known by then. */
export async function saveRecollection(db: Sql, intentId: string, signings: Signing[]): Promise<void> {
  const isKnown = sql`recollections.signings @> excluded.signings`;
  await db
    .insert(recollections)
    .values({ intentId, signings, answeredAt: NOW })
    .onConflictDoUpdate({
      target: recollections.intentId,
      set: {
        signings: sql`recollections.signings || case when ${isKnown} then '[]' else excluded.signings end`,
        overruled: sql`recollections.overruled and ${isKnown}`,
        answeredAt: NOW,
      },
    });
}

/** The transactions that these became, with the successful first. */
export async function findLanded(
  db: Sql,
  signings: Signing[],
): Promise<{ signing: Signing; movement: Movement }[]> {
  if (signings.length === 0) return [];
  const nonce = ({ attemptId }: Signing): string => String(nonceOf(attemptId));
  const rows = await db
    .select()
    .from(movements)
    .where(
      and(
        inArray(movements.agentId, [...new Set(signings.map(({ agentId }) => agentId))]),
        gte(movements.closedAt, new Date(Math.min(...signings.map(({ at }) => at)) - SLACK_MS)),
        or(
          inArray(
            movements.hash,
            signings.map(({ txHash }) => txHash),
          ),
          ...signings.filter(isEntry).map((each) => sql`nonces ? ${nonce(each)}`),
        ),
      ),
    )
    .orderBy(sql`successful desc`, movements.ledger, movements.place);
  return rows.flatMap((movement) => {
    const signing = signings.find((each) =>
      isEntry(each) ? movement.nonces.includes(nonce(each)) : movement.hash === each.txHash,
    );
    return signing ? { signing, movement } : [];
  });
}

/** Ends a waiting intent if one of these paid it, or its key or reference, or was its own and failed. */
export async function settleBySignings(
  unit: UnitOfWork,
  intent: StoredIntent,
  signings: Signing[],
): Promise<boolean> {
  for (const { signing, movement } of await findLanded(unit.locked.tx, signings)) {
    const isSame = signing.agentId === intent.agentId && signing.content === contentOf(intent.intent);
    // The survivors of a pack that failed are signed again, and that may have paid.
    const last = signings.findLast(({ intentId }) => intentId === signing.intentId) ?? signing;
    if (!movement.successful && !sameNumber(signing, last)) continue;
    // A history does not show which of a pack's rows was at fault. None was paid.
    if (!movement.successful && signing.packed) continue;
    // Anyone can name a nonce in a transaction that does not use it.
    if (isEntry(signing) && isSame && !carriesOut(movement, intent.intent)) continue;
    if (
      isSame &&
      (movement.successful || signing.intentId === intent.id) &&
      (await hasRoomFor(unit.locked.tx, movement, intent))
    )
      await recover(unit, intent, movement);
    else if (movement.successful) {
      // One agent is told nothing of another's payment.
      const by =
        signing.agentId === intent.agentId
          ? `in transaction ${movement.hash}`
          : 'by another agent of this owner';
      const error = failure('already_paid', `Its idempotency key or reference has been paid, ${by}.`);
      await endWait(unit, intent, 'failed', { error });
    } else continue;
    return true;
  }
  return false;
}
