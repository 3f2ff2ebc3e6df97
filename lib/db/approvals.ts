import { eq } from 'drizzle-orm';
import type { Sql } from './database.ts';
import { type ApprovalRecord, approvals } from './schema/approvals.ts';

export async function findApproval(db: Sql, id: string | null): Promise<ApprovalRecord | undefined> {
  return id === null ? undefined : (await db.select().from(approvals).where(eq(approvals.id, id)))[0];
}
