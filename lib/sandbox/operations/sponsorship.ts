import { SignerKey, xdr } from '@stellar/stellar-sdk/base';
import { stateKeyOf } from '../entry-xdr.ts';
import { addressOf } from '../names.ts';
import type { Draft } from '../state.ts';
import { ACCOUNT_RESERVES, canReserve, shiftReserves } from './reserves.ts';
import type { Rules } from './rules.ts';

export function beginSponsoring(
  op: xdr.BeginSponsoringFutureReservesOp,
  from: string,
): Rules<xdr.BeginSponsoringFutureReservesResult> {
  const Result = xdr.BeginSponsoringFutureReservesResult;
  const sponsored = addressOf(op.sponsoredId);
  const success = Result.beginSponsoringFutureReservesSuccess();
  return {
    threshold: 'medium',
    counterparty: sponsored,
    success,
    invalid: sponsored === from ? Result.beginSponsoringFutureReservesMalformed() : undefined,
    apply(draft) {
      const { sponsors } = draft;
      if (sponsors.has(sponsored)) return Result.beginSponsoringFutureReservesAlreadySponsored();
      if (sponsors.has(from) || [...sponsors.values()].includes(sponsored))
        return Result.beginSponsoringFutureReservesRecursive();
      draft.sponsors = new Map([...sponsors, [sponsored, from]]);
      return success;
    },
  };
}

export function endSponsoring(from: string): Rules<xdr.EndSponsoringFutureReservesResult> {
  const Result = xdr.EndSponsoringFutureReservesResult;
  const success = Result.endSponsoringFutureReservesSuccess();
  return {
    threshold: 'medium',
    success,
    invalid: undefined,
    apply(draft) {
      if (!draft.sponsors.has(from)) return Result.endSponsoringFutureReservesNotSponsored();
      draft.sponsors = new Map([...draft.sponsors].filter(([sponsored]) => sponsored !== from));
      return success;
    },
  };
}

/** An entry or a signer, as far as its reserve goes. */
interface Reserved {
  owner: string;
  sponsor: string | undefined;
  reserves: number;
  mark(sponsor: string | undefined): void;
}

function findReserved(draft: Draft, op: xdr.RevokeSponsorshipOp): Reserved | undefined {
  if (op.type === 'revokeSponsorshipLedgerEntry') {
    const entry = draft.get(stateKeyOf(op.value) ?? '');
    if (!entry || !('owner' in entry)) return undefined;
    const reserves = entry.kind === 'account' ? ACCOUNT_RESERVES : 1;
    const mark: Reserved['mark'] = (sponsor) => draft.put({ ...entry, sponsor });
    return { owner: entry.owner, sponsor: entry.sponsor, reserves, mark };
  }
  const account = draft.account(addressOf(op.value.accountId));
  const signer = account?.signers.find(({ key }) => key === SignerKey.encodeSignerKey(op.value.signerKey));
  if (!account || !signer) return undefined;
  const mark: Reserved['mark'] = (sponsor) =>
    draft.put({
      ...account,
      signers: account.signers.map((each) => (each === signer ? { ...each, sponsor } : each)),
    });
  return { owner: account.owner, sponsor: signer.sponsor, reserves: 1, mark };
}

const REVOCABLE = ['account', 'trustline', 'offer', 'data', 'claimableBalance'];

/** The reserve goes to whoever is sponsoring the operation's source, or else back to the owner. */
export function revokeSponsorship(
  op: xdr.RevokeSponsorshipOp,
  from: string,
): Rules<xdr.RevokeSponsorshipResult> {
  const Result = xdr.RevokeSponsorshipResult;
  const success = Result.revokeSponsorshipSuccess();
  const malformed = op.type === 'revokeSponsorshipLedgerEntry' && !REVOCABLE.includes(op.value.type);
  return {
    threshold: 'medium',
    success,
    invalid: malformed ? Result.revokeSponsorshipMalformed() : undefined,
    apply(draft) {
      const found = findReserved(draft, op);
      if (!found) return Result.revokeSponsorshipDoesNotExist();
      const { owner, sponsor, reserves } = found;
      if ((sponsor ?? owner) !== from) return Result.revokeSponsorshipNotSponsor();
      const holder = draft.sponsors.get(from) ?? owner;
      const next = holder === owner ? undefined : holder;
      if (!sponsor && !next) return success;
      if (!canReserve(draft, holder, reserves)) return Result.revokeSponsorshipLowReserve();
      found.mark(next);
      shiftReserves(draft, owner, sponsor, -reserves);
      shiftReserves(draft, owner, next, reserves);
      return success;
    },
  };
}
