import { eq, inArray } from 'drizzle-orm';
import * as z from 'zod';
import { formatAmount } from '../core/amount.ts';
import { needsSignedApproval, pinOf } from '../kinds/approval.ts';
import { authorisedCallSchema } from '../kinds/calls.ts';
import { contractValueSchema } from '../kinds/contract-value.ts';
import { failureSchema, INTENT_STATUSES, simulationSchema, untrustedValueSchema } from '../core/status.ts';
import { INTENT_TYPES, SYSTEM_TYPES } from '../kinds/schema.ts';
import { pauseOf } from '../pipeline/pause.ts';
import type { Services } from '../pipeline/services.ts';
import { messageToSign } from '../pipeline/approvals/signed-approvals.ts';
import { decisionSchema } from '../policy/decision.ts';
import { AGENT_STATUSES, statusOf } from '../db/agents.ts';
import { one } from '../db/database.ts';
import { type Agent, agents } from '../db/schema/agents.ts';
import { APPROVAL_STATUSES, type ApprovalRecord } from '../db/schema/approvals.ts';
import { intents, type StoredIntent } from '../db/schema/intents.ts';
import type { ApiKey } from '../db/schema/keys.ts';

// What clients see of a row. Fields are picked one by one, so a new column is never shown by accident.
// The large schemas are lazy: only the OpenAPI document reads them, and every cold start would build them.

const time = z.iso.datetime();

/** The reserve, a recovery key and a trustline, a registration and an anchor, and 2 to keep the low-balance alarm quiet. */
const XLM_TO_OPEN = '6.0000000';

export const agentViewSchema = z.object({
  id: z.string(),
  ownerId: z.string(),
  name: z.string(),
  persona: z.string().nullable(),
  stellarAddress: z.string().nullable(),
  contractAddress: z.string().optional().describe('The account contract that holds its funds.'),
  capabilities: z.array(z.enum(INTENT_TYPES)),
  signer: z.string(),
  status: z.enum(AGENT_STATUSES),
  pause: failureSchema.nullable().describe('While it is paused: why.'),
  xlmNeeded: z.string().optional().describe('While unfunded: how much XLM to create its account with.'),
  error: failureSchema.optional().describe('Why its key could not be made.'),
  createdAt: time,
});
export type AgentView = z.output<typeof agentViewSchema>;

export function agentView(agent: Agent): AgentView {
  const { id, ownerId, name, persona, capabilities, signer } = agent;
  const status = statusOf(agent);
  return {
    id,
    ownerId,
    name,
    persona,
    stellarAddress: agent.address,
    contractAddress: agent.contractAddress ?? undefined,
    capabilities,
    signer,
    status,
    pause: pauseOf(agent),
    xlmNeeded: status === 'unfunded' && !agent.funded ? XLM_TO_OPEN : undefined,
    error: agent.provisioningError ?? undefined,
    createdAt: agent.createdAt.toISOString(),
  };
}

const wouldFailSchema = failureSchema
  .nullable()
  .describe(
    'Why it would fail if it were sent now. The codes ledger_unavailable and inconclusive mean that nobody can tell.',
  );

export const checkViewSchema = z.lazy(() =>
  decisionSchema.extend({
    message: z.string().optional().describe('Why it is denied. A denied intent is not simulated.'),
    wouldFail: wouldFailSchema,
  }),
);
export type CheckView = z.output<typeof checkViewSchema>;

const storedIntentSchema = z.lazy(() =>
  z.object({
    type: z.enum([...INTENT_TYPES, ...SYSTEM_TYPES]),
    asset: z.string().optional(),
    destination: z.string().optional(),
    payee: z.string().optional(),
    amount: z.string().optional(),
    memo: z.object({ type: z.enum(['text', 'id', 'hash', 'return']), value: z.string() }).optional(),
    createAccount: z.boolean().optional(),
    account: z.string().optional().describe('The account contract that pays.'),
    limit: z.string().optional(),
    contractId: z.string().optional(),
    function: z.string().optional(),
    args: z.array(contractValueSchema).optional(),
    authorises: z.array(authorisedCallSchema).optional().describe('All that the agent’s signature covers.'),
    accepted: z.record(z.string(), z.unknown()).optional().describe('The seller’s offer that x402 takes.'),
    resource: z.string().optional(),
    echo: z.string().optional().describe('The seller’s whole resource and extensions, as JSON in base64.'),
    maxAmount: z.string().optional(),
    payTo: z.string().optional(),
    assets: z.array(z.string()).optional().describe('The trustlines that closing removes.'),
    signer: z.string().optional(),
    replaces: z.array(z.string()).optional().describe('The old recovery keys that are removed.'),
    entries: z.array(z.string()).optional().describe('The ledger keys that upkeep extends or restores.'),
    extendTo: z.int().optional().describe('In ledgers from now. Absent when upkeep restores.'),
    entry: z.record(z.string(), z.unknown()).optional().describe('What goes into the registry.'),
    reason: z.string().optional(),
    reference: z.string().optional(),
  }),
);

