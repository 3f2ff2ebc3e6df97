import * as z from 'zod';
import { addressSchema, contractIdSchema } from '../core/address.ts';
import { amountOrZeroSchema } from '../core/amount.ts';
import { ASSET_FORM, assetSchema, parseAsset, XLM } from '../core/asset.ts';
import { symbolSchema } from '../kinds/contract-value.ts';
import { memoSchema } from '../core/memo.ts';
import { INTENT_TYPES } from '../kinds/schema.ts';
import { looksLikeAddress } from '../kinds/payment.ts';
import { foldName, nameSchema } from '../core/text.ts';

const MAX_ASSETS = 100;
const MAX_CONTRACTS = 200;
const MAX_FUNCTIONS = 100;
const MAX_DESTINATIONS = 20_000;
const MAX_APPROVAL_SECONDS = 30 * 86_400;

const DEFAULT_XLM_LIMITS = { maxTxAmount: '100', dailySpendingLimit: '500', approvalThreshold: '50' };

/** An object keyed by asset. Keys get their one spelling, and two spellings of one asset are refused. */
function byAsset<Output, Input>(
  value: z.ZodType<Output, Input>,
): z.ZodType<Record<string, Output>, Record<string, Input>> {
  const respelled = z.record(z.string(), value).transform((record, context) => {
    const result: Record<string, Output> = {};
    for (const [key, entry] of Object.entries(record)) {
      const asset = parseAsset(key.trim());
      if (asset !== null && !(asset in result)) result[asset] = entry;
      else context.addIssue({ code: 'custom', path: [key], message: asset ? 'is given twice' : ASSET_FORM });
    }
    return result;
  });
  // As for a list, the length comes before the entries.
  const counted = z.preprocess((input, context) => {
    if (typeof input === 'object' && input !== null && Object.keys(input).length > MAX_ASSETS) {
      const message = `must have at most ${MAX_ASSETS} assets`;
      context.addIssue({ code: 'too_big', origin: 'record', maximum: MAX_ASSETS, message });
    }
    return input;
  }, respelled);
  // A transform has no output schema, and the OpenAPI document needs one.
  return z.pipe<z.ZodType, z.ZodType>(counted, z.record(z.string(), value)) as z.ZodType<
    Record<string, Output>,
    Record<string, Input>
  >;
}

const limitsSchema = z.strictObject({
  maxTxAmount: amountOrZeroSchema,
  dailySpendingLimit: amountOrZeroSchema,
  approvalThreshold: amountOrZeroSchema,
  monthlySpendingLimit: amountOrZeroSchema.optional(),
  dailyApprovalThreshold: amountOrZeroSchema.optional(),
});
export type Limits = z.output<typeof limitsSchema>;

// Only XLM has defaults: nobody can guess what 100 of another asset is worth.
const limitsByAssetSchema = byAsset(limitsSchema.partial())
  .transform((given, context) => {
    const result: Record<string, Limits> = {};
    for (const [asset, limits] of Object.entries(given)) {
      const whole = limitsSchema.safeParse(asset === XLM ? { ...DEFAULT_XLM_LIMITS, ...limits } : limits);
      if (whole.success) result[asset] = whole.data;
      else {
        const message = 'needs maxTxAmount, dailySpendingLimit and approvalThreshold';
        context.addIssue({ code: 'custom', path: [asset], message });
      }
    }
    return result;
  })
  .pipe(z.record(z.string(), limitsSchema) as z.ZodType<Record<string, Limits>, Record<string, Limits>>);

const payeeSchema = z.strictObject({
  address: addressSchema,
  name: nameSchema.refine((name) => !looksLikeAddress(name), 'must not look like an address').optional(),
  memo: memoSchema.optional(),
  trustedUpTo: byAsset(amountOrZeroSchema)
    .optional()
    .describe('By asset, how much may be paid to this payee on the word of outside text, without approval.'),
});
export type Payee = z.output<typeof payeeSchema>;

const allowedContractSchema = z.strictObject({
  contractId: contractIdSchema,
  functions: z.array(symbolSchema.min(1)).max(MAX_FUNCTIONS).describe('By name. There is no wildcard.'),
});

/** Known by its identity, so that it can give way to the assets in `limits`. */
const UNLISTED = [XLM];

export const policySchema = z
  .strictObject({
    allowedTypes: z.array(z.enum(INTENT_TYPES)).max(INTENT_TYPES.length).default(['payment', 'trustline']),
    allowedAssets: z
      .array(assetSchema)
      .max(MAX_ASSETS)
      .default(() => UNLISTED)
      .describe('The default is the assets in limits.'),
    limits: limitsByAssetSchema.prefault({ [XLM]: DEFAULT_XLM_LIMITS }),
    allowedDestinations: z
      .array(z.union([addressSchema, payeeSchema]))
      .max(MAX_DESTINATIONS)
      .default([]),
    blockedDestinations: z.array(addressSchema).max(MAX_DESTINATIONS).default([]),
    unknownDestination: z.enum(['deny', 'requires_approval']).default('deny'),
    allowedContracts: z.array(allowedContractSchema).max(MAX_CONTRACTS).default([]),
    approvals: z
      .strictObject({
        required: z.int().min(1).max(10).default(1),
        expiresAfterSeconds: z.int().min(1).max(MAX_APPROVAL_SECONDS).default(86_400),
        forbidSelfApproval: z.boolean().default(false),
      })
      .prefault({}),
    dailyFeeLimit: amountOrZeroSchema.prefault('5'),
    haltAfterFailures: z.int().min(1).max(1_000_000).nullable().default(7),
  })
  .overwrite((policy) =>
    policy.allowedAssets === UNLISTED
      ? { ...policy, allowedAssets: Object.keys(policy.limits ?? {}) }
      : policy,
  )
  .superRefine((policy, context) => {
    for (const asset of policy.allowedAssets) {
      if (!(asset in policy.limits)) {
        const message = `must have an entry for ${asset}, which is in allowedAssets`;
        context.addIssue({ code: 'custom', path: ['limits'], message });
      }
    }
    const names = new Set<string>();
    for (const [index, payee] of policy.allowedDestinations.entries()) {
      if (typeof payee === 'string' || payee.name === undefined) continue;
      if (names.has(foldName(payee.name))) {
        const path = ['allowedDestinations', index, 'name'];
        context.addIssue({ code: 'custom', path, message: 'is already another payee’s name' });
      }
      names.add(foldName(payee.name));
    }
  });

export type PolicyInput = z.input<typeof policySchema>;
export type Policy = z.output<typeof policySchema>;
