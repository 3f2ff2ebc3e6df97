import * as z from 'zod';
import { addressSchema, contractIdSchema } from '../core/address.ts';
import { formatAmount } from '../core/amount.ts';
import { assetSchema, splitAsset } from '../core/asset.ts';
import {
  type ContractValue,
  contractValueSchema,
  describeValue,
  listOf,
  symbolSchema,
} from './contract-value.ts';

export interface Call {
  contractId: string;
  function: string;
  args: ContractValue[];
}

export const callFields = {
  contractId: contractIdSchema,
  function: symbolSchema.min(1),
  args: listOf(contractValueSchema).default([]),
};

const tokenMoveSchema = z.strictObject({
  kind: z.enum(['transfer', 'approve', 'burn']),
  asset: z
    .union([assetSchema, contractIdSchema])
    .describe('A token that the policy does not name stays a C… address.'),
  destination: addressSchema.describe('The payee or the spender. Burning pays the issuer.'),
  // An i128 can be far more than any classic amount.
  amount: z.string().regex(/^\d{1,32}\.\d{7}$/),
});
export type TokenMove = z.output<typeof tokenMoveSchema>;

/** A call that the agent's signature would authorise, with those that it authorises beneath it. */
export interface AuthorisedCall extends Call {
  moves?: TokenMove | undefined;
  calls: AuthorisedCall[];
}

export const authorisedCallSchema: z.ZodType<AuthorisedCall> = z
  .lazy(() =>
    z.strictObject({
      ...callFields,
      moves: tokenMoveSchema.optional(),
      calls: z.array(authorisedCallSchema),
    }),
  )
  .meta({ id: 'AuthorisedCall' });

export const everyCall = (calls: readonly AuthorisedCall[]): AuthorisedCall[] =>
  calls.flatMap((call) => [call, ...everyCall(call.calls)]);

export const describeCall = (call: Call): string =>
  `${call.function}(${call.args.map(describeValue).join(', ')})`;

/** SEP-41's calls that move or expose funds, by where their arguments stand. Whoever signs comes first. */
const TOKEN_FUNCTIONS = new Map<string, { kind: TokenMove['kind']; to?: number; amount: number }>([
  ['transfer', { kind: 'transfer', to: 1, amount: 2 }],
  ['transfer_from', { kind: 'transfer', to: 2, amount: 3 }],
  ['approve', { kind: 'approve', to: 1, amount: 2 }],
  ['burn', { kind: 'burn', amount: 1 }],
  ['burn_from', { kind: 'burn', amount: 2 }],
]);

const addressIn = (value?: ContractValue): string | undefined =>
  value?.type === 'address' ? value.value : undefined;

function moveOf(call: Call, agentAddress: string, asset: string): TokenMove | undefined {
  const shape = TOKEN_FUNCTIONS.get(call.function);
  if (!shape || addressIn(call.args[0]) !== agentAddress) return undefined;
  const amount = call.args[shape.amount];
  const destination =
    shape.to === undefined ? (splitAsset(asset).issuer ?? call.contractId) : addressIn(call.args[shape.to]);
  if (amount?.type !== 'i128' || amount.value.startsWith('-') || destination === undefined) return undefined;
  return { kind: shape.kind, asset, destination, amount: formatAmount(BigInt(amount.value)) };
}

/** Marks what each call moves of the agent's. `assets` names token contracts; it is derived, never asked of them. */
export const withMoves = (
  calls: readonly AuthorisedCall[],
  agentAddress: string,
  assets: ReadonlyMap<string, string>,
): AuthorisedCall[] =>
  calls.map((call) => ({
    ...call,
    moves: moveOf(call, agentAddress, assets.get(call.contractId) ?? call.contractId),
    calls: withMoves(call.calls, agentAddress, assets),
  }));
