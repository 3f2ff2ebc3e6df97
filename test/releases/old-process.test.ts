import { readFile } from 'node:fs/promises';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { createLogger } from '../../lib/core/log.ts';
import { openPostgres } from '../../lib/db/postgres.ts';
import { caller, eventually } from '../support/http.ts';
import { expectPaidOnce } from '../support/ledger-checks.ts';
import { accepted, payment } from '../support/lived-in.ts';
import { missingPostgres, query } from '../support/postgres.ts';
import { approve } from '../support/purser.ts';
import { cleanUp, readTables } from './kept.ts';
import { deployOldRelease } from './old-deployment.ts';
import { missingHistory, unpackOldRelease } from './source.ts';

const DEADLOCK = '40P01';

describe.skipIf(missingPostgres() || missingHistory())('once the database is migrated, 0.1.0', () => {
  const cleanups = [];
  let deployment, db, agent, made, migrated;

  async function everything() {
    const tables = Object.entries(await readTables(db));
    return {
      rows: new Set(tables.flatMap(([name, rows]) => rows.map((row) => `${name} ${JSON.stringify(row)}`))),
      signerMemory: await readFile(deployment.signerMemory, 'utf8'),
      transactions: deployment.sandbox.transactions().length,
    };
  }

  beforeAll(async () => {
    const release = await unpackOldRelease();
    cleanups.push(release.remove);
    deployment = await deployOldRelease(release, cleanups);
    const { owner, faults, databaseUrl } = deployment;
    const post = (path, body) => accepted(owner.post(path, body));
    agent = await deployment.agent();
    made = {
      asking: (await agent.pay('60')).body,
      key: await agent.approver(),
      person: await post('/v1/people', { subject: 'zoe', agentIds: [agent.id] }),
      schedule: await post(`${agent.path}/schedules`, { cron: '0 0 29 2 *', intent: payment('1') }),
    };
    // The API takes no webhook on this machine. Its event never comes.
    await query(
      databaseUrl,
      `insert into webhooks (id, owner_id, url, secret, format, events, created_at)
       values ('whk_old', 'acme', $1, 'removed0', 'standard', '["schedule.skipped"]', now())`,
      [deployment.ledgerUrl],
    );
    faults.unseen.add(agent.address);
    made.landed = await agent.reaches((await agent.submit('2')).body.id, 'submitted');
    made.queued = (await agent.submit('3')).body;
    await eventually(() => agent.received() > 0n, 'the payment to land');

    db = openPostgres({ connectionString: databaseUrl }, createLogger());
    cleanups.push(() => db.close());
    // Postgres may end the migration to break a deadlock with the old process. The next start then runs it.
    await eventually(() =>
      db.migrate().then(
        () => true,
        (error) => (error.cause?.code === DEADLOCK ? false : Promise.reject(error)),
      ),
    );
    migrated = await everything();
    faults.heal();
  }, 240_000);
  afterAll(() => cleanUp(cleanups));

  test('changes nothing if it was left running, whatever it is asked', async () => {
    const { owner, operator, old } = deployment;
    const { asking, key, person, schedule, queued } = made;
    const asked = {
      pay: () => agent.submit('4'),
      withdraw: () => owner.post(`${agent.path}/withdrawals`, { asset: 'XLM', amount: '1' }),
      approve: () => approve(owner, asking),
      cancel: () => owner.post(`/v1/intents/${queued.id}/cancel`),
      'set a policy': () => agent.setPolicy({ haltAfterFailures: 3 }),
      pause: () => owner.patch(agent.path, { status: 'paused' }),
      'add an agent': () => owner.post('/v1/agents', { name: 'late' }),
      'add a key': () => owner.post('/v1/keys', { role: 'approver', subject: 'dan', agentIds: [agent.id] }),
      'revoke a key': () => owner.delete(`/v1/keys/${key.id}`),
      'add a person': () => owner.post('/v1/people', { subject: 'yan', agentIds: [agent.id] }),
      'remove a person': () => owner.delete(`/v1/people/${person.id}`),
      'remove a webhook': () => owner.delete('/v1/webhooks/whk_old'),
      'cancel a schedule': () => owner.delete(`/v1/schedules/${schedule.id}`),
      hold: () => operator.put('/v1/hold', { engaged: true }),
      halt: () => operator.put('/v1/kill-switch', { engaged: true }),
    };
    const notRefused = [];
    // A 4xx would be this test's own mistake, and prove nothing.
    for (const [name, ask] of Object.entries(asked)) if ((await ask()).status < 500) notRefused.push(name);
    expect(notRefused).toEqual([]);

    // More sweeps than a claim lasts.
    const sweeps = () => old.output().match(/"chore":"wakeOverdue"/g)?.length ?? 0;
    const target = sweeps() + 4;
    await eventually(() => sweeps() >= target, 'its sweeps to fail');
    expect(await everything()).toEqual(migrated);
  });

  test('refuses to start', async () => {
    const before = await everything();
    const server = await deployment.startOld({ PORT: '0' });
    expect(server.url).toBeNull();
    expect(await server.exited).not.toBe(0);
    expect(await everything()).toEqual(before);
  }, 120_000);

  test('does not keep the new server from paying what it left, once each', async () => {
    const { url } = await deployment.startNew({ PORT: '0' });
    const owner = caller(url, deployment.owner.key);
    const confirmed = ({ id }) =>
      eventually(async () => {
        const { body } = await owner.get(`/v1/intents/${id}`);
        return body.status === 'confirmed' && body;
      }, 'the payment');
    const paid = await Promise.all([made.landed, made.queued].map(confirmed));
    await accepted(owner.post(`/v1/intents/${made.asking.id}/cancel`));
    const budget = async () => (await owner.get(`${agent.path}/budget`)).body;
    await expectPaidOnce(deployment.sandbox, { ...agent, budget }, paid);
  }, 120_000);
});
