import { and, desc, eq, inArray, sql } from 'drizzle-orm';
import { MAX_COUNT, MAX_LENGTH } from '../core/patterns.ts';
import { one, type Sql } from '../db/database.ts';
import { type Instruction, instructions } from './tables.ts';
import { intents, type StoredIntent } from '../db/schema/intents.ts';
import { sharedWait } from '../pipeline/wait.ts';

/** A client's keys are printable ASCII, so none can be one with a line feed. */
export const proposalKey = (instructionId: string, index: number): string =>
  `instruction\n${instructionId}\n${index}`;

export async function findInstruction(db: Sql, id: string): Promise<Instruction | undefined> {
  return (await db.select().from(instructions).where(eq(instructions.id, id)))[0];
}

export const awaitInstruction = sharedWait((db, ids) =>
  db.select().from(instructions).where(inArray(instructions.id, ids)),
);

/** The instruction that a model proposed this intent for, if one did. */
export async function instructionOf(db: Sql, intent: StoredIntent): Promise<Instruction | undefined> {
  const id = /^instruction\n(.+)\n/.exec(intent.idempotencyKey ?? '')?.[1];
  return id === undefined ? undefined : findInstruction(db, id);
}

/** Instructions change only under their agent's lock. */
export async function saveInstruction(
  tx: Sql,
  id: string,
  changes: Partial<Instruction>,
): Promise<Instruction> {
  return one(await tx.update(instructions).set(changes).where(eq(instructions.id, id)).returning());
}

export async function intentIdsOf(db: Sql, { id, agentId, proposals }: Instruction): Promise<string[]> {
  if (proposals.length === 0) return [];
  const keys = proposals.map((_, index) => proposalKey(id, index));
  const rows = await db
    .select({ id: intents.id })
    .from(intents)
    .where(and(eq(intents.agentId, agentId), inArray(intents.idempotencyKey, keys)))
    .orderBy(intents.serial);
  return rows.map((row) => row.id);
}

/** The agent's last few instructions, oldest first. */
export async function readHistory(
  db: Sql,
  agentId: string,
): Promise<{ instruction: string; message: string | null; hadContext: boolean }[]> {
  const rows = await db
    .select({
      instruction: sql<string>`left(${instructions.request} ->> 'instruction', ${MAX_LENGTH.historyText}::int)`,
      message: instructions.message,
      hadContext: sql<boolean>`jsonb_array_length(${instructions.request} -> 'context') > 0`,
    })
    .from(instructions)
    .where(and(eq(instructions.agentId, agentId), eq(instructions.status, 'done')))
    .orderBy(desc(instructions.serial))
    .limit(MAX_COUNT.history);
  return rows.toReversed();
}
