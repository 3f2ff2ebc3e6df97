import { gt, isNotNull, sql } from 'drizzle-orm';
import { describeError } from '../core/log.ts';
import { Refusal } from '../core/refusal.ts';
import type { Actor } from '../db/chain.ts';
import { readDeployment, recordForDeployment } from '../db/deployment.ts';
import { judgePlainMovements } from '../db/plain-movements.ts';
import { type Agent, agents } from '../db/schema/agents.ts';
import { deployment, type Restore } from '../db/schema/deployment.ts';
import type { HistoryCursor } from '../db/schema/movements.ts';
import { type Services, SYSTEM } from '../pipeline/services.ts';
import { tellWitness } from '../pipeline/tell-witness.ts';
import { hurryQueued } from '../pipeline/wake.ts';
import { LedgerUnavailableError } from '../stellar/ledger.ts';
import type { AgentReport, Progress } from '../wire/reconcile.ts';
import { declareRestore } from './detect.ts';
import { adoptForgotten } from './forgotten.ts';
import { parkOpen, recallOpen, settleSigned } from './park.ts';
import { proveIntents } from './prove.ts';
import { reportOn } from './report.ts';
import { type Step, whileHeld } from './step.ts';
import {
  cursorsOf,
  isPast,
  lastChanceOf,
  lateFunding,
  liveIntentOf,
  readHistories,
  type Turn,
  turnOf,
} from './turns.ts';

// After a restore each agent is held until its own books have caught up, so none waits for another.

/** API Gateway waits 30 seconds, and a batch that has begun runs to its end. */
const WORKING_SECONDS = 15;
const NO_SIGNER = 'The signer has not answered yet.';
const MORE_TO_DO = 'Its history is being gone through.';
/** Past its last chance by this much, an agent that still waits has a problem of its own. */
const STUCK_SECONDS = 30;

interface Wait {
  why: string;
  isStuck: boolean;
}

/** The moment from which nothing more is signed for the lost database. */
async function startOf(services: Services, restore: Restore): Promise<Restore['from']> {
  if (restore.from || !restore.fenced) return restore.from;
  const { db, ledger } = services;
  const { sequence, closeTime } = await ledger.head();
  const from = {
    time: Math.max((await readDeployment(db.sql)).now.getTime(), closeTime * 1000),
    ledger: sequence,
  };
  await db.sql
    .update(deployment)
    .set({ restore: sql`${JSON.stringify({ from })}::text::jsonb || restore` })
    .where(sql`(restore ->> 'at')::bigint = ${restore.at}`);
  return from;
}

/** Gives what the agent waits for, or null once it is reconciled. */
async function takeTurn(step: Step, turn: Turn, obstacle: string | null): Promise<string | null> {
  const { services, agent, cursors } = step;
  if (agent.funded) {
    for (const { cursor, closed } of await cursorsOf(services, agent)) {
      if (!cursor || !(closed || isPast(cursor.checked, turn)))
        return (
          obstacle ?? `The history of ${agent.id} has been read up to ledger ${cursor?.readThrough ?? 0}.`
        );
      cursors.push(cursor);
    }
  } else if (agent.address !== null && agent.standing !== 'deactivated') {
    const late = await lateFunding(services, agent);
    if (late !== null) return late;
  }
  const live = await liveIntentOf(services, agent);
  if (live) return `The ledger has not yet shown what became of ${live}.`;
  if (!(await recallOpen(step))) return NO_SIGNER;
  for (const cursor of cursors) await judgePlainMovements(services.db.sql, cursor);
  for (const part of [settleSigned, proveIntents, adoptForgotten, parkOpen])
    if (!(await part(step))) return MORE_TO_DO;
  await whileHeld(step, async (unit) => {
    await unit.locked.changeAgent({ unreconciledSince: null });
    unit.locked.record({ event: 'reconcile.finished' });
    unit.afterCommit(() => hurryQueued(services, agent.id));
  });
  return null;
}

