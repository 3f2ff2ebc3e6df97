import type { Asset, Transaction } from '@stellar/stellar-sdk/base';
import { splitAddress } from '../../core/address.ts';
import { toStroops } from '../../core/amount.ts';
import { XLM } from '../../core/asset.ts';
import type { LedgerAccount } from '../../stellar/ledger.ts';

// Gate 5: what one operation leaves to the next.

export type Step = Transaction['operations'][number];

export const nameOf = (asset: Asset): string => (asset.isNative() ? XLM : `${asset.code}:${asset.issuer}`);

export const newAccount = (address: string): LedgerAccount => ({
  address,
  balance: 0n,
  buyingLiabilities: 0n,
  sellingLiabilities: 0n,
  sequence: 0n,
  subentries: 0,
  sponsoring: 0,
  sponsored: 0,
  thresholds: { low: 0, medium: 0, high: 0 },
  signers: new Map([[address, 1]]),
  memoRequired: false,
  trustlines: new Map(),
});

function plus(account: LedgerAccount, asset: string, stroops: bigint): LedgerAccount {
  if (asset === XLM) return { ...account, balance: account.balance + stroops };
  const line = account.trustlines.get(asset);
  if (!line) return account;
  return {
    ...account,
    trustlines: new Map(account.trustlines).set(asset, { ...line, balance: line.balance + stroops }),
  };
}

/** Changes `accounts` as the operation would. Of what is no payment, only closing and replacing a key are followed by more. */
export function apply(
  accounts: Map<string, LedgerAccount>,
  agent: LedgerAccount,
  operation: Step,
): LedgerAccount {
  if (operation.type === 'payment' || operation.type === 'createAccount') {
    const [asset, amount] =
      operation.type === 'payment'
        ? [nameOf(operation.asset), operation.amount]
        : [XLM, operation.startingBalance];
    const to = splitAddress(operation.destination).account;
    accounts.set(to, plus(accounts.get(to) ?? newAccount(to), asset, toStroops(amount)));
    return plus(agent, asset, -toStroops(amount));
  }
  if (operation.type === 'setOptions' && operation.signer?.weight === 0) {
    const wasSigner = agent.signers.has(operation.signer.ed25519PublicKey ?? '');
    return { ...agent, subentries: agent.subentries - Number(wasSigner) };
  }
  if (operation.type !== 'changeTrust' || !('code' in operation.line)) return agent;
  const trustlines = new Map(agent.trustlines);
  return {
    ...agent,
    trustlines,
    subentries: agent.subentries - Number(trustlines.delete(nameOf(operation.line))),
  };
}
