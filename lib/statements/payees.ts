import { and, eq, inArray } from 'drizzle-orm';
import { type Memo, sameMemo } from '../core/memo.ts';
import { payeesOf } from '../policy/payees.ts';
import type { Payee } from '../policy/schema.ts';
import type { Sql } from '../db/database.ts';
import { policies } from '../db/schema/agents.ts';

/** The name that a version of the policy gave an address. Null if it gave none, or several. */
export type NamePayee = (policyVersion: number, address: string, memo: Memo | undefined) => string | null;

export async function readPayeeNames(db: Sql, agentId: string, versions: number[]): Promise<NamePayee> {
  if (versions.length === 0) return () => null;
  const rows = await db
    .select({ version: policies.version, policy: policies.policy })
    .from(policies)
    .where(and(eq(policies.agentId, agentId), inArray(policies.version, [...new Set(versions)])));
  const byAddress = new Map<string, Payee[]>();
  for (const { version, policy } of rows) {
    for (const payee of payeesOf(policy)) {
      const key = `${version} ${payee.address}`;
      if (!byAddress.get(key)?.push(payee)) byAddress.set(key, [payee]);
    }
  }
  return (version, address, memo) => {
    const sharing = byAddress.get(`${version} ${address}`) ?? [];
    const pinned = sharing.filter((payee) => payee.memo && sameMemo(payee.memo, memo));
    const [meant, another] = pinned.length > 0 ? pinned : sharing.filter((payee) => !payee.memo);
    return another ? null : (meant?.name ?? null);
  };
}
