import { and, eq, isNull, or, sql } from 'drizzle-orm';
import { addSeconds, inSeconds } from '../db/database.ts';
import { allCheckedOf } from '../db/movements.ts';
import { type Movement, movements } from '../db/schema/movements.ts';
import { fingerprintsOfIntent, fingerprintsOfMovement, type Planned } from './fingerprint.ts';
import type { Step } from './step.ts';
import { planOf } from '../kinds/kinds.ts';

/** A ledger's close time may be a little earlier than the moment that its transactions were made. */
const SLACK_SECONDS = 10;
/** For a day, what a reconciliation found belongs to the restore in hand. */
export const RECENTLY_FORGOTTEN = sql<boolean>`verdict = 'forgotten' and judged_at > ${inSeconds(-86_400)}`;
const MAX_NAMED = 3;

export interface Doubt {
  why: string;
  /** The latest time at which the payment may have been made. */
  until: Date;
}

/**
 * Why something that could be paid from `since` on may have been, or null if the history shows that it was
 * not. With `orRepeats`, also why it may be a client's second try at a forgotten payment.
 */
export type FindDoubt = (planned: Planned, since: Date, orRepeats: boolean) => Doubt | null;

const latestOf = ({ closedAt }: Movement): Date => addSeconds(closedAt, SLACK_SECONDS);

export async function readDoubts({ services, cursors }: Step): Promise<FindDoubt> {
  const rows = await services.db.sql
    .select({ movement: movements, recent: RECENTLY_FORGOTTEN })
    .from(movements)
    .where(
      and(
        allCheckedOf(cursors),
        or(
          isNull(movements.hash),
          and(eq(movements.signed, true), or(isNull(movements.intentId), eq(movements.verdict, 'forgotten'))),
        ),
      ),
    )
    .orderBy(movements.ledger, movements.place);
  const gap = rows.findLast(({ movement }) => movement.hash === null)?.movement;
  const byFingerprint = new Map<string, typeof rows>();
  for (const row of rows) {
    for (const fingerprint of fingerprintsOfMovement(row.movement))
      if (!byFingerprint.get(fingerprint)?.push(row)) byFingerprint.set(fingerprint, [row]);
  }

  return (planned, since, orRepeats) => {
    const { system, toTreasury, carrier, account } = planOf(planned.intent);
    // Doing these again moves no money.
    if (system && toTreasury.length === 0) return null;
    if (carrier.type === 'entry' && account && !cursors.some((each) => each.account === 'contract'))
      return { why: 'Without Stellar RPC, an account contract’s history cannot be read.', until: since };
    const alike = fingerprintsOfIntent(planned)
      .flatMap((fingerprint) => byFingerprint.get(fingerprint)?.slice(-MAX_NAMED) ?? [])
      .filter(({ movement, recent }) => latestOf(movement) >= since || (orRepeats && recent))
      .map(({ movement }) => movement);
    const doubts: Doubt[] = [];
    if (alike.length > 0) {
      const hashes = [...new Set(alike.map(({ hash }) => hash))].slice(-MAX_NAMED).join(', ');
      const why = `The ledger has a transaction like it that no intent accounts for: ${hashes}.`;
      doubts.push(...alike.map((movement) => ({ why, until: latestOf(movement) })));
    }
    if (gap && latestOf(gap) >= since)
      doubts.push({
        why: `The account’s history has a gap before ledger ${gap.ledger}.`,
        until: latestOf(gap),
      });
    for (const { since: until } of cursors) {
      if (until && until > since)
        doubts.push({ why: `The account’s history is known only from ${until.toISOString()}.`, until });
    }
    return doubts.reduce<Doubt | null>((a, b) => (a && a.until >= b.until ? a : b), null);
  };
}
