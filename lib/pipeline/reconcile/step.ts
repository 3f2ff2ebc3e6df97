import type { IntentStatus } from '../../intent/record.ts';
import { Refusal } from '../../intent/refusal.ts';
import type { Actor } from '../../store/chain.ts';
import type { Agent } from '../../store/schema/agents.ts';
import type { StoredIntent } from '../../store/schema/intents.ts';
import type { Trail } from '../../store/schema/movements.ts';
import { saveApproval } from '../people/approvals.ts';
import { type Change, changeAgent, isHeld } from '../change.ts';
import type { Services } from '../services.ts';
import { type Move, moveIntent } from '../status.ts';

/** One agent's turn. Each part of it commits in batches and finds its work afresh, so it may stop anywhere. */
export interface Step {
  services: Services;
  actor: Actor;
  agent: Agent;
  /** Of its own account, and of its account contract if that can be read. */
  trails: Trail[];
  enough: () => boolean;
}

export const BATCH = 200;
export const UNPROVEN = 'unproven';
/** Unfinished, with no live envelope. */
export const WAITING: IntentStatus[] = ['queued', 'awaiting_approval', 'awaiting_signature', 'dead_letter'];

export const notHeld = (): Refusal =>
  new Refusal(
    409,
    'not_held',
    'The pipeline is not held. After a restore, start it with HOLD=true. Otherwise run "purser hold".',
  );

export const whileHeld = <Result>(
  { services, agent, actor }: Step,
  work: (change: Change) => Promise<Result>,
): Promise<Result> =>
  changeAgent(services, agent.id, actor, (change) => {
    if (!isHeld(change)) throw notHeld();
    return work(change);
  });

export async function endWait(
  change: Change,
  intent: StoredIntent,
  status: IntentStatus,
  move: Move,
): Promise<StoredIntent> {
  if (intent.status === 'awaiting_approval' && intent.approvalId !== null)
    await saveApproval(change.books, intent.approvalId, { status: 'cancelled' });
  return moveIntent(change, intent, status, { ...move, reconciled: true });
}
