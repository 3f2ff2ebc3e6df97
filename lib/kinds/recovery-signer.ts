import * as z from 'zod';
import { accountIdSchema } from '../core/address.ts';
import type { SystemKind } from './kind.ts';

/** All the signers that an account can have beside its own key. */
export const oldKeysSchema = z.array(accountIdSchema).min(1).max(20);

const schema = z.strictObject({
  type: z.literal('recovery_signer'),
  /** Absent where the deployment declines a recovery key. */
  signer: accountIdSchema.optional(),
  replaces: oldKeysSchema.optional(),
});
export type RecoveryIntent = z.output<typeof schema>;

export const recoverySigner = {
  type: 'recovery_signer',
  name: 'Recovery key',
  madeBy: 'purser',
  schema,
  legsAt: '$',

  plan: ({ signer, replaces }) => ({
    carrier: { type: 'classic', operations: [{ type: 'change_keys', signer, replaces }] },
    // A deactivated agent's account may still hold funds.
    outlasts: 'deactivation',
    windsDown: replaces !== undefined,
    rescues: replaces !== undefined,
    task: `${signer} ${replaces?.join()}`,
  }),

  words({ signer, replaces = [] }) {
    const added = signer ? [signer] : [];
    return {
      summary: () =>
        [
          ...replaces.map((key) => `removing the old recovery key ${key}`),
          ...added.map((key) => `adding the recovery key ${key}`),
        ].join(', and '),
      approval: [],
      statement: {
        title: [replaces.length > 0 ? 'Remove the old recovery key' : 'Add the recovery key'],
        lines: [
          ...replaces.map((address) => ({ text: 'This key will no longer sign for the account', address })),
          ...added.map((address) => ({ text: 'This key alone can then move the account’s funds', address })),
        ],
      },
    };
  },
} satisfies SystemKind<RecoveryIntent>;
