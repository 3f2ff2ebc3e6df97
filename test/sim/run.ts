import { nothingLeft, noticed, recorded } from './check-books.ts';
import { checked, finishes, once, prompt, proof, storedBeforeSent, truthful } from './check-ledger.ts';
import { approved, bounded, denyByDefault, stoppable } from './check-policy.ts';
import { beClient, makeOrders } from './clients.ts';
import { dayOf, type Evidence, gatherEvidence } from './evidence.ts';
import { seeRestoreThrough } from './operator.ts';
import { attendTo, readUnfinished, type Unfinished } from './people.ts';
import type { Postgres } from './postgres.ts';
import { countScenario, drawScenario } from './scenario.ts';
import { makeBudgets, startTasks } from './scopes.ts';
import { settle } from './seller.ts';
import { buildStage, setPolicies, type Stage } from './stage.ts';
import { beginStory, type Order, type Story } from './story.ts';
import { runSweep } from './sweeps.ts';
import { upset } from './upsets.ts';
import { type Tally, type Violation, World } from './world.ts';

/** Longer than any upset lasts. */
const STORM_MS = 100_000;
/** How long after the faults stop every intent must have finished. */
const RECOVERY_MS = 240_000;
/** After a restore, whatever was signed must first run out: for x402 that takes 50 ledgers. */
const RECONCILING_MS = 300_000;
const HOUR_MS = 3_600_000;
const ATTEND_MS = 4_000;
/** The sweeper runs once nothing has moved for this long. One that races the pipeline is an upset. */
const SWEEP_MS = 16_000;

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
  Noticed: noticed,
  'Nothing left': nothingLeft,
  Prompt: prompt,
  Finishes: finishes,
};

export interface Run {
  seed: number;
  traceHash: string;
  tally: Tally;
  violations: Violation[];
}

/** Until everyone has acted and every intent has ended, or else until the deadline. */
async function attend(stage: Stage, story: Story, everyoneHasActed: () => boolean) {
  const { world, database } = stage;
  const { scheduler } = world;
  const deadline = scheduler.now + STORM_MS + RECOVERY_MS + (stage.scenario.restores ? RECONCILING_MS : 0);
  let seen = { turnsEnded: -1, unfinished: [] as Unfinished };
  let mustSweep = stage.scenario.restores;
  let moved = { at: scheduler.now, state: '' };
  while (scheduler.now < deadline) {
    await scheduler.sleep(ATTEND_MS);
    const [acted, { turnsEnded }] = [everyoneHasActed(), database];
    if (turnsEnded !== seen.turnsEnded) seen = { turnsEnded, unfinished: await readUnfinished(stage) };
    const isHeld = story.restores.length > 0 && !(await seeRestoreThrough(stage));
    const isIdle = seen.unfinished.length === 0 && !isHeld;
    // The first sweep after a restore may have met a fault, and noticed nothing.
    if (acted && isIdle && !mustSweep) return;
    if (acted && isIdle) {
      world.stormUntil = 0;
      await runSweep(stage);
      mustSweep = false;
    }
    attendTo(stage, seen.unfinished, story);
    const state = seen.unfinished.map(({ id, status, txHash }) => [id, status, txHash]).join();
    if (state !== moved.state || isIdle) moved = { at: scheduler.now, state };
    if (scheduler.now < moved.at + SWEEP_MS * (isHeld ? 2 : 1)) continue;
    moved.at = scheduler.now;
    world.spawn(() => runSweep(stage));
  }
  if (seen.unfinished.length === 0 && everyoneHasActed()) world.violate('Finishes', 'an agent is still held');
  if (!everyoneHasActed()) world.violate('Finishes', 'a caller never had its answer');
}

/** Anyone who has seen a signature may use it later. */
async function offerAllAgain(stage: Stage, story: Story) {
  const { network, purser } = stage;
  const landed = new Set(network.truth.transactions().map(({ hash }) => hash));
  const offered = purser.departures.filter(({ to, hash }) => to === 'ledger' && !landed.has(hash));
  for (const envelopeXdr of new Set(offered.map((departure) => departure.envelopeXdr)))
    await network.submit(envelopeXdr);
  network.close();
  for (const header of story.headers.keys()) {
    await settle(stage, header, story);
    network.close();
  }
}

/** These orders under a storm of faults, and then calm until all is finished. */
async function weather(stage: Stage, story: Story, orders: Order[]) {
  const { world } = stage;
  world.stormFrom = world.scheduler.now + stage.scenario.calmMs;
  world.stormUntil = world.scheduler.now + STORM_MS;
  let everyoneHasActed = false;
  world.spawn(async () => {
    await Promise.all([upset(stage, { ...story, orders }), ...orders.map((order) => beClient(stage, order))]);
    everyoneHasActed = true;
  });
  await attend(stage, story, () => everyoneHasActed);
}

async function play(stage: Stage, story: Story) {
  const { world, scenario, network } = stage;
  const { scheduler, random } = world;
  await makeBudgets(stage, story);
  await setPolicies(stage);
  await startTasks(stage, story);
  // As a rule, a backup knows how far the accounts' history had been read.
  if (scenario.restores && random.chance(0.8)) await runSweep(stage, 'the history’s job');

  const began = scheduler.now;
  const first = scenario.anHourApart ? Math.ceil(story.orders.length / 2) : story.orders.length;
  await weather(stage, story, story.orders.slice(0, first));
  if (scenario.anHourApart) {
    network.restsUntil = began + HOUR_MS + random.between(-10_000, 20_000);
    await scheduler.sleep(network.restsUntil - scheduler.now);
    await weather(stage, story, story.orders.slice(first));
  }

  // Whatever still runs is cut off and rolled back.
  stage.purser.stop();
  await stage.database.drain();
  await offerAllAgain(stage, story);
}

function countOutcomes(world: World, { intents, attempts, transfers, network }: Evidence) {
  for (const { status, decision, error, approvalId } of intents) {
    const why = {
      denied: [decision.rule, decision.scope].filter(Boolean).join(' of the '),
      failed: error?.code,
      confirmed: approvalId && 'approved',
    }[status as string];
    world.count('Intents', why ? `${status}: ${why}` : status);
  }
  for (const { type, outcome } of attempts) world.count('Attempts', `${type} ${outcome ?? 'live'}`);
  for (const { order, successful, packed, fee } of transfers) {
    if (order && successful) world.count('Paid', packed ? `${order.kind}, in a pack` : order.kind);
    if (packed && !successful && fee > 0n) world.count('Attempts', 'pack failed');
  }
  if (dayOf(network.closeTime(1)) !== dayOf(network.closeTime(network.newestLedger)))
    world.count('Runs', 'across midnight');
  if (new Set(transfers.map(({ day }) => day)).size > 1) world.count('Runs', 'paying on both days');
}

export interface RunOptions {
  /** Without the Soroban host, a seed orders payments where it would have called a contract. */
  hasHost: boolean;
  print?: ((line: string) => void) | undefined;
}

/** One seed: set up, a storm of faults, calm until all is finished, then every check. */
export async function runSeed(
  postgres: Postgres,
  seed: number,
  { hasHost, print }: RunOptions,
): Promise<Run> {
  const world = new World(seed, print);
  const scenario = drawScenario(world, hasHost);
  world.trace('world', JSON.stringify(scenario));
  countScenario(world, scenario);
  const stage = await buildStage(world, scenario, postgres);
  const story = beginStory(makeOrders(stage));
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
