import { Refusal } from '../core/refusal.ts';
import { destinationStanding, findPayee } from '../policy/payees.ts';
import { type Bounds, narrowedTo, type TaskPayee } from '../policy/scopes.ts';
import type { NewTask } from '../wire/budgets.ts';

const refuse = (detail: string): Refusal => new Refusal(400, 'invalid_request', detail);

/**
 * A new task's payees, with each name resolved for good. All that binds its maker binds each of its payments
 * anyway, so this only refuses early what could never be paid.
 */
export function narrow({ policy, tasks }: Bounds, { limits, payees }: NewTask): TaskPayee[] | null {
  for (const asset of Object.keys(limits)) {
    if (!policy.allowedAssets.includes(asset) || tasks.some((task) => !task.limits[asset]))
      throw refuse(`limits.${asset}: a task can only narrow, and its maker may not pay in this asset.`);
  }
  const above = tasks.flatMap((task) => (task.payees ? narrowedTo(policy, task.payees) : []));
  const resolve = (given: string, index: number): TaskPayee => {
    const found = findPayee(policy, { destination: given });
    if (found) {
      const { destination: to, payee, memo } = found;
      const standing = destinationStanding(policy, { to, payee, memo });
      const payable =
        standing === 'allowed' || (standing === 'unknown' && policy.unknownDestination !== 'deny');
      if (payable && above.every((each) => destinationStanding(each, { to, memo }) === 'allowed'))
        return { address: to, name: payee, memo };
    }
    throw refuse(`payees.${index}: a task can only narrow, and its maker may not pay this payee.`);
  };
  return payees?.map(resolve) ?? null;
}
