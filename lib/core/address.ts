import { StrKey } from '#strkey';
import * as z from 'zod';

export const isAccountId = (text: string): boolean => text[0] === 'G' && StrKey.isValidEd25519PublicKey(text);
export const isMuxed = (text: string): boolean => text[0] === 'M' && StrKey.isValidMed25519PublicKey(text);
export const isContract = (text: string): boolean => text[0] === 'C' && StrKey.isValidContract(text);
export const isAddress = (text: string): boolean => isAccountId(text) || isMuxed(text) || isContract(text);

/** The account or contract that holds an address's balance, and the id that an `M…` address adds to it. */
export function splitAddress(address: string): { account: string; id: string | null } {
  if (address[0] !== 'M') return { account: address, id: null };
  const bytes = Buffer.from(StrKey.decodeMed25519PublicKey(address));
  return {
    account: StrKey.encodeEd25519PublicKey(bytes.subarray(0, 32)),
    id: bytes.readBigUInt64BE(32).toString(),
  };
}

/** The reverse. Only a `G…` account takes an id. */
export function joinAddress(account: string, id: bigint | null): string {
  if (id === null || !isAccountId(account)) return account;
  const suffix = Buffer.alloc(8);
  suffix.writeBigUInt64BE(id);
  return StrKey.encodeMed25519PublicKey(Buffer.concat([StrKey.decodeEd25519PublicKey(account), suffix]));
}

export const accountIdSchema = z
  .string()
  .refine(isAccountId, 'must be a G… account address; check it for a mistyped character');

export const addressSchema = z
  .string()
  .trim()
  .refine(isAddress, 'must be a G…, M… or C… address in capitals; check it for a mistyped character');

export const contractIdSchema = z
  .string()
  .trim()
  .refine(isContract, 'must be a C… contract address in capitals; check it for a mistyped character');
