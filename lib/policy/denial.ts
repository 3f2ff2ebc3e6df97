import { formatAmount } from '../core/amount.ts';
import { splitAsset } from '../core/asset.ts';
import type { Plan } from '../kinds/plan.ts';
import type { CallFacts } from './call-arguments.ts';
import { isWindowRule } from './decision.ts';
import type { Ruling } from './evaluate.ts';
import { remainingOf, type Shortfall } from './limits.ts';
import { type Bounds, type Scope, taskRefusal } from './scopes.ts';
import { ADJECTIVES, ruleOf, type Window } from './windows.ts';

/** A ruling, with its words where its rule's own are not enough. */
export interface Explained {
  ruling: Ruling;
  message?: string;
}

const REFILLS: Record<Window, string> = {
  hour: 'counts the last 60 minutes',
  day: 'resets at midnight UTC',
  week: 'resets on Monday, at midnight UTC',
  month: 'resets on the 1st, at midnight UTC',
  total: 'never resets',
};

/** Only a budget is named, as only its name is no free text. */
const whose = ({ type, name }: Scope): string =>
  ({ agent: '', payee: ' for this payee', budget: ` of the shared budget ${name}`, task: ' of the task' })[
    type
  ];

function explain({ scope, asset, window, limit, spent, held, amount }: Shortfall): string {
  const which = `${ADJECTIVES[window]} limit${whose(scope)}`;
  if (amount > limit) return `The amount is more than the whole ${which}, so waiting will not help.`;
  const left = `The amount is more than is left of the ${which}`;
  if (spent + amount > limit && (window === 'total' || held + amount <= limit))
    return `${left}, which ${REFILLS[window]}.`;
  const reserved = `${formatAmount(held)} ${splitAsset(asset).code} is reserved for intents that are waiting or under way`;
  return `${left}: ${reserved}. A reservation lasts until its intent is paid, cancelled or otherwise ended.`;
}

export function overLimit(shortfall: Shortfall): Explained {
  const { scope, asset, window, retryAt } = shortfall;
  return {
    ruling: {
      result: 'deny',
      rule: ruleOf(window),
      scope: scope.type,
      ...(scope.name !== undefined && { scopeName: scope.name }),
      asset,
      remaining: formatAmount(remainingOf(shortfall)),
      ...(retryAt && { retryAt: retryAt.toISOString() }),
    },
    message: explain(shortfall),
  };
}

/** The denial that no budget can change, if there is one: the policy's, or else a task's. */
export function outrightDenial(
  ruling: Ruling,
  bounds: Bounds,
  plan: Plan,
  call?: CallFacts,
): Explained | null {
  if (ruling.result === 'deny') return isWindowRule(ruling.rule) ? null : { ruling };
  const refusal = taskRefusal(bounds, plan, call);
  return (
    refusal && {
      ruling: { result: 'deny', rule: refusal.rule, scope: 'task', scopeName: refusal.task.name },
      message:
        refusal.rule === 'type'
          ? 'A task may not change a trustline.'
          : `The task does not name this ${refusal.rule}.`,
    }
  );
}
