import * as z from 'zod';
import { addressSchema } from '../../lib/core/address.ts';
import { amountSchema } from '../../lib/core/amount.ts';
import { assetSchema } from '../../lib/core/asset.ts';
import { type AgentKind, notes } from '../../lib/kinds/kind.ts';

// A toy kind: several payments in one transaction. It has no `amount` or `destination` of its own to be judged by.

const share = z.strictObject({ destination: addressSchema, asset: assetSchema, amount: amountSchema });
const schema = z.strictObject({ type: z.literal('split'), shares: z.array(share).min(1).max(5), ...notes });

export const split = {
  type: 'split',
  name: 'Split',
  request: schema,
  schema,
  legsAt: '$.shares[*]',

  resolve: (request) => request,

  plan: ({ shares }) => ({
    carrier: {
      type: 'classic',
      operations: shares.map(({ destination: to, asset, amount }) => ({ type: 'pay', to, asset, amount })),
    },
  }),

  words: ({ shares }) => ({
    summary: () => `a split into ${shares.length} shares`,
    approval: shares.map(({ destination, asset, amount }) => `Share: ${amount} ${asset} to ${destination}`),
  }),
} satisfies AgentKind<z.output<typeof schema>>;
