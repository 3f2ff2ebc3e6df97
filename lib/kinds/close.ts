import * as z from 'zod';
import { addressSchema } from '../core/address.ts';
import { assetSchema } from '../core/asset.ts';
import type { SystemKind } from './kind.ts';

/** Each takes two operations, the merge takes one, and a transaction holds a hundred. */
export const MAX_CLOSED_ASSETS = 49;

const schema = z.strictObject({
  type: z.literal('close'),
  destination: addressSchema,
  assets: z.array(assetSchema).max(MAX_CLOSED_ASSETS),
});

export const close = {
  type: 'close',
  name: 'Account closing',
  madeBy: 'owner',
  schema,
  legsAt: '$',

  plan: ({ destination, assets }) => ({
    carrier: { type: 'classic', operations: [{ type: 'merge', to: destination, assets }] },
    outlasts: 'kill_switch',
    windsDown: true,
    rescues: true,
  }),

  words: ({ destination, assets }) => ({
    summary: () => `closing the account, with all its funds to ${destination}`,
    approval: [],
    statement: {
      title: ['Close the account'],
      lines: [{ text: 'All that it holds goes to the treasury', address: destination }],
    },
    facts: assets.map((asset) => ['Trustline removed', [{ as: 'assetInFull', asset }]]),
  }),
} satisfies SystemKind<z.output<typeof schema>>;
