import { and, eq, ne, or, sql } from 'drizzle-orm';
import type { SignedMessage } from '../queue/messages.ts';
import type { LedgerAccount } from '../stellar/ledger.ts';
import { findAgent, keyKindOf, PURSER_SIGNS } from '../db/agents.ts';
import type { LockedAgent } from '../pipeline/locked-agent.ts';
import { lanes } from '../db/schema/intents.ts';
import { changeAgent } from '../pipeline/unit-of-work.ts';
import { setRecoveryKey } from './recovery/old-keys.ts';
import { provideTrustlines, WANTS_TRUSTLINES } from './trustlines/trustlines.ts';
import { hasOtherOwners } from './owners.ts';
import { type Services, SYSTEM, type WorkerServices } from '../pipeline/services.ts';
import { failure } from '../pipeline/status.ts';
import { NOW } from '../db/database.ts';
import { type Agent, agents } from '../db/schema/agents.ts';
import { hint } from '../pipeline/wake.ts';
import { askFunder } from './sponsored.ts';

async function awaitFunding(
  services: WorkerServices,
  agent: Agent,
  address: string,
): Promise<LedgerAccount | undefined> {
  const { ledger, friendbot } = services;
  let view = await ledger.accounts([address], []);
  if (!view.accounts.has(address)) {
    if (agent.fundedBy !== null) await askFunder(services, agent, view.asOf ?? 0);
    else if (friendbot) view = await friendbot(address).then(() => ledger.accounts([address], []));
  }
  const account = view.accounts.get(address);
  if (!account) return undefined;
  await changeAgent(services, agent.id, SYSTEM, async ({ locked }) => {
    if (locked.agent.funded) return;
    await locked.changeAgent({ funded: true });
    locked.record({ event: 'agent.funded' });
  });
  return account;
}

/** Takes a new agent on: ask for its key, see its account funded, add the recovery key and trustlines. Safe to repeat. */
export async function provisionAgent(services: WorkerServices, agentId: string): Promise<void> {
  const { db, ledger, config } = services;
  const agent = await findAgent(db.sql, agentId);
  if (!agent || agent.standing === 'deactivated') return;
  const { address } = agent;
  const kind = keyKindOf(agent);
  if (address === null) {
    if (!kind) return;
    const heldFor = {
      ownerId: agent.ownerId,
      amongOthers: await hasOtherOwners(db.sql, agent.ownerId),
      fundedBy: agent.fundedBy ?? undefined,
    };
    return services.sign.send({ v: 1, kind: 'create_key', owner: { kind, agentId }, heldFor });
  }
  const { recovery } = config.pins;
  const lacksRecovery = kind !== null && recovery !== null && agent.recoveryAddress !== recovery;
  if (agent.funded && !lacksRecovery) return provideTrustlines(services, agent);
  const account = agent.funded
    ? (await ledger.accounts([address], [])).accounts.get(address)
    : await awaitFunding(services, agent, address);
  if (!account) return;
  if (lacksRecovery) await setRecoveryKey(services, agentId, account);
  await provideTrustlines(services, { ...agent, funded: true });
}

/** An agent's address is written once, and becomes its lane. False if another agent or a channel has it. */
async function giveAddress(locked: LockedAgent, address: string): Promise<boolean> {
  const made = await locked.tx
    .insert(lanes)
    .values({ address, agentId: locked.agent.id })
    .onConflictDoNothing()
    .returning();
  if (made.length === 0) return false;
  await locked.changeAgent({ address });
  locked.record({ event: 'agent.address_set', details: { address } });
  return true;
}

export async function acceptAgentKey(
  services: WorkerServices,
  agentId: string,
  answer: Extract<SignedMessage, { kind: 'key' | 'key_refused' }>,
): Promise<void> {
  if (!(await findAgent(services.db.sql, agentId))) return;
  await changeAgent(services, agentId, SYSTEM, async ({ locked }) => {
    if (locked.agent.address !== null || locked.agent.standing === 'deactivated') return;
    const abandon = async (code: string, message: string): Promise<void> => {
      const error = failure(code, message);
      await locked.changeAgent({ standing: 'deactivated', provisioningError: error });
      locked.record({ event: 'agent.deactivated', error });
    };
    if (answer.kind === 'key_refused') return abandon(answer.code, answer.message);

    if (!(await giveAddress(locked, answer.address)))
      await abandon('address_taken', 'That key already belongs to another agent.');
  });
  await provisionAgent(services, agentId);
}

/** Each costs a ledger request, an agent may stay unfunded for months, and payments need the server's allowance. */
const UNFUNDED_PER_SWEEP = 10;

export async function wakeProvisioning(services: Services): Promise<void> {
  const { db, config } = services;
  const { recovery } = config.pins;
  const lacksRecovery = sql`${PURSER_SIGNS} and recovery_address is distinct from ${recovery}`;
  // By `ctid`, a row that changed meanwhile is left for the next sweep. Updating it could deadlock with its waiters.
  const longestUnseen = db.sql
    .select({ ctid: sql`ctid` })
    .from(agents)
    .where(
      and(
        or(eq(agents.funded, false), recovery === null ? undefined : lacksRecovery, WANTS_TRUSTLINES),
        ne(agents.standing, 'deactivated'),
      ),
    )
    .orderBy(sql`${agents.fundingCheckedAt} nulls first`, agents.serial)
    .limit(UNFUNDED_PER_SWEEP)
    .for('no key update', { skipLocked: true });
  const unready = await db.sql
    .update(agents)
    .set({ fundingCheckedAt: NOW })
    .where(sql`ctid = any(array(${longestUnseen}))`)
    .returning({ agentId: agents.id });
  await Promise.all(unready.map(({ agentId }) => hint(services, { v: 1, kind: 'agent', agentId })));
}
