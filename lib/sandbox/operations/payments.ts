import { xdr } from '@stellar/stellar-sdk/base';
import {
  ACCOUNT_FLAG,
  newAccount,
  receivable,
  spendable,
  startingSequence,
  TRUST_FLAG,
  XLM,
} from '../entries.ts';
import { addressOf, assetName, baseAddressOf, issuerOf } from '../names.ts';
import type { Draft } from '../state.ts';
import { ACCOUNT_RESERVES, canReserve, removeSigner, shiftReserves } from './reserves.ts';
import type { Rules } from './rules.ts';

const Payment = xdr.PaymentResult;

export function credit(
  draft: Draft,
  address: string,
  asset: string,
  amount: bigint,
): 'NoDestination' | 'NoTrust' | 'NotAuthorized' | 'LineFull' | undefined {
  if (address === issuerOf(asset)) return undefined;
  if (!draft.account(address)) return 'NoDestination';
  const holder = draft.holder(address, asset);
  if (!holder) return 'NoTrust';
  if (asset !== XLM && !(holder.flags & TRUST_FLAG.authorized)) return 'NotAuthorized';
  if (receivable(holder) < amount) return 'LineFull';
  draft.put({ ...holder, balance: holder.balance + amount });
  return undefined;
}

export function debit(
  draft: Draft,
  address: string,
  asset: string,
  amount: bigint,
): 'SrcNoTrust' | 'SrcNotAuthorized' | 'Underfunded' | undefined {
  if (address === issuerOf(asset)) return undefined;
  const holder = draft.holder(address, asset);
  if (!holder) return 'SrcNoTrust';
  if (asset !== XLM && !(holder.flags & TRUST_FLAG.authorized)) return 'SrcNotAuthorized';
  if (spendable(holder) < amount) return 'Underfunded';
  draft.put({ ...holder, balance: holder.balance - amount });
  return undefined;
}

export function payment(op: xdr.PaymentOp): Rules<xdr.PaymentResult> {
  const destination = baseAddressOf(op.destination);
  const asset = assetName(op.asset) ?? '';
  const success = Payment.paymentSuccess();
  return {
    threshold: 'medium',
    counterparty: destination,
    success,
    invalid: op.amount <= 0n || !asset ? Payment.paymentMalformed() : undefined,
    apply(draft, source) {
      if (asset === XLM && destination === source.owner) return success;
      // The network credits first, so the receiver's fault is the one reported.
      const fault =
        credit(draft, destination, asset, op.amount) ?? debit(draft, source.owner, asset, op.amount);
      return fault ? Payment[`payment${fault}`]() : success;
    },
  };
}

export function createAccount(op: xdr.CreateAccountOp, from: string): Rules<xdr.CreateAccountResult> {
  const Result = xdr.CreateAccountResult;
  const destination = addressOf(op.destination);
  return {
    threshold: 'medium',
    counterparty: destination,
    success: Result.createAccountSuccess(),
    invalid: op.startingBalance < 0n || destination === from ? Result.createAccountMalformed() : undefined,
    apply(draft) {
      if (draft.account(destination)) return Result.createAccountAlreadyExist();
      const sponsor = draft.sponsors.get(destination);
      draft.put({ ...newAccount(destination, op.startingBalance, draft.moment.sequence), sponsor });
      const covered = sponsor
        ? canReserve(draft, sponsor, ACCOUNT_RESERVES)
        : canReserve(draft, destination, 0);
      if (!covered) return Result.createAccountLowReserve();
      shiftReserves(draft, destination, sponsor, ACCOUNT_RESERVES);
      if (debit(draft, from, XLM, op.startingBalance)) return Result.createAccountUnderfunded();
      return Result.createAccountSuccess();
    },
  };
}

export function accountMerge(into: xdr.MuxedAccount, from: string): Rules<xdr.AccountMergeResult> {
  const Result = xdr.AccountMergeResult;
  const destination = baseAddressOf(into);
  return {
    threshold: 'high',
    counterparty: destination,
    success: Result.accountMergeSuccess(0n),
    invalid: destination === from ? Result.accountMergeMalformed() : undefined,
    apply(draft, source) {
      if (!draft.account(destination)) return Result.accountMergeNoAccount();
      if (source.flags & ACCOUNT_FLAG.immutable) return Result.accountMergeImmutableSet();
      if (source.subentries !== source.signers.length) return Result.accountMergeHasSubEntries();
      if (source.sequence >= startingSequence(draft.moment.sequence))
        return Result.accountMergeSeqnumTooFar();
      if (source.sponsoring > 0 || [...draft.sponsors.values()].includes(from))
        return Result.accountMergeIsSponsor();
      if (credit(draft, destination, XLM, source.balance)) return Result.accountMergeDestFull();
      for (const { key } of source.signers) removeSigner(draft, from, key);
      shiftReserves(draft, from, source.sponsor, -ACCOUNT_RESERVES);
      draft.remove(source);
      return Result.accountMergeSuccess(source.balance);
    },
  };
}
