import { isNotNull } from 'drizzle-orm';
import { updateAgent } from '../../lib/agents/agents.ts';
import { agents } from '../../lib/db/schema/agents.ts';
import { deployment } from '../../lib/db/schema/deployment.ts';
import { setHold } from '../../lib/operator/hold.ts';
import { setKillSwitch } from '../../lib/operator/kill-switch.ts';
import { cancelIntent, retryIntent } from '../../lib/pipeline/cancel.ts';
import { matchByHand } from '../../lib/restore/recover.ts';
import { readTransfers } from './evidence.ts';
import { DRILL, OPERATOR, OWNER, type Stage } from './stage.ts';
import type { Story } from './story.ts';
import { runSweep } from './sweeps.ts';

export interface DeadLetter {
  id: string;
  agentId: string;
  code: string | undefined;
  reason: string | undefined;
}

async function endStops({ purser }: Stage, agentId: string) {
  await purser.api((services) => setKillSwitch(services, OPERATOR, false, null));
  await purser.api((services) => updateAgent(services, agentId, OWNER, { status: 'active' }));
}

/** The operator asks the client and looks at the true ledger where Purser says to, and only there. */
export async function decideOn(stage: Stage, story: Story, { code, reason, ...ref }: DeadLetter) {
  const { world, purser } = stage;
  const order = story.orders.find(({ name }) => name === reason);
  const payment =
    code === 'unproven' &&
    readTransfers(stage, story).find((each) => each.order === order && each.successful);
  const isCancelled = (code === 'restored' || code === 'unproven') && order?.cancelled.has(ref.id);
  const decision = payment ? 'matches' : isCancelled ? 'cancels' : 'retries';
  world.note('Events', `operator ${decision} a dead letter: ${code}`, 'operator', ref.id);
  // With few tries, each retry may end before the next ledger has closed.
  purser.config.maxAttempts = 16;
  if (!payment) {
    const outcome = await purser.api((services) =>
      (isCancelled ? cancelIntent : retryIntent)(services, ref, OPERATOR),
    );
    // A restore or a fault may have undone the end of a stop.
    if ('refusal' in outcome && world.scheduler.now >= world.stormUntil) await endStops(stage, ref.agentId);
    return;
  }
  // A transaction can be matched once the account's history has it.
  if ('refusal' in (await purser.api((services) => matchByHand(services, ref, payment.hash, OPERATOR))))
    await runSweep(stage, 'the history’s job');
}

/** After a restore: releases the hold sooner or later. True once nothing is held. */
export async function seeRestoreThrough({ world, database, purser }: Stage) {
  const { restore, reason, unreconciled } = await database.aside(async ({ sql }) => ({
    ...(await sql.select({ restore: deployment.restore, reason: deployment.holdReason }).from(deployment))[0],
    unreconciled: await sql.$count(agents, isNotNull(agents.unreconciledSince)),
  }));
  // A backup may have brought back the operator's own hold.
  const isOwnHold = reason === DRILL && world.scheduler.now >= world.stormUntil;
  if (restore?.released !== false && !isOwnHold) return unreconciled === 0;
  if (unreconciled === 0 || world.random.chance(0.1)) {
    world.note(
      'Events',
      `operator releases the hold ${unreconciled === 0 ? 'after' : 'before'} reconciliation`,
      'operator',
    );
    world.spawn(() => purser.api((services) => setHold(services, OPERATOR, false, null)));
  }
  return false;
}
