import { Asset, Operation } from '@stellar/stellar-sdk/base';
import { formatAmount, STROOPS_PER_UNIT } from '../../lib/core/amount.ts';
import { replacePolicy, updateAgent } from '../../lib/agents/agents.ts';
import { setKillSwitch } from '../../lib/operator/kill-switch.ts';
import { setHold } from '../../lib/operator/hold.ts';
import type { Services } from '../../lib/pipeline/services.ts';
import { payeeLeaves } from './batch.ts';
import { STRANGER } from './genesis.ts';
import { addressOf, signOutside } from './keys.ts';
import { policyFor, sharesBudget, sometimesTight } from './policies.ts';
import { backUpAndRestore } from './restore.ts';
import { LIES } from './scenario.ts';
import { tightenBudget } from './scopes.ts';
import { DRILL, OPERATOR, OWNER, type Stage } from './stage.ts';
import type { Story } from './story.ts';
import { runSweep } from './sweeps.ts';

// What happens to a deployment from outside while its payments are in flight.

async function changePolicy(stage: Stage) {
  const { world, purser } = stage;
  const agentId = world.random.pick(stage.scenario.agentIds);
  const policy = policyFor(stage.scenario, sometimesTight(world.random));
  world.note('Events', 'policy changes', 'owner', `${agentId} ${JSON.stringify(policy)}`);
  await purser.api((services) => replacePolicy(services, agentId, OWNER, policy));
}

const briefly = ({ world }: Stage) => world.scheduler.sleep(world.random.pick([200, 3_000, 12_000]));

/** Calls until the answer comes. */
async function insist(stage: Stage, job: (services: Services) => Promise<unknown>) {
  while ('lost' in (await stage.purser.api(job))) await stage.world.scheduler.sleep(1_000);
}

async function pause(stage: Stage) {
  const { world, purser } = stage;
  const agentId = world.random.pick(stage.scenario.agentIds);
  world.note('Events', 'agent is paused', 'owner', agentId);
  await purser.api((services) => updateAgent(services, agentId, OWNER, { status: 'paused' }));
  await briefly(stage);
  await purser.api((services) => updateAgent(services, agentId, OWNER, { status: 'active' }));
}

async function throwKillSwitch(stage: Stage) {
  const { world, purser } = stage;
  world.note('Events', 'kill switch is thrown', 'operator');
  await purser.api((services) => setKillSwitch(services, OPERATOR, true, DRILL));
  await briefly(stage);
  await purser.api((services) => setKillSwitch(services, OPERATOR, false, null));
}

async function hold(stage: Stage) {
  const { world, purser } = stage;
  world.note('Events', 'operator holds', 'operator');
  await purser.api((services) => setHold(services, OPERATOR, true, DRILL));
  await briefly(stage);
  await insist(stage, (services) => setHold(services, OPERATOR, false, null));
}

async function surgeFees({ world, network }: Stage) {
  // Below the first bid, above it, and above the highest bid allowed.
  network.surge = world.random.pick([500n, 4_000n, 50_000n, 1_500_000n]);
  world.note('Faults', 'fee surge', 'ledger', String(network.surge));
  await world.scheduler.sleep(world.random.between(5_000, 30_000));
  network.surge = null;
}

/** With nothing lost. Purser's processes outlive it. */
async function restartDatabase({ world, database }: Stage) {
  await database.aside((postgres) => postgres.restart());
  world.note('Faults', 'database restarts', 'database');
}

const skewOf = (clock: 'api' | 'pipeline' | 'signer' | 'database') => async (stage: Stage) => {
  const { world, database, purser } = stage;
  const skewMs = world.random.pick([-1, 1]) * world.random.pick([2_000, 12_000, 40_000, 100_000]);
  const set = (ms: number) => (clock === 'database' ? (database.skewMs = ms) : purser.skewsMs.set(clock, ms));
  if (clock === 'database') database.mostAheadMs = Math.max(database.mostAheadMs, skewMs);
  world.note('Faults', `clock skew: ${clock}`, clock, `${skewMs} ms`);
  set(skewMs);
  await world.scheduler.sleep(world.random.between(5_000, 40_000));
  set(0);
};

/** Someone else with an agent's key takes its next sequence number, jumps over it, or empties the account. */
async function intrude(stage: Stage, { outsider }: Story) {
  const { world, network } = stage;
  const agentId = world.random.pick(stage.scenario.agentIds);
  const address = addressOf(agentId);
  const sequence = await network.sequenceOf(address);
  const nearlyAll = (network.truth.balance(address) ?? 0n) - 12n * STROOPS_PER_UNIT;
  const deed = world.random.pick(['uses a sequence number', 'bumps the sequence', 'drains an account']);
  if (deed === 'drains an account' && nearlyAll <= 0n) return;
  const operation =
    deed === 'drains an account'
      ? Operation.payment({ destination: STRANGER, asset: Asset.native(), amount: formatAmount(nearlyAll) })
      : Operation.bumpSequence({ bumpTo: String(deed === 'bumps the sequence' ? sequence + 5n : 0n) });
  const { xdr, hash } = await signOutside([agentId], sequence, [operation]);
  outsider.hashes.add(hash);
  // A node that already holds a transaction from this account turns it away.
  if (!(await network.submit(xdr)).ok) return;
  if (deed === 'drains an account') outsider.drainedAgents.add(agentId);
  world.note('Faults', `outsider ${deed}`, 'outsider', `${agentId} ${hash}`);
}

async function lie({ world, network, scenario }: Stage) {
  if (!scenario.lie) return;
  world.note('Faults', `server ${scenario.lie}`, 'ledger');
  const stop = network.startLying(LIES[scenario.lie]);
  await world.scheduler.sleep(world.random.pick([10_000, 35_000, 35_000, 70_000]));
  world.trace('ledger', 'the server stops lying');
  stop();
}

const UPSETS: ((stage: Stage, story: Story) => Promise<unknown>)[] = [
  changePolicy,
  changePolicy,
  changePolicy,
  pause,
  throwKillSwitch,
  hold,
  hold,
  surgeFees,
  surgeFees,
  restartDatabase,
  skewOf('api'),
  skewOf('pipeline'),
  skewOf('signer'),
  skewOf('database'),
  intrude,
  intrude,
  intrude,
  (stage) =>
    runSweep(stage, stage.world.random.chance(0.5) ? 'every job' : 'the payments’ and the restore’s jobs'),
];

/** Until a moment in some order's life: its way to the signer, its ledger, or what follows if that goes wrong. */
function aim({ world: { random, scheduler } }: Stage, { orders }: Story, spans: number[]) {
  return scheduler.sleep(random.pick(orders).startsAfterMs + random.between(0, random.pick(spans)));
}

export function upset(stage: Stage, story: Story) {
  const { world, scenario } = stage;
  const early = [0, 60, 300, 6_000];
  const anywhere = [60, 300, 300, 6_000, 6_000, 25_000];
  const at = async (spans: number[], begin: (typeof UPSETS)[number]) => {
    await aim(stage, story, spans);
    await begin(stage, story);
  };
  return Promise.all([
    ...Array.from({ length: scenario.upsets }, () => at(anywhere, world.random.pick(UPSETS))),
    sharesBudget(scenario) && world.random.chance(0.3) && at(anywhere, tightenBudget),
    scenario.batch && world.random.chance(0.5) && at([0], payeeLeaves),
    scenario.lie && at(early, lie),
    scenario.restores && at([...early, ...anywhere], backUpAndRestore),
  ]);
}
