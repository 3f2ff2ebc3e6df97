import { isFinal } from '../core/status.ts';
import { Refusal } from '../core/refusal.ts';
import type { SystemIntent } from '../kinds/schema.ts';
import { planOf } from '../kinds/kinds.ts';
import type { LockedAgent } from './locked-agent.ts';
import { addSeconds } from '../db/database.ts';
import { latestSystemIntent } from '../db/intents.ts';
import type { StoredIntent } from '../db/schema/intents.ts';
import { TransactionPipeline } from './pipeline.ts';
import { type Services, SYSTEM } from './services.ts';
import { stopOn } from './stop.ts';

/** What has failed, for want of XLM say, is not tried again at every sweep. */
const RETRY_SECONDS = 3600;

const NOT_NOW = new Refusal(409, 'not_now', 'An intent of this type is under way, or has just failed.');

/** Whether a read of that ledger may be missing what the intent does. */
export const isUnseen = (last: StoredIntent | undefined, asOf: number): boolean =>
  last !== undefined && (!isFinal(last.status) || (last.ledger ?? 0) > asOf);

/** A failure holds up only its own task, so a failed anchor never delays a tombstone. */
export function standsInTheWay(
  last: StoredIntent | undefined,
  next: SystemIntent,
  now: Date,
  asOf: number,
): boolean {
  if (isUnseen(last, asOf)) return true;
  if (!last?.error || planOf(last.intent).task !== planOf(next).task) return false;
  const stopped = last.decision.rule === 'kill_switch' || last.decision.rule === 'agent_status';
  return !stopped && addSeconds(last.updatedAt, RETRY_SECONDS) > now;
}

/** Submits one of Purser's own intents, unless the agent is stopped or, under its lock, `isBarred`. */
export async function submitUnless(
  services: Services,
  agentId: string,
  intent: SystemIntent,
  isBarred: (locked: LockedAgent) => Promise<boolean>,
): Promise<void> {
  async function precondition(locked: LockedAgent): Promise<void> {
    if (stopOn(locked, intent) || (await isBarred(locked))) throw NOT_NOW;
  }
  const caller = { ...SYSTEM, keyId: null };
  await new TransactionPipeline(services)
    .execute({ kind: 'system', agentId, caller, intent, precondition })
    .catch((error: unknown) => {
      if (error !== NOT_NOW) throw error;
    });
}

/** The same, unless the last of its type stands in the way. `asOf` is the ledger that showed the need for it. */
export const submitSystemIntent = (
  services: Services,
  agentId: string,
  intent: SystemIntent,
  asOf = Infinity,
): Promise<void> =>
  submitUnless(services, agentId, intent, async ({ tx, now }) =>
    standsInTheWay(await latestSystemIntent(tx, agentId, intent.type), intent, now, asOf),
  );
