import * as z from 'zod';
import { accountIdSchema } from '../../core/address.ts';
import type { Endpoint } from '../endpoint.ts';
import type { LedgerAccount } from '../ledger.ts';

const PAGE = 200;
const MAX_FOUND = 10_000;

/** Whether the key alone meets every threshold, so that it can change signers and merge. */
export const canRecover = ({ signers, thresholds }: LedgerAccount, key: string): boolean =>
  (signers.get(key) ?? 0) >= Math.max(1, thresholds.low, thresholds.medium, thresholds.high);

/** Every other key with any weight, the account's own included. */
export const rivalsOf = ({ signers }: LedgerAccount, key: string): string[] =>
  [...signers].flatMap(([signer, weight]) => (signer !== key && weight > 0 ? signer : []));

const accountsReply = z.object({
  _embedded: z.object({ records: z.array(z.object({ account_id: accountIdSchema })) }),
});

/** Anyone can name any key as a signer of their own account, so the list may hold strangers'. */
export async function accountsSignedBy(horizon: Endpoint, signer: string): Promise<string[]> {
  const found: string[] = [];
  while (found.length < MAX_FOUND) {
    const query = { signer, limit: String(PAGE), cursor: found.at(-1) ?? '' };
    const reply = await horizon.send({ path: '/accounts', query });
    const { records } = horizon.read(reply, accountsReply)._embedded;
    found.push(...records.map((record) => record.account_id));
    if (records.length < PAGE) return found;
  }
  throw horizon.unavailable(`lists ${MAX_FOUND} accounts or more for this key`);
}
