import { setTimeout as sleep } from 'node:timers/promises';
import { sha256 } from '../../core/hash.ts';
import { describeError } from '../../core/log.ts';
import { pinNetwork, readDeployment } from '../../db/deployment.ts';
import { databaseFaults, endDefaultGrants, whoAmI } from '../../db/outside-database.ts';
import { openPostgres, type PostgresDatabase } from '../../db/postgres.ts';
import { ensureRoles, type Login } from '../../db/roles.ts';
import type { Environment } from '../settings/read.ts';
import { readDatabaseUrl, type Server } from './database-url.ts';
import { connectionTo, readLogin, serverFor } from './database.ts';
import { log } from './entry.ts';
import { markAsServing, refuseWrongDatabase } from './restore.ts';
import { createSecretReader, createSecretWriter } from './secrets.ts';
import { readPassphrase, required } from './settings.ts';

/** A pooler may remember a role's old password for a while. */
const LOGIN_PAUSES_MS = [1000, 5000, 15_000, 30_000];

async function proveLogin(env: Environment, server: Server, role: string): Promise<void> {
  const db = openPostgres(connectionTo(env, server), log);
  try {
    for (const pause of [...LOGIN_PAUSES_MS, 0]) {
      const seen = await whoAmI(db.sql).catch((error: unknown) => {
        if (pause > 0) return sleep(pause);
        throw new Error(`The role ${role} cannot log in. A pooler must admit it: ${describeError(error)}`);
      });
      if (seen && seen.role !== role)
        throw new Error(`The pooler turns ${role} into ${seen.role}. Each function must keep its own role.`);
      if (seen) break;
    }
    // A provider's row-level security would hide the row.
    await readDeployment(db.sql);
  } finally {
    await db.close();
  }
}

/** Each function's secret is given the server's address, so that none of them reads the owner's URL. */
async function admitToOwnServer(
  env: Environment,
  db: PostgresDatabase,
  owner: Server,
  logins: Map<string, Login>,
): Promise<void> {
  const { role, database } = await whoAmI(db.sql);
  // Such as ".PROJECT" or "@SERVER", by which a shared pooler finds the server.
  const suffix = owner.user.startsWith(role) ? owner.user.slice(role.length) : '';
  // Roles belong to the whole server, which may hold another Purser.
  const roleOf = ({ username }: Login): string => `${username}_${sha256(database).slice(0, 8)}`;
  await ensureRoles(
    db,
    [...logins.values()].map((login) => ({ username: roleOf(login), password: login.password })),
  );
  const userOf = (login: Login): string => roleOf(login) + suffix;
  for (const login of logins.values())
    await proveLogin(env, { ...owner, user: userOf(login), password: login.password }, roleOf(login));
  const writeSecret = createSecretWriter(env);
  for (const [id, login] of logins) {
    const { host, port, ca = '' } = owner;
    const fields = { ...login, user: userOf(login), host, port: String(port), database: owner.database, ca };
    // Secrets Manager keeps a limited number of versions.
    if (JSON.stringify(fields) !== JSON.stringify(login)) await writeSecret(id, fields);
  }
}

/** The migrate function. It is safe to run again, from any point at which it stopped. */
export async function migrateDatabase(env: Environment, folder: string, upgrade: boolean): Promise<void> {
  const readSecret = createSecretReader(env);
  const urlSecret = env.DATABASE_URL_SECRET_ID;
  const owner = urlSecret
    ? readDatabaseUrl(await readSecret(urlSecret))
    : serverFor(env, await readLogin(readSecret, required(env, 'DATABASE_SECRET_ID')));
  const logins = new Map<string, Login>();
  for (const id of required(env, 'DATABASE_LOGIN_SECRET_IDS').split(','))
    logins.set(id, await readLogin(readSecret, id));
  // Another database on the same server is a copy too. RDS's have always gone by their host alone.
  const host = urlSecret ? `${owner.host}/${owner.database}/${owner.user}` : owner.host;
  const db = openPostgres(connectionTo(env, owner), log);
  try {
    await refuseWrongDatabase(db.sql, { host, upgrade, held: env.HOLD === 'true' });
    if (urlSecret) {
      const faults = await databaseFaults(db.sql);
      if (faults.length > 0) throw new Error(faults.join(' '));
      await db.transaction(endDefaultGrants);
    }
    await db.migrate(folder);
    await pinNetwork(db.sql, readPassphrase(env));
    if (urlSecret) await admitToOwnServer(env, db, owner, logins);
    else {
      const limits = JSON.parse(required(env, 'DATABASE_CONNECTION_LIMITS')) as Record<string, number>;
      await ensureRoles(db, [...logins.values()], limits);
    }
    await markAsServing(db.sql, host);
    log.info('migrated');
  } finally {
    await db.close();
  }
}
