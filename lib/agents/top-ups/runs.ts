import { and, eq, lte, type SQL, sql } from 'drizzle-orm';
import { formatAmount, toStroops } from '../../core/amount.ts';
import { eachAlone } from '../../core/each-alone.ts';
import { isUncertain } from '../../core/forecast.ts';
import { describeError } from '../../core/log.ts';
import { Refusal } from '../../core/refusal.ts';
import { type Failure, isFinal } from '../../core/status.ts';
import { findAgent, STATUS, statusOf } from '../../db/agents.ts';
import { addSeconds, inSeconds, NOW } from '../../db/database.ts';
import { isOnHold, readDeployment } from '../../db/deployment.ts';
import { type Agent, agents } from '../../db/schema/agents.ts';
import { type StoredIntent, UNFINISHED } from '../../db/schema/intents.ts';
import { apiKeys } from '../../db/schema/keys.ts';
import { checkIntent } from '../../pipeline/check.ts';
import type { LockedAgent } from '../../pipeline/locked-agent.ts';
import { TransactionPipeline } from '../../pipeline/pipeline.ts';
import { type Services, SYSTEM } from '../../pipeline/services.ts';
import { failure } from '../../pipeline/status.ts';
import { changeAgent } from '../../pipeline/unit-of-work.ts';
import { readAccount } from '../../settlement/history/accounts.ts';
import { LedgerUnavailableError } from '../../stellar/ledger.ts';
import type { TopUpRule } from '../../wire/top-ups.ts';
import { type TopUp, topUps } from './tables.ts';
import { cancelLastPayment, holderOf, lastPaymentOf, removeTopUp } from './top-ups.ts';

// A top-up is paid only on a balance that the ledger has given since the last one ended, and commits together with
// the row that names it. So no crash, race or lagging server gets two for one shortfall.

/** Each costs a few ledger requests. */
const MAX_PER_SWEEP = 20;
const BLOCKED_SECONDS = 60;
/** After one that was refused or that failed, so that neither its approvers nor its payer's pause is worn down. */
const UNPAID_SECONDS = 3600;

const PAUSED = 'The agent that it tops up was paused.';
const OVERTAKEN = new Refusal(409, 'overtaken', 'Another sweep has paid it, or its rule has changed.');

/** Costs no ledger request: the newer of the history's balance and our own last reading, less what was paid since. */
const LIKELY_BALANCE = sql`(
  select known.balance - coalesce((
    select sum((debits ->> (rule ->> 'asset'))::numeric) from attempts
    where agent_id = top_ups.agent_id and attempts.ledger > known.ledger and outcome = 'succeeded'), 0)
  from (
    select top_ups.balance, top_ups.ledger
    union all
    select (checked -> 'balances' ->> (rule ->> 'asset'))::numeric, (checked ->> 'ledger')::int from history_cursors
    where agent_id = top_ups.agent_id and account = case when contract_address is null then 'own' else 'contract' end
  ) as known (balance, ledger)
  where known.balance is not null order by known.ledger desc limit 1)`;

const LOOKS_LOW = sql`${LIKELY_BALANCE} < (rule ->> 'below')::numeric * 10000000`;

const lastPaymentIs = (condition: SQL): SQL =>
  sql`exists (select from intents where agent_id = last_payer and idempotency_key = last_key and ${condition})`;

const NEEDS_A_LOOK = sql`case
  when standing = 'deactivated' then true
  when ${STATUS} <> 'active' then ${lastPaymentIs(sql`status in ('queued', 'awaiting_approval', 'awaiting_signature')`)}
  when unreconciled_since is not null or ${lastPaymentIs(UNFINISHED)} then false
  when top_ups.balance is null then true
  when low then rule -> 'from' is not null or not ${LOOKS_LOW}
  else ${LOOKS_LOW} end`;

interface Run {
  services: Services;
  agent: Agent;
  row: TopUp;
  rule: TopUpRule;
}

const unchanged = ({ agentId, version }: TopUp): SQL | undefined =>
  and(eq(topUps.agentId, agentId), eq(topUps.version, version));

/** Under the agent's lock, with the row as it is by then. Does nothing if the run has been overtaken. */
function amend(
  { services, row }: Run,
  change: (locked: LockedAgent, current: TopUp) => Partial<TopUp> | null,
): Promise<void> {
  return changeAgent(services, row.agentId, SYSTEM, async ({ locked }) => {
    const [current] = await locked.tx.select().from(topUps).where(unchanged(row)).for('no key update');
    const changes = current && change(locked, current);
    if (changes) await locked.tx.update(topUps).set(changes).where(unchanged(row));
  });
}

const noteBalance = (run: Run, balance: bigint, ledger: number, wasToppedUp: boolean): Promise<void> =>
  amend(run, (locked, current) => {
    if (ledger < current.ledger) return null;
    const { asset, below } = run.rule;
    const low = balance < toStroops(below);
    // It may have been topped up and have fallen again between two readings.
    if (low && (!current.low || (wasToppedUp && current.ledger === run.row.ledger)))
      locked.record({
        event: 'balance.low',
        details: { low: { asset, balance: formatAmount(balance), below } },
      });
    return { balance, ledger, low, ...(!low && { error: null }) };
  });

/** Each new obstacle is told once. */
const noteObstacle = (run: Run, error: Failure): Promise<void> =>
  amend(run, (locked, current) => {
    if (current.error?.code !== error.code) locked.record({ event: 'top_up.blocked', error });
    return { error, dueAt: addSeconds(locked.now, BLOCKED_SECONDS) };
  });

