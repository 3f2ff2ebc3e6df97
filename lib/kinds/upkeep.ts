import * as z from 'zod';
import { contractIdSchema } from '../core/address.ts';
import type { SystemKind } from './kind.ts';

const MAX_KEPT_ENTRIES = 100;
/** A ledger key has at most 250 bytes. */
const ledgerKeySchema = z.base64().max(336);

const schema = z.strictObject({
  type: z.literal('upkeep'),
  contractId: contractIdSchema,
  entries: z.array(ledgerKeySchema).min(1).max(MAX_KEPT_ENTRIES),
  /** How many ledgers the entries are to live from now. Absent to restore them from the archive. */
  extendTo: z.uint32().optional(),
});
export type UpkeepIntent = z.output<typeof schema>;

export const upkeep = {
  type: 'upkeep',
  name: 'Contract upkeep',
  madeBy: 'purser',
  schema,
  legsAt: '$',

  plan: ({ contractId, entries, extendTo }) => ({
    carrier: { type: 'contract', operation: { type: 'pay_rent', contractId, entries, extendTo } },
    // A paused agent's contracts still age.
    outlasts: 'pause',
  }),

  words: ({ contractId, extendTo }) => ({
    summary: () =>
      extendTo === undefined
        ? `restoring ${contractId} from the archive`
        : `paying the rent that keeps ${contractId} alive`,
    approval: [],
    statement: {
      title: [extendTo === undefined ? 'Restore the contract' : 'Keep the contract alive'],
      lines: [{ text: 'The fee pays its rent. No other money leaves the account', address: contractId }],
    },
  }),
} satisfies SystemKind<UpkeepIntent>;
