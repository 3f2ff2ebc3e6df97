import type { Failure } from '../core/status.ts';
import type { AgentIntent } from '../kinds/schema.ts';
import type { BatchSummary } from './batches.ts';
import type { DepositView } from './reports.ts';
import type { LimitView } from './budgets.ts';
import type { LowBalance } from './top-ups.ts';

/** Each event that a webhook can get, with its headline for people. */
export const HEADLINES = {
  'approval.requested': 'Approval needed',
  'intent.awaiting_signature': 'Signature needed',
  'intent.confirmed': 'Confirmed',
  'intent.failed': 'Failed',
  'intent.denied': 'Denied',
  'intent.rejected': 'Rejected',
  'intent.expired': 'Expired',
  'intent.cancelled': 'Cancelled',
  'intent.dead_letter': 'Stuck until someone retries or cancels it',
  'batch.waiting': 'A batch is waiting for funds',
  'batch.done': 'A batch has finished',
  'batch.denied': 'A batch was denied',
  'batch.rejected': 'A batch was rejected',
  'batch.expired': 'A batch expired',
  'batch.cancelled': 'A batch was cancelled',
  'budget.low': 'A limit is 80% used',
  'agent.halted': 'An agent was halted',
  'registry.blocked': 'An agent’s registration, anchor or tombstone is waiting',
  'registry.diverged': 'An agent’s activity does not match its anchor in the registry',
  'agent.drift': 'An agent’s account was used without an intent',
  'agent.clawback': 'An issuer took back some of an agent’s funds',
  'deposit.received': 'An agent received a deposit',
  'balance.low': 'An agent’s balance is low',
  'top_up.blocked': 'An agent cannot be topped up',
  'agent.paused': 'An agent was paused',
  'agent.resumed': 'An agent was resumed',
  'agent.deactivated': 'An agent was deactivated',
  'kill_switch.engaged': 'All payments are stopped: the operator engaged the kill switch',
  'kill_switch.released': 'The operator released the kill switch',
  'hold.engaged': 'Payments are waiting: the operator is holding the pipeline',
  'hold.released': 'The operator released the hold',
  'policy.change_pending': 'A change that loosens a policy is waiting, and can still be cancelled',
  'policy.change_applied': 'A change that loosens a policy is now in force',
  'policy.change_cancelled': 'A waiting change to a policy was cancelled',
  'access.granted': 'A key was issued or rotated, or an approver was added or invited',
  'webhook.removed': 'This webhook was deleted, and will be told nothing more',
  'instruction.failed': 'An instruction failed',
  'schedule.skipped': 'A scheduled run was skipped',
} as const;

export type EventType = keyof typeof HEADLINES;
export const EVENT_TYPES = Object.keys(HEADLINES) as [EventType, ...EventType[]];

/** What the thief of an owner's key would rather keep quiet. */
export const WARNINGS: EventType[] = ['policy.change_pending', 'access.granted', 'webhook.removed'];

/** The body of a standard webhook. */
export interface WebhookEvent {
  type: EventType;
  timestamp: string;
  data: {
    /** Absent for the kill switch and the hold, which stop every agent, and for a webhook's removal. */
    agentId?: string;
    agentName?: string;
    /** Of its record in the agent's, or else the deployment's, activity log. It orders events that arrive out of turn. */
    sequence: number;
    intentId?: string | undefined;
    intent?: AgentIntent | undefined;
    intentHash?: string | undefined;
    rule?: string | undefined;
    txHash?: string | undefined;
    error?: Failure | undefined;
    approvalId?: string | undefined;
    approvalUrl?: string | undefined;
    batchId?: string | undefined;
    /** For an event of a whole batch. */
    batch?: BatchSummary | undefined;
    /** Of a batch that has ended: its rows, by status. */
    counts?: Record<string, number> | undefined;
    instructionId?: string | undefined;
    scheduleId?: string | undefined;
    policyChangeId?: string | undefined;
    /** The shared budget that a change is to. */
    budget?: string | undefined;
    limit?: LimitView | undefined;
    effectiveAt?: string | undefined;
    loosens?: string[] | undefined;
    keyId?: string | undefined;
    role?: string | undefined;
    subject?: string | undefined;
    webhookId?: string | undefined;
    removedBy?: string | undefined;
    low?: LowBalance | undefined;
    deposit?: DepositView | undefined;
  };
}
