import { and, inArray, not, or, sql } from 'drizzle-orm';
import { eachAlone } from '../core/each-alone.ts';
import { IS_SYSTEM_INTENT } from '../db/kinds.ts';
import { intents, UNFINISHED } from '../db/schema/intents.ts';
import { cancelWaiting } from './cancel.ts';
import { type Services, SYSTEM } from './services.ts';
import { changeAgent, isHeld } from './unit-of-work.ts';
import { UNPROVEN } from './unproven.ts';

const MAX_AGENTS_PER_SWEEP = 100;

const KEY_REVOKED = sql`(select revoked_at is not null from api_keys where api_keys.id = intents.key_id)`;
const RECONCILED = sql`(select unreconciled_since is null from agents where agents.id = intents.agent_id)`;
const DEACTIVATED = sql`(select standing = 'deactivated' from agents where agents.id = intents.agent_id)`;

/** Nothing judges these again until a person acts. */
const ORPHANED = and(
  UNFINISHED,
  inArray(intents.status, ['awaiting_approval', 'awaiting_signature', 'dead_letter']),
  sql`error ->> 'code' is distinct from ${UNPROVEN}`,
  not(sql`(${IS_SYSTEM_INTENT})`),
  RECONCILED,
  or(KEY_REVOKED, DEACTIVATED),
);

/** Cancels what a revocation or a deactivation had to leave waiting, as just after a restart or a restore. */
export async function cancelOrphans(services: Services): Promise<void> {
  const found = await services.db.sql
    .selectDistinct({ agentId: intents.agentId })
    .from(intents)
    .where(ORPHANED)
    .orderBy(intents.agentId)
    .limit(MAX_AGENTS_PER_SWEEP);
  await eachAlone(found, ({ agentId }) =>
    changeAgent(services, agentId, SYSTEM, async (unit) => {
      const isDeactivated = unit.locked.agent.standing === 'deactivated';
      const why = isDeactivated ? 'The agent was deactivated.' : 'The key that submitted it was revoked.';
      if (!isHeld(unit)) await cancelWaiting(unit, why, ORPHANED);
    }),
  );
}
