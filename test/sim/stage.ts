import { Operation, StrKey } from '@stellar/stellar-sdk/base';
import { STROOPS_PER_UNIT } from '../../lib/core/amount.ts';
import { createAgent } from '../../lib/agents/agents.ts';
import type { Caller } from '../../lib/pipeline/caller.ts';
import { addChannel } from '../../lib/operator/channels.ts';
import type { Services } from '../../lib/pipeline/services.ts';
import { hint } from '../../lib/pipeline/wake.ts';
import { policySchema } from '../../lib/policy/schema.ts';
import { connectLedger } from '../../lib/stellar/connect.ts';
import { SharedDatabase } from './database.ts';
import { type Deployment, deploy, type Surroundings } from './deployment.ts';
import { createKeys, signOutside } from './keys.ts';
import { Network, ORIGIN } from './network.ts';
import type { Postgres } from './postgres.ts';
import { bytesOf } from './random.ts';
import { addTo, type World } from './world.ts';

export const OWNER: Caller = { role: 'owner', subject: 'owner', keyId: null };
export const OPERATOR: Caller = { role: 'operator', subject: 'operator', keyId: null };

const PROVISIONING_MS = 1_000;

export interface Stage extends Surroundings {
  purser: Deployment;
  agentIds: string[];
  channels: string[];
  payees: string[];
  /** An account that no policy names. */
  stranger: string;
}

export function buildStage(world: World, postgres: Postgres): Stage {
  const { random, seed } = world;
  const keys = createKeys(seed);
  const server = random.pick(['Horizon', 'RPC'] as const);
  const agentIds = random.pick([['ada'], ['ada'], ['ada', 'bo']]);
  const channels = random.pick([[], [], ['channel-1'], ['channel-1', 'channel-2']]);
  const keyless = (name: string) => StrKey.encodeEd25519PublicKey(bytesOf(seed, name));
  const [payees, stranger] = [[keyless('payee-1'), keyless('payee-2')], keyless('stranger')];
  addTo(world.tally, 'Runs', `on ${server}, ${channels.length > 0 ? 'with' : 'without'} channels`);

  const accounts = [...[...agentIds, ...channels].map(keys.addressOf), ...payees, stranger];
  const network = new Network(
    world,
    new Map(accounts.map((address) => [address, 1_000n * STROOPS_PER_UNIT])),
  );
  const database = new SharedDatabase(world, postgres.query, () => network.newestLedger);
  const surroundings = { world, network, database, keys };
  const purser = deploy(surroundings, server);
  if (purser.config.approvers) addTo(world.tally, 'Runs', 'with signed approvals');
  return { ...surroundings, purser, agentIds, channels, payees, stranger };
}

/** Payments are of 1 to 30 XLM, so each of these limits decides some of them. */
export function randomPolicy({ world: { random }, payees }: Stage, tight: boolean) {
  const sometimes = <Value>(usual: Value, ...tighter: Value[]) =>
    tight && random.chance(0.3) ? random.pick(tighter) : usual;
  return policySchema.parse({
    limits: {
      XLM: {
        maxTxAmount: sometimes('30', '10', '20'),
        dailySpendingLimit: sometimes(random.pick(['45', '70', '500']), '25', '40'),
        monthlySpendingLimit: random.pick(['55', '1000', '1000']),
        approvalThreshold: sometimes('21', '5', '100'),
      },
    },
    allowedDestinations: sometimes(payees, payees.slice(1)),
    blockedDestinations: sometimes([], payees.slice(0, 1), payees.slice(1)),
    unknownDestination: random.pick(['deny', 'requires_approval']),
    approvals: { required: random.pick([1, 1, 2]), expiresAfterSeconds: 30 },
    dailyFeeLimit: random.pick(['5', '5', '5', '0.001']),
    haltAfterFailures: random.pick([2, 7, 7, 7, 7]),
  });
}

/** An account's sequence number on the true ledger. */
export async function sequenceOf({ world, network }: Stage, address: string) {
  const transport = (url: string | URL | Request) => network.truth.fetch(new Request(url));
  const read = () => connectLedger({ horizonUrl: ORIGIN, transport }).accounts([address], []);
  return (await world.scheduler.perform(read)).accounts.get(address)?.sequence ?? 0n;
}

/** Makes the agents and the channels as a deployment would, before any fault. */
export async function provision(stage: Stage) {
  const { world, network, keys, purser, agentIds, channels } = stage;
  async function must(job: (services: Services) => Promise<unknown>) {
    if (!('value' in (await purser.api(job)))) throw new Error('The deployment could not be set up.');
  }

  for (const id of agentIds) {
    const agent = { id, name: id, ownerId: OWNER.subject, policy: randomPolicy(stage, false) };
    await must((services) =>
      createAgent(services, OWNER, { ...agent, capabilities: ['payment'], signer: 'managed' }),
    );
  }
  if (channels.length > 0) await must((services) => hint(services, { v: 1, kind: 'channels' }));
  for (const name of channels) {
    const signer = { ed25519PublicKey: keys.addressOf('channels'), weight: 1 };
    const handOver = Operation.setOptions({ masterWeight: 0, signer });
    const sequence = await sequenceOf(stage, keys.addressOf(name));
    await network.submit((await signOutside(keys.keyOf(name), sequence, handOver)).xdr);
  }
  network.close();
  await world.scheduler.sleep(PROVISIONING_MS);
  for (const name of channels) await must((services) => addChannel(services, OPERATOR, keys.addressOf(name)));
}
