import { Operation, type xdr } from '@stellar/stellar-sdk/base';
import type { ChangeKeys } from '../plan.ts';

export type RecoveryChange = Pick<ChangeKeys, 'signer' | 'replaces'>;

/** The old keys go first, which frees the reserve and the place that the new one needs. */
export function changeOfKeys(
  source: string,
  { signer, replaces = [] }: RecoveryChange,
  weight = 1,
): xdr.Operation[] {
  const set = (ed25519PublicKey: string, to: number): xdr.Operation =>
    Operation.setOptions({ source, signer: { ed25519PublicKey, weight: to } });
  return [...replaces.map((key) => set(key, 0)), ...(signer ? [set(signer, weight)] : [])];
}
