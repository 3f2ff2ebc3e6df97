import { splitAddress } from '../core/address.ts';
import { toStroops } from '../core/amount.ts';
import { customerIn, type Memo } from '../core/memo.ts';
import type { Leg, Plan } from '../kinds/plan.ts';
import { argumentsStanding, type CallFacts } from './call-arguments.ts';
import type { Rule, SCOPES } from './decision.ts';
import { destinationStanding, isRevocation, payeesOf } from './payees.ts';
import type { Payee, Policy, ScopeLimits } from './schema.ts';
import { fieldOf, WINDOWS } from './windows.ts';

/** Something whose spending is counted. It is counted with no limits too, so that a new limit sees what went before. */
export interface Scope {
  id: string;
  type: (typeof SCOPES)[number];
  name?: string | undefined;
  limits: ScopeLimits;
}

export type TaskPayee = Pick<Payee, 'address' | 'name' | 'memo'>;

export interface TaskScope extends Scope {
  /** Null for all that the policy allows. */
  payees: TaskPayee[] | null;
}

/** All that binds one caller of an agent. */
export interface Bounds {
  agentId: string;
  policy: Policy;
  /** Those that the policy names, and those above them. */
  budgets: Scope[];
  /** The caller's task, and those above it. */
  tasks: TaskScope[];
}

/** Stroops of one asset, against one scope. */
export interface Draw {
  accountId: string;
  scope: Scope;
  asset: string;
  amount: bigint;
}

export const accountId = (scope: string, asset: string): string => `${scope}/${asset}`;

/** The payees behind one account. Its `M…` addresses and its memos tell them apart only where the policy lists them. */
export interface Sharers {
  payees: Payee[];
  /** By muxed id or memo. The limits under `WHOLE` bind every payment to the account. */
  byPin: Map<string, Pick<Scope, 'name' | 'limits'>>;
  limitedPins: string[];
}

export const WHOLE = '';

const pinOf = (id: string | null, memo: Memo | undefined): string => id ?? (memo ? customerIn(memo) : WHOLE);

function tighter(a: ScopeLimits, b: ScopeLimits): ScopeLimits {
  const merged = { ...a };
  for (const [asset, limits] of Object.entries(b)) {
    const both = { ...a[asset] };
    for (const field of WINDOWS.map(fieldOf)) {
      const [was, is] = [both[field], limits[field]];
      if (is !== undefined && (was === undefined || toStroops(is) < toStroops(was))) both[field] = is;
    }
    merged[asset] = both;
  }
  return merged;
}

const indexes = new WeakMap<Policy, Map<string, Sharers>>();

/** By the account that holds their balance. */
export function sharersOf(policy: Policy): Map<string, Sharers> {
  const known = indexes.get(policy);
  if (known) return known;
  const index = new Map<string, Sharers>();
  for (const payee of payeesOf(policy)) {
    const { account, id } = splitAddress(payee.address);
    const sharers: Sharers = index.get(account) ?? { payees: [], byPin: new Map(), limitedPins: [] };
    index.set(account, sharers);
    sharers.payees.push(payee);
    const pin = pinOf(id, payee.memo);
    const before = sharers.byPin.get(pin) ?? { limits: {} };
    const limited = Object.keys(payee.limits ?? {}).length > 0;
    if (limited && before.name === undefined) sharers.limitedPins.push(pin);
    const name = before.name ?? (limited ? (payee.name ?? payee.address) : undefined);
    sharers.byPin.set(pin, { name, limits: tighter(before.limits, payee.limits ?? {}) });
  }
  indexes.set(policy, index);
  return index;
}

const payeeScope = ({ agentId, policy }: Bounds, account: string, pin: string): Scope => ({
  id: `${agentId}@${account}${pin === WHOLE ? '' : `#${pin}`}`,
  type: 'payee',
  limits: {},
  ...sharersOf(policy).get(account)?.byPin.get(pin),
});

