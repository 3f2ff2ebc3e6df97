import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer as createHttpServer } from 'node:http';
import { connect, createServer } from 'node:net';
import { text } from 'node:stream/consumers';
import { connect as connectTls, TLSSocket } from 'node:tls';
import { sql } from 'drizzle-orm';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { createLogger, describeError } from '../../lib/core/log.ts';
import { MIGRATIONS_FOLDER } from '../../lib/db/database.ts';
import { openPostgres } from '../../lib/db/postgres.ts';
import { readDatabaseUrl } from '../../lib/hosts/aws/database-url.ts';
import { connectionTo, serverFor } from '../../lib/hosts/aws/database.ts';
import { migrateDatabase } from '../../lib/hosts/aws/migration.ts';
import { parseFields } from '../../lib/hosts/aws/secrets.ts';
import { environmentFor } from '../support/aws-emulator.ts';
import { startTlsPostgres } from '../support/aws-postgres.ts';
import { missingPooler, startPooler } from '../support/pooler.ts';
import { query } from '../support/postgres.ts';
import { startPurser } from '../support/purser.ts';
import { XLM } from '../support/stellar.ts';

const log = createLogger(() => {});
const newPassword = () => randomBytes(12).toString('hex');

async function listen(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return server.address().port;
}

test.each([
  ['mysql://u:hunter2@host/db', 'must hold postgres://'],
  ['postgres://u:hunter2@host', 'must hold postgres://'],
  ['postgres://u:hunter2#x@host/db', 'percent-encoded'],
  ['postgres://u:hunter2%@host/db', '%25'],
  ['postgres://u:hunter2@host/db?host=elsewhere', 'a parameter'],
  ['postgres://u:hunter2@host/db?options=-c%20role%3Dx', 'a parameter'],
])('the URL %s is refused, and not quoted', (DATABASE_URL, why) => {
  expect(() => readDatabaseUrl({ DATABASE_URL })).toThrow(why);
  expect(() => readDatabaseUrl({ DATABASE_URL })).not.toThrow('hunter2');
});

test.each(['\uFEFFURL\r\n', "psql 'URL'\n", 'DATABASE_URL="URL"\n', 'export DATABASE_URL=URL'])(
  'a secret saved as %j gives the URL in it',
  (saved) => {
    const url = 'postgresql://u:p@host/db?sslmode=require';
    expect(parseFields('url', saved.replace(/\bURL/, url))).toEqual({ DATABASE_URL: url });
  },
);

