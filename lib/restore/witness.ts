import { and, eq, gte, inArray, or, sql } from 'drizzle-orm';
import { NOW, type Sql } from '../db/database.ts';
import { readDeployment } from '../db/deployment.ts';
import { findIntent } from '../db/intents.ts';
import { type Attempt, attempts, recollections } from '../db/schema/attempts.ts';
import type { StoredIntent } from '../db/schema/intents.ts';
import { type Movement, movements } from '../db/schema/movements.ts';
import { nonceOf } from '../kinds/x402-terms.ts';
import { liveAttemptOf } from '../pipeline/intent-state.ts';
import { type Services, SYSTEM } from '../pipeline/services.ts';
import { failure, giveUpLane, moveIntent } from '../pipeline/status.ts';
import { changeIntent, type UnitOfWork } from '../pipeline/unit-of-work.ts';
import { unproven } from '../pipeline/unproven.ts';
import { wake } from '../pipeline/wake.ts';
import { contentOf, type SignedMessage, type Signing } from '../queue/messages.ts';
import { replacing } from '../settlement/attempts.ts';
import { declareRestore, WORK_LOST } from './detect.ts';
import { carriesOut } from './fingerprint.ts';
import { recover } from './recover.ts';
import { endWait } from './step.ts';

// What the signer's memory says was signed, laid beside the accounts' history.

/** Between the signer's clock, the database's and the ledger's. */
const SLACK_MS = 300_000;

const isEntry = ({ pair }: Signing): boolean => pair.startsWith('entry/');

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
async function findLanded(db: Sql, signings: Signing[]): Promise<{ signing: Signing; movement: Movement }[]> {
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
    // Anyone can name a nonce in a transaction that does not use it.
    if (isEntry(signing) && isSame && !carriesOut(movement, intent.intent)) continue;
    if (isSame && movement.intentId === null && (movement.successful || signing.intentId === intent.id))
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

/** Those of which the database has no attempt. */
async function unknownAmong(db: Sql, signings: Signing[]): Promise<Signing[]> {
  const known = await db
    .select({ id: attempts.id, expiresAtLedger: attempts.expiresAtLedger })
    .from(attempts)
    .where(
      inArray(
        attempts.id,
        signings.map(({ attemptId }) => attemptId),
      ),
    );
  return signings.filter(
    (each) =>
      !known.some(
        ({ id, expiresAtLedger }) =>
          id === each.attemptId && (!isEntry(each) || each.pair === `entry/${expiresAtLedger}`),
      ),
  );
}

/** Those that a ledger's server says have paid. The history may have a gap, and an earlier answer may have been a lie. */
async function paidAmong({ ledger, second }: Services, signings: Signing[]): Promise<Signing[]> {
  const servers = second ? [ledger, second.ledger] : [ledger];
  const paid = await Promise.all(
    signings.map(async (each) => {
      const lookups = isEntry(each)
        ? []
        : await Promise.all(servers.map((server) => server.find(each.txHash)));
      return lookups.some((lookup) => lookup.found && lookup.transaction.successful) ? [each] : [];
    }),
  );
  return paid.flat();
}

/** Has the signer asked again now, if the intent still waits for it. */
export async function askAgain(services: Services, intentId: string, replaced: string[] = []): Promise<void> {
  const found = await findIntent(services.db.sql, intentId);
  if (found?.status !== 'signing') return;
  await changeIntent(services, found, SYSTEM, async (unit, intent) => {
    const attempt = liveAttemptOf(unit.locked.stateOf(intentId));
    if (intent.status !== 'signing' || !attempt) return;
    unit.locked.saveAttempt({ ...attempt, replaces: replacing(attempt, replaced) });
    unit.locked.saveIntent(intent, { busyUntil: null });
    unit.afterCommit(() => wake(services, intentId));
  });
}

/** No proof is needed: the signer has not signed it, and an answer that comes from now on is thrown away. */
async function withdraw(
  unit: UnitOfWork,
  intent: StoredIntent,
  attempt: Attempt,
  txHash: string,
): Promise<StoredIntent> {
  const refusal = failure('signed_before', 'The signer remembers a signature that may have paid it.');
  const replaces = replacing(attempt, [txHash]);
  unit.locked.saveAttempt({ ...attempt, outcome: 'expired', pair: 'released', refusal, replaces });
  await unit.locked.budgets.void(attempt.id);
  giveUpLane(unit, intent);
  return moveIntent(unit, intent, 'queued', { txHash: null, signerReady: false, error: refusal });
}

/** The signer has not signed, and says what it signed before: for this intent, or for its key or reference. */
export async function acceptSignedBefore(
  services: Services,
  { intentId, txHash, signings }: Extract<SignedMessage, { kind: 'signed_before' }>,
): Promise<void> {
  const db = services.db.sql;
  const asked = await findIntent(db, intentId);
  if (asked?.status !== 'signing' || (asked.txHash ?? txHash) !== txHash) return;
  const [decided] = await db
    .select()
    .from(recollections)
    .where(and(eq(recollections.intentId, intentId), eq(recollections.overruled, true)));
  const overruled = new Set(decided?.signings.map((each) => each.txHash));
  const unknown = await unknownAmong(db, signings);
  const failed = (await findLanded(db, unknown)).filter(({ movement }) => !movement.successful);
  const paid = await paidAmong(services, signings);
  // Admission knew what became of another intent that the database has, and gave this one its reference.
  const isSettled = (each: Signing): boolean =>
    each.intentId !== intentId &&
    !paid.includes(each) &&
    (!unknown.includes(each) || failed.some(({ signing }) => signing.pair === each.pair));
  const open = signings.filter((each) => !isSettled(each));
  if (paid.length === 0 && open.every((each) => overruled.has(each.txHash)))
    return askAgain(
      services,
      intentId,
      signings.map((each) => each.txHash),
    );

  const { restore } = await readDeployment(db);
  if (unknown.some(({ at }) => !restore || at > (restore.from?.time ?? Infinity)))
    await declareRestore(services, SYSTEM, { reason: WORK_LOST, witnessed: true });
  await changeIntent(services, asked, SYSTEM, async (unit, signing) => {
    const { locked } = unit;
    const attempt = liveAttemptOf(locked.stateOf(intentId));
    if (signing.status !== 'signing' || !attempt || attempt.id !== asked.attemptId) return;
    const intent = await withdraw(unit, signing, attempt, txHash);
    await saveRecollection(locked.tx, intentId, open);
    // Until its agent is reconciled, the history may not have been read.
    if (locked.agent.unreconciledSince || (await settleBySignings(unit, intent, open))) return;
    const own = open.filter((each) => each.agentId === intent.agentId && !isEntry(each));
    const why = 'The signer has signed for it, or for its key or reference, before.';
    await moveIntent(unit, intent, 'dead_letter', {
      error: unproven(
        why,
        own.map((each) => each.txHash),
      ),
    });
  });
}
