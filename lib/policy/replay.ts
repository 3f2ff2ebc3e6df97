import { isSystemIntent, planOf } from '../kinds/kinds.ts';
import { type IntentStatus, isFinal } from '../core/status.ts';
import type { AgentIntent } from '../kinds/schema.ts';
import { evaluate, type Facts, type Usage, type Ruling } from './evaluate.ts';
import type { Policy } from './schema.ts';

export interface PastIntent {
  intent: AgentIntent;
  status: IntentStatus;
  decision: Ruling;
  untrustedValues: readonly unknown[] | null;
  fee: bigint | null;
  createdAt: Date;
  updatedAt: Date;
}

interface Step<Past> {
  kind: 'admit' | 'settle';
  time: number;
  past: Past;
}

/** Admissions keep their order whatever the clock said, and each final intent settles when it really did. */
function timeline<Past extends PastIntent>(history: readonly Past[]): Step<Past>[] {
  const steps: Step<Past>[] = [];
  let time = 0;
  for (const past of history) {
    time = Math.max(time, past.createdAt.getTime());
    steps.push({ kind: 'admit', time, past });
    if (isFinal(past.status))
      steps.push({ kind: 'settle', time: Math.max(time, past.updatedAt.getTime()), past });
  }
  return steps.toSorted((a, b) => a.time - b.time);
}

/** As they are today. */
type AgentFacts = Pick<Facts, 'capabilities' | 'call'>;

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
  const admitted = new Set<Past>();
  const totals = new Map<string, bigint>();
  const total = (key: string): bigint => totals.get(key) ?? 0n;
  const add = (key: string, amount: bigint): unknown => totals.set(key, total(key) + amount);

  for (const { kind, time, past } of timeline(history)) {
    const { intent, decision, status } = past;
    if (isSystemIntent(intent)) continue;
    const date = new Date(time).toISOString();
    const [day, month] = [date.slice(0, 10), date.slice(0, 7)];
    const fees = `${day} fees`;
    const draws = [...planOf(intent).draws];
    const addDraws = (heading: string, sign: bigint): void => {
      for (const [asset, stroops] of draws) add(`${heading} ${asset}`, sign * stroops);
    };
    const usageOf = (asset: string): Usage => ({
      spentToday: total(`${day} ${asset}`),
      spentThisMonth: total(`${month} ${asset}`),
      held: total(`held ${asset}`),
    });

    if (kind === 'admit') {
      const ruling = evaluate(policy, intent, {
        ...agent,
        killSwitch: decision.rule === 'kill_switch',
        agentActive: decision.rule !== 'agent_status',
        usage: Object.fromEntries(draws.map(([asset]) => [asset, usageOf(asset)])),
        feesSpentToday: total(fees),
        untrustedSource: past.untrustedValues !== null,
      });
      rulings.set(past, ruling);
      if (ruling.result === 'deny') continue;
      admitted.add(past);
      addDraws('held', 1n);
    } else if (admitted.has(past)) {
      addDraws('held', -1n);
      add(fees, past.fee ?? 0n);
      if (status === 'confirmed' || status === 'denied')
        for (const period of [day, month]) addDraws(period, 1n);
    }
  }
  return rulings;
}

/**
 * The intents of `history`, oldest first, that `draft` would decide otherwise than the policy in force.
 * What was really decided is no baseline: it may be the work of an older policy.
 */
export function replay<Past extends PastIntent>(
  policies: { inForce: Policy; draft: Policy },
  agent: AgentFacts,
  history: readonly Past[],
): { past: Past; inForce: Ruling; would: Ruling }[] {
  const baseline = rulingsUnder(policies.inForce, agent, history);
  return [...rulingsUnder(policies.draft, agent, history)].flatMap(([past, would]) => {
    const inForce = baseline.get(past);
    return inForce && inForce.result !== would.result ? { past, inForce, would } : [];
  });
}
