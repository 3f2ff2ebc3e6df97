import type { xdr } from '@stellar/stellar-sdk/base';

export type ContractRun = { ledger: number } & (
  | { ok: false; error: string }
  | { ok: true; auth: xdr.SorobanAuthorizationEntry[]; data: xdr.SorobanTransactionData; result: xdr.ScVal }
);
