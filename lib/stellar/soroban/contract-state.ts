import { scValToNative } from '@stellar/stellar-sdk/base';
import * as z from 'zod';
import { address } from '../../kinds/contract-value.ts';
import { tokenOf } from '../../kinds/xdr/assets.ts';
import { LedgerUnavailableError } from '../ledger.ts';
import { readPermission } from './account.ts';
import type { Soroban } from './soroban.ts';
import { instanceKey, storageKey } from './storage.ts';

const balanceSchema = z.object({ amount: z.bigint() });

/**
 * An account contract's balances, and the last ledger that changed one or in which the agent's key spent
 * anything. The contract counts that key's spending of each token, watched or not.
 */
export async function readContractState(
  soroban: Soroban,
  holder: string,
  assets: string[],
  network: string,
  since: number,
): Promise<{ ledger: number; balances: Record<string, string>; changedAt: number }> {
  const instance = instanceKey(holder);
  const tokens = (await readPermission(soroban, holder))?.tokens ?? [];
  const held = assets.map(
    (asset) => [asset, storageKey(tokenOf(asset, network), 'Balance', address(holder))] as const,
  );
  const { asOf, found, modified } = await soroban.entries([
    instance,
    ...tokens.map(({ token }) => storageKey(holder, 'Spent', address(token))),
    ...held.map(([, key]) => key),
  ]);
  const balances = held.map(([asset, key]) => {
    const entry = found.get(key);
    if (!entry) return [asset, '0'] as const;
    const { data } = balanceSchema.safeParse(
      entry.type === 'contractData' && scValToNative(entry.contractData.val),
    );
    if (!data) throw new LedgerUnavailableError('A contract’s balance is not in the expected form.');
    return [asset, String(data.amount)] as const;
  });
  const ledger = asOf ?? 0;
  // Another permission may have named other tokens.
  const changedAt = (modified.get(instance) ?? ledger) > since ? ledger : Math.max(...modified.values());
  return { ledger, balances: Object.fromEntries(balances), changedAt };
}
