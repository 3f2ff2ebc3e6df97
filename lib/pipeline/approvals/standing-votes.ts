import { and, inArray, isNull } from 'drizzle-orm';
import { findApproval } from '../../db/approvals.ts';
import type { Sql } from '../../db/database.ts';
import type { ApprovalRecord } from '../../db/schema/approvals.ts';
import { apiKeys } from '../../db/schema/keys.ts';

/**
 * The approval, less the votes of those who no longer approve for its agent. Such a vote stays on record for the
 * envelope that it let out, which may still land, and counts for no other.
 */
export async function withStandingVotes(db: Sql, id: string | null): Promise<ApprovalRecord | undefined> {
  const approval = await findApproval(db, id);
  const keyIds = approval?.votes.flatMap(({ keyId }) => keyId ?? []) ?? [];
  if (!approval || keyIds.length === 0) return approval;
  const keys = await db
    .select({ id: apiKeys.id, agentIds: apiKeys.agentIds })
    .from(apiKeys)
    .where(and(inArray(apiKeys.id, keyIds), isNull(apiKeys.revokedAt)));
  const standing = keys.filter(({ agentIds }) => agentIds.includes(approval.agentId)).map((key) => key.id);
  return { ...approval, votes: approval.votes.filter(({ keyId }) => !keyId || standing.includes(keyId)) };
}
