import { and, eq, type SQL, sql } from 'drizzle-orm';
import { accountsJson } from '../budgets/budgets.ts';
import { KEY_ENDED } from '../budgets/tasks.ts';
import type { Timings } from '../core/progress.ts';
import { currentRequestId } from '../core/trace.ts';
import { addSeconds, NO_TABLE, one, param, prepared } from '../db/database.ts';
import type { Agent } from '../db/schema/agents.ts';
import { intents, REFERENCE_TAKEN, type StoredIntent } from '../db/schema/intents.ts';
import { apiKeys } from '../db/schema/keys.ts';
import { intentHash } from '../kinds/bound.ts';
import { planOf } from '../kinds/kinds.ts';
import type { AgentIntent } from '../kinds/schema.ts';
import type { Decision } from '../policy/decision.ts';
import { LockedAgent } from './locked-agent.ts';
import type { Services } from './services.ts';

type Holder = Pick<StoredIntent, 'id' | 'keyId'>;

export interface AdmissionFacts {
  /** The intent that already has this idempotency key. */
  repeatOf: string | null;
  referenceHolder: Holder | null;
  keyRevoked: boolean;
}

const selectFacts = prepared('admission_facts', (db) => {
  const intentWhere = <Found>(found: SQL<Found>, ...conditions: SQL[]): SQL<Found | null> =>
    sql`${db
      .select({ found })
      .from(intents)
      .where(and(eq(intents.agentId, param('agentId')), ...conditions))}`;
  const revoked = db
    .select({ id: apiKeys.id })
    .from(apiKeys)
    .where(and(eq(apiKeys.id, param('keyId')), KEY_ENDED));
  return db
    .select({
      repeatOf: intentWhere(sql<string>`id`, eq(intents.idempotencyKey, param('idempotencyKey'))),
      referenceHolder: intentWhere(
        sql<Holder>`json_build_object('id', id, 'keyId', key_id)`,
        eq(intents.reference, param('reference')),
        REFERENCE_TAKEN,
      ),
      keyRevoked: sql<boolean>`exists ${revoked}`,
      accounts: accountsJson(param('agentId')),
    })
    .from(NO_TABLE);
});

export async function readAdmissionFacts(
  { tx, agent, budgets }: LockedAgent,
  about: Pick<StoredIntent, 'keyId' | 'idempotencyKey' | 'reference'>,
): Promise<AdmissionFacts> {
  const facts = one(await selectFacts(tx).execute({ agentId: agent.id, ...about }));
  budgets.know(facts.accounts);
  return facts;
}

/** Who sent an intent, and how it may be known again. */
export type Origin = Pick<
  StoredIntent,
  'submittedBy' | 'keyId' | 'idempotencyKey' | 'requestHash' | 'reference' | 'untrustedValues'
> & { timings?: Timings };

export function newIntent(
  { runtime, config }: Services,
  agent: Agent,
  intent: AgentIntent,
  decision: Decision,
  origin: Origin,
  now: Date,
): StoredIntent {
  const id = runtime.newId('int');
  const denied = decision.result === 'deny';
  const bound = {
    network: config.networkPassphrase,
    agentId: agent.id,
    agentAddress: agent.address ?? '',
    intentId: id,
    intent,
  };
  return {
    id,
    agentId: agent.id,
    intent,
    intentHash: intentHash(bound),
    status: denied ? 'denied' : 'queued',
    decision,
    approvalId: null,
    batchId: null,
    batchIndex: null,
    simulation: null,
    txHash: null,
    paymentHeader: null,
    ledger: null,
    fee: null,
    cost: null,
    error: null,
    attemptId: null,
    tries: 0,
    envelopeCount: 0,
    signerReady: false,
    signBy: null,
    waitingForLane: false,
    ownLane: planOf(intent).ownLane,
    busyUntil: null,
    dueAt: denied ? null : addSeconds(now, config.claimSeconds),
    requestId: currentRequestId() ?? null,
    timings: {},
    createdAt: now,
    updatedAt: now,
    ...origin,
  };
}

export const referenceOf = (intent: { type: string; reference?: string | undefined }): string | null =>
  intent.reference ?? null;
