import { isNotNull } from 'drizzle-orm';
import { agents } from '../../db/schema/agents.ts';
import { isOnHold, readDeployment } from '../../db/deployment.ts';
import { moveCheckpoints, updateCursor } from '../../db/movements.ts';
import { readPolicy } from '../../db/policies.ts';
import type { Checkpoint, HistoryCursor } from '../../db/schema/movements.ts';
import { type HistoryDeps, readAccount, type Watched } from './accounts.ts';
import { openCursor } from './opening.ts';
import { weightsChanged } from './weights.ts';

export interface Visit extends Watched {
  cursor: HistoryCursor | null;
}

export interface Aimed extends Watched {
  cursor: HistoryCursor;
}

const isSame = (checked: Checkpoint, read: Checkpoint): boolean =>
  Object.keys({ ...checked.balances, ...read.balances }).every(
    (asset) => (checked.balances[asset] ?? '0') === (read.balances[asset] ?? '0'),
  ) && Object.keys(weightsChanged(checked.weights ?? {}, read.weights ?? {})).length === 0;

/** A restore is proved by our own transactions, and some of those change no entry of the agent's account. */
export const needsEveryLedger = async ({ db, config }: HistoryDeps): Promise<boolean> =>
  isOnHold(config, await readDeployment(db.sql)) ||
  (await db.sql.$count(agents, isNotNull(agents.unreconciledSince))) > 0;

/**
 * Asks the ledger about these accounts, and gives the cursors that then have a target to read history up to. A
 * target stays until it is reached, so that even a busy account's history is checked.
 *
 * An account that has not changed can still have signed something. Where the server keeps its history, that is read
 * once `quietLedgers` have passed. Elsewhere it would take every transaction of the network, and is passed over.
 *
 * Contracts may be read from another server than the rest, so one failure stops no other: it is `failed`.
 */
export async function aim(
  deps: HistoryDeps,
  visits: Visit[],
  quietLedgers: number,
): Promise<{ aimed: Aimed[]; failed: PromiseRejectedResult | undefined }> {
  const { db, ledger } = deps;
  const [byAccount, thorough] = [await ledger.keepsAccountHistory(), await needsEveryLedger(deps)];
  const aimed = visits.flatMap(({ cursor, ...watched }) => (cursor?.target ? { ...watched, cursor } : []));
  const unaimed: (Visit & { assets: string[] })[] = [];
  for (const visit of visits.filter(({ cursor }) => !cursor?.target)) {
    const { allowedAssets } = await readPolicy(db.sql, visit.agent);
    unaimed.push({
      ...visit,
      assets: [...allowedAssets, ...Object.keys(visit.cursor?.checked.balances ?? {})],
    });
  }
  // Just before the readings, which it dates.
  const head = await deps.watch.head();
  const readings = await Promise.allSettled(
    unaimed.map((visit) => readAccount(deps, visit, visit.assets, visit.cursor?.checked.ledger)),
  );

  const passedOver: { cursor: HistoryCursor; checked: Checkpoint }[] = [];
  for (const [index, { agent, account, cursor }] of unaimed.entries()) {
    const reading = readings[index];
    // Of a node that is behind `head`, that close time would be no bound.
    if (reading?.status !== 'fulfilled' || reading.value.ledger < head.sequence) continue;
    const { bornAt, changedAt, ...state } = reading.value;
    const read = { ...state, time: head.closeTime };
    const listed = byAccount && account === 'own';
    const isQuiet =
      !thorough && cursor?.opened && changedAt <= cursor.checked.ledger && isSame(cursor.checked, read);
    let next: HistoryCursor | null = null;
    if (!cursor) next = await openCursor(db.sql, { agent, account }, read, bornAt);
    else if (read.ledger <= cursor.checked.ledger) continue;
    else if (isQuiet && !listed) passedOver.push({ cursor, checked: read });
    else if (!isQuiet || read.ledger >= cursor.checked.ledger + quietLedgers)
      next = await updateCursor(db.sql, cursor, { target: listed ? read : { ...read, changedAt } });
    if (next?.target) aimed.push({ agent, account, cursor: next });
  }
  await moveCheckpoints(db.sql, passedOver);
  return { aimed, failed: readings.find((reading) => reading.status === 'rejected') };
}
