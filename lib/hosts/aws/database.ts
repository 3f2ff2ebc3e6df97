import { readFileSync } from 'node:fs';
import { Socket } from 'node:net';
import type { ClientBase, PoolConfig } from 'pg';
import { type Environment, readSetting, wholeNumber } from '../settings/read.ts';
import { IDLE_SESSION_SECONDS, type Login, STATEMENT_TIMEOUT_SECONDS } from '../../db/roles.ts';
import type { ReadSecret } from './secrets.ts';
import { required } from './settings.ts';

/** Well within the server's own limit, so that the pool never offers what the server has closed. */
const IDLE_MS = (IDLE_SESSION_SECONDS * 1000) / 3;

/** No statement may run this long, so the server at the other end is gone. */
const SILENCE_MS = (STATEMENT_TIMEOUT_SECONDS + 5) * 1000;

export async function readLogin(readSecret: ReadSecret, id: string): Promise<Login> {
  const { username, password } = await readSecret(id);
  if (!username || !password) throw new Error(`The secret ${id} must hold a username and a password.`);
  return { username, password };
}

/** Just after a failover, DNS may still name the old writer, which has come back as a reader. */
async function refuseReader(client: ClientBase): Promise<void> {
  const { rows } = await client.query<{ transaction_read_only: string }>('show transaction_read_only');
  if (rows[0]?.transaction_read_only !== 'off')
    throw new Error('The database is read-only: is it failing over?');
}

/** Verified TLS: the server's certificate must name the host and come from the given authorities. */
export function connectionTo(env: Environment, login: Login): PoolConfig {
  return {
    host: required(env, 'DATABASE_HOST'),
    port: readSetting(env, 'DATABASE_PORT', wholeNumber(1, 65_535)),
    database: required(env, 'DATABASE_NAME'),
    user: login.username,
    password: login.password,
    ssl: { ca: readFileSync(required(env, 'DATABASE_CA_FILE')), rejectUnauthorized: true },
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
