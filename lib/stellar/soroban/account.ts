import { scValToNative, StrKey, type xdr } from '@stellar/stellar-sdk/base';
import * as z from 'zod';
import { addressSchema, contractIdSchema, joinAddress, splitAddress } from '../../core/address.ts';
import { address, bytes, type ContractValue, i128 } from '../../kinds/contract-value.ts';
import { NO_SOURCE, type Soroban } from './soroban.ts';
import { bytes32, hex, readInstance } from './storage.ts';

// The AgentAccount contract's types and reads.

export const MAX_TOKENS = 16;
export const MAX_PAYEES = 100;

export interface Permission {
  /** As a G… address. */
  key: string;
  /** Unix seconds. */
  expiresAt: bigint;
  tokens: { token: string; perPayment: bigint; perDay: bigint }[];
  payees: string[];
}

export interface AgentAccount {
  wasmHash: string;
  owner: string;
  /** Null once revoked. */
  permission: Permission | null;
}

const permissionSchema = z
  .object({
    key: bytes32,
    expires_at: z.bigint(),
    tokens: z.record(contractIdSchema, z.object({ per_payment: z.bigint(), per_day: z.bigint() })),
    payees: z.array(z.object({ address: z.string(), muxed_id: z.bigint().nonnegative().nullable() })),
  })
  .transform((stored): Permission => ({
    key: StrKey.encodeEd25519PublicKey(Buffer.from(stored.key, 'hex')),
    expiresAt: stored.expires_at,
    tokens: Object.entries(stored.tokens).map(([token, limits]) => ({
      token,
      perPayment: limits.per_payment,
      perDay: limits.per_day,
    })),
    payees: stored.payees.map((payee) => joinAddress(payee.address, payee.muxed_id)),
  }));

/** The host takes a map only in the order of its keys, so the fields must be given in it. */
const struct = (fields: Record<string, ContractValue>): ContractValue => ({
  type: 'map',
  value: Object.entries(fields).map(([name, value]) => ({ key: { type: 'symbol', value: name }, value })),
});

export function permissionValue({ key, expiresAt, tokens, payees }: Permission): ContractValue {
  const ordered = tokens.toSorted((a, b) =>
    Buffer.compare(StrKey.decodeContract(a.token), StrKey.decodeContract(b.token)),
  );
  const payee = ({ account, id }: ReturnType<typeof splitAddress>): ContractValue =>
    struct({
      address: address(account),
      muxed_id: id === null ? { type: 'void' } : { type: 'u64', value: id },
    });
  return struct({
    expires_at: { type: 'u64', value: String(expiresAt) },
    key: bytes(hex(StrKey.decodeEd25519PublicKey(key))),
    payees: { type: 'vec', value: payees.map(splitAddress).map(payee) },
    tokens: {
      type: 'map',
      value: ordered.map(({ token, perPayment, perDay }) => ({
        key: address(token),
        value: struct({ per_day: i128(perDay), per_payment: i128(perPayment) }),
      })),
    },
  });
}

function native(value: xdr.ScVal): unknown {
  try {
    return scValToNative(value);
  } catch {
    return undefined;
  }
}

/** Undefined if the call fails, or gives something else. */
export async function readCall<Value>(
  soroban: Soroban,
  schema: z.ZodType<Value>,
  contractId: string,
  name: string,
  ...args: ContractValue[]
): Promise<Value | undefined> {
  const run = await soroban.simulate({ contractId, function: name, args }, NO_SOURCE);
  return run.ok ? schema.safeParse(native(run.result)).data : undefined;
}

export const readPermission = (
  soroban: Soroban,
  contractId: string,
): Promise<AgentAccount['permission'] | undefined> =>
  readCall(soroban, permissionSchema.nullable(), contractId, 'permission');

/** Null unless the contract exists, and answers as an AgentAccount does. */
export async function readAgentAccount(soroban: Soroban, contractId: string): Promise<AgentAccount | null> {
  const wasmHash = (await readInstance(soroban, contractId))?.wasmHash;
  if (!wasmHash) return null;
  const [owner, permission] = await Promise.all([
    readCall(soroban, addressSchema, contractId, 'owner'),
    readPermission(soroban, contractId),
  ]);
  return owner === undefined || permission === undefined ? null : { wasmHash, owner, permission };
}

/** Whether `pay` is there, and refuses a payee that no permission can list: the account itself. */
export async function guardsPayments(soroban: Soroban, contractId: string, key: string): Promise<boolean> {
  const args = [address(contractId), address(contractId), i128(1n)];
  const run = await soroban.simulate({ contractId, function: 'pay', args }, key);
  return !run.ok && run.error.includes('Error(Contract, #106)');
}
