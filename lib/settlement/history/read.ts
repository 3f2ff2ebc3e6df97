import { findCursor, keyOf } from '../../db/movements.ts';
import type { HistoryCursor } from '../../db/schema/movements.ts';
import type { AccountHistory, LedgerHead } from '../../stellar/ledger.ts';
import { addressOfAccount, type HistoryDeps, isReadable, type Watched } from './accounts.ts';
import { aim, type Aimed, needsEveryLedger, type Visit } from './aim.ts';
import { storeCounted, storeToTarget } from './cursor.ts';

/** The last ledger that is worth reading. After a doubt, nothing is passed over. */
function endOf({ target, readThrough, doubts }: HistoryCursor, head: LedgerHead, thorough: boolean): number {
  if (!target) return head.sequence;
  const { changedAt = 0, ledger } = target;
  return changedAt > readThrough && doubts === 0 && !thorough ? changedAt : ledger;
}

/** Reads on from each cursor and stores what it finds. Only `scan` may be given cursors without a target. */
export async function readSpans(
  deps: HistoryDeps,
  method: 'history' | 'scan',
  accounts: Aimed[],
  head: LedgerHead,
  deadline: number,
): Promise<void> {
  const { ledger, runtime, config } = deps;
  if (accounts.length === 0) return;
  const thorough = await needsEveryLedger(deps);
  const cursors = new Map(accounts.map(({ cursor }) => [keyOf(cursor), cursor]));
  const spans = accounts.map((aimed) => ({
    tag: keyOf(aimed.cursor),
    address: addressOfAccount(aimed),
    network: config.networkPassphrase,
    after: aimed.cursor.readThrough,
    through: endOf(aimed.cursor, head, thorough),
  }));
  const counted: [HistoryCursor, AccountHistory][] = [];
  for (const history of await ledger[method](spans, () => runtime.now() >= deadline)) {
    const cursor = cursors.get(history.tag ?? '');
    if (cursor?.target) {
      const through =
        history.through < endOf(cursor, head, thorough) ? history.through : cursor.target.ledger;
      await storeToTarget(deps, cursor, { ...history, through }, head.sequence);
    } else if (cursor && history.through > history.after) counted.push([cursor, history]);
  }
  // They all end at the same ledger.
  const reached = counted[0]?.[1].through;
  if (reached === undefined) return;
  const time = reached === head.sequence ? head.closeTime : await ledger.closeTime(reached);
  await storeCounted(deps, counted, time ?? 0);
}

/** Takes the history of these accounts one bounded step toward now. Any number may run at once. */
export async function readHistory(deps: HistoryDeps, accounts: Watched[], seconds: number): Promise<void> {
  const deadline = deps.runtime.now() + seconds * 1000;
  const visits: Visit[] = [];
  for (const { agent, account } of accounts.filter((watched) => isReadable(deps, watched))) {
    const cursor = await findCursor(deps.db.sql, { agentId: agent.id, account });
    visits.push({ agent, account, cursor: cursor ?? null });
  }
  const { aimed, failed } = await aim(deps, visits, 0);
  await readSpans(deps, 'history', aimed, await deps.watch.head(), deadline);
  if (failed) throw failed.reason;
}
