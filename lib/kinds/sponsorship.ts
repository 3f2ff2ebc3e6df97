import * as z from 'zod';
import { accountIdSchema } from '../core/address.ts';
import { assetSchema } from '../core/asset.ts';
import { idSchema } from '../core/text.ts';
import type { SystemKind } from './kind.ts';
import { MAX_OPENED_TRUSTLINES } from './open-trustlines.ts';

const schema = z.strictObject({
  type: z.literal('sponsorship'),
  agent: idSchema,
  address: accountIdSchema,
  assets: z.array(assetSchema).max(MAX_OPENED_TRUSTLINES),
  /** The recovery key. */
  signer: accountIdSchema.optional(),
});

/** A funder's intent: it creates another agent's account, and holds the reserves for it. */
export const sponsorship = {
  type: 'sponsorship',
  name: 'Sponsored account',
  madeBy: 'purser',
  schema,
  legsAt: '$',

  plan: ({ agent, address, assets, signer }) => ({
    carrier: {
      type: 'classic',
      creates: { agentId: agent, address },
      operations: [
        ...assets.map((asset) => ({ type: 'trust' as const, asset })),
        ...(signer ? [{ type: 'change_keys' as const, signer }] : []),
      ],
    },
    task: agent,
  }),

  words: ({ address, assets }) => ({
    summary: () => `sponsoring the new account ${address}`,
    approval: [],
    statement: {
      title: ['Sponsor a new agent’s account'],
      lines: [{ text: 'Its reserves are held here until it is closed', address }],
    },
    facts: assets.map((asset) => ['With a trustline', [{ as: 'assetInFull', asset }]]),
  }),
} satisfies SystemKind<z.output<typeof schema>>;
