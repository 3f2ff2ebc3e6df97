import { and, eq, gt, isNull, or, sql } from 'drizzle-orm';
import { inSeconds, NOW, param, prepared, type Sql } from '../db/database.ts';
import { jsonRows } from '../db/rows.ts';
import { type Attempt, attempts, type Envelope } from '../db/schema/attempts.ts';
import { MAX_SIGNINGS } from '../queue/messages.ts';

export const ATTEMPT_ROWS = jsonRows(attempts, 'id');

/** What every attempt starts with, unless it gives its own. */
export const UNSIGNED = {
  sourceUnproved: false,
  bumpTo: null,
  partner: null,
  maxTime: null,
  expiresAtLedger: null,
  xdr: null,
  walletSignature: null,
  signedXdr: null,
  refusal: null,
  lookAt: null,
  outcome: null,
  pair: null,
  noted: false,
  ledger: null,
  closedAt: null,
  feeCharged: null,
  resultXdr: null,
} as const satisfies Partial<typeof attempts.$inferSelect>;

/** The dead or failed envelope whose pair its queued intents must be built on again, if this is one. */
export const keptPair = (last: Attempt | null): Envelope | null =>
  last?.type === 'envelope' &&
  ['expired', 'superseded', 'failed'].includes(last.outcome ?? '') &&
  last.pair !== 'released'
    ? last
    : null;

/** The sequence numbers that are left of its pair. With none, `next` is past `last`. */
export const numbersLeft = ({ nonce, bumpTo, outcome }: Envelope): { next: bigint; last: bigint } => ({
  next: outcome === 'failed' ? nonce + 1n : nonce,
  last: bumpTo ?? nonce,
});

/** The signer needs only the latest. */
export const replacing = ({ replaces }: Attempt, hashes: string[]): string[] =>
  [...new Set([...(replaces ?? []), ...hashes])].slice(-MAX_SIGNINGS);

const selectDue = prepared('due_attempts', (db) =>
  db
    .select({ json: ATTEMPT_ROWS.select })
    .from(attempts)
    .where(sql`outcome is null and (look_at is null or look_at <= ${NOW})`)
    .orderBy(attempts.builtAtLedger, attempts.id),
);

/** The live attempts that the follower should look at. */
export const listDue = async (db: Sql): Promise<Attempt[]> =>
  (await selectDue(db).execute()).map(({ json }) => ATTEMPT_ROWS.parse(json) as Attempt);

export async function lookLater(db: Sql, { id }: Attempt, seconds: number): Promise<void> {
  await db
    .update(attempts)
    .set({ lookAt: inSeconds(seconds) })
    .where(eq(attempts.id, id));
}

/** `ledger` is set if it has landed, in a ledger that the reader does not show yet. */
export type InFlight = Pick<
  Attempt,
  'intentIds' | 'source' | 'debits' | 'bid' | 'ledger' | 'expiresAtLedger'
>;

const selectInFlight = prepared('in_flight', (db) => {
  const { intentIds, source, debits, bid, ledger, expiresAtLedger, agentId, outcome } = attempts;
  return db
    .select({ intentIds, source, debits, bid, ledger, expiresAtLedger })
    .from(attempts)
    .where(and(eq(agentId, param('agentId')), or(isNull(outcome), gt(ledger, param('ledger')))));
});

/** Past its last ledger an entry has done all that it ever will, whether or not we can prove what. */
export const isUnseenAt = (asOf: number, { ledger, expiresAtLedger }: InFlight): boolean =>
  (ledger ?? Infinity) > asOf && (expiresAtLedger ?? Infinity) > asOf;

/** The agent's attempts whose effect a read of that ledger may not show. */
export const readInFlight = async (db: Sql, agentId: string, ledger: number): Promise<InFlight[]> =>
  (await selectInFlight(db).execute({ agentId, ledger })).filter((attempt) => isUnseenAt(ledger, attempt));
