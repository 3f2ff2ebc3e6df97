import { type SQL, sql } from 'drizzle-orm';
import { toSnakeCase } from 'drizzle-orm/casing';
import { LRUCache } from 'lru-cache';
import { anyOf } from '../budgets/accounts.ts';
import { FEES, feesKeptBack } from '../budgets/budget.ts';
import { KEY_ENDED, taskIdOf } from '../budgets/tasks.ts';
import { toStroops } from '../core/amount.ts';
import { personSigns, statusOf } from '../db/agents.ts';
import { cutRecord, extendChainSql } from '../db/chain.ts';
import { addSeconds, type Database, NOW, param, prepared } from '../db/database.ts';
import { readPolicy } from '../db/policies.ts';
import { toJson } from '../db/rows.ts';
import type { Agent } from '../db/schema/agents.ts';
import type { StoredIntent } from '../db/schema/intents.ts';
import { needsSignedApproval } from '../kinds/approval.ts';
import { planOf } from '../kinds/kinds.ts';
import type { IntentRequest } from '../kinds/schema.ts';
import { evaluate, feesAllowedUpTo, type Usage } from '../policy/evaluate.ts';
import { limitsOf, lowAt } from '../policy/limits.ts';
import { accountId, type Bounds, type Draw, drawsOf, taskRefusal } from '../policy/scopes.ts';
import { POSTED, type Window, WINDOWS } from '../policy/windows.ts';
import type { Actor } from '../wire/activity.ts';
import { newIntent, type Origin } from './admission.ts';
import { resolvePlain } from './gates/validate.ts';
import { readBounds } from './scopes.ts';
import type { Services } from './services.ts';
import { eventOf } from './status.ts';
import { stopwatch } from './timings.ts';
import { report, type UnitOfWork } from './unit-of-work.ts';

// Admission in one statement, for a payment that is allowed outright. It is judged by what this process remembers
// of the agent, and the statement writes it only if that still holds and each budget has room. Anything else, and
// any doubt, takes the long way, which alone denies.

interface Remembered {
  agent: Agent;
  bounds: Pick<Bounds, 'budgets' | 'tasks'>;
  /** Of the owner's shared budgets, if the agent is in one. */
  termsHash: string | null;
}

const remembered = new WeakMap<Database, LRUCache<string, Remembered>>();

/** For the next payment of this agent, or of this task. */
export async function remember(unit: UnitOfWork, origin: Origin): Promise<void> {
  const { locked, services } = unit;
  const { agent } = locked;
  const taskId = taskIdOf(origin);
  const bounds = await readBounds(locked, taskId, false);
  const termsHash = bounds.budgets.length > 0 ? (await locked.budgets.accounts.tree()).hash : null;
  unit.afterCommit(async () => {
    const callers = remembered.get(services.db) ?? new LRUCache<string, Remembered>({ max: 10_000 });
    // The policy has a cache of its own, which is bounded by its size.
    const kept = { agent, bounds: { budgets: bounds.budgets, tasks: bounds.tasks }, termsHash };
    remembered.set(services.db, callers.set(taskId ?? agent.id, kept));
  });
}

const p = (name: string, type = 'text'): SQL => sql`${param(name)}::${sql.raw(type)}`;

const POSTED_IN = sql.raw(
  `case span ${WINDOWS.map((window) => `when '${window}' then ${toSnakeCase(POSTED[window])}`).join(' ')} end`,
);

// An account whose period is over still shows what was posted then, which only errs toward the long way.
// Rows that are locked are read as they are after the wait, so only `accounts` may be asked for room.
const STEPS = {
  agent: sql`
    select * from agents
    where id = ${p('agentId')} and version = ${p('version', 'int')} and policy_hash = ${p('policyHash')} and standing = 'active'
    for no key update`,
  shared: sql`
    select from budget_owners
    where owner_id = ${p('ownerId')} and terms_hash = ${p('termsHash')} and exists (select from agent)
    for no key update`,
  accounts: sql`
    select * from budget_accounts
    where id = ${anyOf(param('accountIds'))} and exists (select from agent)
      and (${p('termsHash')} is null or exists (select from shared))
    for no key update`,
  tight: sql`
    select from json_to_recordset(${p('ceilings')}::json) as ceiling (id text, span text, quiet numeric, most numeric)
    join accounts using (id)
    where ${POSTED_IN} + reserved + ${p('amount', 'numeric')} > case
      when (warned ->> span)::numeric >= case span when 'total' then most else extract(epoch from ${NOW}) * 1000 end
      then most else quiet end`,
  admitted: sql`
    insert into intents (id, agent_id, intent, intent_hash, status, decision, submitted_by, key_id, idempotency_key,
      request_hash, request_id, timings, due_at, created_at, updated_at)
    select ${p('id')}, ${p('agentId')}, ${p('intent')}::jsonb, ${p('intentHash')}, 'queued', ${p('decision')}::jsonb,
      ${p('submittedBy')}, ${p('keyId')}, ${p('idempotencyKey')}, ${p('requestHash')}, ${p('requestId')}, ${p('timings')}::jsonb,
      now + ${p('claimSeconds', 'float8')} * interval '1 second', now, now
    -- It is never sending. Naming a column makes it run after the lock, and so see what is true by then.
    from agent, deployment_state(chain_length is null)
    where not kill_switch and (select count(*) from accounts) = ${p('accountCount', 'int')} and not exists (select from tight)
      and coalesce((select posted from budget_accounts where id = ${p('fees')}), 0) <= ${p('feesMost', 'numeric')}
      and not exists (select from api_keys where id = ${p('keyId')} and ${KEY_ENDED})
    on conflict do nothing returning created_at`,
  reserved: sql`
    insert into reservations (holder, account_id, amount, status)
    select ${p('id')}, accounts.id, ${p('amount', 'numeric')}, 'pending' from admitted, accounts`,
  totalled: sql`
    update budget_accounts set reserved = reserved + ${p('amount', 'numeric')}
    where id = ${anyOf(param('accountIds'))} and exists (select from admitted)`,
  link: sql`
    select link.* from agent, admitted, lateral (${extendChainSql(
      [param('cut0'), param('cut1'), param('cut2')],
      { length: sql`chain_length`, head: sql`chain_head` },
      sql`admitted.created_at`,
    )}) as link`,
  recorded: sql`insert into activity (chain, sequence, record) select ${p('agentId')}, sequence, record from link`,
  // It always conflicts, and so finds the version that is locked. An update would start from the version before
  // the wait, and queue for it behind those who now wait for this statement.
  chained: sql`
    insert into agents overriding system value select agent.* from agent, link
    on conflict (id) do update set (chain_length, chain_head) = (select sequence, hash from link)`,
};

