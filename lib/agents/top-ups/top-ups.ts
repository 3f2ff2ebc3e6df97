import { eq, sql } from 'drizzle-orm';
import { Refusal } from '../../core/refusal.ts';
import type { Failure } from '../../core/status.ts';
import { assertNotDeactivated, findAgent } from '../../db/agents.ts';
import type { Actor } from '../../db/chain.ts';
import type { Sql } from '../../db/database.ts';
import { findByIdempotencyKey } from '../../db/intents.ts';
import { readPolicy } from '../../db/policies.ts';
import type { Agent } from '../../db/schema/agents.ts';
import { intents, type StoredIntent } from '../../db/schema/intents.ts';
import { assertKeyStands, type Caller } from '../../pipeline/caller.ts';
import { cancelWaiting } from '../../pipeline/cancel.ts';
import { assertConfirmed } from '../../pipeline/unproven.ts';
import type { LockedAgent } from '../../pipeline/locked-agent.ts';
import type { Services } from '../../pipeline/services.ts';
import { failure } from '../../pipeline/status.ts';
import { changeAgent } from '../../pipeline/unit-of-work.ts';
import { destinationStanding } from '../../policy/payees.ts';
import type { TopUpRule, TopUpView } from '../../wire/top-ups.ts';
import { type TopUp, topUps } from './tables.ts';

const findTopUp = async (db: Sql, agentId: string): Promise<TopUp | undefined> =>
  (await db.select().from(topUps).where(eq(topUps.agentId, agentId)))[0];

export const lastPaymentOf = async (
  db: Sql,
  { lastPayer, lastKey }: TopUp,
): Promise<StoredIntent | undefined> =>
  lastPayer === null || lastKey === null ? undefined : findByIdempotencyKey(db, lastPayer, lastKey);

/** Where the agent's funds are. */
export const holderOf = ({ contractAddress, address }: Agent): string | null => contractAddress ?? address;

/** Naming a payer makes nobody its payee: that is a change to its policy, with the delay that one has. */
async function missingPayee(db: Sql, agent: Agent, { from }: TopUpRule): Promise<Failure | null> {
  const [payer, to] = [from === undefined ? undefined : await findAgent(db, from), holderOf(agent)];
  if (!payer || to === null) return null;
  const policy = await readPolicy(db, payer);
  const standing = destinationStanding(policy, { to });
  const asks = standing === 'unknown' && policy.unknownDestination === 'requires_approval';
  return standing === 'blocked' || (standing === 'unknown' && !asks)
    ? failure(
        'not_a_payee',
        `The policy of ${payer.id} does not let it pay this agent. It needs ${to} as a payee.`,
      )
    : null;
}

export async function readTopUp(db: Sql, agent: Agent): Promise<TopUpView | undefined> {
  const row = await findTopUp(db, agent.id);
  if (!row?.rule) return undefined;
  return {
    agentId: agent.id,
    ...row.rule,
    lastIntentId: (await lastPaymentOf(db, row))?.id ?? null,
    error: (await missingPayee(db, agent, row.rule)) ?? row.error,
  };
}

async function assertNoLoop({ tx, agent }: LockedAgent, from: string): Promise<void> {
  // Two rules that each close half of a loop must see each other.
  await tx.execute(sql`select pg_advisory_xact_lock(hashtext(${`top-ups ${agent.ownerId}`}))`);
  const payers = sql`(with recursive payers (id) as (
    select ${from}::text union select rule ->> 'from' from top_ups join payers on agent_id = payers.id
  ) select id from payers) as payers`;
  const found = await tx
    .select({ id: sql`id` })
    .from(payers)
    .where(sql`id = ${agent.id}`);
  if (found.length > 0)
    throw new Refusal(
      409,
      'top_up_loop',
      'from: is this agent, or is topped up by it, perhaps through others.',
    );
}

/** One that is signed already goes on. */
export async function cancelLastPayment(
  services: Services,
  row: TopUp,
  actor: Actor,
  why: string,
): Promise<void> {
  const { lastPayer, lastKey } = row;
  if (lastPayer === null || lastKey === null) return;
  await changeAgent(services, lastPayer, actor, (unit) => {
    // No later judgement would stop it.
    assertConfirmed(unit.locked);
    return cancelWaiting(unit, why, eq(intents.idempotencyKey, lastKey));
  });
}

export async function setTopUp(
  services: Services,
  agentId: string,
  caller: Caller,
  rule: TopUpRule,
): Promise<void> {
  await changeAgent(services, agentId, caller, async ({ locked }) => {
    const { tx, agent, now } = locked;
    await assertKeyStands(locked, caller);
    assertNotDeactivated(agent);
    if (!(await locked.policy()).allowedAssets.includes(rule.asset))
      throw new Refusal(400, 'invalid_request', 'asset: must be one that the agent’s policy allows');
    if (rule.from !== undefined) await assertNoLoop(locked, rule.from);
    const before = (await findTopUp(tx, agentId))?.rule;
    const fresh = {
      rule,
      setBy: locked.actor,
      keyId: caller.keyId,
      balance: null,
      error: null,
      setAt: now,
      dueAt: now,
    };
    await tx
      .insert(topUps)
      .values({ agentId, ...fresh })
      .onConflictDoUpdate({
        target: topUps.agentId,
        set: {
          ...fresh,
          version: sql`${topUps.version} + 1`,
          ...(before?.asset !== rule.asset && { low: false }),
        },
      });
    locked.record({ event: 'top_up.set', details: { ...rule } });
  });
}

export async function removeTopUp(services: Services, agentId: string, actor: Actor): Promise<void> {
  const row = await changeAgent(services, agentId, actor, async ({ locked }) => {
    assertConfirmed(locked);
    if ((await findTopUp(locked.tx, agentId))?.rule) locked.record({ event: 'top_up.removed' });
    const [ended] = await locked.tx
      .update(topUps)
      .set({ rule: null, version: sql`${topUps.version} + 1` })
      .where(eq(topUps.agentId, agentId))
      .returning();
    return ended;
  });
  if (row) await cancelLastPayment(services, row, actor, 'Its top-up was removed.');
}
