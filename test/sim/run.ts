import { sweep } from '../../lib/hosts/sweeper.ts';
import { nothingLeft, recorded } from './check-books.ts';
import { checked, finishes, once, proof, storedBeforeSent, truthful } from './check-ledger.ts';
import { approved, bounded, denyByDefault, stoppable } from './check-policy.ts';
import { dayOf, type Evidence, gatherEvidence, type Story } from './evidence.ts';
import { attendToIntents, beClient, makeOrders } from './people.ts';
import type { Postgres } from './postgres.ts';
import { buildStage, provision, type Stage } from './stage.ts';
import { upset } from './upsets.ts';
import { addTo, type Tally, type Violation, World } from './world.ts';

/** Longer than any upset lasts. */
const STORM_MS = 100_000;
/** How long after the faults stop every intent must have finished. */
const RECOVERY_MS = 240_000;
const SWEEP_MS = 20_000;
const ATTEND_MS = 7_000;

const INVARIANTS = {
  Once: once,
  Truthful: truthful,
  Proof: proof,
  'Stored before sent': storedBeforeSent,
  Checked: checked,
  'Deny by default': denyByDefault,
  Approved: approved,
  Bounded: bounded,
  Stoppable: stoppable,
  Recorded: recorded,
  'Nothing left': nothingLeft,
  Finishes: finishes,
};

export interface Run {
  seed: number;
  traceHash: string;
  tally: Tally;
  violations: Violation[];
}

async function sweepForEver({ world, purser }: Stage) {
  for (;;) {
    await world.scheduler.sleep(SWEEP_MS);
    world.spawn(() => purser.sweeper(sweep));
  }
}

async function play(stage: Stage, story: Story) {
  const { world, network } = stage;
  const { scheduler } = world;
  await provision(stage);

  world.stormy = true;
  const deadline = scheduler.now + STORM_MS + RECOVERY_MS;
  const progress = { everyoneHasActed: false };
  scheduler.after(STORM_MS, () => {
    world.trace('world', 'the faults stop');
    world.stormy = false;
  });
  world.spawn(() => sweepForEver(stage));
  world.spawn(async () => {
    await Promise.all([upset(stage, story.outsider), ...story.orders.map((order) => beClient(stage, order))]);
    progress.everyoneHasActed = true;
  });
  while (scheduler.now < deadline) {
    await scheduler.sleep(ATTEND_MS);
    const { everyoneHasActed } = progress;
    if ((await attendToIntents(stage, story.approvalsGiven)) && everyoneHasActed) break;
  }
  if (!progress.everyoneHasActed) world.violate('Finishes', 'a caller never had its answer');

  // Whatever still runs is cut off and rolled back. Then nodes offer every envelope that they ever saw once more.
  stage.purser.stop();
  const offered = stage.purser.departures.filter(({ to }) => to === 'ledger');
  for (const envelopeXdr of new Set(offered.map((departure) => departure.envelopeXdr)))
    await network.submit(envelopeXdr);
  await scheduler.sleep(0);
  network.close();
}

function countOutcomes(world: World, { intents, envelopes, payments, network }: Evidence) {
  for (const { status, decision, error, approvalId } of intents) {
    const why = { denied: decision.rule, failed: error?.code, confirmed: approvalId && 'approved' }[
      status as string
    ];
    addTo(world.tally, 'Intents', why ? `${status}: ${why}` : status);
  }
  for (const { outcome } of envelopes) addTo(world.tally, 'Envelopes', outcome ?? 'live');
  if (dayOf(network.closeTime(1)) !== dayOf(network.closeTime(network.newestLedger)))
    addTo(world.tally, 'Runs', 'across midnight');
  if (new Set(payments.map(({ day }) => day)).size > 1) addTo(world.tally, 'Runs', 'paying on both days');
}

/** One seed: set up, a storm of faults, calm until all is finished, then every check. */
export async function runSeed(
  postgres: Postgres,
  seed: number,
  print?: (line: string) => void,
): Promise<Run> {
  await postgres.reset();
  const world = new World(seed, print);
  const stage = buildStage(world, postgres);
  const outsider = { hashes: new Set<string>(), drainedAgents: new Set<string>() };
  const story: Story = { orders: makeOrders(stage), approvalsGiven: [], outsider };
  await world.scheduler.run(() => play(stage, story));

  const evidence = await gatherEvidence(stage, postgres, story);
  for (const { id, chainHead } of evidence.agents)
    world.trace('check', `the chain of ${id} ends at ${chainHead}`);
  for (const [invariant, check] of Object.entries(INVARIANTS)) {
    for (const detail of check(evidence)) world.violate(invariant, detail);
  }
  countOutcomes(world, evidence);
  return { seed, traceHash: world.traceHash(), tally: world.tally, violations: world.violations };
}