/** Takes each of these agents as far as it can go now, and gives what those that are left wait for. */
async function advanceAll(
  services: Services,
  actor: Actor,
  restore: Restore,
  some: Agent[],
): Promise<Map<string, Wait>> {
  const { runtime, watch, log } = services;
  const deadline = runtime.now() + WORKING_SECONDS * 1000;
  const enough = (): boolean => runtime.now() >= deadline;
  const waits = new Map(some.map(({ id }) => [id, { why: NO_SIGNER, isStuck: false }]));
  const from = some.length > 0 && (await startOf(services, restore));
  if (!from) return waits;
  const { sequence: ledger, closeTime: time } = await watch.head();
  const ready: Turn[] = [];
  for (const agent of some) {
    const turn = await turnOf(services, agent, from);
    const why = lastChanceOf({ ledger, time }, turn);
    waits.set(agent.id, { why: why ?? MORE_TO_DO, isStuck: false });
    if (why === null) ready.push(turn);
  }
  const obstacle = await readHistories(services, ready);
  for (const turn of ready) {
    if (enough()) break;
    const { agent, lastChance } = turn;
    const cursors: HistoryCursor[] = [];
    const why = await takeTurn({ services, actor, agent, cursors, restore, enough }, turn, obstacle).catch(
      (error: unknown) => {
        log.error('reconcile_failed', { agentId: agent.id, error: describeError(error) });
        return `Reconciling ${agent.id} failed. See the log.`;
      },
    );
    const isLate = time > lastChance.time + STUCK_SECONDS && ledger > lastChance.ledger + STUCK_SECONDS / 5;
    if (why === null) waits.delete(agent.id);
    else waits.set(agent.id, { why, isStuck: isLate && why !== MORE_TO_DO && why !== NO_SIGNER });
  }
  if (waits.size < some.length && (await services.db.sql.$count(agents, UNRECONCILED)) === 0)
    await services.db.transaction((tx) => recordForDeployment(tx, actor, { event: 'reconcile.finished' }));
  return waits;
}

const UNRECONCILED = isNotNull(agents.unreconciledSince);

/** The sweeper's job. */
export async function reconcileAgents(services: Services): Promise<void> {
  const { db, ledger, log } = services;
  const { restore, now } = await readDeployment(db.sql);
  if (!restore) return;
  const some = await db.sql
    .select()
    .from(agents)
    .where(UNRECONCILED)
    // In a new order each time, so that those that are stuck never fill the list.
    .orderBy(sql`md5(serial || ${now.toISOString()}::text)`)
    .limit(await ledger.historyAllowance());
  services.metrics('Restored', Number(!restore.released || some.length > 0));
  await advanceAll(services, SYSTEM, restore, some).catch((error: unknown) => {
    if (!(error instanceof LedgerUnavailableError)) throw error;
    log.warn('ledger_unavailable', { error: describeError(error) });
  });
}

/** The restore in hand. Under a hold with none, the operator knows of one that Purser could not notice. */
async function restoreInHand(services: Services, actor: Actor, isFirstStep: boolean): Promise<Restore> {
  const { db, config } = services;
  if (isFirstStep) await tellWitness(services);
  const { restore, heldSince } = await readDeployment(db.sql);
  if (restore && (!isFirstStep || !restore.released || (await db.sql.$count(agents, UNRECONCILED)) > 0))
    return restore;
  if (!config.held && !heldSince) {
    const detail =
      'The pipeline is not held, and no restore has been noticed. If there was one, run "purser hold" first.';
    throw new Refusal(409, 'not_held', detail);
  }
  await declareRestore(services, actor, {
    reason: 'The operator is reconciling a restored database.',
    witnessed: false,
  });
  return restoreInHand(services, actor, false);
}

/** Does now what the sweeper would, for a page of agents, and reports on them. The cursor is the last one's serial. */
export async function reconcile(
  services: Services,
  actor: Actor,
  after: number | undefined,
): Promise<Progress> {
  const { db, ledger } = services;
  const restore = await restoreInHand(services, actor, after === undefined);
  const most = await ledger.historyAllowance();
  const page = await db.sql
    .select()
    .from(agents)
    .where(gt(agents.serial, after ?? 0))
    .orderBy(agents.serial)
    .limit(most);
  const waits = await advanceAll(
    services,
    actor,
    restore,
    page.filter((agent) => agent.unreconciledSince),
  );
  const data: AgentReport[] = [];
  let done = after ?? 0;
  for (const agent of page) {
    const wait = waits.get(agent.id);
    if (wait && !wait.isStuck) return { data, nextCursor: String(done), waitingFor: wait.why };
    if (agent.funded || wait)
      data.push(await reportOn(services, agent, new Date(restore.at), wait?.why ?? null));
    done = agent.serial;
  }
  return { data, nextCursor: page.length === most ? String(done) : null, waitingFor: null };
}
