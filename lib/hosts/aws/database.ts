import { readFileSync } from 'node:fs';
import { Socket } from 'node:net';
import type { ClientBase, PoolConfig } from 'pg';
import { type Environment, readSetting, wholeNumber } from '../settings/read.ts';
import { IDLE_SESSION_SECONDS, type Login, STATEMENT_TIMEOUT_SECONDS } from '../../db/roles.ts';
import { overTls, type Server } from './database-url.ts';
import type { ReadSecret, SecretFields } from './secrets.ts';
import { required } from './settings.ts';

/** Well within the server's own limit, so that the pool never offers what the server has closed. */
const IDLE_MS = (IDLE_SESSION_SECONDS * 1000) / 3;

/** No statement may run this long, so the server at the other end is gone. */
const SILENCE_MS = (STATEMENT_TIMEOUT_SECONDS + 5) * 1000;

export async function readLogin(readSecret: ReadSecret, id: string): Promise<Login & SecretFields> {
  const fields = await readSecret(id);
  const { username, password } = fields;
  if (!username || !password) throw new Error(`The secret ${id} must hold a username and a password.`);
  return { ...fields, username, password };
}

/** The stack's own database is in the environment. Of any other, migrate has written into the login's secret. */
export function serverFor(env: Environment, login: Login & SecretFields): Server {
  const { host, port, database, user, password, ca } = login;
  if (host && database && user)
    return { host, port: Number(port), database, user, password, ca: ca || undefined };
  if (env.DATABASE_URL_SECRET_ID)
    throw new Error('The login’s secret names no server. Invoke the migrate function with {}.');
  return {
    host: required(env, 'DATABASE_HOST'),
    port: readSetting(env, 'DATABASE_PORT', wholeNumber(1, 65_535)),
    database: required(env, 'DATABASE_NAME'),
    user: login.username,
    password,
    ca: readFileSync(required(env, 'DATABASE_CA_FILE'), 'utf8'),
  };
}

/** Just after a failover, DNS may still name the old writer, which has come back as a reader. */
async function refuseReader(client: ClientBase): Promise<void> {
  const { rows } = await client.query<{ transaction_read_only: string }>('show transaction_read_only');
  if (rows[0]?.transaction_read_only !== 'off')
    throw new Error('The database is read-only: is it failing over?');
}

export function connectionTo(env: Environment, server: Server): PoolConfig {
  return {
    ...overTls(server),
    max: readSetting(env, 'DATABASE_POOL_SIZE', wholeNumber(1, 100)),
    idleTimeoutMillis: IDLE_MS,
    onConnect: refuseReader,
  };
}

/** A failover can leave a connection open with nobody at the other end, and TCP takes minutes to notice. */
export function hangingUpOnSilence(config: PoolConfig, silenceMs = SILENCE_MS): PoolConfig {
  const stream = (): Socket => {
    const socket = new Socket();
    return socket.setTimeout(silenceMs, () => socket.destroy());
  };
  return { ...config, stream };
}
