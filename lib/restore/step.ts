import type { IntentStatus } from '../core/status.ts';
import type { Agent } from '../db/schema/agents.ts';
import type { Restore } from '../db/schema/deployment.ts';
import type { StoredIntent } from '../db/schema/intents.ts';
import type { HistoryCursor } from '../db/schema/movements.ts';
import { saveApproval } from '../pipeline/approvals/approvals.ts';
import { type UnitOfWork, changeAgent } from '../pipeline/unit-of-work.ts';
import type { Services } from '../pipeline/services.ts';
import { type Move, moveIntent } from '../pipeline/status.ts';
import type { Actor } from '../db/chain.ts';

/** One agent's turn. Each part of it commits in batches and finds its work afresh, so it may stop anywhere. */
export interface Step {
  services: Services;
  actor: Actor;
  agent: Agent;
  /** Of its own account, and of its account contract if that can be read. */
  cursors: HistoryCursor[];
  restore: Restore;
  enough: () => boolean;
}

export const BATCH = 200;
/** Unfinished, with no live envelope. */
export const WAITING: IntentStatus[] = ['queued', 'awaiting_approval', 'awaiting_signature', 'dead_letter'];

/** Null if someone else has finished the agent, or another restore has been noticed. */
export const whileHeld = <Result>(
  { services, agent, actor }: Step,
  work: (unit: UnitOfWork) => Promise<Result>,
): Promise<Result | null> =>
  changeAgent(services, agent.id, actor, async (unit) =>
    unit.locked.agent.unreconciledSince?.getTime() === agent.unreconciledSince?.getTime() ? work(unit) : null,
  );

export async function endWait(
  unit: UnitOfWork,
  intent: StoredIntent,
  status: IntentStatus,
  move: Move,
): Promise<StoredIntent> {
  if (intent.status === 'awaiting_approval' && intent.approvalId !== null && intent.batchId === null)
    await saveApproval(unit.locked, intent.approvalId, { status: 'cancelled' });
  return moveIntent(unit, intent, status, { ...move, reconciled: true });
}