describe.skipIf(missingPooler())('behind PgBouncer in transaction mode, with no superuser', () => {
  let postgres, pooler, ca;
  beforeAll(async () => {
    postgres = await startTlsPostgres();
    pooler = await startPooler(postgres);
    ca = readFileSync(postgres.caFile, 'utf8');
  });
  afterAll(async () => {
    await pooler?.stop();
    await postgres?.stop();
  });

  async function newDatabase() {
    const name = `db_${newPassword()}`;
    const login = { username: `owner_${name}`, password: `p@ss/${newPassword()}` };
    return {
      login,
      name,
      backDoor: await postgres.createOwnedDatabase(name, login),
      url: pooler.urlFor(name, login),
    };
  }

  /** The migrate function's own code, with a Secrets Manager in memory. */
  async function stackOn(DATABASE_URL, DATABASE_CA = ca) {
    const secrets = {
      url: { DATABASE_URL, DATABASE_CA },
      api: { username: 'purser_api', password: newPassword() },
      sweeper: { username: 'purser_sweeper', password: newPassword() },
    };
    const port = await listen(
      createHttpServer(async (request, response) => {
        const { SecretId, SecretString } = JSON.parse(await text(request));
        if (SecretString) secrets[SecretId] = JSON.parse(SecretString);
        response.end(JSON.stringify({ SecretString: JSON.stringify(secrets[SecretId]) }));
      }),
    );
    const env = {
      ...environmentFor(`http://127.0.0.1:${port}`),
      STELLAR_NETWORK: 'testnet',
      DATABASE_POOL_SIZE: '2',
      DATABASE_URL_SECRET_ID: 'url',
      DATABASE_LOGIN_SECRET_IDS: 'api,sweeper',
    };
    return {
      secrets,
      migrate: (upgrade = false) => migrateDatabase(env, MIGRATIONS_FOLDER, upgrade).catch(describeError),
      async asApi(statement) {
        const db = openPostgres(connectionTo(env, serverFor(env, secrets.api)), log);
        return db.sql
          .execute(sql.raw(statement))
          .then(({ rows }) => rows, describeError)
          .finally(() => db.close());
      },
    };
  }

  test('migrations that race leave no lock, and `purser dev` then holds the limit', async () => {
    const { url, backDoor } = await newDatabase();
    const DATABASE_URL = `${url}?sslmode=verify-full&sslrootcert=${postgres.caFile}`;
    const pools = Array.from({ length: 4 }, () => openPostgres({ connectionString: DATABASE_URL }, log));
    await Promise.all(pools.map((db) => db.migrate().finally(() => db.close())));
    expect(await query(backDoor, `select from pg_locks where locktype = 'advisory'`)).toEqual([]);

    const purser = await startPurser({ env: { DATABASE_URL } });
    onTestFinished(() => purser.stop());
    const agent = await purser.agent();
    const replies = await Promise.all(Array.from({ length: 20 }, () => agent.submit('40')));
    expect(replies.map(({ status, body }) => body.rule ?? String(status)).toSorted()).toEqual([
      ...Array(12).fill('202'),
      ...Array(8).fill('daily_limit'),
    ]);
    for (const { status, body } of replies) if (status === 202) await agent.reaches(body.id, 'confirmed');
    expect(agent.received()).toBe(XLM(480));
  });

  test('two deployments share a server and no role, and a first deploy can be run again', async () => {
    const [one, two] = [await newDatabase(), await newDatabase()];
    const [failed, first, second] = [await stackOn(one.url), await stackOn(one.url), await stackOn(two.url)];
    expect([
      await failed.migrate(),
      await first.migrate(),
      await second.migrate(),
      await first.migrate(true),
    ]).toEqual(Array(4).fill(undefined));
    for (const stack of [first, second]) expect(await stack.asApi('select from deployment')).toHaveLength(1);
    expect(await first.asApi('delete from activity')).toMatch(/permission denied/);
    expect(JSON.stringify(first.secrets.api)).not.toContain(one.login.password);
    first.secrets.api.database = two.name;
    expect(await first.asApi('select from deployment')).toMatch(/permission denied/);
  });

  test('a provider’s default grants to its public roles do not reach the tables', async () => {
    const { url, backDoor, login } = await newDatabase();
    await query(
      backDoor,
      `create role anon; alter default privileges for role ${login.username} in schema public grant all on tables to anon`,
    );
    expect(await (await stackOn(url)).migrate()).toBeUndefined();
    expect(
      await query(backDoor, `select from information_schema.role_table_grants where grantee = 'anon'`),
    ).toEqual([]);
  });

  test.each([
    ['create table orders ()', 'a database of its own'],
    ['alter role OWNER nocreaterole', 'CREATEROLE'],
  ])('after "%s" the deploy fails with nothing made', async (statement, why) => {
    const { url, backDoor, login } = await newDatabase();
    await query(backDoor, statement.replace('OWNER', login.username));
    expect(await (await stackOn(url)).migrate()).toContain(why);
    expect(await query(backDoor, `select from pg_tables where tablename = 'deployment'`)).toEqual([]);
  });

  test('TLS is verified, whatever the URL says', async () => {
    const { url } = await newDatabase();
    expect(await (await stackOn(`${url}?sslmode=disable`, '')).migrate()).toMatch(/self.signed/);
    expect(await (await stackOn(url.replace('localhost', '127.0.0.1'))).migrate()).toMatch(/altnames/);
  });

  /** A provider's front door: it wants ".project" after each user's name, and takes no hashed password. */
  function sharedPooler() {
    const message = (type, body) => {
      const length = Buffer.alloc(4);
      length.writeInt32BE(body.length + 4);
      return Buffer.concat([Buffer.from(type), length, Buffer.from(body, 'latin1')]);
    };
    return createServer(async (plain) => {
      const [askForTls] = await once(plain, 'data');
      const upstream = connect(pooler.port, '127.0.0.1');
      upstream.write(askForTls);
      plain.write((await once(upstream, 'data'))[0]);
      const client = new TLSSocket(plain, { isServer: true, cert: ca, key: readFileSync(postgres.keyFile) });
      const server = connectTls({ socket: upstream, ca, servername: 'localhost' });
      for (const socket of [client, server])
        socket.on('error', () => {}).on('close', () => (client.destroy(), server.destroy()));
      server.pipe(client);
      let started = false;
      client.on('data', (bytes) => {
        const sent = bytes.toString('latin1');
        if (!started && !sent.includes('.project')) client.destroy();
        else if (!started) server.write(message('', sent.slice(4).replace('.project', '')));
        else if (!sent.includes(`password 'SCRAM`)) server.write(bytes);
        else
          server.write(
            message('Q', `do $$ begin raise 'only supports being given plaintext passwords'; end $$\0`),
          );
        started = true;
      });
    });
  }

  test('a pooler that finds the server by the user’s name, and hashes passwords itself', async () => {
    const { name, login } = await newDatabase();
    const url = pooler.urlFor(name, { ...login, username: `${login.username}.project` });
    const stack = await stackOn(url.replace(`:${pooler.port}/`, `:${await listen(sharedPooler())}/`));
    expect(await stack.migrate()).toBeUndefined();
    expect(await stack.asApi('select current_user')).toEqual([
      { current_user: expect.stringMatching(/^purser_api_\w+$/) },
    ]);
  });
});
