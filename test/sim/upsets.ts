import { Asset, Operation } from '@stellar/stellar-sdk/base';
import { formatAmount, STROOPS_PER_UNIT } from '../../lib/core/amount.ts';
import { replacePolicy, updateAgent } from '../../lib/agents/agents.ts';
import { setKillSwitch } from '../../lib/operator/kill-switch.ts';
import { signOutside } from './keys.ts';
import { OPERATOR, OWNER, randomPolicy, sequenceOf, type Stage } from './stage.ts';

// What happens to a deployment from outside while its payments are in flight.

/** Upsets begin within this time of the storm's start. */
const ONSET_MS = 35_000;

export interface Outsider {
  hashes: Set<string>;
  drainedAgents: Set<string>;
}

async function changePolicy(stage: Stage) {
  const { world, purser } = stage;
  const agentId = world.random.pick(stage.agentIds);
  const policy = randomPolicy(stage, true);
  world.note('Events', 'policy changes', 'owner', `${agentId} ${JSON.stringify(policy)}`);
  await purser.api((services) => replacePolicy(services, agentId, OWNER, policy));
}

const briefly = ({ world }: Stage) => world.scheduler.sleep(world.random.pick([200, 3_000, 12_000]));

async function pause(stage: Stage) {
  const { world, purser } = stage;
  const agentId = world.random.pick(stage.agentIds);
  world.note('Events', 'agent is paused', 'owner', agentId);
  await purser.api((services) => updateAgent(services, agentId, OWNER, { status: 'paused' }));
  await briefly(stage);
  await purser.api((services) => updateAgent(services, agentId, OWNER, { status: 'active' }));
}

async function throwKillSwitch(stage: Stage) {
  const { world, purser } = stage;
  world.note('Events', 'kill switch is thrown', 'operator');
  await purser.api((services) => setKillSwitch(services, OPERATOR, true, 'A drill.'));
  await briefly(stage);
  await purser.api((services) => setKillSwitch(services, OPERATOR, false, null));
}

async function surgeFees({ world, network }: Stage) {
  // Below the first bid, above it, and above the highest bid allowed.
  network.surge = world.random.pick([500n, 4_000n, 50_000n, 1_500_000n]);
  world.note('Faults', 'fee surge', 'ledger', String(network.surge));
  await world.scheduler.sleep(world.random.between(5_000, 40_000));
  network.surge = null;
}

const skewOf = (clock: 'api' | 'pipeline' | 'signer' | 'database') => async (stage: Stage) => {
  const { world, database, purser } = stage;
  const skewMs = world.random.pick([-1, 1]) * world.random.pick([2_000, 12_000, 40_000, 100_000]);
  const set = (ms: number) => (clock === 'database' ? (database.skewMs = ms) : purser.skewsMs.set(clock, ms));
  world.note('Faults', `clock skew: ${clock}`, clock, `${skewMs} ms`);
  set(skewMs);
  await world.scheduler.sleep(world.random.between(5_000, 40_000));
  set(0);
};

/** Someone else with an agent's key takes its next sequence number, jumps over it, or empties the account. */
async function intrude(stage: Stage, outsider: Outsider) {
  const { world, network, keys, stranger } = stage;
  const agentId = world.random.pick(stage.agentIds);
  const address = keys.addressOf(agentId);
  const sequence = await sequenceOf(stage, address);
  const nearlyAll = (network.truth.balance(address) ?? 0n) - 12n * STROOPS_PER_UNIT;
  const deed = world.random.pick(['uses a sequence number', 'bumps the sequence', 'drains an account']);
  if (deed === 'drains an account' && nearlyAll <= 0n) return;
  const operation =
    deed === 'drains an account'
      ? Operation.payment({ destination: stranger, asset: Asset.native(), amount: formatAmount(nearlyAll) })
      : Operation.bumpSequence({ bumpTo: String(deed === 'bumps the sequence' ? sequence + 5n : 0n) });
  const { xdr, hash } = await signOutside(keys.keyOf(agentId), sequence, operation);
  outsider.hashes.add(hash);
  // A node that already holds a transaction from this account turns it away.
  if (!(await network.submit(xdr)).ok) return;
  if (deed === 'drains an account') outsider.drainedAgents.add(agentId);
  world.note('Faults', `outsider ${deed}`, 'outsider', `${agentId} ${hash}`);
}

/** Each upset with the chance that a run has it. */
const UPSETS: [number, (stage: Stage, outsider: Outsider) => Promise<void>][] = [
  [0.6, changePolicy],
  [0.3, changePolicy],
  [0.15, pause],
  [0.15, throwKillSwitch],
  [0.35, surgeFees],
  [0.2, skewOf('api')],
  [0.35, skewOf('pipeline')],
  [0.2, skewOf('signer')],
  [0.3, skewOf('database')],
  [0.4, intrude],
  [0.3, intrude],
];

export async function upset(stage: Stage, outsider: Outsider) {
  const { random, scheduler } = stage.world;
  await Promise.all(
    UPSETS.filter(([probability]) => random.chance(probability)).map(async ([, begin]) => {
      await scheduler.sleep(random.between(0, random.pick([12_000, ONSET_MS])));
      await begin(stage, outsider);
    }),
  );
}
