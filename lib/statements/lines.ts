import { eq, type SQL, sql } from 'drizzle-orm';
import { formatAmount } from '../core/amount.ts';
import { XLM } from '../core/asset.ts';
import { planOf } from '../kinds/kinds.ts';
import type { Sql } from '../db/database.ts';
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
  votes: Vote[] | null;
}

export const readEntries = (db: Sql, which: SQL | undefined, limit: number): Promise<Entry[]> =>
  db
    .select({
      movement: movements,
      intent: intents.intent,
      policyVersion: sql<number | null>`(${intents.decision} ->> 'policyVersion')::int`,
      reference: intents.reference,
      votes: approvals.votes,
    })
    .from(movements)
    .leftJoin(intents, eq(intents.id, movements.intentId))
    .leftJoin(approvals, eq(approvals.id, intents.approvalId))
    .where(which)
    .orderBy(movements.ledger, movements.place)
    .limit(limit);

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

type Part = Pick<StatementLine, 'kind' | 'counterparty'> & { amount: bigint };

/** The fee comes first, as it does on the ledger. */
function partsOf(entry: Entry, asset: string): Part[] {
  const { fee, changes } = entry.movement;
  const parts = changes
    .filter((change) => change.asset === asset)
    .map((change) => ({
      kind: kindOf(entry, change),
      amount: BigInt(change.amount),
      counterparty: change.counterparty,
    }));
  return asset === XLM && fee > 0n ? [{ kind: 'fee', amount: -fee, counterparty: null }, ...parts] : parts;
}

function payeeOf(
  { kind, intent, policyVersion, counterparty }: Entry & Part,
  name: NamePayee,
): string | null {
  if (kind !== 'payment' || !intent || policyVersion === null) return null;
  const { legs, call } = planOf(intent);
  // A call may move what it does not authorise, so there only the ledger says who was paid.
  const leg = call ? undefined : legs.find(({ to }) => to === counterparty || legs.length === 1);
  if (leg) return leg.payee ?? name(policyVersion, leg.to, leg.memo);
  return counterparty === null ? null : name(policyVersion, counterparty, undefined);
}

export function assetStatement(
  asset: string,
  closing: bigint,
  entries: Entry[],
  name: NamePayee,
): AssetStatement {
  const parts = entries.flatMap((entry) => partsOf(entry, asset).map((part) => ({ ...entry, ...part })));
  const sum = (wanted: (part: Part) => boolean): bigint =>
    parts.reduce((total, part) => (wanted(part) ? total + part.amount : total), 0n);
  const opening = closing - sum(() => true);
  let balance = opening;
  const lines = parts.map((part): StatementLine => {
    const { movement, reference, votes, kind, amount, counterparty } = part;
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
    };
  });
  const totals = {
    in: formatAmount(sum(({ amount }) => amount > 0n)),
    out: formatAmount(-sum(({ amount, kind }) => amount < 0n && kind !== 'fee')),
    fees: formatAmount(-sum(({ kind }) => kind === 'fee')),
  };
  return { asset, opening: formatAmount(opening), closing: formatAmount(closing), totals, lines };
}
