import { personSigns } from '../db/agents.ts';
import { addSeconds } from '../db/database.ts';
import { asPack, type Pack, type StoredIntent } from '../db/schema/intents.ts';
import type { Decision } from '../policy/decision.ts';
import { readBatch } from './batches/progress.ts';
import { cancel } from './cancel.ts';
import { isAuthorised } from './gates/authorise.ts';
import { deny, judgeAgain } from './gates/policy.ts';
import { isStillValid } from './gates/validate.ts';
import { backInLine, isLooseRow, leaveLane, restBatch } from './retry.ts';
import { failure, moveIntent } from './status.ts';
import { isHeld, type UnitOfWork } from './unit-of-work.ts';

// The second judgement, of intents that have waited.

/** For the first two, gates 4 and 5 only show a person what would happen. */
export type Next = 'approval' | 'signature' | 'attempt';

/** What is left of a pack, each with today's decision. */
interface Rechecked {
  pack: Pack;
  next: Next;
}

/** Gates 1 and 2 for a stored intent. Null if it has ended here. */
async function judgeOne(unit: UnitOfWork, intent: StoredIntent): Promise<Decision | null> {
  if (!isStillValid(intent.intent)) {
    await moveIntent(unit, intent, 'failed', {
      error: failure('invalid_intent', 'The stored intent is not valid.'),
    });
    return null;
  }
  // Revoking a key leaves an intent whose envelope is live, and the tail of a very long queue.
  if (unit.locked.stateOf(intent.id).keyRevoked) {
    await cancel(unit, intent, 'The key that submitted it was revoked.');
    return null;
  }
  const decision = await unit.locked.gateTimes.time([intent.id], 'authorise', () => judgeAgain(unit, intent));
  if (decision.result !== 'deny') return decision;
  await deny(unit, intent, decision.rule);
  return null;
}

async function hold(unit: UnitOfWork, pack: Pack): Promise<null> {
  const { claimSeconds } = unit.services.config;
  if (isLooseRow(unit, pack[0])) {
    for (const row of pack) backInLine(unit, row, row.error);
    await restBatch(unit, pack[0], claimSeconds);
    return null;
  }
  const dueAt = addSeconds(unit.locked.now, claimSeconds);
  for (const intent of pack) {
    leaveLane(unit, intent);
    unit.locked.saveIntent(intent, { waitingForLane: false, busyUntil: null, dueAt });
  }
  return null;
}

/** Gates 1 to 3. Null if all have ended here, or are held. */
export async function recheck(unit: UnitOfWork, given: Pack): Promise<Rechecked | null> {
  // Before any judgement: in a restored database, a queued intent may have been paid.
  if (isHeld(unit)) return hold(unit, given);
  const left: StoredIntent[] = [];
  let authorised = true;
  for (const intent of given) {
    const decision = await judgeOne(unit, intent);
    if (!decision) continue;
    // A row that was live or a dead letter when its batch last asked has an older one.
    const { approvalId } = intent.batchId === null ? intent : await readBatch(unit.locked, intent.batchId);
    // Its lead's tries are the pack's, whoever comes to lead it.
    left.push({ ...intent, decision, approvalId, tries: given[0].tries });
    authorised &&= await isAuthorised(unit, intent, decision);
  }
  const pack = asPack(left);
  if (!pack || !authorised) return pack && { pack, next: 'approval' };
  return { pack, next: personSigns(unit.locked.agent) && !pack[0].signerReady ? 'signature' : 'attempt' };
}
