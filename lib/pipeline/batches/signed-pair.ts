import type { StoredIntent } from '../../db/schema/intents.ts';
import { keptPair } from '../../settlement/attempts.ts';
import { needsSignatures } from '../approvals/asked.ts';
import type { UnitOfWork } from '../unit-of-work.ts';
import { readBatch } from './progress.ts';

/**
 * The signer honours a batch's signed approval on each row's first pair alone. So such rows keep their lane, and with
 * it their pack, for as long as they wait: whatever went on it meanwhile, even one of them, would use the pair up.
 */
export async function mustKeepLane(
  { locked, services }: UnitOfWork,
  { id, batchId }: StoredIntent,
): Promise<boolean> {
  const lane = locked.laneOf(id);
  if (batchId === null || !lane || lane.address !== keptPair(locked.stateOf(id).attempt)?.source)
    return false;
  return needsSignatures(services.config.approvers, await readBatch(locked, batchId));
}
