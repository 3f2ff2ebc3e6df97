import { type KindName, kindOf, KINDS } from './kinds.ts';
import type { World } from './world.ts';

const SCOPES = ['agent', 'payee', 'budget', 'parent budget', 'task', 'parent task'] as const;
/** Each with the requests that it answers falsely. */
export const LIES = {
  'says that a transaction never landed': /^(\/transactions\/|getTransaction$)/,
  'hides a transaction from its history': /^(?!\/accounts\/\w+$|getLedgerEntries$|simulateTransaction$)/,
  'reports an old sequence number': /^/,
};
export const WINDOWS = ['hourly', 'daily', 'weekly', 'monthly', 'total'].map(
  (window) => `${window}SpendingLimit`,
);

const CROWD = Array.from({ length: 10 }, (_, index) => `channel-${index + 1}`);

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
  const limits = Array.from({ length: often(0.15) ? random.pick([1, 1, 2]) : 0 }, () => ({
    scope: random.pick(SCOPES),
    window: random.pick(WINDOWS),
    amount: random.pick(['25', '32', '40']),
  }));
  const lie = often(0.05) ? random.pick(Object.keys(LIES) as (keyof typeof LIES)[]) : undefined;
  const shared = limits.some(({ scope }) => scope.endsWith('budget'));
  const restores = often(0.05);
  const crowded = !large && special.length === 0 && random.chance(0.003);
  const batch = !crowded && special.length === 0 && often(0.06);
  return {
    /** Most orders are the rows of one batch. */
    batch,
    /** So many envelopes are live at once that the follower reads whole ledgers. */
    crowded,
    /** Until then no fault strikes. */
    calmMs: crowded ? random.pick([0, 2_000, 25_000]) : 0,
    limits,
    /** Half of the orders come when the first payments are about to leave the rolling hour. */
    anHourApart: limits.some(({ window }) => window.startsWith('hourly')) && random.chance(0.4),
    server,
    restores,
    /** A transaction made each agent's account. Without one, its history starts with a gap. */
    wholeHistory: restores && random.chance(0.85),
    lie,
    secondServer: often(lie ? 0.4 : 0.03)
      ? random.pick(special.length > 0 ? (['RPC'] as const) : (['Horizon', 'RPC'] as const))
      : undefined,
    kinds,
    orders: crowded
      ? CROWD.length
      : large
        ? random.between(5, 10)
        : random.pick(batch ? [2, 3, 3, 4, 5] : limits.length > 0 ? [2, 3, 3] : [1, 1, 1, 1, 1, 2, 2, 3]),
    agentIds: often(shared ? 0.8 : 0.15) ? ['ada', 'bo'] : ['ada'],
    channels: crowded ? CROWD : often(0.35) ? random.pick([['channel-1'], ['channel-1', 'channel-2']]) : [],
    approvals: often(0.2) ? random.pick(['unsigned', 'signed'] as const) : undefined,
    tightLimits: often(0.1),
    upsets: large ? random.between(3, 7) : random.pick([0, 1, 1, 1, 2]),
  };
}

export type Scenario = ReturnType<typeof drawScenario>;

export const assetsOf = ({ kinds }: Scenario) => [
  ...new Set(['XLM', ...kinds.map((name) => kindOf(name).delivers ?? kindOf(name).asset)]),
];

export function countScenario(
  world: World,
  { server, channels, approvals, anHourApart, lie, secondServer, crowded, batch }: Scenario,
) {
  if (lie) world.count('Runs', `with a server that lies, ${secondServer ? 'and a second' : 'alone'}`);
  if (anHourApart) world.count('Runs', 'in two parts, an hour apart');
  world.count('Runs', `on ${server}, ${channels.length > 0 ? 'with' : 'without'} channels`);
  if (batch) world.count('Runs', 'with a batch');
  if (crowded) world.count('Runs', 'crowded');
  if (world.large) world.count('Runs', 'large');
  if (approvals) world.count('Runs', `with ${approvals} approvals`);
}
