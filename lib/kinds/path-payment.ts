import * as z from 'zod';
import { amountSchema } from '../core/amount.ts';
import { assetSchema } from '../core/asset.ts';
import type { PathPay } from './plan.ts';
import type { Phrase, Words } from './words.ts';

// A payment with `payWith`: the payee gets exactly its amount, which the agent buys with another asset.

/** Stellar's limit. */
const MAX_PATH = 5;

const fields = {
  asset: assetSchema,
  max: amountSchema.describe('The most of that asset to spend. The limits judge this.'),
};

/** A caller gives no path: through an asset of its own, it could take all of `max`. */
export const payWithRequest = z
  .strictObject(fields)
  .optional()
  .describe('Buys the payment’s amount on the market, with another asset.');

export const payWithSchema = z
  .strictObject({ ...fields, path: z.array(assetSchema).max(MAX_PATH) })
  .optional();

type PayWith = NonNullable<z.output<typeof payWithSchema>>;

interface Sum {
  destination: string;
  asset: string;
  amount: string;
  payee?: string | undefined;
}

export const pathPay = ({ destination: to, asset, amount, payee }: Sum, payWith: PayWith): PathPay => ({
  type: 'path_pay',
  to,
  asset,
  amount,
  payee,
  sendAsset: payWith.asset,
  sendMax: payWith.max,
  path: payWith.path,
});

/** A page leads with the most that it can cost, so what arrives is said after that. */
export function withPathWords(plain: Words, { asset, amount }: Sum, payWith: PayWith): Words {
  const { asset: spent, max, path } = payWith;
  const through: Phrase = path.flatMap((each) => [', through ', { as: 'assetInFull', asset: each } as const]);
  return {
    ...plain,
    summary: (name) => `${plain.summary(name)}, for at most ${max} ${name(spent)}`,
    approval: [...plain.approval, `Cost: at most ${max} ${spent}`, `Path: ${path.join(', ') || 'direct'}`],
    to: ['at most, to pay ', { as: 'money', amount, asset }, ' ', ...(plain.to ?? [])],
    facts: [...(plain.facts ?? []), ['Bought with', [{ as: 'assetInFull', asset: spent }, ...through]]],
  };
}
