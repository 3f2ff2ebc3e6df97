import { and, eq, isNotNull, type SQL, sql } from 'drizzle-orm';
import { accountsJson } from '../budgets/budgets.ts';
import { one, param, prepared } from '../db/database.ts';
import { intents, REFERENCE_TAKEN, type StoredIntent } from '../db/schema/intents.ts';
import { apiKeys } from '../db/schema/keys.ts';
import { LockedAgent } from './locked-agent.ts';

export interface AdmissionFacts {
  /** The intent that already has this idempotency key. */
  repeatOf: string | null;
  referenceHolder: string | null;
  keyRevoked: boolean;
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
  return db
    .select({
      repeatOf: intentWhere(eq(intents.idempotencyKey, param('idempotencyKey'))),
      referenceHolder: intentWhere(eq(intents.reference, param('reference')), REFERENCE_TAKEN),
      keyRevoked: sql<boolean>`exists ${revoked}`,
      accounts: accountsJson(param('agentId')),
    })
    .from(sql`(select) as always`);
});

export async function readAdmissionFacts(
  { tx, agent, budgets }: LockedAgent,
  about: Pick<StoredIntent, 'keyId' | 'idempotencyKey' | 'reference'>,
): Promise<AdmissionFacts> {
  const facts = one(await selectFacts(tx).execute({ agentId: agent.id, ...about }));
  budgets.know(facts.accounts);
  return facts;
}

/** What every intent starts with. */
export const UNSTARTED = {
  approvalId: null,
  simulation: null,
  txHash: null,
  paymentHeader: null,
  ledger: null,
  fee: null,
  attemptId: null,
  tries: 0,
  envelopeCount: 0,
  signerReady: false,
  signBy: null,
  waitingForLane: false,
  busyUntil: null,
} as const satisfies Partial<StoredIntent>;
