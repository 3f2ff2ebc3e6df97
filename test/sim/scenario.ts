import { type KindName, kindOf, KINDS } from './kinds.ts';
import type { World } from './world.ts';

/** What one seed turns on. Each has a few features, so that it is cheap and its faults meet them often. */
export function drawScenario({ random, large }: World, hasHost: boolean) {
  const often = (share: number) => random.chance(large ? Math.min(3 * share, 0.9) : share);
  const drawn = (Object.keys(KINDS) as KindName[]).filter((name) => random.chance(kindOf(name).share));
  const special = drawn.filter((name) => kindOf(name).contracts && hasHost);
  const plain = drawn.filter((name) => !kindOf(name).contracts);
  const kinds: KindName[] =
    special.length + plain.length > 0 ? [...special, ...special, ...plain] : ['XLM payment'];
  const server = random.pick(
    special.length > 0 ? (['RPC', 'RPC', 'Horizon and RPC'] as const) : (['Horizon', 'RPC'] as const),
  );
  return {
    server,
    kinds,
    orders: large ? random.between(5, 10) : random.pick([1, 1, 1, 1, 2, 2, 2, 3]),
    agentIds: often(0.25) ? ['ada', 'bo'] : ['ada'],
    channels: often(0.35) ? random.pick([['channel-1'], ['channel-1', 'channel-2']]) : [],
    approvals: often(0.2) ? random.pick(['unsigned', 'signed'] as const) : undefined,
    tightLimits: often(0.2),
    upsets: large ? random.between(3, 7) : random.pick([0, 1, 1, 1, 2]),
  };
}

export type Scenario = ReturnType<typeof drawScenario>;

export function countScenario(world: World, { server, channels, approvals }: Scenario) {
  world.count('Runs', `on ${server}, ${channels.length > 0 ? 'with' : 'without'} channels`);
  if (world.large) world.count('Runs', 'large');
  if (approvals) world.count('Runs', `with ${approvals} approvals`);
}