type Outflow = Pick<Leg, 'to' | 'memo' | 'asset' | 'maxOut' | 'delivers'>;

/** A payment that the policy does not pin on one of an account's payees may be for any of them. */
function payeeScopes(bounds: Bounds, { to, memo }: Outflow): Scope[] {
  const { account, id } = splitAddress(to);
  const sharers = sharersOf(bounds.policy).get(account);
  const pin = pinOf(id, memo);
  const listed = pin !== WHOLE && sharers?.byPin.has(pin) ? [pin] : [];
  const certain = listed.length > 0 && (id === null || memo === undefined);
  const pins = new Set([WHOLE, ...listed, ...(certain ? [] : (sharers?.limitedPins ?? []))]);
  return [...pins].map((each) => payeeScope(bounds, account, each));
}

/** Those that every payment draws on. */
export const commonScopes = ({ agentId, policy, budgets, tasks }: Bounds): Scope[] => [
  { id: agentId, type: 'agent', limits: policy.limits },
  ...budgets,
  ...tasks,
];

/** The payees with limits, less those that a task may not pay. */
export function limitedPayees(bounds: Bounds): Scope[] {
  const scopesOf = (payees: TaskPayee[]): Set<string> =>
    new Set(
      payees.flatMap(({ address: to, memo }) =>
        payeeScopes(bounds, { to, memo, asset: '', maxOut: 0n }).map(({ id }) => id),
      ),
    );
  const narrowed = bounds.tasks.flatMap(({ payees }) => (payees ? scopesOf(payees) : []));
  return [...sharersOf(bounds.policy)]
    .flatMap(([account, { limitedPins }]) => limitedPins.map((pin) => payeeScope(bounds, account, pin)))
    .filter(({ id }) => narrowed.every((ids) => ids.has(id)));
}

/** One for each budget account that these legs count against. */
export function drawsOf(bounds: Bounds, legs: readonly Outflow[]): Draw[] {
  const common = commonScopes(bounds);
  const draws = new Map<string, Draw>();
  const add = (scopes: Scope[], asset: string, stroops: bigint): void => {
    for (const scope of scopes) {
      const id = accountId(scope.id, asset);
      draws.set(id, { accountId: id, scope, asset, amount: (draws.get(id)?.amount ?? 0n) + stroops });
    }
  };
  for (const leg of legs) {
    const payees = payeeScopes(bounds, leg);
    add([...common, ...payees], leg.asset, leg.maxOut);
    // A payee's limit binds what it gets, whatever that was bought with.
    if (leg.delivers) add(payees, leg.delivers.asset, leg.delivers.stroops);
  }
  return [...draws.values()];
}

/** The policy as it would be if it allowed only these payees. */
export const narrowedTo = (policy: Policy, payees: TaskPayee[]): Policy => ({
  ...policy,
  allowedDestinations: payees,
  blockedDestinations: [],
});

function refusalBy(task: TaskScope, policy: Policy, plan: Plan, call: CallFacts | undefined): Rule | null {
  // What the account can receive would stay changed after the task had ended.
  if (plan.operations.some(({ type }) => type === 'trust')) return 'type';
  if (plan.assets.some((asset) => !task.limits[asset])) return 'asset';
  if (!task.payees) return null;
  const narrowed = narrowedTo(policy, task.payees);
  const isAllowed = (leg: Leg): boolean =>
    isRevocation(leg) || destinationStanding(narrowed, leg) === 'allowed';
  const strays = plan.call !== null && argumentsStanding(narrowed, plan.call, call) !== 'known';
  return plan.legs.every(isAllowed) && !strays ? null : 'destination';
}

/** The first task that may not carry the plan out, whatever is left of its limits. */
export function taskRefusal(
  { policy, tasks }: Bounds,
  plan: Plan,
  call?: CallFacts,
): { task: TaskScope; rule: Rule } | null {
  for (const task of tasks) {
    const rule = refusalBy(task, policy, plan, call);
    if (rule) return { task, rule };
  }
  return null;
}
