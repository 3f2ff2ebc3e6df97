import { Address, scValToNative, xdr } from '@stellar/stellar-sdk/base';
import * as z from 'zod';
import { address, type ContractValue } from '../../kinds/contract-value.ts';
import { LedgerUnavailableError } from '../ledger.ts';
import type { Soroban } from './soroban.ts';
import { toScVal } from '../../kinds/xdr/values.ts';

// Contracts' storage, read without running them: one request answers for 200 entries, archived or not.

export const hex = (bytes: Uint8Array): string => Buffer.from(bytes).toString('hex');

export const bytes32 = z
  .instanceof(Uint8Array)
  .refine(({ length }) => length === 32)
  .transform(hex);

const persistentKey = (contractId: string, key: xdr.ScVal): string =>
  xdr.LedgerKey.contractData(
    new xdr.LedgerKeyContractData({
      contract: new Address(contractId).toScAddress(),
      key,
      durability: xdr.ContractDataDurability.persistent,
    }),
  ).toXdr('base64');

export const instanceKey = (contractId: string): string =>
  persistentKey(contractId, xdr.ScVal.scvLedgerKeyContractInstance());

export function codeKey(wasmHash: string): string {
  const code = new xdr.LedgerKeyContractCode({ hash: Buffer.from(wasmHash, 'hex') });
  return xdr.LedgerKey.contractCode(code).toXdr('base64');
}

/** The key of a Rust enum's variant. */
export const storageKey = (contractId: string, variant: string, ...fields: ContractValue[]): string =>
  persistentKey(contractId, toScVal({ type: 'vec', value: [{ type: 'symbol', value: variant }, ...fields] }));

/** In the order of the keys, with null for an entry that does not exist. */
export async function readStored<Value>(
  soroban: Soroban,
  keys: string[],
  schema: z.ZodType<Value>,
): Promise<{ asOf: number; values: (Value | null)[] }> {
  const { asOf, found } = await soroban.entries(keys);
  const values = keys.map((key) => {
    const entry = found.get(key);
    if (!entry) return null;
    const parsed = schema.safeParse(entry.type === 'contractData' && scValToNative(entry.contractData.val));
    if (parsed.success) return parsed.data;
    throw new LedgerUnavailableError(
      'A contract’s stored data is not in the expected form. Check its address.',
    );
  });
  return { asOf: asOf ?? 0, values };
}

/** Null if there is no such contract. An asset's contract is built in, and has no Wasm. */
export async function readInstance(
  soroban: Soroban,
  contractId: string,
): Promise<{ wasmHash: string | null } | null> {
  const key = instanceKey(contractId);
  const entry = (await soroban.entries([key])).found.get(key);
  if (entry?.type !== 'contractData' || entry.contractData.val.type !== 'scvContractInstance') return null;
  const { executable } = entry.contractData.val.instance;
  return {
    wasmHash: executable.type === 'contractExecutableWasm' ? hex(executable.wasmHash.toBytes()) : null,
  };
}

export const isUploaded = async (soroban: Soroban, wasmHash: string): Promise<boolean> =>
  (await soroban.entries([codeKey(wasmHash)])).found.size > 0;

const balanceSchema = z.object({ amount: z.bigint(), authorized: z.boolean() });
export type TokenBalance = z.output<typeof balanceSchema>;

/** What a contract holds in each asset's own contract. */
export async function readHoldings(
  soroban: Soroban,
  holder: string,
  tokens: string[],
): Promise<TokenBalance[]> {
  const keys = tokens.map((token) => storageKey(token, 'Balance', address(holder)));
  const { values } = await readStored(soroban, keys, balanceSchema);
  return values.map((balance) => balance ?? { amount: 0n, authorized: true });
}

/** The fewest ledgers for which the network keeps a temporary entry, such as a used nonce. Null if it does not say. */
export async function readMinTemporaryTtl(soroban: Soroban): Promise<number | null> {
  const key = xdr.LedgerKey.configSetting(
    new xdr.LedgerKeyConfigSetting({ configSettingId: xdr.ConfigSettingId.configSettingStateArchival }),
  ).toXdr('base64');
  const entry = (await soroban.entries([key])).found.get(key);
  return entry?.type === 'configSetting' && entry.value.type === 'configSettingStateArchival'
    ? entry.value.value.minTemporaryTtl
    : null;
}
