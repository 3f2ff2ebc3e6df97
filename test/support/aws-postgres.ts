import { execFileSync, spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { missing } from './needs.ts';
import { DEPLOYED_BIN, missingPostgres, query, startServer } from './postgres.ts';

export const missingTlsPostgres = () =>
  missingPostgres() || missing('openssl', spawnSync('openssl', ['version']).status === 0);

/** Postgres as RDS serves it: TLS and a password, with an owner who is no superuser. `url` is the test's back door. */
export async function startTlsPostgres(certifiedName = 'localhost') {
  const folder = mkdtempSync(join(tmpdir(), 'purser-tls-'));
  const [caFile, keyFile] = [join(folder, 'certificate.pem'), join(folder, 'key.pem')];
  const request = 'req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test'.split(
    ' ',
  );
  execFileSync(
    'openssl',
    [...request, '-addext', `subjectAltName=DNS:${certifiedName}`, '-out', caFile, '-keyout', keyFile],
    { stdio: 'ignore' },
  );
  const server = await startServer({
    bin: DEPLOYED_BIN,
    settings: { fsync: 'off', ssl: 'on' },
    files: {
      'server.crt': readFileSync(caFile),
      'server.key': readFileSync(keyFile),
      'pg_hba.conf': 'host all postgres 127.0.0.1/32 trust\nhostssl all all 127.0.0.1/32 scram-sha-256\n',
    },
  });
  return {
    ...server,
    caFile,
    keyFile,
    /** Returns the back door's URL for it. */
    async createOwnedDatabase(name, { username, password }) {
      await query(server.url, `create role ${username} login createrole createdb password '${password}'`);
      await query(server.url, `create database ${name} owner ${username}`);
      return server.url.replace(/postgres$/, name);
    },
    async stop() {
      await server.stop();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
