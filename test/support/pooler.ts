import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync, chmodSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { vi } from 'vitest';
import { missingTlsPostgres } from './aws-postgres.ts';
import { missing } from './needs.ts';
import { freePort, unprivileged } from './postgres.ts';

const PGBOUNCER = [...(process.env.PATH ?? '').split(delimiter), '/usr/sbin']
  .map((folder) => join(folder, 'pgbouncer'))
  .find(existsSync);

export const missingPooler = () => missingTlsPostgres() || missing('PgBouncer', PGBOUNCER !== undefined);

/** PgBouncer in transaction mode before a `startTlsPostgres`. Its few connections go round, so session state shows. */
export async function startPooler(postgres) {
  const folder = mkdtempSync(join(tmpdir(), 'purser-pooler-'));
  chmodSync(folder, 0o755);
  const write = (name, content) => (writeFileSync(join(folder, name), content), join(folder, name));
  const port = await freePort();
  const config = `[databases]
* = host=127.0.0.1 port=${postgres.port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = ${port}
unix_socket_dir =
pool_mode = transaction
default_pool_size = 4
server_round_robin = 1
auth_type = scram-sha-256
auth_user = postgres
auth_file = ${write('users', '"postgres" ""\n')}
client_tls_sslmode = require
client_tls_cert_file = ${write('certificate.pem', readFileSync(postgres.caFile))}
client_tls_key_file = ${write('key.pem', readFileSync(postgres.keyFile))}
server_tls_sslmode = require
`;
  const child = spawn(PGBOUNCER, [write('pgbouncer.ini', config)], {
    ...(await unprivileged()),
    cwd: folder,
  });
  let log = '';
  child.stderr.on('data', (text) => (log += text));
  const exited = once(child, 'exit');
  const stop = async () => {
    child.kill('SIGKILL');
    await exited;
    rmSync(folder, { recursive: true, force: true });
  };
  await vi
    .waitUntil(() => log.includes('process up'), { timeout: 30_000 })
    .catch(async () => {
      await stop();
      throw new Error(`PgBouncer did not start: ${log}`);
    });
  const urlFor = (database, { username, password }) =>
    `postgres://${encodeURIComponent(username)}:${encodeURIComponent(password)}@localhost:${port}/${database}`;
  return { port, urlFor, stop };
}
