import { and, gt, isNotNull, max } from 'drizzle-orm';
import { XLM } from '../../core/asset.ts';
import { inChunks } from '../../core/chunks.ts';
import type { AccountHistory, AccountTransaction } from '../../stellar/ledger.ts';
import type { Sql } from '../../db/database.ts';
import { moveCheckpoints, movementsOf, sumMovements, updateCursor } from '../../db/movements.ts';
import {
  type Checkpoint,
  movements,
  type StoredChange,
  type HistoryCursor,
  type Weights,
} from '../../db/schema/movements.ts';
import type { HistoryDeps } from './accounts.ts';
import { weightsChanged } from './weights.ts';

// History is believed once it adds up to balances and signers that the ledger itself reported, or where it
// comes from ledgers of which every transaction was counted.

/** A node that lags looks like a gap, so the history is read again until both of these have passed. */
const DOUBTS_BEFORE_GAP = 2;
const LEDGERS_BEFORE_GAP = 24;
/** After every transaction of its ledger. */
const GAP_PLACE = 2 ** 20;
/** One statement may have 65,535 parameters. */
const ROWS_PER_INSERT = 500;

const uncheckedOf = (cursor: HistoryCursor): ReturnType<typeof and> =>
  and(movementsOf(cursor), gt(movements.ledger, cursor.checked.ledger));

const unlessEmpty = (weights: Weights): Weights | null => (Object.keys(weights).length > 0 ? weights : null);

/** Anyone can send a contract any asset. Those that are not watched count once the agent's key spends them. */
function watchedPart(found: AccountTransaction[], { balances }: Checkpoint): AccountTransaction[] {
  const spent = found.flatMap(({ signed, changes }) =>
    changes.flatMap(({ asset, amount, cause }) => (signed && amount < 0n && !cause ? asset : [])),
  );
  const watched = new Set([...Object.keys(balances), ...spent]);
  return found
    .map((each) => ({ ...each, changes: each.changes.filter(({ asset }) => watched.has(asset)) }))
    .filter(({ signed, changes }) => signed || changes.length > 0);
}

async function insertMovements(
  tx: Sql,
  { agentId, account }: HistoryCursor,
  found: AccountTransaction[],
): Promise<void> {
  const rows = found.map((transaction): typeof movements.$inferInsert => {
    const { ledger, hash, successful, resultCode, memo, signed, asSource, contractId } = transaction;
    return {
      agentId,
      account,
      ledger,
      hash,
      successful,
      resultCode,
      memo,
      signed,
      asSource,
      weights: unlessEmpty(transaction.weights),
      contractId,
      place: transaction.order,
      closedAt: new Date(transaction.closeTime * 1000),
      fee: transaction.feePaid,
      sourceFee: transaction.feeCharged,
      changes: transaction.changes.map((change) => ({ ...change, amount: String(change.amount) })),
      nonces: transaction.nonces.map(String),
    };
  });
  for (const chunk of inChunks(rows, ROWS_PER_INSERT)) await tx.insert(movements).values(chunk);
}

async function readAgain(tx: Sql, cursor: HistoryCursor): Promise<void> {
  await tx.delete(movements).where(uncheckedOf(cursor));
  await updateCursor(tx, cursor, { readThrough: cursor.checked.ledger, doubts: cursor.doubts + 1 });
}

/** An asset that the target does not name, because nobody knew to ask for it, is compared next time. */
async function compare(
  tx: Sql,
  cursor: HistoryCursor,
  target: Checkpoint,
): Promise<{ reached: Checkpoint; unexplained: StoredChange[] }> {
  const sums = await sumMovements(tx, uncheckedOf(cursor));
  const balances = { ...target.balances };
  const unexplained: StoredChange[] = [];
  for (const asset of new Set([
    ...Object.keys(cursor.checked.balances),
    ...sums.keys(),
    ...Object.keys(balances),
  ])) {
    const expected = BigInt(cursor.checked.balances[asset] ?? 0) + (sums.get(asset) ?? 0n);
    const difference = BigInt((balances[asset] ??= String(expected))) - expected;
    if (difference !== 0n) unexplained.push({ asset, amount: String(difference), counterparty: null });
  }
  return { reached: { ...target, changedAt: undefined, balances }, unexplained };
}