function restAfter({ setAt }: TopUp, last: StoredIntent | undefined, now: Date): Failure | null {
  if (!last || last.status === 'confirmed' || last.updatedAt < setAt || last.error?.message === PAUSED)
    return null;
  const until = addSeconds(last.updatedAt, UNPAID_SECONDS);
  const message = `The last top-up, ${last.id}, ended as ${last.status}. The next waits until ${until.toISOString()}, or until the rule is set again.`;
  return until > now ? failure('last_unpaid', message) : null;
}

async function keyHasEnded({ services, row: { keyId } }: Run): Promise<boolean> {
  if (keyId === null) return false;
  const ended = sql`id = ${keyId} and (revoked_at is not null or expires_at <= ${NOW})`;
  return (await services.db.sql.$count(apiKeys, ended)) > 0;
}

/** Gives what stood in the way. It asks first, since each denial would count toward the payer's automatic pause. */
async function pay(run: Run, from: string, stroops: bigint): Promise<Failure | null> {
  const { services, agent, row, rule } = run;
  if (await keyHasEnded(run))
    return failure('key_ended', 'The key that set this top-up was revoked, or has expired. Set it again.');
  // Its maker is the submitter, so a top-up is no way around the ban on self-approval.
  const caller = { ...row.setBy, keyId: row.keyId };
  const input = {
    type: 'payment',
    destination: holderOf(agent),
    asset: rule.asset,
    amount: formatAmount(stroops),
    reason: `A top-up of ${agent.id}`,
  };
  // A client's keys are printable ASCII, so none can be one with a line feed.
  const lastKey = `top-up\n${services.runtime.newId('top')}`;
  async function precondition({ tx }: LockedAgent): Promise<void> {
    const taken = await tx
      .update(topUps)
      .set({ version: row.version + 1, lastPayer: from, lastKey, error: null })
      .where(unchanged(row))
      .returning({ version: topUps.version });
    if (taken.length === 0) throw OVERTAKEN;
  }
  try {
    const { result, rule: broken, message, wouldFail } = await checkIntent(services, from, caller, input);
    if (result === 'deny') return failure(`denied_${broken}`, `${from} may not pay it. ${message}`);
    if (wouldFail)
      return isUncertain(wouldFail)
        ? null
        : failure(wouldFail.code, `${from} cannot pay it. ${wouldFail.message}`);
    const job = { kind: 'new', agentId: from, caller, input, idempotencyKey: lastKey, precondition } as const;
    await new TransactionPipeline(services).execute(job);
    return null;
  } catch (error) {
    if (!(error instanceof Refusal) || error.status >= 500) throw error;
    return error === OVERTAKEN ? null : failure(error.code, error.message);
  }
}

async function runOnce(services: Services, row: TopUp, now: Date): Promise<void> {
  const db = services.db.sql;
  const [agent, { rule }] = [await findAgent(db, row.agentId), row];
  if (!agent || !rule) return;
  if (agent.standing === 'deactivated') return removeTopUp(services, agent.id, SYSTEM);
  // Its key may be in other hands.
  if (statusOf(agent) !== 'active') return cancelLastPayment(services, row, SYSTEM, PAUSED);

  const last = await lastPaymentOf(db, row);
  if (last && !isFinal(last.status)) return;
  const account = agent.contractAddress === null ? 'own' : 'contract';
  const { ledger, balances } = await readAccount(services, { agent, account }, [rule.asset]);
  if (ledger < Math.max(last?.ledger ?? 0, row.ledger)) return;
  const balance = BigInt(balances[rule.asset] ?? 0);
  const run = { services, agent, row, rule };
  await noteBalance(run, balance, ledger, last?.status === 'confirmed' && (last.ledger ?? 0) > row.ledger);
  if (balance >= toStroops(rule.below) || rule.from === undefined || rule.to === undefined) return;
  const obstacle = restAfter(row, last, now) ?? (await pay(run, rule.from, toStroops(rule.to) - balance));
  if (obstacle) await noteObstacle(run, obstacle);
}

/** The sweeper's job. */
export async function runTopUps(services: Services): Promise<void> {
  const { db, config, log } = services;
  const due = db.sql
    .select({ agentId: topUps.agentId })
    .from(topUps)
    .innerJoin(agents, eq(agents.id, topUps.agentId))
    .where(and(sql`rule is not null`, lte(topUps.dueAt, NOW), NEEDS_A_LOOK))
    .orderBy(topUps.dueAt, topUps.agentId)
    .limit(MAX_PER_SWEEP)
    .for('no key update', { of: topUps, skipLocked: true });
  // To the back of the line, so that none keeps the others from their turn.
  const rows = await db.sql
    .update(topUps)
    .set({ dueAt: inSeconds(0) })
    .where(sql`${topUps.agentId} = any(array(${due}))`)
    .returning();
  if (rows.length === 0) return;
  const { now, ...state } = await readDeployment(db.sql);
  // A restored database may have forgotten one that is still on its way.
  if (isOnHold(config, state)) return;
  await eachAlone(rows, (row) =>
    runOnce(services, row, now).catch((error: unknown) => {
      if (!(error instanceof LedgerUnavailableError)) throw error;
      log.warn('ledger_unavailable', { error: describeError(error) });
    }),
  );
}
