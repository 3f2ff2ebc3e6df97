import { eq, type SQL } from 'drizzle-orm';
import { ACCOUNT_ROWS } from '../budgets/accounts.ts';
import { RESERVATION_ROWS } from '../budgets/budgets.ts';
import { param, prepared, type Sql } from '../db/database.ts';
import { jsonRows, rowsToJson } from '../db/rows.ts';
import { activity } from '../db/schema/activity.ts';
import { type Agent, agents } from '../db/schema/agents.ts';
import { attempts } from '../db/schema/attempts.ts';
import { ATTEMPT_ROWS } from '../settlement/attempts.ts';
import { releaseLanes } from '../settlement/lanes.ts';
import { INTENT_ROWS } from './intent-state.ts';

// All that a transaction has changed of an agent's, in one statement.

const PARTS = {
  intents: INTENT_ROWS.save,
  newAttempts: jsonRows(attempts).save,
  attempts: ATTEMPT_ROWS.save,
  lanes: releaseLanes,
  accounts: ACCOUNT_ROWS.save,
  reservations: RESERVATION_ROWS.save,
  records: jsonRows(activity).save,
} satisfies Record<string, (json: SQL) => SQL>;

type Part = keyof typeof PARTS;
type Statement = (db: Sql) => { execute(params: Record<string, unknown>): Promise<unknown> };

/** One for each set of parts, since Postgres opens a table's indexes even to write no row. */
const statements = new Map<string, Statement>();

function statementFor(parts: Part[]): Statement {
  const name = `write_${parts.map((part) => Object.keys(PARTS).indexOf(part)).join('')}`;
  const statement =
    statements.get(name) ??
    prepared(name, (db) =>
      db
        .with(...parts.map((part) => db.$with(`write_${part}`, {}).as(PARTS[part](param(part)))))
        .update(agents)
        .set({ chainLength: param('chainLength'), chainHead: param('chainHead') })
        .where(eq(agents.id, param('id'))),
    );
  statements.set(name, statement);
  return statement;
}

export async function writeAll(
  tx: Sql,
  { id, chainLength, chainHead }: Agent,
  rows: Partial<Record<Part, object[]>>,
): Promise<void> {
  const given = Object.entries(rows).filter(([, list]) => list.length > 0);
  if (given.length === 0) return;
  const params = Object.fromEntries(given.map(([part, list]) => [part, rowsToJson(list)]));
  await statementFor(given.map(([part]) => part as Part))(tx).execute({
    ...params,
    id,
    chainLength,
    chainHead,
  });
}
