// Writes this release's fixtures into the folder of its version. See .ci/keep-release.
import { cp, mkdir, mkdtemp, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { PGlite } from '@electric-sql/pglite';
import { openApiDocument } from '../../lib/api/openapi.ts';
import { ROUTES } from '../../lib/api/routes/index.ts';
import { openLocalDatabase } from '../../lib/hosts/dev/database.ts';
import { POSTGRES_BIN, startPostgres } from '../support/postgres.ts';
import { writeHistory } from './history.ts';
import { cleanUp, keptFile, run, THIS_RELEASE } from './kept.ts';
import { shownNames } from './names.ts';
import { openKept, startAsItWas } from './opened.ts';
import { recordReplies } from './replies.ts';

const kept = (name) => keptFile(THIS_RELEASE, name);
const pack = (name, folder) =>
  run('tar', ['-cJf', kept(name), '-C', folder, '.'], { env: { PATH: process.env.PATH, XZ_OPT: '-9e' } });

/** Plain SQL, which any later server takes, without the lines that only psql reads. */
async function dump(url, ...options) {
  const args = [url, '--no-owner', '--column-inserts', ...options];
  const { stdout } = await run(join(POSTGRES_BIN, 'pg_dump'), args, { maxBuffer: 2 ** 26 });
  return stdout.replaceAll(/^\\(?:un)?restrict .*$/gm, '');
}

/**
 * PGlite's own files, since a later Postgres inside it would refuse those and take a dump. The rows are copied
 * in after their secrets are gone, so no dead row or log holds one. Only what no start reads is left out.
 */
async function writeFolder(dataDir, rows) {
  await (await openLocalDatabase({ dataDir })).close();
  const folder = join(dataDir, 'database');
  const db = await PGlite.create(folder);
  await db.exec(`set session_replication_role = replica; delete from deployment; ${rows}`);
  await db.exec('delete from pg_description; delete from pg_statistic');
  // A checkpoint here would give the new segment an old one's bytes, which do not compress.
  for (const statement of ['vacuum full', 'select pg_switch_wal()']) await db.exec(statement);
  const templates = await db.query("select oid from pg_database where datname like 'template_'");
  const {
    rows: [{ live }],
  } = await db.query('select pg_walfile_name(pg_current_wal_insert_lsn()) as live');
  await db.close();
  for (const { oid } of templates.rows) await rm(join(folder, 'base', String(oid)), { recursive: true });
  for (const name of await readdir(join(folder, 'pg_wal')))
    if (/^[\dA-F]{24}$/.test(name) && name !== live) await rm(join(folder, 'pg_wal', name));
}

async function readSignerMemory(files) {
  const lines = (await readFile(join(files, 'signer-memory.jsonl'), 'utf8')).split('\n').filter(Boolean);
  const written = lines.map((line) => JSON.parse(line)).filter((entry) => 'value' in entry);
  // The first value under a key is the one that counts. One that is swapped moves on as soon as Purser runs.
  const swapped = new Set(written.filter((entry) => 'expected' in entry).map(({ key }) => key));
  const lasting = written.filter(({ key }) => !swapped.has(key));
  return Object.fromEntries(lasting.toReversed().map(({ key, value }) => [key, value]));
}

async function repliesOfFixtures(document) {
  const cleanups = [];
  try {
    const opened = await openKept(THIS_RELEASE, 'data-folder', cleanups);
    return await recordReplies(await startAsItWas(opened, cleanups), document, opened.kept);
  } finally {
    await cleanUp(cleanups);
  }
}

const scratch = await mkdtemp(join(tmpdir(), 'purser-release-'));
const [withServer, withPglite] = [join(scratch, 'server'), join(scratch, 'pglite')];
const postgres = await startPostgres();
try {
  const contents = await writeHistory(postgres.url, withServer);
  contents.signerMemory = await readSignerMemory(withServer);
  await cp(withServer, withPglite, { recursive: true });
  await writeFolder(withPglite, await dump(postgres.url, '--data-only', '--schema=public'));
  await writeFile(join(withServer, 'database.sql'), await dump(postgres.url));

  await mkdir(kept(''), { recursive: true });
  await pack('data-folder.tar.xz', withPglite);
  await pack('postgres.tar.xz', withServer);
  await writeFile(kept('contents.json.gz'), gzipSync(JSON.stringify(contents)));
  const document = openApiDocument(ROUTES);
  await writeFile(kept('openapi.json.gz'), gzipSync(JSON.stringify(document)));
  await writeFile(kept('replies.json.gz'), gzipSync(JSON.stringify(await repliesOfFixtures(document))));
  await writeFile(kept('names.txt'), `${shownNames().join('\n')}\n`);
  console.log(`Wrote ${kept('')}`);
} finally {
  await postgres.stop();
  await rm(scratch, { recursive: true, force: true });
}
