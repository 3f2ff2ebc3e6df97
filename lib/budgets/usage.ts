import { formatAmount } from '../core/amount.ts';
import { type Meter, refillOf, remainingOf } from '../policy/limits.ts';
import { accountId, type Scope } from '../policy/scopes.ts';
import type { LimitView } from '../wire/budgets.ts';
import type { Accounts } from './accounts.ts';

/** Every limit of these scopes, as it stands, in two statements at most. */
export async function readMeters(accounts: Accounts, scopes: readonly Scope[], now: Date): Promise<Meter[]> {
  const wanted = scopes.flatMap((scope) =>
    Object.keys(scope.limits).map((asset) => ({ accountId: accountId(scope.id, asset), scope, asset })),
  );
  await accounts.read(wanted, now);
  return wanted.flatMap((each) => accounts.meters(each, now));
}

export function limitView(meter: Meter, now: Date): LimitView {
  const { scope, asset, window, limit, spent, held } = meter;
  return {
    scope: scope.type,
    name: scope.name,
    asset,
    window,
    limit: formatAmount(limit),
    spent: formatAmount(spent),
    held: formatAmount(held),
    remaining: formatAmount(remainingOf(meter)),
    resetsAt: refillOf(meter, 0n, now)?.toISOString() ?? null,
  };
}

/** By each scope's id. */
export async function readUsage(
  accounts: Accounts,
  scopes: readonly Scope[],
  now: Date,
): Promise<Map<string, LimitView[]>> {
  const usage = new Map(scopes.map(({ id }): [string, LimitView[]] => [id, []]));
  for (const meter of await readMeters(accounts, scopes, now))
    usage.get(meter.scope.id)?.push(limitView(meter, now));
  return usage;
}
