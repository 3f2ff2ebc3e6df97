import * as z from 'zod';
import { assetSchema } from '../core/asset.ts';
import type { SystemKind } from './kind.ts';

export const MAX_OPENED_TRUSTLINES = 20;

const schema = z.strictObject({
  type: z.literal('open_trustlines'),
  assets: z.array(assetSchema).min(1).max(MAX_OPENED_TRUSTLINES),
});

/** For assets that the agent's policy has gained. */
export const openTrustlines = {
  type: 'open_trustlines',
  name: 'Trustlines',
  madeBy: 'purser',
  schema,
  legsAt: '$',

  plan: ({ assets }) => ({
    carrier: { type: 'classic', operations: assets.map((asset) => ({ type: 'trust', asset })) },
    task: assets.join(),
  }),

  words: ({ assets }) => ({
    summary: (name) => `trustlines for ${assets.map((asset) => name(asset)).join(', ')}`,
    approval: [],
    statement: {
      title: ['Start holding the policy’s assets'],
      lines: [{ text: 'No money leaves the account, but for the fee.' }],
    },
    facts: assets.map((asset) => ['Trustline added', [{ as: 'assetInFull', asset }]]),
  }),
} satisfies SystemKind<z.output<typeof schema>>;
