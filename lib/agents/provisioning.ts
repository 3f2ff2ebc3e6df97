import type { SignedMessage } from '../queue/messages.ts';
import type { LedgerAccount } from '../stellar/ledger.ts';
import { findAgent, keyKindOf } from '../db/agents.ts';
import type { LockedAgent } from '../pipeline/locked-agent.ts';
import { lanes } from '../db/schema/intents.ts';
import { changeAgent } from '../pipeline/unit-of-work.ts';
import { setRecoveryKey } from './recovery/old-keys.ts';
import { hasOtherOwners } from '../custody/owners.ts';
import { SYSTEM, type WorkerServices } from '../pipeline/services.ts';
import { failure } from '../pipeline/status.ts';

async function awaitFunding(
  services: WorkerServices,
  agentId: string,
  address: string,
): Promise<LedgerAccount | undefined> {
  const { ledger, friendbot } = services;
  const read = async (): Promise<LedgerAccount | undefined> =>
    (await ledger.accounts([address], [])).accounts.get(address);
  const account = (await read()) ?? (await friendbot?.(address).then(read));
  if (!account) return undefined;
  await changeAgent(services, agentId, SYSTEM, async ({ locked }) => {
    if (locked.agent.funded) return;
    await locked.changeAgent({ funded: true });
    locked.record({ event: 'agent.funded' });
  });
  return account;
}

/** Takes a new agent on: ask for its key, see its account funded, add the recovery key. Safe to repeat. */
export async function provisionAgent(services: WorkerServices, agentId: string): Promise<void> {
  const { db, ledger, config } = services;
  const agent = await findAgent(db.sql, agentId);
  if (!agent || agent.standing === 'deactivated') return;
  const { address } = agent;
  const kind = keyKindOf(agent);
  if (address === null) {
    if (!kind) return;
    const heldFor = { ownerId: agent.ownerId, amongOthers: await hasOtherOwners(db.sql, agent.ownerId) };
    return services.sign.send({ v: 1, kind: 'create_key', owner: { kind, agentId }, heldFor });
  }
  const { recovery } = config.pins;
  const lacksRecovery = kind !== null && recovery !== null && agent.recoveryAddress !== recovery;
  if (agent.funded && !lacksRecovery) return;
  const account = agent.funded
    ? (await ledger.accounts([address], [])).accounts.get(address)
    : await awaitFunding(services, agentId, address);
  if (account && lacksRecovery) await setRecoveryKey(services, agentId, account);
}

/** An agent's address is written once, and becomes its lane. False if another agent or a channel has it. */
export async function giveAddress(locked: LockedAgent, address: string): Promise<boolean> {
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
