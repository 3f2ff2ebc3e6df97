import { fileURLToPath } from 'node:url';
import type { CloudFormationCustomResourceEvent } from 'aws-lambda';
import { connectionTo, readLogin } from '../lib/hosts/aws/database.ts';
import { entry, log } from '../lib/hosts/aws/entry.ts';
import { markAsServing, refuseWrongDatabase } from '../lib/hosts/aws/restore.ts';
import { createSecretReader } from '../lib/hosts/aws/secrets.ts';
import { readPassphrase, required } from '../lib/hosts/aws/settings.ts';
import { pinNetwork } from '../lib/db/deployment.ts';
import { openPostgres } from '../lib/db/postgres.ts';
import { ensureRoles } from '../lib/db/roles.ts';

const { env } = process;
const readSecret = createSecretReader(env);

export const handler = entry(async ({ RequestType }: Partial<CloudFormationCustomResourceEvent>) => {
  if (RequestType === 'Delete') return {};
  const owner = await readLogin(readSecret, required(env, 'DATABASE_SECRET_ID'));
  const loginIds = required(env, 'DATABASE_LOGIN_SECRET_IDS').split(',');
  const logins = await Promise.all(loginIds.map((id) => readLogin(readSecret, id)));
  const db = openPostgres(connectionTo(env, owner), log);
  const host = required(env, 'DATABASE_HOST');
  try {
    await refuseWrongDatabase(db.sql, { host, upgrade: RequestType === 'Update', held: env.HOLD === 'true' });
    await db.migrate(fileURLToPath(new URL('migrations', import.meta.url)));
    await pinNetwork(db.sql, readPassphrase(env));
    await ensureRoles(db, logins);
    await markAsServing(db.sql, host);
    log.info('migrated');
    return {};
  } finally {
    await db.close();
  }
});
