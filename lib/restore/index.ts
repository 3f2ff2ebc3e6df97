import { readDeployment, recordForDeployment } from '../db/deployment.ts';
import { judgePlainMovements } from '../db/plain-movements.ts';
import type { HistoryCursor } from '../db/schema/movements.ts';
import type { Services } from '../pipeline/services.ts';
import type { Actor } from '../db/chain.ts';
import type { AgentReport, Progress } from '../wire/reconcile.ts';
import { adoptForgotten } from './forgotten.ts';
import { parkDoubtful } from './park.ts';
import { proveIntents } from './prove.ts';
import { reportOn } from './report.ts';
import { notHeld, type Step } from './step.ts';
import {
  type Cursor,
  isPast,
  lateFunding,
  liveIntentOf,
  nextTurns,
  readHistories,
  cursorsOf,
} from './turns.ts';

// A reconciliation is a series of short requests. All that passes between them is the cursor.

/** API Gateway waits 30 seconds, and a batch that has begun runs to its end. */
const WORKING_SECONDS = 18;

async function begin({ db, ledger }: Services, actor: Actor, now: Date): Promise<Cursor> {
  const { sequence, closeTime } = await ledger.head();
  await db.transaction((tx) => recordForDeployment(tx, actor, { event: 'reconcile.started' }));
  return { startedAt: Math.max(now.getTime(), closeTime * 1000), startLedger: sequence, afterAgent: 0 };
}

export async function reconcile(
  services: Services,
  actor: Actor,
  given: Cursor | undefined,
): Promise<Progress> {
  const { db, ledger, runtime, config } = services;
  const deadline = runtime.now() + WORKING_SECONDS * 1000;
  const enough = (): boolean => runtime.now() >= deadline;
  const { heldSince, now } = await readDeployment(db.sql);
  if (!config.held && !heldSince) throw notHeld();
  const cursor = given ? { ...given } : await begin(services, actor, now);
  const data: AgentReport[] = [];
  const stop = (waitingFor: string | null): Progress => ({
    data,
    nextCursor: `${cursor.startedAt}.${cursor.startLedger}.${cursor.afterAgent}`,
    waitingFor,
  });

  const most = await ledger.historyAllowance();
  const turns = await nextTurns(services, cursor, most);
  const obstacle = await readHistories(services, turns);
  for (const turn of turns) {
    const { agent } = turn;
    if (!agent.funded) {
      const late = await lateFunding(services, agent);
      if (late === null) cursor.afterAgent = agent.serial;
      if (late !== null || enough()) return stop(late);
      continue;
    }
    const cursors: HistoryCursor[] = [];
    for (const { cursor, closed } of await cursorsOf(services, agent)) {
      if (!cursor || !(closed || isPast(cursor.checked, turn)))
        return stop(
          obstacle ?? `The history of ${agent.id} has been read up to ledger ${cursor?.readThrough ?? 0}.`,
        );
      cursors.push(cursor);
    }
    const live = await liveIntentOf(services, agent);
    if (live) return stop(`The ledger has not yet shown what became of ${live}.`);

    const step: Step = { services, actor, agent, cursors, enough };
    for (const cursor of cursors) await judgePlainMovements(db.sql, cursor);
    if (!((await proveIntents(step)) && (await adoptForgotten(step)) && (await parkDoubtful(step))))
      return stop(null);
    data.push(await reportOn(step, new Date(cursor.startedAt)));
    cursor.afterAgent = agent.serial;
  }
  if (turns.length === most) return stop(null);
  await db.transaction((tx) => recordForDeployment(tx, actor, { event: 'reconcile.finished' }));
  return { data, nextCursor: null, waitingFor: null };
}
