import { formatAmount, toStroops } from '../core/amount.ts';
import { splitAsset } from '../core/asset.ts';
import type { Usage } from './evaluate.ts';
import type { Limits } from './schema.ts';

type Window = 'daily' | 'monthly';

const RESETS: Record<Window, string> = {
  daily: 'at midnight UTC',
  monthly: 'on the 1st, at midnight UTC',
};

const UNUSED: Usage = { spentToday: 0n, spentThisMonth: 0n, held: 0n };

/** The month comes first: midnight is no cure while it is exceeded too. */
function exceeded(limits: Limits, amount: bigint, usage: Usage): Window | null {
  const { dailySpendingLimit: daily, monthlySpendingLimit: monthly } = limits;
  if (monthly && usage.spentThisMonth + usage.held + amount > toStroops(monthly)) return 'monthly';
  return usage.spentToday + usage.held + amount > toStroops(daily) ? 'daily' : null;
}

/** Why the amount does not fit its budget, and what would make it. Null if it fits. It quotes no limit. */
export function explainOverBudget(
  limits: Limits,
  asset: string,
  amount: bigint,
  usage: Usage,
): string | null {
  const window = exceeded(limits, amount, usage);
  if (!window) return null;
  const whole = exceeded(limits, amount, UNUSED);
  if (whole) return `The amount is more than the whole ${whole} limit, so waiting will not help.`;

  const left = `The amount is more than is left of the ${window} limit`;
  const fitsUnreserved = !exceeded(limits, amount, { ...usage, held: 0n });
  const fitsAfterReset = !exceeded(limits, amount, { ...UNUSED, held: usage.held });
  if (fitsAfterReset && !fitsUnreserved) return `${left}, which resets ${RESETS[window]}.`;
  const reserved = `${formatAmount(usage.held)} ${splitAsset(asset).code} is reserved for intents that are waiting or under way`;
  return `${left}: ${reserved}. A reservation lasts until its intent is paid, cancelled or otherwise ended.`;
}
