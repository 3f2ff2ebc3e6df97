import { sameMemo } from '../core/memo.ts';
import type { Leg } from '../kinds/plan.ts';
import { payeesAt } from './payees.ts';
import type { Policy } from './schema.ts';

export interface Recipient {
  address: string;
  /** Which of the payees at that address, by the memo that the policy pins. Null when the policy does not say. */
  pin: string | null;
}

export function recipientOf(
  policy: Policy,
  { to: address, memo, payee: name }: Pick<Leg, 'to' | 'memo' | 'payee'>,
): Recipient {
  const there = payeesAt(policy, address);
  if (memo && there.some((payee) => sameMemo(payee.memo, memo)))
    return { address, pin: `${memo.type}:${memo.value}` };
  const unpinned = name !== undefined && there.some((payee) => payee.name === name && !payee.memo);
  return { address, pin: unpinned ? 'none' : null };
}

/** A caller can invent a memo, so only a policy tells two payees at one address apart. */
export const isSamePayee = (a: Recipient, b: Recipient): boolean =>
  a.address === b.address && (a.pin === null || b.pin === null || a.pin === b.pin);
