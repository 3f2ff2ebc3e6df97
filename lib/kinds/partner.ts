import * as z from 'zod';
import { accountIdSchema } from '../core/address.ts';
import { idSchema } from '../core/text.ts';
import type { Plan } from './plan.ts';

/** Another agent that signs an envelope too: the agent's funder, or the one whose account it creates. */
export const partnerSchema = z.object({
  agentId: idSchema,
  address: accountIdSchema,
  /** By a fee bump, which leaves the envelope and its hash as they are. */
  paysFee: z.boolean(),
  /** It holds the reserves for what the envelope adds to the agent's account. */
  sponsors: z.boolean(),
});
export type Partner = z.output<typeof partnerSchema>;

/** CAP-33: the plan's operations are `account`'s, between a beginning and an end of `sponsor`'s sponsorship. */
export interface Sandwich {
  sponsor: string;
  account: string;
  creates: boolean;
}

export const createdBy = ({ carrier }: Plan): Pick<Partner, 'agentId' | 'address'> | undefined =>
  carrier.type === 'classic' ? carrier.creates : undefined;

export function sandwichOf(plan: Plan, agentAddress: string, partner?: Partner | null): Sandwich | null {
  const created = createdBy(plan);
  if (created) return { sponsor: agentAddress, account: created.address, creates: true };
  return partner?.sponsors ? { sponsor: partner.address, account: agentAddress, creates: false } : null;
}

/** The trustlines and keys that it may add, each of which takes a reserve. None if it does anything else. */
export function entriesOf({ operations }: Plan): string[] {
  const entries = [];
  for (const each of operations) {
    if (each.type !== 'trust' && each.type !== 'change_keys') return [];
    if (each.type === 'trust' && Number(each.limit) !== 0) entries.push(each.asset);
    if (each.type === 'change_keys' && each.signer) entries.push(each.signer);
  }
  return entries;
}

/** In base reserves. */
export const ACCOUNT_RESERVES = 2n;
