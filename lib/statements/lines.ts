import { eq, type SQL, sql } from 'drizzle-orm';
import { formatAmount } from '../core/amount.ts';
import { XLM } from '../core/asset.ts';
import { notesOf, planOf } from '../kinds/kinds.ts';
import type { Sql } from '../db/database.ts';
import type { Agent } from '../db/schema/agents.ts';
import { approvals, type Vote } from '../db/schema/approvals.ts';
import { intents, type StoredIntent } from '../db/schema/intents.ts';
import { type Movement, movements, type StoredChange } from '../db/schema/movements.ts';
import type { NamePayee } from './payees.ts';
import type { AssetStatement, StatementLine } from '../wire/statements.ts';
import { isLeg } from '../kinds/plan.ts';

interface Payer {
  intentId: string | null;
  intent: StoredIntent['intent'] | null;
  policyVersion: number | null;
  reference: string | null;
  submittedBy: string | null;
}

export interface Entry extends Payer {
  movement: Movement;
  votes: Vote[] | null;
  /** The other intents of a pack, in order. They share its approval. */
  riders: Payer[] | null;
}

const RIDERS = sql<Payer[] | null>`(
  select json_agg(json_build_object('intentId', rider.id, 'intent', rider.intent, 'reference', rider.reference,
    'policyVersion', rider.decision -> 'policyVersion', 'submittedBy', rider.submitted_by) order by listed.place)
  from unnest(movements.riders) with ordinality as listed (id, place) join intents as rider using (id))`;

/** Oldest first. With `lock`, it passes over any that another transaction has. */
export function readEntries(db: Sql, which: SQL | undefined, limit: number, lock = false): Promise<Entry[]> {
  const entries = db
    .select({
      movement: movements,
      intentId: movements.intentId,
      intent: intents.intent,
      policyVersion: sql<number | null>`(${intents.decision} ->> 'policyVersion')::int`,
      reference: intents.reference,
      submittedBy: intents.submittedBy,
      votes: approvals.votes,
      riders: RIDERS,
    })
    .from(movements)
    .leftJoin(intents, eq(intents.id, movements.intentId))
    .leftJoin(approvals, eq(approvals.id, intents.approvalId))
    .where(which)
    .orderBy(movements.ledger, movements.place, movements.account, movements.agentId)
    .limit(limit);
  return lock ? entries.for('no key update', { of: movements, skipLocked: true }) : entries;
}

/** How many movements to read for a page that has `room`. A pack takes room for each of its payments, and is never cut. */
export async function fitting(
  db: Sql,
  which: SQL | undefined,
  room: number,
): Promise<{ count: number; used: number }> {
  const sizes = await db
    .select({ size: sql<number>`1 + coalesce(cardinality(riders), 0)` })
    .from(movements)
    .where(which)
    .orderBy(movements.ledger, movements.place, movements.account, movements.agentId)
    .limit(room);
  let [count, used] = [0, 0];
  for (const { size } of sizes) if (used < room) [count, used] = [count + 1, used + size];
  return { count, used: Math.min(used, room) };
}

const NOBODY = {
  intentId: null,
  intent: null,
  policyVersion: null,
  reference: null,
  submittedBy: null,
  votes: null,
};

/** The entry as each of its changes sees it. In a pack that is with the first intent left that it fits. */
function sharesOf(entry: Entry): (change: StoredChange) => Entry {
  // After a restore, a pack may have an intent for only one of its payments.
  if (!entry.riders && entry.movement.verdict !== 'forgotten') return () => entry;
  const left: Payer[] = [entry, ...(entry.riders ?? [])];
  return ({ asset, amount, counterparty }) => {
    const debit = { asset, amount: -BigInt(amount), counterparty };
    const place = left.findIndex(
      ({ intent }) => intent && planOf(intent).legs.some((leg) => isLeg(leg, debit)),
    );
    return { ...entry, ...(place < 0 ? NOBODY : left.splice(place, 1)[0]) };
  };
}

function kindOf({ movement, intent }: Entry, { amount, cause }: StoredChange): StatementLine['kind'] {
  if (movement.hash === null) return 'gap';
  if (cause === 'clawback') return 'clawback';
  if (cause === 'offer' && movement.verdict === 'trade') return 'trade';
  if (BigInt(amount) > 0n) return 'deposit';
  if (movement.verdict === 'owner') return 'withdrawal';
  if (movement.verdict === 'allowance') return 'allowance';
  if (!intent) return 'unexplained';
  return planOf(intent).toTreasury.length > 0 ? 'withdrawal' : 'payment';
}

/** One line of a statement, before it has a balance. */
export type Part = Entry & Pick<StatementLine, 'kind' | 'counterparty'> & { asset: string; amount: bigint };

/** With its agent, and its index in its movement. */
export type Line = Part & { agent: Agent; line: number };

/** The fee comes first, as it does on the ledger. */
export function partsOf(entry: Entry): Part[] {
  const { fee, changes } = entry.movement;
  const shareOf = sharesOf(entry);
  const parts = changes.map((change) => {
    const share = shareOf(change);
    const { asset, amount, counterparty } = change;
    return { ...share, kind: kindOf(share, change), asset, amount: BigInt(amount), counterparty };
  });
  // A pack's fee is no one intent's.
  const payer = entry.riders ? NOBODY : {};
  return fee > 0n
    ? [{ ...entry, ...payer, kind: 'fee', asset: XLM, amount: -fee, counterparty: null }, ...parts]
    : parts;
}

export function payeeOf({ kind, intent, policyVersion, counterparty }: Part, name: NamePayee): string | null {
  if (kind !== 'payment' || !intent || policyVersion === null) return null;
  const { legs, call } = planOf(intent);
  // A call may move what it does not authorise, so there only the ledger says who was paid.
  const leg = call ? undefined : legs.find(({ to }) => to === counterparty || legs.length === 1);
  if (leg) return leg.payee ?? name(policyVersion, leg.to, leg.memo);
  return counterparty === null ? null : name(policyVersion, counterparty, undefined);
}

export function assetStatement(asset: string, closing: bigint, all: Part[], name: NamePayee): AssetStatement {
  const parts = all.filter((part) => part.asset === asset);
  const sum = (wanted: (part: Part) => boolean): bigint =>
    parts.reduce((total, part) => (wanted(part) ? total + part.amount : total), 0n);
  const opening = closing - sum(() => true);
  let balance = opening;
  const lines = parts.map((part): StatementLine => {
    const { movement, intent, reference, submittedBy, votes, kind, amount, counterparty } = part;
    return {
      time: movement.closedAt.toISOString(),
      ledger: movement.ledger,
      txHash: movement.hash,
      kind,
      amount: formatAmount(amount),
      balance: formatAmount((balance += amount)),
      counterparty,
      memo: movement.memo,
      intentId: part.intentId,
      payee: payeeOf(part, name),
      reference,
      approvers: (votes ?? []).filter(({ decision }) => decision === 'approve').map(({ subject }) => subject),
      reason: (intent && notesOf(intent).reason) ?? null,
      submittedBy,
    };
  });
  const totals = {
    in: formatAmount(sum(({ amount }) => amount > 0n)),
    out: formatAmount(-sum(({ amount, kind }) => amount < 0n && kind !== 'fee')),
    fees: formatAmount(-sum(({ kind }) => kind === 'fee')),
  };
  return { asset, opening: formatAmount(opening), closing: formatAmount(closing), totals, lines };
}