export const intentViewSchema = z.lazy(() =>
  z.object({
    id: z.string(),
    agentId: z.string(),
    intent: storedIntentSchema,
    intentHash: z.string(),
    status: z.enum(INTENT_STATUSES),
    decision: decisionSchema,
    approvalId: z.string().nullable(),
    simulation: simulationSchema.nullable(),
    txHash: z.string().nullable(),
    paymentHeader: z
      .string()
      .optional()
      .describe('For x402, until it is settled or expires: the PAYMENT-SIGNATURE header.'),
    ledger: z.int().nullable(),
    fee: z.string().nullable(),
    error: failureSchema.nullable().describe('Why it ended badly or, while it is queued, why it is waiting.'),
    untrustedValues: z.array(untrustedValueSchema).optional(),
    createdAt: time,
    updatedAt: time,
  }),
);
export type IntentView = z.output<typeof intentViewSchema>;

export function intentView(stored: StoredIntent): IntentView {
  const {
    id,
    agentId,
    intent,
    intentHash,
    status,
    decision,
    approvalId,
    simulation,
    txHash,
    ledger,
    fee,
    error,
  } = stored;
  return {
    id,
    agentId,
    intent,
    intentHash,
    status,
    decision,
    approvalId,
    simulation,
    txHash,
    paymentHeader: stored.paymentHeader ?? undefined,
    ledger,
    fee: fee === null ? null : formatAmount(fee),
    error,
    untrustedValues: stored.untrustedValues ?? undefined,
    createdAt: stored.createdAt.toISOString(),
    updatedAt: stored.updatedAt.toISOString(),
  };
}

export const approvalViewSchema = z.lazy(() =>
  z.object({
    id: z.string(),
    agentId: z.string(),
    agentAddress: z.string().nullable().describe('The agent’s own account, which the intent’s hash covers.'),
    ownerId: z.string(),
    intentId: z.string(),
    intentHash: z.string(),
    intent: storedIntentSchema,
    status: z.enum(APPROVAL_STATUSES),
    required: z.int(),
    votes: z.array(
      z.object({
        subject: z.string(),
        decision: z.enum(['approve', 'reject']),
        comment: z.string().optional(),
        signedBy: z.string().optional(),
        at: time,
      }),
    ),
    message: z.string().describe('What a signed approval signs.'),
    signatureRequired: z.boolean(),
    wouldFail: wouldFailSchema
      .optional()
      .describe('When one pending approval is read: why it would fail now, as in a check.'),
    risks: z
      .array(failureSchema)
      .optional()
      .describe('When one pending approval is read: what to look at twice, such as a look-alike address.'),
    expiresAt: time,
    createdAt: time,
  }),
);
export type ApprovalView = z.output<typeof approvalViewSchema>;

export async function approvalViews(
  { db, config }: Services,
  records: ApprovalRecord[],
): Promise<ApprovalView[]> {
  const rows = await db.sql
    .select({ id: intents.id, intent: intents.intent, address: agents.address })
    .from(intents)
    .innerJoin(agents, eq(agents.id, intents.agentId))
    .where(
      inArray(
        intents.id,
        records.map(({ intentId }) => intentId),
      ),
    );
  return records.map((approval) => {
    const { id, agentId, ownerId, intentId, intentHash, status, required } = approval;
    const row = one(rows.filter((candidate) => candidate.id === intentId));
    return {
      id,
      agentId,
      agentAddress: row.address,
      ownerId,
      intentId,
      intentHash,
      intent: row.intent,
      status,
      required,
      votes: approval.votes.map(({ subject, decision, comment, signature, at }) => ({
        subject,
        decision,
        comment,
        signedBy: signature && pinOf(signature),
        at,
      })),
      message: messageToSign(config, { id: agentId, address: row.address }, row, approval),
      signatureRequired: needsSignedApproval(config.approvers, row.intent),
      expiresAt: approval.expiresAt.toISOString(),
      createdAt: approval.createdAt.toISOString(),
    };
  });
}

export const approvalView = async (services: Services, approval: ApprovalRecord): Promise<ApprovalView> =>
  one(await approvalViews(services, [approval]));

export const keyViewSchema = z.object({
  id: z.string(),
  role: z.enum(['agent', 'approver']),
  subject: z.string(),
  agentIds: z.array(z.string()),
  expiresAt: time.nullable(),
  createdAt: time,
});
export type KeyView = z.output<typeof keyViewSchema>;

export function keyView({ id, role, subject, agentIds, expiresAt, createdAt }: ApiKey): KeyView {
  return {
    id,
    role,
    subject,
    agentIds,
    expiresAt: expiresAt?.toISOString() ?? null,
    createdAt: createdAt.toISOString(),
  };
}
