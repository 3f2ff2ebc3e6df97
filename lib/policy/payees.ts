import { isAddress, splitAddress } from '../core/address.ts';
import { customerIn, sameMemo } from '../core/memo.ts';
import type { IntentRequest, Resolved } from '../kinds/schema.ts';
import type { Leg } from '../kinds/plan.ts';
import type { Destination } from '../kinds/kind.ts';
import { kindOfRequest } from '../kinds/kinds.ts';
import { foldName } from '../core/text.ts';
import type { Payee, Policy } from './schema.ts';

interface PayeeIndex {
  byAddress: Map<string, Payee[]>;
  byName: Map<string, Payee>;
  blocked: Set<string>;
  /** `G…/id` for each blocked `M…`: an exchange credits the same customer for that account and memo id. */
  blockedMemoIds: Set<string>;
}

// A policy never changes once parsed, so its index is built once and a decision is flat in the payees.
const indexes = new WeakMap<Policy, PayeeIndex>();

export const payeesOf = (policy: Policy): Payee[] =>
  policy.allowedDestinations.map((entry) => (typeof entry === 'string' ? { address: entry } : entry));

function indexOf(policy: Policy): PayeeIndex {
  const known = indexes.get(policy);
  if (known) return known;
  const index: PayeeIndex = {
    byAddress: new Map(),
    byName: new Map(),
    blocked: new Set(policy.blockedDestinations),
    blockedMemoIds: new Set(),
  };
  for (const payee of payeesOf(policy)) {
    const sharing = index.byAddress.get(payee.address);
    if (sharing) sharing.push(payee);
    else index.byAddress.set(payee.address, [payee]);
    if (payee.name !== undefined) index.byName.set(foldName(payee.name), payee);
  }
  for (const { account, id } of policy.blockedDestinations.map(splitAddress)) {
    if (id !== null) index.blockedMemoIds.add(`${account}/${id}`);
  }
  indexes.set(policy, index);
  return index;
}

export const payeesAt = (policy: Policy, address: string): readonly Payee[] =>
  indexOf(policy).byAddress.get(address) ?? [];

export function findPayee(policy: Policy, { destination, memo }: Destination): Destination | null {
  const { byAddress, byName } = indexOf(policy);
  const pinned = (payee: Payee | undefined): Pick<Destination, 'memo'> =>
    payee?.memo && !memo ? { memo: payee.memo } : {};

  const atAddress = byAddress.get(destination);
  // With several payees behind one address, only a name or a memo says which is meant.
  if (atAddress) return { destination, ...pinned(atAddress.length === 1 ? atAddress[0] : undefined) };
  if (isAddress(destination)) return { destination };

  const named = byName.get(foldName(destination));
  return named ? { destination: named.address, payee: named.name, ...pinned(named) } : null;
}

/** Gives a request that names no asset the policy's, if that allows only one. */
export function withAsset<Request extends IntentRequest>(policy: Policy, request: Request): Request {
  if (!kindOfRequest(request).lacksAsset?.(request)) return request;
  const [asset, another] = new Set(policy.allowedAssets);
  return asset === undefined || another !== undefined ? request : { ...request, asset };
}

/** As far as the policy alone tells. Null when no payee has the name, or when only the network can tell. */
export const resolveIntent = <Request extends IntentRequest>(
  policy: Policy,
  request: Request,
): Resolved<Request> | null =>
  (kindOfRequest(request).resolve?.(withAsset(policy, request), (given) => findPayee(policy, given)) ??
    null) as Resolved<Request> | null;

/** Taking an allowance back must work after its spender has been struck off. */
export const isRevocation = ({ kind, maxOut }: Leg): boolean => kind === 'approve' && maxOut === 0n;

export type DestinationStanding = 'blocked' | 'allowed' | 'wrong_memo' | 'unknown';

export function destinationStanding(
  policy: Policy,
  payment: Pick<Leg, 'to' | 'memo' | 'payee'>,
): DestinationStanding {
  const { byAddress, byName, blocked, blockedMemoIds } = indexOf(policy);
  const { to: destination, memo } = payment;
  if (blocked.size > 0) {
    if (blocked.has(destination) || blocked.has(splitAddress(destination).account)) return 'blocked';
    if (memo && blockedMemoIds.has(`${destination}/${customerIn(memo)}`)) return 'blocked';
  }
  const named = payment.payee === undefined ? undefined : byName.get(foldName(payment.payee));
  const candidates = named?.address === destination ? [named] : byAddress.get(destination);
  if (!candidates) return 'unknown';
  return candidates.some((payee) => !payee.memo || sameMemo(payee.memo, memo)) ? 'allowed' : 'wrong_memo';
}
