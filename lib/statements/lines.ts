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

export interface Entry {
  movement: Movement;
  intent: StoredIntent['intent'] | null;
  policyVersion: number | null;
  reference: string | null;
  submittedBy: string | null;
  votes: Vote[] | null;
}

/** Oldest first. With `lock`, it passes over any that another transaction has. */
export function readEntries(db: Sql, which: SQL | undefined, limit: number, lock = false): Promise<Entry[]> {
  const entries = db
    .select({
      movement: movements,
      intent: intents.intent,
      policyVersion: sql<number | null>`(${intents.decision} ->> 'policyVersion')::int`,
      reference: intents.reference,
      submittedBy: intents.submittedBy,
      votes: approvals.votes,
    })
    .from(movements)
    .leftJoin(intents, eq(intents.id, movements.intentId))
    .leftJoin(approvals, eq(approvals.id, intents.approvalId))
    .where(which)
    .orderBy(movements.ledger, movements.place, movements.account, movements.agentId)
    .limit(limit);
  return lock ? entries.for('no key update', { of: movements, skipLocked: true }) : entries;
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
  const parts = changes.map((change) => ({
    ...entry,
    kind: kindOf(entry, change),
    asset: change.asset,
    amount: BigInt(change.amount),
    counterparty: change.counterparty,
  }));
  return fee > 0n
    ? [{ ...entry, kind: 'fee', asset: XLM, amount: -fee, counterparty: null }, ...parts]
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
      intentId: movement.intentId,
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
