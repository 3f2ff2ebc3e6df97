import { and, eq, or, type SQL, sql } from 'drizzle-orm';
import { XLM } from '../core/asset.ts';
import { NOW, type Sql } from './database.ts';
import {
  type Checkpoint,
  type Movement,
  movements,
  type StoredChange,
  type HistoryCursor,
  historyCursors,
  type MovementVerdict,
} from './schema/movements.ts';

/** Which of an agent's accounts. A history cursor and a movement each say so. */
export type AccountRef = Pick<HistoryCursor, 'agentId' | 'account'>;

/**
 * A deactivated agent's account that has been merged, or emptied, has no more history to read. A
 * sponsored one lives on with nothing in it, for as long as it has signers.
 */
export const IS_CLOSED = sql<boolean>`coalesce(standing = 'deactivated' and checked -> 'balances' ->> 'XLM' = '0'
  and not jsonb_path_exists(checked, '$.balances.* ? (@ != "0")')
  and (funded_by is null or checked -> 'weights' is null), false)`;

export const keyOf = ({ agentId, account }: AccountRef): string => `${agentId} ${account}`;

const cursorOf = ({ agentId, account }: AccountRef): SQL | undefined =>
  and(eq(historyCursors.agentId, agentId), eq(historyCursors.account, account));

export const movementsOf = ({ agentId, account }: AccountRef): SQL =>
  sql`${movements.agentId} = ${agentId} and ${movements.account} = ${account}`;

export async function findCursor(db: Sql, which: AccountRef): Promise<HistoryCursor | undefined> {
  return (await db.select().from(historyCursors).where(cursorOf(which)))[0];
}

/** Null if someone else has written since `cursor` was read. */
export async function updateCursor(
  db: Sql,
  cursor: HistoryCursor,
  changes: Partial<HistoryCursor>,
): Promise<HistoryCursor | null> {
  const [updated] = await db
    .update(historyCursors)
    .set({ ...changes, version: cursor.version + 1 })
    .where(and(cursorOf(cursor), eq(historyCursors.version, cursor.version)))
    .returning();
  return updated ?? null;
}

/** Those of these cursors that nobody else is writing. Waiting for one could deadlock. */
const unlocked = (some: AccountRef[]): SQL =>
  sql`(${historyCursors.agentId}, ${historyCursors.account}) in (
    select agent_id, account from history_cursors
    where agent_id || ' ' || account in (select jsonb_array_elements_text(${JSON.stringify(some.map(keyOf))}::text::jsonb))
    for no key update skip locked)`;

export async function noteVisits(db: Sql, some: AccountRef[], visitedAtLedger: number): Promise<void> {
  if (some.length > 0) await db.update(historyCursors).set({ visitedAtLedger }).where(unlocked(some));
}

/** In one statement. Gives those whose cursor nobody else has written since it was read. */
export async function moveCheckpoints<Move extends { cursor: HistoryCursor; checked: Checkpoint }>(
  db: Sql,
  moves: Move[],
): Promise<Move[]> {
  if (moves.length === 0) return [];
  const rows = moves.map(({ cursor, checked }) => ({
    key: keyOf(cursor),
    was: cursor.version,
    next: checked,
  }));
  const moved = await db
    .update(historyCursors)
    .set({ checked: sql`next`, readThrough: sql`(next ->> 'ledger')::int`, version: sql`was + 1` })
    .from(
      sql`jsonb_to_recordset(${JSON.stringify(rows)}::text::jsonb) as moves (key text, was int, next jsonb)`,
    )
    .where(
      sql`key = agent_id || ' ' || account and version = was and ${unlocked(moves.map(({ cursor }) => cursor))}`,
    )
    .returning({ agentId: historyCursors.agentId, account: historyCursors.account });
  const keys = new Set(moved.map(keyOf));
  return moves.filter(({ cursor }) => keys.has(keyOf(cursor)));
}

/** By how much these movements, with their fees, changed each balance. */
export async function sumMovements(db: Sql, which: SQL | undefined): Promise<Map<string, bigint>> {
  const parts = sql`(
    select change ->> 'asset' as asset, (change ->> 'amount')::numeric as amount
      from movements, jsonb_array_elements(changes) as change where ${which}
    union all select ${XLM}::text, -fee from movements where fee > 0 and ${which}) as parts`;
  const rows = await db
    .select({ asset: sql<string>`asset`, sum: sql<string>`sum(amount)::text` })
    .from(parts)
    .groupBy(sql`asset`);
  return new Map(rows.map(({ asset, sum }) => [asset, BigInt(sum)]));
}

const isMovement = (movement: Movement): SQL | undefined =>
  and(movementsOf(movement), eq(movements.ledger, movement.ledger), eq(movements.place, movement.place));

export async function setVerdict(
  tx: Sql,
  movement: Movement,
  verdict: MovementVerdict,
  intentId: string | null = null,
  riders: string[] | null = null,
): Promise<void> {
  const booking = sql`case booking when 'done' then 'again' else booking end`;
  await tx
    .update(movements)
    .set({ verdict, intentId, riders, judgedAt: NOW, booking })
    .where(isMovement(movement));
}

/** `through` is the cursor's checkpoint. Nothing after it is judged or shown, as it may be read again. */
export const checkedOf = (which: AccountRef, through: number): SQL =>
  sql`${movementsOf(which)} and ${movements.ledger} <= ${through}`;

export const allCheckedOf = (some: HistoryCursor[]): SQL =>
  or(...some.map((cursor) => checkedOf(cursor, cursor.checked.ledger))) ?? sql`false`;

export const unjudgedOf = (which: AccountRef, through: number): SQL =>
  sql`${checkedOf(which, through)} and ${movements.verdict} is null`;

export async function hasUnjudged(db: Sql, which: AccountRef, through = 2 ** 31 - 1): Promise<boolean> {
  const found = await db
    .select({ ledger: movements.ledger })
    .from(movements)
    .where(unjudgedOf(which, through))
    .limit(1);
  return found.length > 0;
}

export const HAS_DEBIT = sql`jsonb_path_exists(changes, '$[*] ? (@.amount starts with "-")')`;

/** Signatures and losses come first, since anyone can put any number of harmless movements before them. */
export const listUnjudged = (
  db: Sql,
  which: AccountRef,
  through: number,
  limit: number,
): Promise<Movement[]> =>
  db
    .select()
    .from(movements)
    .where(unjudgedOf(which, through))
    .orderBy(
      sql`(as_source or weights is not null or fee > 0 or ${HAS_DEBIT}) desc`,
      movements.ledger,
      movements.place,
    )
    .limit(limit);

export interface Debit extends Omit<StoredChange, 'amount'> {
  /** Above zero. */
  amount: bigint;
}

export const debitsOf = ({ changes }: Movement): Debit[] =>
  changes.flatMap((change) =>
    BigInt(change.amount) < 0n ? { ...change, amount: -BigInt(change.amount) } : [],
  );

/** Without clawbacks, which are nobody's spending. */
export const spentIn = (movement: Movement): Debit[] =>
  debitsOf(movement).filter(({ cause }) => cause !== 'clawback');
