import * as z from 'zod';
import { accountIdSchema, addressSchema, contractIdSchema } from '../core/address.ts';
import { amountSchema } from '../core/amount.ts';
import { assetSchema } from '../core/asset.ts';
import { hashSchema } from '../core/text.ts';

// Intents that an owner or Purser itself makes, never an agent. No policy judges them: the signer signs
// them only toward the addresses that the deployment pins.

export const SYSTEM_TYPES = ['withdrawal', 'close', 'recovery_signer', 'registry', 'upkeep'] as const;

/** Each takes two operations, the merge takes one, and a transaction holds a hundred. */
export const MAX_CLOSED_ASSETS = 49;

/** All the signers that an account can have beside its own key. */
export const oldKeysSchema = z.array(accountIdSchema).min(1).max(20);

export const MAX_KEPT_ENTRIES = 100;
/** A ledger key has at most 250 bytes. */
const ledgerKeySchema = z.base64().max(336);

const registryEntrySchema = z.discriminatedUnion('action', [
  z.strictObject({ action: z.literal('register') }),
  z.strictObject({ action: z.literal('deactivate') }),
  z.strictObject({
    action: z.literal('anchor'),
    head: hashSchema,
    length: z.int().min(1),
    policyHash: hashSchema,
  }),
]);
export type RegistryEntry = z.output<typeof registryEntrySchema>;

export const SYSTEM_SCHEMAS = [
  z.strictObject({
    type: z.literal('withdrawal'),
    destination: addressSchema,
    asset: assetSchema,
    amount: amountSchema,
  }),
  z.strictObject({
    type: z.literal('close'),
    destination: addressSchema,
    assets: z.array(assetSchema).max(MAX_CLOSED_ASSETS),
  }),
  z.strictObject({
    type: z.literal('recovery_signer'),
    /** Absent where the deployment declines a recovery key. */
    signer: accountIdSchema.optional(),
    replaces: oldKeysSchema.optional(),
  }),
  z.strictObject({ type: z.literal('registry'), contractId: contractIdSchema, entry: registryEntrySchema }),
  z.strictObject({
    type: z.literal('upkeep'),
    contractId: contractIdSchema,
    entries: z.array(ledgerKeySchema).min(1).max(MAX_KEPT_ENTRIES),
    /** How many ledgers the entries are to live from now. Absent to restore them from the archive. */
    extendTo: z.uint32().optional(),
  }),
] as const;
export type SystemIntent = z.output<(typeof SYSTEM_SCHEMAS)[number]>;
export type RecoveryIntent = Extract<SystemIntent, { type: 'recovery_signer' }>;
export type UpkeepIntent = Extract<SystemIntent, { type: 'upkeep' }>;

export const isSystemIntent = (intent: { type: string }): intent is SystemIntent =>
  (SYSTEM_TYPES as readonly string[]).includes(intent.type);

type ToTreasury = Extract<SystemIntent, { type: 'withdrawal' | 'close' }>;

/** An owner's money on its way home, which neither a stop nor a limit holds up. */
export const goesToTreasury = (intent: { type: string }): intent is ToTreasury =>
  intent.type === 'withdrawal' || intent.type === 'close';

export const isTombstone = (intent: { type: string }): boolean =>
  isSystemIntent(intent) && intent.type === 'registry' && intent.entry.action === 'deactivate';

export const removesOldKey = (intent: { type: string }): boolean =>
  isSystemIntent(intent) && intent.type === 'recovery_signer' && intent.replaces !== undefined;

/** The policy's fee limit does not apply to these: a deactivated agent's policy can no longer be changed. */
export const windsDown = (intent: { type: string }): boolean =>
  goesToTreasury(intent) || isTombstone(intent) || removesOldKey(intent);
