import { and, eq, inArray } from 'drizzle-orm';
import { one, type Sql } from '../db/database.ts';
import { readDeployment } from '../db/deployment.ts';
import { findIntent } from '../db/intents.ts';
import { type Attempt, attempts, recollections } from '../db/schema/attempts.ts';
import { liveAttemptOf } from '../pipeline/intent-state.ts';
import { type Services, SYSTEM } from '../pipeline/services.ts';
import { failure, giveUpLane, moveIntent } from '../pipeline/status.ts';
import { changeIntent, type UnitOfWork } from '../pipeline/unit-of-work.ts';
import { unproven } from '../pipeline/unproven.ts';
import { wake } from '../pipeline/wake.ts';
import type { SignedMessage, Signing } from '../queue/messages.ts';
import { replacing } from '../settlement/attempts.ts';
import { declareRestore, WORK_LOST } from './detect.ts';
import { findLanded, isEntry, sameNumber, saveRecollection, settleBySignings } from './witness.ts';

// The signer will not sign, because of what it has signed before.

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

/** The hashes that a ledger's server says have paid. The history may have a gap, and an earlier answer may have been a lie. */
async function paidAmong({ ledger, second }: Services, signings: Signing[]): Promise<Set<string>> {
  const servers = second ? [ledger, second.ledger] : [ledger];
  const hashes = new Set(signings.filter((each) => !isEntry(each)).map(({ txHash }) => txHash));
  const paid = await Promise.all(
    [...hashes].map(async (hash) => {
      const lookups = await Promise.all(servers.map((server) => server.find(hash)));
      return lookups.some((lookup) => lookup.found && lookup.transaction.successful) ? [hash] : [];
    }),
  );
  return new Set(paid.flat());
}

/** Has the signer asked again now, if the intent still waits for it. */
export async function askAgain(services: Services, intentId: string, replaced: string[] = []): Promise<void> {
  const found = await findIntent(services.db.sql, intentId);
  if (found?.status !== 'signing') return;
  await changeIntent(services, found, SYSTEM, async (unit, intent) => {
    const attempt = liveAttemptOf(unit.locked.stateOf(intentId));
    if (intent.status !== 'signing' || !attempt) return;
    unit.locked.saveAttempt({ ...attempt, replaces: replacing(attempt, replaced) });
    const lead = one(attempt.intentIds);
    await unit.locked.lockIntents([lead]);
    unit.locked.saveIntent(unit.locked.stateOf(lead).intent, { busyUntil: null });
    unit.afterCommit(() => wake(services, lead));
  });
}

/** No proof is needed: the signer has not signed it, and an answer that comes from now on is thrown away. */
async function withdraw(unit: UnitOfWork, attempt: Attempt, txHash: string): Promise<void> {
  const { locked } = unit;
  await locked.lockIntents(attempt.intentIds);
  const pack = attempt.intentIds.map((id) => locked.stateOf(id).intent);
  const refusal = failure('signed_before', 'The signer remembers a signature that may have paid it.');
  // Rows in no doubt go on without the others, on the pair that the signer now has them down for.
  const pair = one(pack).batchId === null ? 'released' : null;
  locked.saveAttempt({
    ...attempt,
    outcome: 'expired',
    pair,
    refusal,
    replaces: replacing(attempt, [txHash]),
  });
  await locked.budgets.void(attempt.id);
  for (const intent of pack) {
    if (pair) giveUpLane(unit, intent);
    await moveIntent(unit, intent, 'queued', { txHash: null, signerReady: false, error: refusal });
  }
}

interface Told {
  intentId: string;
  signings: Signing[];
}

/** Those that may have been paid, each with the signings that may have done it. */
async function inDoubt(services: Services, told: Told[], unknown: Signing[]): Promise<Told[]> {
  const db = services.db.sql;
  const ids = told.map(({ intentId }) => intentId);
  const decisions = await db
    .select()
    .from(recollections)
    .where(and(inArray(recollections.intentId, ids), eq(recollections.overruled, true)));
  const failed = (await findLanded(db, unknown)).filter(({ movement }) => !movement.successful);
  const paid = await paidAmong(
    services,
    told.flatMap(({ signings }) => signings),
  );
  const lostItsNumber = (each: Signing): boolean => failed.some(({ signing }) => sameNumber(signing, each));
  return told.flatMap(({ intentId, signings }) => {
    const overruled = decisions.find((each) => each.intentId === intentId)?.signings ?? [];
    // Admission knew what became of another intent that the database has, and gave this one its reference.
    const open = signings.filter(
      (each) =>
        each.intentId === intentId ||
        paid.has(each.txHash) ||
        (unknown.includes(each) && !lostItsNumber(each)),
    );
    const isDecided = open.every(
      ({ txHash }) => !paid.has(txHash) && overruled.some((each) => each.txHash === txHash),
    );
    return isDecided ? [] : { intentId, signings: open };
  });
}

async function settle(unit: UnitOfWork, { intentId, signings }: Told): Promise<void> {
  const { locked } = unit;
  const { intent } = locked.stateOf(intentId);
  await saveRecollection(locked.tx, intentId, signings);
  // Until its agent is reconciled, the history may not have been read.
  if (locked.agent.unreconciledSince || (await settleBySignings(unit, intent, signings))) return;
  const own = signings.filter((each) => each.agentId === intent.agentId && !isEntry(each));
  const why = 'The signer has signed for it, or for its key or reference, before.';
  await moveIntent(unit, intent, 'dead_letter', {
    error: unproven(
      why,
      own.map((each) => each.txHash),
    ),
  });
}

/** The signer has not signed, and says what it signed before: for intents of the pack, or for their keys or references. */
export async function acceptSignedBefore(
  services: Services,
  { intentId, txHash, signings, others = [] }: Extract<SignedMessage, { kind: 'signed_before' }>,
): Promise<void> {
  const db = services.db.sql;
  const asked = await findIntent(db, intentId);
  if (asked?.status !== 'signing' || (asked.txHash ?? txHash) !== txHash) return;
  const told = [{ intentId, signings }, ...others];
  const all = told.flatMap((each) => each.signings);
  const unknown = await unknownAmong(db, all);
  const doubtful = await inDoubt(services, told, unknown);
  if (doubtful.length === 0)
    return askAgain(
      services,
      intentId,
      all.map((each) => each.txHash),
    );

  const { restore } = await readDeployment(db);
  if (unknown.some(({ at }) => !restore || at > (restore.from?.time ?? Infinity)))
    await declareRestore(services, SYSTEM, { reason: WORK_LOST, witnessed: true });
  await changeIntent(services, asked, SYSTEM, async (unit, signing) => {
    const attempt = liveAttemptOf(unit.locked.stateOf(intentId));
    if (signing.status !== 'signing' || !attempt || attempt.id !== asked.attemptId) return;
    await withdraw(unit, attempt, txHash);
    for (const each of doubtful) await settle(unit, each);
  });
}