/** How the target's signers and thresholds differ from what the history says that they are. */
async function compareWeights(tx: Sql, cursor: HistoryCursor, target: Checkpoint): Promise<Weights | null> {
  if (!cursor.checked.weights || !target.weights) return null;
  const set = await tx
    .select({ weights: movements.weights })
    .from(movements)
    .where(and(uncheckedOf(cursor), isNotNull(movements.weights)))
    .orderBy(movements.ledger, movements.place);
  const expected = set.reduce((all, { weights }) => ({ ...all, ...weights }), cursor.checked.weights);
  return unlessEmpty(weightsChanged(expected, target.weights));
}

async function insertGap(
  tx: Sql,
  cursor: HistoryCursor,
  target: Checkpoint,
  changes: StoredChange[],
  weights: Weights | null,
): Promise<void> {
  const [last] = await tx
    .select({ at: max(movements.closedAt) })
    .from(movements)
    .where(uncheckedOf(cursor));
  await tx.insert(movements).values({
    agentId: cursor.agentId,
    account: cursor.account,
    ledger: target.ledger,
    place: GAP_PLACE,
    closedAt: new Date(Math.max(target.time * 1000, last?.at?.getTime() ?? 0)),
    gapSince: new Date(cursor.checked.time * 1000),
    successful: true,
    fee: 0n,
    sourceFee: 0n,
    changes,
    weights,
    signed: false,
    nonces: [],
  });
}

/** Stores what was read toward a cursor's target, and makes the target its checkpoint once that is reached. */
export async function storeToTarget(
  { db, log }: HistoryDeps,
  read: HistoryCursor,
  history: AccountHistory,
  latestLedger: number,
): Promise<void> {
  const { agentId, account, target, doubts } = read;
  if (!target) return;
  const patient = doubts < DOUBTS_BEFORE_GAP || latestLedger < target.ledger + LEDGERS_BEFORE_GAP;
  const lost = read.lost || history.oldestLedger > read.readThrough + 1;
  const gap = await db.transaction(async (tx) => {
    const cursor = await updateCursor(tx, read, { readThrough: history.through, lost: lost && !patient });
    if (!cursor) return false;
    if (lost && patient) return readAgain(tx, cursor);
    const { transactions } = history;
    await insertMovements(tx, cursor, account === 'own' ? transactions : watchedPart(transactions, target));
    if (history.through < target.ledger) return false;

    const { reached, unexplained } = await compare(tx, cursor, target);
    const weights = await compareWeights(tx, cursor, target);
    if ((unexplained.length > 0 || weights) && patient) return readAgain(tx, cursor);
    // What an account held before its books began is no gap.
    const changes = cursor.opened ? unexplained : [];
    const isGap = lost || changes.length > 0 || weights !== null;
    if (isGap) await insertGap(tx, cursor, target, changes, weights);
    await updateCursor(tx, cursor, { checked: reached, opened: true, target: null, doubts: 0, lost: false });
    return isGap;
  });
  if (gap)
    log.error('history_gap', {
      agentId,
      account,
      afterLedger: read.checked.ledger,
      throughLedger: target.ledger,
    });
}

function checkpointAfter(
  before: Checkpoint,
  { through, transactions }: AccountHistory,
  time: number,
): Checkpoint {
  const balances = { ...before.balances };
  for (const { changes, feePaid } of transactions) {
    for (const { asset, amount } of [...changes, { asset: XLM, amount: -feePaid }])
      balances[asset] = String(BigInt(balances[asset] ?? 0) + amount);
  }
  // An account that was merged has no signers, and starts with new ones if it is made again.
  const weights =
    before.weights && !transactions.some(({ merged }) => merged)
      ? transactions.reduce((all, { weights }) => ({ ...all, ...weights }), before.weights)
      : undefined;
  return { ledger: through, time: Math.max(time, before.time), balances, ...(weights && { weights }) };
}

/** Stores histories from counted ledgers, the last of which closed at `time`, for cursors that have no target. */
export async function storeCounted(
  { db }: HistoryDeps,
  read: [HistoryCursor, AccountHistory][],
  time: number,
): Promise<void> {
  const moves = read.map(([cursor, history]) => ({
    cursor,
    history,
    checked: checkpointAfter(cursor.checked, history, time),
  }));
  await db.transaction(async (tx) => {
    for (const { cursor, history } of await moveCheckpoints(tx, moves))
      await insertMovements(tx, cursor, history.transactions);
  });
}
