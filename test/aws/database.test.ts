import { randomBytes } from 'node:crypto';
import { sql } from 'drizzle-orm';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { connectionTo, hangingUpOnSilence, serverFor } from '../../lib/hosts/aws/database.ts';
import { createLogger, describeError } from '../../lib/core/log.ts';
import { openPostgres } from '../../lib/db/postgres.ts';
import { ensureRoles } from '../../lib/db/roles.ts';
import { missingTlsPostgres, startTlsPostgres } from '../support/aws-postgres.ts';
import { query } from '../support/postgres.ts';

const loginFor = (username) => ({ username, password: randomBytes(24).toString('hex') });
const log = createLogger(() => {});

describe.skipIf(missingTlsPostgres())("a function's database connection", () => {
  const [owner, api] = [loginFor('purser_owner'), loginFor('purser_api')];
  let server, impostor, backDoor, asOwner;

  function configFor(login, { port, caFile } = server) {
    const env = {
      DATABASE_HOST: 'localhost',
      DATABASE_PORT: String(port),
      DATABASE_NAME: 'purser',
      DATABASE_CA_FILE: caFile,
      DATABASE_POOL_SIZE: '1',
    };
    return connectionTo(env, serverFor(env, login));
  }

  /** Runs statements; gives the rows, or the server's complaint. */
  function session(config) {
    const db = openPostgres(config, log);
    onTestFinished(() => db.close());
    return (statement) => db.sql.execute(sql.raw(statement)).then(({ rows }) => rows, describeError);
  }

  beforeAll(async () => {
    server = await startTlsPostgres();
    impostor = await startTlsPostgres('another.example');
    backDoor = await server.createOwnedDatabase('purser', owner);
    asOwner = openPostgres(configFor(owner), log);
    await asOwner.migrate();
    await ensureRoles(asOwner, [api]);
  });
  afterAll(async () => {
    await asOwner?.close();
    await Promise.all([server?.stop(), impostor?.stop()]);
  });

  test('refuses a certificate from another authority, or for another host', async () => {
    expect(await session(configFor(api, { ...impostor, caFile: server.caFile }))('select 1')).toMatch(
      /self.signed/,
    );
    expect(await session(configFor(api, impostor))('select 1')).toMatch(/not in the cert's altnames/);
  });

  test('its role appends to the activity log and reads it', async () => {
    const run = session(configFor(api));
    expect(await run(`insert into activity values ('c', 1, '{}')`)).toEqual([]);
    expect(await run('select chain from activity')).toEqual([{ chain: 'c' }]);
  });

  test.each([
    `update activity set record = '{}'`,
    'delete from activity',
    'truncate activity',
    'drop table activity',
    'alter table activity disable trigger all',
    'alter table activity rename to gone',
    'drop function refuse_change cascade',
    'set session_replication_role = replica',
    'set role purser_owner',
    'create table mine ()',
    'delete from drizzle.__drizzle_migrations',
  ])('its role lacks the right to %s', async (statement) => {
    expect(await session(configFor(api))(statement)).toMatch(/permission denied|must be owner/);
  });

  test('a later run grants new tables, takes back what was added, and changes the password', async () => {
    const worker = loginFor('purser_worker');
    await ensureRoles(asOwner, [worker]);
    await asOwner.sql.execute(sql`create table later (id serial); grant all on activity to purser_worker`);
    const renewed = { ...worker, password: `it's "new" ${worker.password}` };
    await ensureRoles(asOwner, [renewed]);
    const run = session(configFor(renewed));
    expect(await run('insert into later default values returning id')).toEqual([{ id: 1 }]);
    expect(await run('delete from activity')).toMatch(/permission denied/);
    expect(await session(configFor(worker))('select 1')).toMatch(/password authentication failed/);
  });

  test('the server ends what a frozen function holds, but later than the pool would', async () => {
    const limits = await session(configFor(api))(
      `select setting::int as ms from pg_settings where name in ('idle_session_timeout', 'idle_in_transaction_session_timeout', 'statement_timeout')`,
    );
    expect(limits.map(({ ms }) => ms > configFor(api).idleTimeoutMillis)).toEqual([true, true, true]);
  });

  test('hangs up on a server that falls silent, even in a transaction, and connects anew', async () => {
    const db = openPostgres(hangingUpOnSilence(configFor(api), 1500), log);
    onTestFinished(() => db.close());
    const failure = await db.transaction((tx) => tx.execute(sql`select pg_sleep(14)`)).catch(describeError);
    expect(failure).toMatch(/Connection terminated/);
    expect((await db.sql.execute(sql`select 1 as one`)).rows).toEqual([{ one: 1 }]);
  });

  test('keeps no connection to a server that has become a reader', async () => {
    const run = session(configFor(api));
    await query(backDoor, 'alter database purser set default_transaction_read_only = on');
    expect(await run('select 1')).toMatch(/read-only/);
    await query(server.url, 'alter database purser reset default_transaction_read_only');
    expect(await run(`insert into activity values ('c', 2, '{}')`)).toEqual([]);
  });
});
