import * as z from 'zod';
import { addressSchema } from '../core/address.ts';
import { amountSchema } from '../core/amount.ts';
import { assetSchema } from '../core/asset.ts';
import type { SystemKind } from './kind.ts';

const schema = z.strictObject({
  type: z.literal('withdrawal'),
  destination: addressSchema,
  asset: assetSchema,
  amount: amountSchema,
});

/** An owner's money on its way home, which neither a stop nor a limit holds up. */
export const withdrawal = {
  type: 'withdrawal',
  name: 'Withdrawal',
  madeBy: 'owner',
  outlivesKeys: true,
  schema,
  legsAt: '$',

  plan: ({ destination, asset, amount }) => ({
    carrier: { type: 'classic', operations: [{ type: 'pay', to: destination, asset, amount }] },
    outlasts: 'kill_switch',
    windsDown: true,
    rescues: true,
  }),

  words: ({ destination, asset, amount }) => ({
    summary: (name) => `a withdrawal of ${amount} ${name(asset)} to ${destination}`,
    approval: [],
    to: ['to the treasury'],
    asset,
  }),
} satisfies SystemKind<z.output<typeof schema>>;
