import { type SQL, sql } from 'drizzle-orm';
import type { Sql } from '../db/database.ts';

/** Renames a person everywhere but in activity records, which cannot change. Says whether any row had the name. */
export async function renameSubject(tx: Sql, ownerId: string, from: string, to: string): Promise<boolean> {
  const ofOwner = sql`owner_id = ${ownerId}`;
  const ofAgents = sql`agent_id in (select id from agents where ${ofOwner})`;
  const renamed = (person: SQL): SQL => sql`jsonb_set(${person}, '{subject}', to_jsonb(${to}::text))`;
  const inText = (table: string, column: string, scope: SQL): SQL =>
    sql`update ${sql.identifier(table)} set ${sql.identifier(column)} = ${to}
      where ${scope} and ${sql.identifier(column)} = ${from}`;
  const inActor = (table: string, column: string): SQL =>
    sql`update ${sql.identifier(table)} set ${sql.identifier(column)} = ${renamed(sql`${sql.identifier(column)}`)}
      where ${ofAgents} and ${sql.identifier(column)} ->> 'subject' = ${from}`;
  const updates = [
    inText('api_keys', 'subject', ofOwner),
    inText('sessions', 'subject', ofOwner),
    inText('intents', 'submitted_by', ofAgents),
    inActor('schedules', 'created_by'),
    inActor('instructions', 'caller'),
    inActor('policy_changes', 'requested_by'),
    sql`update approvals set votes = (
        select jsonb_agg(case vote ->> 'subject' when ${from} then ${renamed(sql`vote`)} else vote end order by place)
        from jsonb_array_elements(votes) with ordinality as cast_votes (vote, place))
      where ${ofOwner} and votes @> ${JSON.stringify([{ subject: from }])}::jsonb`,
  ];
  let found = false;
  for (const update of updates) {
    const rows = await tx
      .with(tx.$with('renamed', {}).as(sql`${update} returning 1`))
      .select({ any: sql`1` })
      .from(sql`renamed`)
      .limit(1);
    found ||= rows.length > 0;
  }
  return found;
}
