import { and, eq, isNotNull, type SQL, sql } from 'drizzle-orm';
import type { Budget } from '../budgets/budget.ts';
import { one, param, prepared, type Sql } from '../db/database.ts';
import { budgets } from '../db/schema/agents.ts';
import { intents, REFERENCE_TAKEN, type StoredIntent } from '../db/schema/intents.ts';
import { apiKeys } from '../db/schema/keys.ts';

// Admission is bound by round trips under the agent's lock, so it reads once and writes once.

export interface AdmissionFacts {
  /** The intent that already has this idempotency key. */
  repeatOf: string | null;
  referenceHolder: string | null;
  keyRevoked: boolean;
  budgets: Budget[];
}

const selectFacts = prepared('admission_facts', (db) => {
  const intentWhere = (...conditions: SQL[]): SQL<string | null> =>
    sql`${db
      .select({ id: intents.id })
      .from(intents)
      .where(and(eq(intents.agentId, param('agentId')), ...conditions))}`;
  const revoked = db
    .select({ id: apiKeys.id })
    .from(apiKeys)
    .where(and(eq(apiKeys.id, param('keyId')), isNotNull(apiKeys.revokedAt)));
  const locked = db
    .select()
    .from(budgets)
    .where(eq(budgets.agentId, param('agentId')))
    .for('update')
    .as('locked');
  const { asset, day, spentToday, spentThisMonth, held } = locked;
  return db
    .select({
      repeatOf: intentWhere(eq(intents.idempotencyKey, param('idempotencyKey'))),
      referenceHolder: intentWhere(eq(intents.reference, param('reference')), REFERENCE_TAKEN),
      keyRevoked: sql<boolean>`exists ${revoked}`,
      budget: { asset, day, spentToday, spentThisMonth, held },
    })
    .from(sql`(select) as always`)
    .leftJoin(locked, sql`true`);
});

/** Take the agent's lock first. */
export async function readAdmissionFacts(
  tx: Sql,
  about: Pick<StoredIntent, 'agentId' | 'keyId' | 'idempotencyKey' | 'reference'>,
): Promise<AdmissionFacts> {
  const rows = await selectFacts(tx).execute(about);
  const { repeatOf, referenceHolder, keyRevoked } = one(rows);
  return { repeatOf, referenceHolder, keyRevoked, budgets: rows.flatMap(({ budget }) => budget ?? []) };
}

/** What every intent starts with: the columns' own defaults. */
export const UNSTARTED = {
  approvalId: null,
  simulation: null,
  txHash: null,
  paymentHeader: null,
  ledger: null,
  fee: null,
  attempts: 0,
  envelopeCount: 0,
  signerReady: false,
  signBy: null,
  waitingForLane: false,
  busyUntil: null,
} as const satisfies Partial<StoredIntent>;

type GivenField = Exclude<keyof StoredIntent, keyof typeof UNSTARTED>;

const JSON_FIELDS = ['intent', 'decision', 'error', 'untrustedValues'] as const;
const PLAIN_FIELDS = [
  'id',
  'agentId',
  'intentHash',
  'status',
  'submittedBy',
  'keyId',
  'idempotencyKey',
  'requestHash',
  'reference',
  'ownLane',
  'dueAt',
  'createdAt',
  'updatedAt',
] as const;

export function insertIntentSql(db: Sql): SQL {
  const values = Object.fromEntries([...JSON_FIELDS, ...PLAIN_FIELDS].map((field) => [field, param(field)]));
  return db
    .insert(intents)
    .values(values as Record<GivenField, SQL>)
    .getSQL();
}

export function insertIntentParams(intent: StoredIntent): Record<string, unknown> {
  const params: Record<string, unknown> = { ...intent };
  for (const field of JSON_FIELDS) params[field] = intent[field] && JSON.stringify(intent[field]);
  return params;
}
