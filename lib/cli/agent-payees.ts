import type { Agent, PurserClient } from '../client/index.ts';
import { payeesOf } from '../policy/payees.ts';
import type { Policy } from '../policy/schema.ts';

/** Where a top-up goes. */
export const holderOf = (agent: Agent | undefined): string[] => {
  const address = agent?.contractAddress ?? agent?.stellarAddress;
  return address ? [address] : [];
};

/** The same policy, if it lists them all already. */
export function withPayees(policy: Policy, addresses: readonly string[]): Policy {
  const listed = new Set(payeesOf(policy).map(({ address }) => address));
  const added = addresses.filter((address) => !listed.has(address));
  return added.length === 0
    ? policy
    : { ...policy, allowedDestinations: [...policy.allowedDestinations, ...added] };
}

/** Adds to the policy that waits, if one does, since a new change takes its place. Gives when that takes effect. */
export async function allowPayees(
  client: PurserClient,
  payerId: string,
  addresses: readonly string[],
): Promise<string | undefined> {
  const waiting = (await client.policies.pending(payerId)).find((change) => change.policy);
  const { policy: inForce, version } = await client.policies.get(payerId);
  const policy = waiting?.policy ?? inForce;
  const next = withPayees(policy, addresses);
  if (next === policy) return waiting?.effectiveAt;
  return (await client.policies.replace(payerId, next, { ifVersion: version })).pending?.effectiveAt;
}
