import { greatest, STROOPS_PER_UNIT } from '../core/amount.ts';
import type { LedgerAccount, Trustline } from './ledger.ts';

export const minimumBalance = (account: LedgerAccount, baseReserve: bigint): bigint =>
  BigInt(2 + account.subentries + account.sponsoring - account.sponsored) * baseReserve;

export const spendableXlm = (account: LedgerAccount, baseReserve: bigint): bigint =>
  greatest(0n, account.balance - minimumBalance(account, baseReserve) - account.sellingLiabilities);

export const spendableOf = (line: Trustline): bigint =>
  line.authorized ? line.balance - line.sellingLiabilities : 0n;

/** Whether `key` alone carries enough weight on the account. */
export const canSign = (
  account: LedgerAccount,
  key: string,
  threshold: keyof LedgerAccount['thresholds'],
): boolean => (account.signers.get(key) ?? 0) >= Math.max(1, account.thresholds[threshold]);

/** Whether it meets every threshold, so that it can change signers and merge. */
export const canRecover = (account: LedgerAccount, key: string): boolean =>
  (['low', 'medium', 'high'] as const).every((threshold) => canSign(account, key, threshold));

/** A lane that can spend less than this raises an alarm while it can still pay many fees. */
export const LOW_BALANCE = 2n * STROOPS_PER_UNIT;
