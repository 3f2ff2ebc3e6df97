import * as z from 'zod';
import { contractIdSchema } from '../core/address.ts';
import { hashSchema } from '../core/text.ts';
import type { SystemKind } from './kind.ts';

const schema = z.strictObject({
  type: z.literal('registry'),
  contractId: contractIdSchema,
  entry: z.discriminatedUnion('action', [
    z.strictObject({ action: z.literal('register') }),
    z.strictObject({ action: z.literal('deactivate') }),
    z.strictObject({
      action: z.literal('anchor'),
      head: hashSchema,
      length: z.int().min(1),
      policyHash: hashSchema,
    }),
  ]),
});

const ACTIONS = {
  register: { title: 'Registration', does: 'Entering the agent in the registry' },
  deactivate: {
    title: 'Registry tombstone',
    does: 'Marking the agent as deactivated in the registry, for good',
  },
  anchor: { title: 'Audit log anchor', does: 'Anchoring the audit log in the registry' },
};

export const registry = {
  type: 'registry',
  name: 'Registry entry',
  madeBy: 'purser',
  schema,
  legsAt: '$',

  plan({ contractId, entry }) {
    const isTombstone = entry.action === 'deactivate';
    return {
      carrier: { type: 'contract', operation: { type: 'write_registry', contractId, entry } },
      outlasts: isTombstone ? 'deactivation' : undefined,
      windsDown: isTombstone,
      task: `${contractId} ${entry.action}`,
    };
  },

  words({ contractId, entry }) {
    const { title, does } = ACTIONS[entry.action];
    return {
      summary: () => does.toLowerCase(),
      approval: [],
      title: [title],
      statement: { title: [does], lines: [{ text: 'No money leaves the account, but for the fee.' }] },
      facts: [['Registry', [{ as: 'address', address: contractId }]]],
    };
  },
} satisfies SystemKind<z.output<typeof schema>>;
