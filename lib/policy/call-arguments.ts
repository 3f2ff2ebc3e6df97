import { splitAddress } from '../core/address.ts';
import { type AuthorisedCall, type Call, everyCall } from '../kinds/calls.ts';
import { addressesIn } from '../kinds/contract-value.ts';
import { canonicalJson } from '../core/hash.ts';
import type { Invoke } from '../kinds/plan.ts';
import { destinationStanding } from './payees.ts';
import type { Policy } from './schema.ts';

// A contract that holds the agent's funds needs no transfer from the agent to send them on: `withdraw(to)` will do.

export interface CallFacts {
  agentAddress: string;
  /** The address of an asset's contract, which depends on the network. */
  tokenOf: (asset: string) => string;
}

const textOf = (call: Call): string => canonicalJson([call.contractId, call.function, call.args]);

/** Taking an allowance back must work after its spender has been struck off. */
const revokes = ({ moves }: AuthorisedCall): boolean =>
  moves?.kind === 'approve' && Number(moves.amount) === 0;

/** Of the call and of all that it authorises. */
export function argumentAddresses(invoke: Invoke): string[] {
  const root = textOf(invoke);
  const calls: Call[] = everyCall(invoke.authorises).filter((call) => !revokes(call));
  if (!invoke.authorises.some((call) => textOf(call) === root)) calls.push(invoke);
  return [...new Set(calls.flatMap(({ args }) => args.flatMap(addressesIn)))];
}

/** That of the worst address. Without `facts`, the agent and the assets' contracts are unknown too. */
export function argumentsStanding(
  policy: Policy,
  invoke: Invoke,
  facts: CallFacts | undefined,
): 'blocked' | 'unknown' | 'known' {
  const others: string[] = [];
  for (const destination of argumentAddresses(invoke)) {
    const standing = destinationStanding(policy, { to: destination });
    if (standing === 'blocked') return 'blocked';
    if (standing !== 'allowed') others.push(destination);
  }
  const isKnown = (address: string): boolean =>
    splitAddress(address).account === facts?.agentAddress ||
    policy.allowedContracts.some(
      ({ contractId, functions }) => contractId === address && functions.length > 0,
    ) ||
    policy.allowedAssets.some((asset) => facts?.tokenOf(asset) === address);
  return others.every(isKnown) ? 'known' : 'unknown';
}
