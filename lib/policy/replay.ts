import { isSystemIntent, planOf } from '../kinds/kinds.ts';
import { type IntentStatus, isFinal } from '../core/status.ts';
import type { AgentIntent } from '../kinds/schema.ts';
import { outrightDenial, overLimit } from './denial.ts';
import { evaluate, type Facts, feesKeptBack, type Ruling, type Usage } from './evaluate.ts';
import { metersOf, shortfallOf } from './limits.ts';
import type { Policy } from './schema.ts';
import { accountId, type Draw, drawsOf, type Scope, type TaskScope } from './scopes.ts';
import { HOUR_MS, noTotals, type Posting, type Totals, totalsAt, withPosting } from './windows.ts';

export interface PastIntent {
  intent: AgentIntent;
  status: IntentStatus;
  decision: Ruling;
  untrustedValues: readonly unknown[] | null;
  fee: bigint | null;
  /** What a path payment took, where that was less than its most. */
  cost?: bigint | null;
  createdAt: Date;
  updatedAt: Date;
  /** The task that sent it, and those above. */
  tasks?: TaskScope[];
}

export type AccountPosting = Posting & { accountId: string };

/** As they are today. */
interface AgentFacts extends Pick<Facts, 'capabilities' | 'call'> {
  budgetsOf?: (policy: Policy) => Scope[];
  /** What else was spent of those shared budgets. */
  others?: readonly AccountPosting[];
}

type Step<Past> = { time: number } & (
  { kind: 'admit' | 'settle'; past: Past } | { kind: 'other'; posting: AccountPosting }
);

/** Admissions keep their order whatever the clock said, and each final intent settles when it really did. */
function timeline<Past extends PastIntent>(
  history: readonly Past[],
  { others = [] }: AgentFacts,
): Step<Past>[] {
  const steps: Step<Past>[] = others.map((posting) => ({
    kind: 'other',
    time: posting.at.getTime(),
    posting,
  }));
  let time = 0;
  for (const past of history) {
    time = Math.max(time, past.createdAt.getTime());
    steps.push({ kind: 'admit', time, past });
    if (isFinal(past.status))
      steps.push({ kind: 'settle', time: Math.max(time, past.updatedAt.getTime()), past });
  }
  return steps.toSorted((a, b) => a.time - b.time);
}

/** Budget accounts in memory, for a clock that only advances. */
class Accounts {
  readonly #totals = new Map<string, Totals>();
  readonly #postings: AccountPosting[] = [];
  #aged = 0;
  #now = new Date(0);

  advance(now: Date): void {
    this.#now = now;
    for (let old; (old = this.#postings[this.#aged]) && +old.at <= +now - HOUR_MS; this.#aged++)
      this.of(old.accountId).postedHour -= old.spent;
  }

  of(id: string): Totals {
    const totals = totalsAt(this.#totals.get(id) ?? noTotals(this.#now), this.#now);
    this.#totals.set(id, totals);
    return totals;
  }

  post(id: string, spent: bigint): void {
    const posting = { accountId: id, at: this.#now, spent };
    this.#totals.set(id, withPosting(this.of(id), posting));
    if (spent > 0n) this.#postings.push(posting);
  }
}

const SELF = 'agent';
const FEES = 'fees';

/**
 * What `policy` admits is held until it settled, and is then spent unless it really ended unpaid. What was
 * denied is taken to pay.
 */
function rulingsUnder<Past extends PastIntent>(
  policy: Policy,
  agent: AgentFacts,
  history: readonly Past[],
): Map<Past, Ruling> {
  const rulings = new Map<Past, Ruling>();
  const admitted = new Map<Past, Draw[]>();
  const accounts = new Accounts();
  const budgets = agent.budgetsOf?.(policy) ?? [];
  function usageOf(asset: string): Usage {
    const { posted, postedMonth, reserved } = accounts.of(accountId(SELF, asset));
    return { spentToday: posted, spentThisMonth: postedMonth, held: reserved };
  }

  function admit(past: Past, now: Date): void {
    const { intent, decision, tasks = [] } = past;
    if (isSystemIntent(intent)) return;
    const plan = planOf(intent);
    const bounds = { agentId: SELF, policy, budgets, tasks };
    const byPolicy = evaluate(policy, intent, {
      ...agent,
      killSwitch: decision.rule === 'kill_switch',
      agentActive: decision.rule !== 'agent_status',
      usage: Object.fromEntries([...plan.draws.keys()].map((asset) => [asset, usageOf(asset)])),
      feesSpentToday: accounts.of(FEES).posted + feesKeptBack(policy, tasks.length > 0),
      untrustedSource: past.untrustedValues !== null,
    });
    const draws = drawsOf(bounds, plan.legs);
    const short = shortfallOf(draws, (draw) => metersOf(draw, accounts.of(draw.accountId)), now);
    const denied = outrightDenial(byPolicy, bounds, plan, agent.call) ?? (short && overLimit(short));
    // When it could be sent again is of no use for the past.
    const { retryAt: _, ...ruling } = denied?.ruling ?? byPolicy;
    rulings.set(past, ruling);
    if (ruling.result === 'deny') return;
    admitted.set(past, draws);
    for (const draw of draws) accounts.of(draw.accountId).reserved += draw.amount;
  }

  function settle(past: Past): void {
    if (admitted.has(past)) accounts.post(FEES, past.fee ?? 0n);
    for (const draw of admitted.get(past) ?? []) {
      accounts.of(draw.accountId).reserved -= draw.amount;
      const cost = draw.asset === planOf(past.intent).legs[0]?.asset ? past.cost : null;
      if (past.status === 'confirmed' || past.status === 'denied')
        accounts.post(draw.accountId, cost ?? draw.amount);
    }
  }

  for (const step of timeline(history, agent)) {
    const now = new Date(step.time);
    accounts.advance(now);
    if (step.kind === 'other') accounts.post(step.posting.accountId, step.posting.spent);
    else if (step.kind === 'admit') admit(step.past, now);
    else settle(step.past);
  }
  return rulings;
}

export interface Change<Past> {
  past: Past;
  inForce: Ruling;
  would: Ruling;
}

/**
 * The intents of `history`, oldest first, that `draft` would decide otherwise than the policy in force.
 * What was really decided is no baseline: it may be the work of an older policy.
 */
export function replay<Past extends PastIntent>(
  policies: { inForce: Policy; draft: Policy },
  agent: AgentFacts,
  history: readonly Past[],
): Change<Past>[] {
  const baseline = rulingsUnder(policies.inForce, agent, history);
  return [...rulingsUnder(policies.draft, agent, history)].flatMap(([past, would]) => {
    const inForce = baseline.get(past);
    return inForce && inForce.result !== would.result ? { past, inForce, would } : [];
  });
}
