import { type SQL, sql } from 'drizzle-orm';
import { LRUCache } from 'lru-cache';
import { accountId, FEES } from '../budgets/budget.ts';
import { personSigns, statusOf } from '../db/agents.ts';
import { cutRecord, extendChainSql } from '../db/chain.ts';
import { addSeconds, type Database, param, prepared } from '../db/database.ts';
import { readPolicy } from '../db/policies.ts';
import type { Agent } from '../db/schema/agents.ts';
import type { StoredIntent } from '../db/schema/intents.ts';
import { needsSignedApproval } from '../kinds/approval.ts';
import { planOf } from '../kinds/kinds.ts';
import type { IntentRequest } from '../kinds/schema.ts';
import { allowedUpTo, evaluate, feesAllowedUpTo, type Usage } from '../policy/evaluate.ts';
import type { Actor } from '../wire/activity.ts';
import { newIntent, type Origin } from './admission.ts';
import { resolvePlain } from './gates/validate.ts';
import type { Services } from './services.ts';
import { eventOf } from './status.ts';
import { report } from './unit-of-work.ts';

// Admission in one statement, for a payment that is allowed outright. It is judged by what this process remembers
// of the agent, and the statement writes it only if that still holds and the budget has room. Anything else, and
// any doubt, takes the long way, which alone denies.

const remembered = new WeakMap<Database, LRUCache<string, Agent>>();

export function remember({ db }: Services, agent: Agent): void {
  const agents = remembered.get(db) ?? new LRUCache<string, Agent>({ max: 10_000 });
  remembered.set(db, agents.set(agent.id, agent));
}

const p = (name: string, type = 'text'): SQL => sql`${param(name)}::${sql.raw(type)}`;

// An account whose period is over still shows what was posted then, which only errs toward the long way.
const STEPS = {
  agent: sql`
    select chain_length, chain_head from agents
    where id = ${p('agentId')} and version = ${p('version', 'int')} and policy_hash = ${p('policyHash')} and standing = 'active'
    for no key update`,
  room: sql`
    select id from budget_accounts
    where id in (${p('day')}, ${p('month')}) and exists (select from agent)
      and (posted + reserved + ${p('amount', 'numeric')}
        > case id when ${p('day')} then ${p('dayMost', 'numeric')} else ${p('monthMost', 'numeric')} end) is not true
    order by id for no key update`,
  admitted: sql`
    insert into intents (id, agent_id, intent, intent_hash, status, decision, submitted_by, key_id, idempotency_key,
      request_hash, due_at, created_at, updated_at)
    select ${p('id')}, ${p('agentId')}, ${p('intent')}::jsonb, ${p('intentHash')}, 'queued', ${p('decision')}::jsonb,
      ${p('submittedBy')}, ${p('keyId')}, ${p('idempotencyKey')}, ${p('requestHash')},
      now + ${p('claimSeconds', 'float8')} * interval '1 second', now, now
    -- It is never sending. Naming a column makes it run after the lock, and so see what is true by then.
    from agent, deployment_state(chain_length is null)
    where not kill_switch and (select count(*) from room) = 2
      and coalesce((select posted from budget_accounts where id = ${p('fees')}), 0) <= ${p('feesMost', 'numeric')}
      and not exists (select from api_keys where id = ${p('keyId')} and revoked_at is not null)
    on conflict do nothing returning created_at`,
  reserved: sql`
    insert into reservations (holder, account_id, amount, status)
    select ${p('id')}, room.id, ${p('amount', 'numeric')}, 'pending' from admitted, room`,
  totalled: sql`
    update budget_accounts set reserved = reserved + ${p('amount', 'numeric')}
    where id in (${p('day')}, ${p('month')}) and exists (select from admitted)`,
  link: sql`
    select link.* from agent, admitted, lateral (${extendChainSql(
      [param('cut0'), param('cut1'), param('cut2')],
      { length: sql`chain_length`, head: sql`chain_head` },
      sql`created_at`,
    )}) as link`,
  recorded: sql`insert into activity (chain, sequence, record) select ${p('agentId')}, sequence, record from link`,
  chained: sql`update agents set chain_length = sequence, chain_head = hash from link where id = ${p('agentId')}`,
};

const admitIfUnchanged = prepared('admit_at_once', (db) =>
  db
    .with(...Object.entries(STEPS).map(([name, step]) => db.$with(name, {}).as(step)))
    .select({ at: sql`created_at`.mapWith((value: string) => new Date(value)) })
    .from(sql`admitted`),
);

const UNUSED: Usage = { spentToday: 0n, spentThisMonth: 0n, held: 0n };

/** Null if nothing was written. */
export async function admitAtOnce(
  services: Services,
  agentId: string,
  { role, subject }: Actor,
  request: IntentRequest,
  origin: Origin,
): Promise<StoredIntent | null> {
  const { db, config } = services;
  const agent = remembered.get(db)?.get(agentId);
  if (!agent || personSigns(agent) || origin.reference !== null || origin.untrustedValues !== null)
    return null;
  const policy = await readPolicy(db.sql, agent);
  const intent = resolvePlain(agent, policy, request);
  const [draw, another] = intent ? planOf(intent).draws : [];
  const limits = draw && policy.limits[draw[0]];
  if (!intent || !draw || another || !limits || needsSignedApproval(config.approvers, intent)) return null;
  const [asset, amount] = draw;
  const ruling = evaluate(policy, intent, {
    killSwitch: false,
    agentActive: statusOf(agent) === 'active',
    capabilities: agent.capabilities,
    usage: { [asset]: UNUSED },
    feesSpentToday: 0n,
    untrustedSource: false,
  });
  if (ruling.result !== 'allow') return null;

  const decision = { ...ruling, policyVersion: agent.policyVersion };
  const stored = newIntent(services, agent, intent, decision, origin, new Date(0));
  const record = {
    ...eventOf(stored, 'intent.admitted'),
    agentId,
    ownerId: agent.ownerId,
    actor: { role, subject },
  };
  const [cut0, cut1, cut2] = cutRecord(record);
  const most = allowedUpTo(limits);
  const [admitted] = await admitIfUnchanged(db.sql).execute({
    ...origin,
    id: stored.id,
    intentHash: stored.intentHash,
    intent: JSON.stringify(intent),
    decision: JSON.stringify(decision),
    claimSeconds: config.claimSeconds,
    agentId,
    version: agent.version,
    policyHash: agent.policyHash,
    amount,
    day: accountId(agentId, asset, 'day'),
    dayMost: most.day,
    month: accountId(agentId, asset, 'month'),
    monthMost: most.month,
    fees: accountId(agentId, FEES, 'day'),
    feesMost: feesAllowedUpTo(policy),
    cut0,
    cut1,
    cut2,
  });
  if (!admitted) return null;
  report(services, [record]);
  const { at } = admitted;
  return Object.assign(stored, { createdAt: at, updatedAt: at, dueAt: addSeconds(at, config.claimSeconds) });
}