const admitIfUnchanged = prepared('admit_at_once', (db) =>
  db
    .with(...Object.entries(STEPS).map(([name, step]) => db.$with(name, {}).as(step)))
    .select({ at: sql`created_at`.mapWith((value: string) => new Date(value)) })
    .from(sql`admitted`),
);

const UNUSED: Usage = { spentToday: 0n, spentThisMonth: 0n, held: 0n };

/** The most that an account may have spent and reserved in a window: `quiet` until it has had its `budget.low`. */
interface Ceiling {
  id: string;
  span: Window;
  quiet: bigint;
  most: bigint;
}

const ceilingsOf = ({ accountId: id, scope, asset }: Draw): Ceiling[] =>
  limitsOf(scope, asset).map(([span, most]) => ({ id, span, quiet: lowAt(most) - 1n, most }));

/** Null if nothing was written. */
export async function admitAtOnce(
  services: Services,
  agentId: string,
  { role, subject }: Actor,
  request: IntentRequest,
  origin: Origin,
): Promise<StoredIntent | null> {
  const { db, config } = services;
  const known = remembered.get(db)?.get(taskIdOf(origin) ?? agentId);
  if (known?.agent.id !== agentId || origin.reference !== null || origin.untrustedValues !== null)
    return null;
  const { agent, termsHash } = known;
  if (personSigns(agent)) return null;
  const elapsed = stopwatch();
  const policy = await readPolicy(db.sql, agent);
  const intent = resolvePlain(agent, policy, request);
  const [leg, another] = intent ? planOf(intent).legs : [];
  if (!intent || !leg || another || needsSignedApproval(config.approvers, intent)) return null;
  const { asset, maxOut: amount } = leg;
  const ruling = evaluate(policy, intent, {
    killSwitch: false,
    agentActive: statusOf(agent) === 'active',
    capabilities: agent.capabilities,
    usage: { [asset]: UNUSED },
    feesSpentToday: 0n,
    untrustedSource: false,
  });
  const bounds = { ...known.bounds, agentId, policy };
  if (ruling.result !== 'allow' || taskRefusal(bounds, planOf(intent))) return null;

  const decision = { ...ruling, policyVersion: agent.policyVersion };
  const stored = newIntent(services, agent, intent, decision, origin, new Date(0));
  stored.timings = { ...origin.timings, policy: elapsed() };
  const record = {
    ...eventOf(stored, 'intent.admitted'),
    agentId,
    ownerId: agent.ownerId,
    actor: { role, subject },
  };
  const [cut0, cut1, cut2] = cutRecord(record);
  const draws = drawsOf(bounds, [leg]);
  if (draws.some((draw) => draw.asset !== asset)) return null;
  const ceilings = draws.flatMap(ceilingsOf);
  const threshold = policy.limits[asset]?.dailyApprovalThreshold;
  if (threshold !== undefined) {
    const most = toStroops(threshold) - 1n;
    ceilings.push({ id: accountId(agentId, asset), span: 'day', quiet: most, most });
  }
  const [admitted] = await admitIfUnchanged(db.sql).execute({
    ...origin,
    id: stored.id,
    intentHash: stored.intentHash,
    requestId: stored.requestId,
    timings: JSON.stringify(stored.timings),
    intent: JSON.stringify(intent),
    decision: JSON.stringify(decision),
    claimSeconds: config.claimSeconds,
    agentId,
    version: agent.version,
    policyHash: agent.policyHash,
    amount,
    ownerId: agent.ownerId,
    termsHash,
    accountIds: JSON.stringify(draws.map((draw) => draw.accountId)),
    accountCount: draws.length,
    ceilings: toJson(ceilings),
    fees: accountId(agentId, FEES),
    feesMost: feesAllowedUpTo(policy) - feesKeptBack(policy, taskIdOf(origin) !== null),
    cut0,
    cut1,
    cut2,
  });
  if (!admitted) return null;
  report(services, [record]);
  const { at } = admitted;
  return Object.assign(stored, { createdAt: at, updatedAt: at, dueAt: addSeconds(at, config.claimSeconds) });
}
