import { createAgent, replacePolicy } from '../../lib/agents/agents.ts';
import { addChannel } from '../../lib/operator/channels.ts';
import type { Caller } from '../../lib/pipeline/caller.ts';
import type { Services } from '../../lib/pipeline/services.ts';
import { tellWitness } from '../../lib/pipeline/tell-witness.ts';
import { hint } from '../../lib/pipeline/wake.ts';
import { SharedDatabase } from './database.ts';
import { type Deployment, deploy, type Surroundings } from './deployment.ts';
import { genesisOf } from './genesis.ts';
import { addressOf } from './keys.ts';
import { Memory } from './memory.ts';
import { Network } from './network.ts';
import { policyFor, sometimesTight, typesOf, usually } from './policies.ts';
import type { Postgres } from './postgres.ts';
import { assetsOf, drawScenario, type Scenario } from './scenario.ts';
import { World } from './world.ts';

export const OWNER: Caller = { role: 'owner', subject: 'owner', keyId: null };
export const DRILL = 'A drill.';
export const OPERATOR: Caller = { role: 'operator', subject: 'operator', keyId: null };

const PROVISIONING_MS = 1_000;
/** Before any seed starts. */
const PROVISIONED_AT = Date.UTC(2030, 0, 15);

export interface Stage extends Surroundings {
  purser: Deployment;
}

async function assemble(
  world: World,
  scenario: Scenario,
  postgres: Postgres,
  memory: Memory,
): Promise<Stage> {
  const network = await Network.start(world, await genesisOf(scenario));
  const database = new SharedDatabase(world, postgres, () => network.newestLedger);
  const surroundings = { world, scenario, network, database, memory };
  return { ...surroundings, purser: deploy(surroundings) };
}

/** For a call before any fault. */
export async function must<Value>({ purser }: Stage, job: (services: Services) => Promise<Value>) {
  const outcome = await purser.api(job);
  if ('value' in outcome) return outcome.value;
  throw new Error(
    `The deployment could not be set up: ${'refusal' in outcome ? outcome.refusal.message : 'see the trace'}`,
  );
}

/** Makes the agents and the channels as a deployment would. */
async function provision(stage: Stage) {
  const { world, scenario, purser, database } = stage;
  for (const id of scenario.agentIds) {
    const agent = {
      id,
      name: id,
      ownerId: OWNER.subject,
      policy: policyFor(scenario, usually),
      capabilities: typesOf(scenario),
    };
    await must(stage, (services) => createAgent(services, OWNER, { ...agent, signer: 'managed' }));
  }
  if (scenario.channels.length > 0)
    await must(stage, (services) => hint(services, { v: 1, kind: 'channels' }));
  await world.scheduler.sleep(PROVISIONING_MS);
  for (const name of scenario.channels)
    await must(stage, (services) => addChannel(services, OPERATOR, addressOf(name)));
  await must(stage, tellWitness);
  purser.stop();
  await database.drain();
}

/** The signer's memory after provisioning, by the name of the database's copy. */
const provisioned = new Map<string, Memory>();

/** Provisioning would cost as much as the rest of a run, so it is done once for each set of agents, channels and policy. */
export async function buildStage(world: World, scenario: Scenario, postgres: Postgres) {
  const { agentIds, channels, kinds, approvals } = scenario;
  const name = String([agentIds, channels, assetsOf(scenario), typesOf(scenario), approvals !== undefined]);
  let memory = provisioned.get(name);
  if (!memory) {
    await postgres.reset('empty');
    const calm = new World(0);
    calm.scheduler.now = PROVISIONED_AT;
    memory = new Memory();
    const stage = await assemble(
      calm,
      {
        ...drawScenario(calm, false),
        agentIds,
        channels,
        kinds,
        limits: [],
        approvals: approvals && ('unsigned' as const),
      },
      postgres,
      memory,
    );
    await calm.scheduler.run(() => provision(stage));
    if (calm.violations.length > 0) throw new Error(JSON.stringify(calm.violations));
    await postgres.save(name);
    provisioned.set(name, memory);
  }
  await postgres.reset(name);
  return assemble(world, scenario, postgres, await memory.copy());
}

export async function setPolicies(stage: Stage) {
  const { tightLimits, limits } = stage.scenario;
  if (!tightLimits && limits.length === 0) return;
  for (const id of stage.scenario.agentIds) {
    const policy = policyFor(stage.scenario, tightLimits ? sometimesTight(stage.world.random) : usually);
    stage.world.trace('owner', `${id} has the policy ${JSON.stringify(policy)}`);
    await must(stage, (services) => replacePolicy(services, id, OWNER, policy));
  }
}
