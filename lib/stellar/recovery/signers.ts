import * as z from 'zod';
import { accountIdSchema } from '../../core/address.ts';
import type { Endpoint } from '../endpoint.ts';
import { PAGE_SIZE, pageOf } from '../horizon/replies.ts';
import type { LedgerAccount } from '../ledger.ts';

const MAX_FOUND = 10_000;

/** Every other key with any weight, the account's own included. */
export const rivalsOf = ({ signers }: LedgerAccount, key: string): string[] =>
  [...signers].flatMap(([signer, weight]) => (signer !== key && weight > 0 ? signer : []));

const accountsReply = pageOf(z.object({ account_id: accountIdSchema }));

/** Anyone can name any key as a signer of their own account, so the list may hold strangers'. */
export async function accountsSignedBy(horizon: Endpoint, signer: string): Promise<string[]> {
  const found: string[] = [];
  while (found.length < MAX_FOUND) {
    const query = { signer, limit: String(PAGE_SIZE), cursor: found.at(-1) ?? '' };
    const reply = await horizon.send({ path: '/accounts', query });
    const records = horizon.read(reply, accountsReply);
    found.push(...records.map((record) => record.account_id));
    if (records.length < PAGE_SIZE) return found;
  }
  throw horizon.unavailable(`lists ${MAX_FOUND} accounts or more for this key`);
}
