import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readdirSync, realpathSync } from 'node:fs';
import { appendFile, chmod, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';
import { Client } from 'pg';
import { missing } from './needs.ts';

const run = promisify(execFile);
const DEBIAN = '/usr/lib/postgresql';

export const POSTGRES_BIN = [
  ...(existsSync(DEBIAN) ? readdirSync(DEBIAN).map((version) => join(DEBIAN, version, 'bin')) : []),
  ...(process.env.PATH ?? '').split(delimiter),
].find((folder) => existsSync(join(folder, 'initdb')) && existsSync(join(folder, 'postgres')));

export const missingPostgres = () => missing('a Postgres server', POSTGRES_BIN !== undefined);

const DEPLOYED = new URL('../../.cache/postgres17/bin', import.meta.url);

/** The major that the stack deploys. */
export const DEPLOYED_BIN = existsSync(DEPLOYED) ? realpathSync(DEPLOYED) : undefined;

export const missingDeployedPostgres = () =>
  missing('Postgres 17 (run .ci/install-postgres)', DEPLOYED_BIN !== undefined);

export async function freePort() {
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  await new Promise((resolve) => server.close(resolve));
  return port;
}

/** Postgres refuses to run as root. */
export async function unprivileged() {
  if (process.getuid?.() !== 0) return {};
  const id = async (flag) => Number((await run('id', [flag, 'nobody'])).stdout);
  return { uid: await id('-u'), gid: await id('-g') };
}

export async function query(url, text, values) {
  const client = new Client(url);
  await client.connect();
  try {
    return (await client.query(text, values)).rows;
  } finally {
    await client.end();
  }
}

/** A real server on a free loopback port. `settings` go to postgresql.conf, `files` into its data folder. */
export async function startServer({ settings = { fsync: 'off' }, files = {}, bin = POSTGRES_BIN } = {}) {
  const root = await mkdtemp(join(tmpdir(), 'purser-postgres-'));
  await chmod(root, 0o777);
  const data = join(root, 'data');
  const user = await unprivileged();
  const tool = (name, ...args) => run(join(bin, name), ['-D', data, ...args], { ...user, cwd: root });
  await tool('initdb', '-U', 'postgres', '-A', 'trust', '-E', 'UTF8', '--no-locale', '--no-sync');

  const port = await freePort();
  const all = { port, listen_addresses: '127.0.0.1', unix_socket_directories: '', ...settings };
  await appendFile(
    join(data, 'postgresql.conf'),
    Object.entries(all)
      .map(([name, value]) => `${name} = '${value}'\n`)
      .join(''),
  );
  for (const [name, content] of Object.entries(files)) {
    await writeFile(join(data, name), content, { mode: 0o600 });
    if (user.uid) await run('chown', [String(user.uid), join(data, name)]);
  }
  const control = (...args) => tool('pg_ctl', '-w', '-l', join(root, 'log'), ...args);
  await control('start');

  const url = (database) => `postgres://postgres@127.0.0.1:${port}/${database}`;
  return {
    port,
    url: url('postgres'),
    async createDatabase() {
      const name = `test_${randomBytes(6).toString('hex')}`;
      await query(url('postgres'), `create database ${name}`);
      return url(name);
    },
    /** With no clean shutdown, as after a crash. */
    restart: () => control('restart', '-m', 'immediate'),
    async stop() {
      await control('stop', '-m', 'immediate');
      await rm(root, { recursive: true, force: true });
    },
  };
}

export const MIGRATED = 'migrated';

/** A database of its own on the server that a test run shares. `url`'s is empty, unless it copies a `template`. */
export async function startPostgres({ template = 'template1' } = {}) {
  const shared = process.env.SHARED_POSTGRES_URL;
  if (!shared) return startServer();
  const names = [];
  async function createDatabase() {
    const name = `test_${randomBytes(6).toString('hex')}`;
    await query(shared, `create database ${name} template ${template}`);
    names.push(name);
    return new URL(name, shared).href;
  }
  return {
    port: Number(new URL(shared).port),
    url: await createDatabase(),
    createDatabase,
    async stop() {
      for (const name of names) await query(shared, `drop database if exists ${name} with (force)`);
    },
  };
}
