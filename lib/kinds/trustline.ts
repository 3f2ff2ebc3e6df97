import * as z from 'zod';
import { amountOrZeroSchema } from '../core/amount.ts';
import { assetSchema, XLM } from '../core/asset.ts';
import { type AgentKind, notes } from './kind.ts';

const schema = z.strictObject({
  type: z.literal('trustline'),
  asset: assetSchema.refine((asset) => asset !== XLM, 'must be an issued asset: XLM needs no trustline'),
  limit: amountOrZeroSchema.optional().describe('"0" removes the trustline. The default is the maximum.'),
  ...notes,
});

export const trustline = {
  type: 'trustline',
  name: 'Trustline',
  request: schema,
  schema,
  legsAt: '$',

  resolve: (request) => request,

  plan: ({ asset, limit }) => ({
    carrier: { type: 'classic', operations: [{ type: 'trust', asset, limit }] },
  }),

  words({ asset, limit }) {
    const removes = Number(limit) === 0;
    const verb = removes ? 'Stop holding ' : 'Start holding ';
    return {
      summary: (name) => `${removes ? 'removing the' : 'a'} trustline for ${name(asset)}`,
      approval: [`Trust: ${asset}`, `Limit: ${limit ?? 'none'}`],
      title: [verb, { as: 'assetName', asset }],
      statement: {
        title: [verb, { as: 'assetCode', asset }],
        lines: [{ text: 'A trustline. No money leaves the account, but for the fee.' }],
      },
      asset,
      facts: limit === undefined ? [] : [['Up to', [{ as: 'money', amount: limit, asset }]]],
    };
  },
} satisfies AgentKind<z.output<typeof schema>>;
