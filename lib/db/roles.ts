import { createHash, createHmac, pbkdf2Sync } from 'node:crypto';
import { sql } from 'drizzle-orm';
import { escapeIdentifier, escapeLiteral } from 'pg';
import { describeError } from '../core/log.ts';
import type { Database } from './database.ts';

export interface Login {
  username: string;
  password: string;
}

export const STATEMENT_TIMEOUT_SECONDS = 15;
export const IDLE_SESSION_SECONDS = 30;

/** What Postgres stores for a password. A failed statement is logged whole, so it must not hold the password. */
function scramVerifier(password: string, username: string): string {
  // The same at each deploy: a pooler that has kept the old verifier could no longer log in with it.
  const salt = createHash('sha256').update(username).digest().subarray(0, 16);
  const salted = pbkdf2Sync(password.normalize('NFKC'), salt, 4096, 32, 'sha256');
  const keyFor = (label: string): Buffer => createHmac('sha256', salted).update(label).digest();
  const storedKey = createHash('sha256').update(keyFor('Client Key')).digest('base64');
  return `SCRAM-SHA-256$4096:${salt.toString('base64')}$${storedKey}:${keyFor('Server Key').toString('base64')}`;
}

/**
 * Makes or updates a role for each login, as the owner of the tables, after the migrations.
 * A role reads and writes rows, only appends to `activity`, and can change no table or trigger.
 */
export async function ensureRoles(
  db: Database,
  logins: readonly Login[],
  connectionLimits: Record<string, number> = {},
): Promise<void> {
  await writeRoles(db, logins, connectionLimits, scramVerifier).catch((error: unknown) => {
    // Neon hashes passwords itself, and says so at the commit.
    if (!/plaintext password/i.test(describeError(error))) throw error;
    return writeRoles(db, logins, connectionLimits, (password) => password);
  });
}

async function writeRoles(
  db: Database,
  logins: readonly Login[],
  connectionLimits: Record<string, number>,
  encode: (password: string, username: string) => string,
): Promise<void> {
  await db.transaction(async (tx) => {
    for (const { username, password } of logins) {
      const role = escapeIdentifier(username);
      const known = await tx
        .select({ one: sql`1` })
        .from(sql`pg_roles`)
        .where(sql`rolname = ${username}`);
      const statements = [
        `${known.length > 0 ? 'alter' : 'create'} role ${role} login password ${escapeLiteral(encode(password, username))}`,
        `alter role ${role} connection limit ${connectionLimits[username] ?? -1}`,
        `alter role ${role} set statement_timeout = '${STATEMENT_TIMEOUT_SECONDS}s'`,
        // A frozen or dead function cannot let go of its locks and its connection, so the server does.
        `alter role ${role} set idle_in_transaction_session_timeout = '${STATEMENT_TIMEOUT_SECONDS}s'`,
        `alter role ${role} set idle_session_timeout = '${IDLE_SESSION_SECONDS}s'`,
        `grant usage on schema public to ${role}`,
        `grant select, insert, update, delete on all tables in schema public to ${role}`,
        `grant usage on all sequences in schema public to ${role}`,
        `revoke update, delete, truncate, trigger, references on activity from ${role}`,
      ];
      for (const statement of statements) await tx.execute(sql.raw(statement));
    }
  });
}
