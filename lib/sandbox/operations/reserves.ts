import { BASE_RESERVE, spendable } from '../entries.ts';
import type { Account, DataEntry, Offer, Trustline } from '../entries.ts';
import type { Draft } from '../state.ts';

// Who holds the reserve for an entry: its owner, or a sponsor (CAP-33).

const MAX_SUBENTRIES = 1000;

/** In base reserves. Every other entry, and a signer, takes one. */
export const ACCOUNT_RESERVES = 2;

type Counts = Partial<Pick<Account, 'subentries' | 'sponsoring' | 'sponsored'>>;

function count(
  draft: Draft,
  address: string,
  { subentries = 0, sponsoring = 0, sponsored = 0 }: Counts,
): void {
  const account = draft.existing(address);
  draft.put({
    ...account,
    subentries: account.subentries + subentries,
    sponsoring: account.sponsoring + sponsoring,
    sponsored: account.sponsored + sponsored,
  });
}

export const canReserve = (draft: Draft, address: string, reserves: number): boolean =>
  spendable(draft.existing(address)) >= BigInt(reserves) * BASE_RESERVE;

/** Below zero, the sponsor is released. Without a sponsor nothing changes. */
export function shiftReserves(
  draft: Draft,
  owner: string,
  sponsor: string | undefined,
  reserves: number,
): void {
  if (!sponsor) return;
  count(draft, sponsor, { sponsoring: reserves });
  count(draft, owner, { sponsored: reserves });
}

/** Counts one more subentry, and says who sponsors it. */
export function addSubentry<Result>(
  draft: Draft,
  owner: string,
  lowReserve: Result,
): { refusal: Result | 'opTooManySubentries' } | { sponsor: string | undefined } {
  if (draft.existing(owner).subentries >= MAX_SUBENTRIES) return { refusal: 'opTooManySubentries' };
  const sponsor = draft.sponsors.get(owner);
  if (!canReserve(draft, sponsor ?? owner, 1)) return { refusal: lowReserve };
  count(draft, owner, { subentries: 1 });
  shiftReserves(draft, owner, sponsor, 1);
  return { sponsor };
}

export function dropSubentry(draft: Draft, owner: string, sponsor: string | undefined): void {
  count(draft, owner, { subentries: -1 });
  shiftReserves(draft, owner, sponsor, -1);
}

export function removeSubentry(draft: Draft, entry: Trustline | DataEntry | Offer): void {
  draft.remove(entry);
  dropSubentry(draft, entry.owner, entry.sponsor);
}

/** Does nothing if the account has no such signer. */
export function removeSigner(draft: Draft, owner: string, key: string): void {
  const account = draft.account(owner);
  const signer = account?.signers.find((each) => each.key === key);
  if (!account || !signer) return;
  draft.put({ ...account, signers: account.signers.filter((each) => each !== signer) });
  dropSubentry(draft, owner, signer.sponsor);
}
