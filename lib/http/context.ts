import type { Task } from '../budgets/tables.ts';
import { findTask, maySee, taskIdOf } from '../budgets/tasks.ts';
import { notFound, Refusal } from '../core/refusal.ts';
import type { Caller } from '../pipeline/caller.ts';
import type { Services } from '../pipeline/services.ts';
import { findAgent, ownerOf } from '../db/agents.ts';
import { findBatch } from '../db/batches.ts';
import type { Batch } from '../db/schema/batches.ts';
import { findIntent } from '../db/intents.ts';
import type { Agent } from '../db/schema/agents.ts';
import type { StoredIntent } from '../db/schema/intents.ts';
import { findApproval } from '../db/approvals.ts';
import type { ApprovalRecord } from '../db/schema/approvals.ts';

export type Role = 'agent' | 'approver' | 'auditor' | 'owner' | 'operator';

/** What a route may name. None can let an auditor change something, or forget to let one read. */
export type ListedRole = Exclude<Role, 'auditor'>;

/** Who is asking. All of it comes from the server's configuration and database, none from the request. */
export interface RequestContext extends Caller {
  role: Role;
  /** Null for the operator. */
  ownerId: string | null;
  /** Null means all of the owner's agents. */
  agentIds: readonly string[] | null;
  /** What the rate limit counts by. */
  credentialId: string;
  /** The development owner may use the operator's routes too. */
  alsoOperator?: boolean;
}

export const developmentOwner = (ownerId: string): RequestContext => ({
  role: 'owner',
  ownerId,
  subject: `dev:${ownerId}`,
  keyId: null,
  agentIds: null,
  credentialId: 'development',
  alsoOperator: true,
});

/** A route of the API, or a page. */
export interface Door {
  method: string;
  roles: readonly ListedRole[];
}

/** An auditor gets in wherever an owner reads, and nowhere else. */
export const rolesAt = ({ method, roles }: Door): readonly Role[] =>
  method === 'GET' && roles.includes('owner') ? [...roles, 'auditor'] : roles;

export const hasRole = (caller: RequestContext, roles: readonly Role[]): boolean =>
  roles.includes(caller.role) || (caller.alsoOperator === true && roles.includes('operator'));

export function assertRole(caller: RequestContext, door: Door): void {
  const roles = rolesAt(door);
  if (!hasRole(caller, roles))
    throw new Refusal(403, 'forbidden', `This needs the role ${roles.join(' or ')}.`);
}

/** An issued key names only agents of its own owner, and an agent never changes owner. */
export async function canReach({ db }: Services, caller: RequestContext, agentId: string): Promise<boolean> {
  if (caller.agentIds) return caller.agentIds.includes(agentId);
  return caller.ownerId !== null && (await ownerOf(db.sql, agentId)) === caller.ownerId;
}

// What is out of a caller's reach answers exactly as what does not exist.

export async function assertReach(
  services: Services,
  caller: RequestContext,
  agentId: string,
): Promise<void> {
  if (!(await canReach(services, caller, agentId))) throw notFound('agent');
}

export async function reachAgent(services: Services, caller: RequestContext, id: string): Promise<Agent> {
  const agent = await findAgent(services.db.sql, id);
  if (!agent || agent.ownerId !== caller.ownerId || caller.agentIds?.includes(id) === false)
    throw notFound('agent');
  return agent;
}

export async function reachIntent(
  services: Services,
  caller: RequestContext,
  id: string,
): Promise<StoredIntent> {
  const intent = await findIntent(services.db.sql, id);
  if (intent && !maySee(caller, intent)) throw notFound('intent');
  if (!intent || !(caller.role === 'operator' || (await canReach(services, caller, intent.agentId)))) {
    throw notFound('intent');
  }
  return intent;
}

/** A task's key reaches its own task, and those under it. */
export async function reachTask(services: Services, caller: RequestContext, id: string): Promise<Task> {
  const task = await findTask(services.db.sql, id);
  if (!task?.path.includes(taskIdOf(caller) ?? id) || !(await canReach(services, caller, task.agentId)))
    throw notFound('task');
  return task;
}

export async function reachBatch(services: Services, caller: RequestContext, id: string): Promise<Batch> {
  const batch = await findBatch(services.db.sql, id);
  const reached = batch && (await canReach(services, caller, batch.agentId));
  if (!reached || !maySee(caller, batch)) throw notFound('batch');
  return batch;
}

/** For routes that the operator cannot call. */
export function ownerIdOf({ ownerId }: RequestContext): string {
  if (ownerId === null) throw new Error('The operator owns nothing.');
  return ownerId;
}

export async function reachApproval(
  services: Services,
  caller: RequestContext,
  id: string,
): Promise<ApprovalRecord> {
  const approval = await findApproval(services.db.sql, id);
  if (!approval || !(await canReach(services, caller, approval.agentId))) throw notFound('approval');
  return approval;
}
