import { and, eq, isNotNull, not, or, sql } from 'drizzle-orm';
import { eachAlone } from '../../core/each-alone.ts';
import type { Sql } from '../../db/database.ts';
import { IS_CLOSED, noteVisits } from '../../db/movements.ts';
import { agents } from '../../db/schema/agents.ts';
import { type AccountKind, historyCursors } from '../../db/schema/movements.ts';
import type { LedgerHead } from '../../stellar/ledger.ts';
import { type HistoryDeps, isReadable } from './accounts.ts';
import { aim, type Aimed, type Visit } from './aim.ts';
import { readSpans } from './read.ts';

// One round learns what the ledgers since the last did to all our accounts.
//
// RPC answers for 200 entries at once, so it is asked about every account, and ledgers are read only for those
// that changed. Horizon answers for one account at a time, so it is asked about each only while they are few.

/** A little under a minute, so that each of AWS's sweeps finds one gone. */
const ROUND_LEDGERS = 10;
const ROUND_SECONDS = 15;

/** In requests to Horizon: a ledger of the public network, and one account's history. */
const COST = { ledger: 1.5, account: 2 };
/** Asking about more accounts than this costs more than a minute's ledgers. */
const FEW = 16;
/** Among many, those asked about in a round: new ones and those far behind, and any others as an audit. */
const TURNS = { behind: 8, audit: 2 };
const BEHIND_LEDGERS = 36;
/** Ten minutes. */
const QUIET_LEDGERS = 120;

const EXISTS = { own: eq(agents.funded, true), contract: isNotNull(agents.contractAddress) };

/** Those visited longest ago come first. */
async function listAccounts(db: Sql, account: AccountKind, head: LedgerHead): Promise<Visit[]> {
  const rows = await db
    .select({ agent: agents, cursor: historyCursors })
    .from(agents)
    .leftJoin(historyCursors, and(eq(historyCursors.agentId, agents.id), eq(historyCursors.account, account)))
    .where(and(EXISTS[account], not(IS_CLOSED), sql`coalesce(visited_at_ledger, 0) <= ${head.sequence}`))
    .orderBy(sql`visited_at_ledger nulls first`, agents.serial);
  return rows.map((row) => ({ ...row, account }));
}

const isBehind = ({ cursor }: Visit, head: LedgerHead): boolean =>
  !cursor || cursor.doubts > 0 || cursor.readThrough < head.sequence - BEHIND_LEDGERS;

interface Round {
  /** Those that the ledger is asked about. */
  turns: Visit[];
  /** Those that only whole ledgers tell of. */
  others: Aimed[];
}

/**
 * Null while another holds the lease, which is the latest visit to any account and lasts a round's ledgers. Only
 * a round's visit counts, or one owner's statements could keep every other agent from being watched.
 */
async function claimRound(deps: HistoryDeps, head: LedgerHead, byAccount: boolean): Promise<Round | null> {
  return deps.db.transaction(async (tx) => {
    await tx.execute(sql`select pg_advisory_xact_lock(hashtext('watch'))`);
    const [held] = await tx
      .select({ ledger: historyCursors.visitedAtLedger })
      .from(historyCursors)
      .where(sql`visited_at_ledger > 0 and abs(visited_at_ledger - ${head.sequence}) < ${ROUND_LEDGERS}`)
      .limit(1);
    if (held) return null;
    const own = await listAccounts(tx, 'own', head);
    const contracts = (await listAccounts(tx, 'contract', head)).filter((visit) => isReadable(deps, visit));
    const asked = new Set(
      byAccount && own.length > FEW
        ? [
            ...own.filter((visit) => isBehind(visit, head)).slice(0, TURNS.behind),
            ...own.filter(({ cursor }) => cursor).slice(0, TURNS.audit),
          ]
        : own,
    );
    const turns = [...asked, ...contracts];
    await noteVisits(
      tx,
      turns.flatMap(({ cursor }) => cursor ?? []),
      head.sequence,
    );
    const others = own
      .filter((visit) => !asked.has(visit))
      .flatMap(({ cursor, ...watched }) => (cursor ? { ...watched, cursor } : []));
    return { turns, others };
  });
}

/** The ledger after which to read whole ledgers, so that the fewest requests serve all these accounts. */
function cheapestStart(accounts: Aimed[], head: LedgerHead): number {
  const starts = accounts.map(({ cursor }) => cursor.readThrough).toSorted((a, b) => a - b);
  const costs = [...starts, head.sequence].map((start, leftOut) => ({
    start: leftOut < starts.length ? start : Infinity,
    cost: (head.sequence - start) * COST.ledger + leftOut * COST.account,
  }));
  return costs.reduce((best, next) => (next.cost <= best.cost ? next : best)).start;
}

export async function watchRound(deps: HistoryDeps): Promise<void> {
  const { db, ledger, watch, runtime } = deps;
  const [any] = await db.sql
    .select({ id: agents.id })
    .from(agents)
    .where(or(EXISTS.own, EXISTS.contract))
    .limit(1);
  if (!any) return;
  const deadline = runtime.now() + ROUND_SECONDS * 1000;
  const [head, byAccount] = [await watch.head(), await ledger.keepsAccountHistory()];
  const round = await claimRound(deps, head, byAccount);
  if (!round) return;
  const { turns, others } = round;
  const { aimed, failed } = await aim(deps, turns, others.length > 0 ? 0 : QUIET_LEDGERS);

  // One that is far behind is read by itself in its turn, so that none depends on whole ledgers alone.
  const current = aimed.filter((visit) => byAccount && visit.account === 'own' && !isBehind(visit, head));
  const scannable = [...others, ...current];
  const start = Math.min(
    scannable.length > TURNS.behind ? cheapestStart(scannable, head) : Infinity,
    ...others.flatMap((visit) => (isBehind(visit, head) ? [] : visit.cursor.readThrough)),
  );
  const scanned = new Set(scannable.filter(({ cursor }) => cursor.readThrough >= start));
  const reads = { scan: [...scanned], history: aimed.filter((visit) => !scanned.has(visit)) };
  await eachAlone<keyof typeof reads>(['scan', 'history'], (method) =>
    readSpans(deps, method, reads[method], head, deadline),
  );
  if (failed) throw failed.reason;
}
