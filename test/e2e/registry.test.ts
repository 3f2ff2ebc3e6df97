import { readFile } from 'node:fs/promises';
import { Operation, xdr } from '@stellar/stellar-sdk/base';
import { sql } from 'drizzle-orm';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { submitSystemIntent } from '../../lib/pipeline/system-intents.ts';
import { keepRegistry } from '../../lib/registry/registry.ts';
import { recordHash } from '../../lib/db/chain.ts';
import { command, commandsFor, saved } from '../cli/terminal.ts';
import { takeClock } from '../support/clock.ts';
import { activityOf, contractsAs, registration, startRegistry } from '../support/contracts.ts';
import { eventually } from '../support/http.ts';
import { WAIT } from '../support/purser.ts';
import { callOperation, missingSoroban } from '../support/soroban.ts';
import { XLM } from '../support/stellar.ts';

const ROOMY = { dailyFeeLimit: '100' };
const bytes = (hex) => Buffer.from(hex, 'hex');

describe.skipIf(missingSoroban())('the registry', () => {
  let world;
  let purser;
  let clock;
  beforeAll(async () => {
    clock = takeClock();
    world = await startRegistry();
    purser = await world.start({ SWEEP_SECONDS: '0.4' });
  });
  afterAll(async () => {
    await purser.stop();
    await world.stop();
    clock.giveBack();
  });
  // An agent that is blocked would go on costing a simulation every second.
  afterEach(async () => {
    for (const { id, status } of (await purser.owner.get('/v1/agents')).body.data)
      if (status === 'active') await purser.owner.patch(`/v1/agents/${id}`, { status: 'paused' });
  });

  const until = (agent, holds) => registration(purser, agent, holds);
  const reaches = (agent, state) => until(agent, (view) => view.state === state && !view.pendingIntentId);
  const events = async (agent, event) =>
    (await activityOf(purser, agent)).filter((record) => record.event === event);
  const chores = async (agent) =>
    (await events(agent, 'intent.admitted')).flatMap(({ intent }) => intent.entry?.action ?? []);
  const isNews = ({ intent, event }) =>
    !['registry', 'upkeep'].includes(intent?.type) && !event.endsWith('.blocked');

  /** Waits until all but the anchors' own records is anchored. */
  const anchored = (agent) =>
    eventually(async () => {
      const { latestAnchor } = await until(agent, (view) => !view.pendingIntentId);
      const records = await activityOf(purser, agent);
      const news = records.findLast(isNews).sequence;
      const provisioned = records.some(({ event }) => event === 'agent.recovery_set');
      if (provisioned && latestAnchor?.length >= news) return latestAnchor;
      if (!provisioned) return false;
      clock.skip(1000);
      return keepRegistry(purser.services);
    }, 'an anchor');

  /** Sweeps several times, after the next anchor has fallen due. */
  async function sweepPastSchedule() {
    clock.skip(2100);
    for (let count = 0; count < 3; count++) await keepRegistry(purser.services);
  }

  /** As the recovery key, which signs for the agent's account. */
  function asRecovery(agent, name, ...args) {
    const { func } = Operation.fromXdrObject(callOperation(world.registry, name, ...args));
    return world.chain.send(world.recovery, Operation.invokeHostFunction({ source: agent.address, func }));
  }

  test('an agent is registered once, and anchored only when something has happened', async () => {
    const agent = await purser.agent(ROOMY);
    const { id } = await reaches(agent, 'registered');
    expect(await world.chain.read(world.registry, 'get_agent', bytes(id))).toMatchObject({
      owner: agent.address,
      address: agent.address,
      local_id: agent.id,
    });
    const first = await anchored(agent);
    const before = await chores(agent);
    // What a restored or lost row of notes leaves the sweeper with.
    await purser.services.db.sql.execute(sql`delete from registry_notes`);
    await sweepPastSchedule();
    expect(await chores(agent)).toEqual(before);
    expect(before.filter((action) => action === 'register')).toHaveLength(1);

    await agent.setPolicy({ haltAfterFailures: 3 });
    const next = await anchored(agent);
    const records = await activityOf(purser, agent);
    const stored = await world.chain.read(world.registry, 'latest_anchor', bytes(id));
    expect(next).toMatchObject({ index: first.index + 1, matches: true });
    expect(Buffer.from(stored.head).toString('hex')).toBe(records[Number(stored.length) - 1].hash);
    expect(Buffer.from(stored.policy_hash).toString('hex')).toBe(
      records.findLast(({ event }) => event === 'policy.changed').details.policyHash,
    );
    const shown = await commandsFor(purser.url)(purser.owner)('contracts', 'status', '-a', agent.id);
    expect(shown.stdout).toContain(`${next.length} records at ${next.anchoredAt}`);
  });

  test('an agent that cannot afford it waits with one record, and goes on once it can', async () => {
    const agent = await purser.agent({ dailyFeeLimit: '0.5', limits: { XLM: {} } });
    expect((await until(agent, (view) => view.obstacle)).obstacle.code).toBe('fee_limit');
    await eventually(async () => (await events(agent, 'agent.recovery_set')).length);
    const amount = String((world.sandbox.balance(agent.address) - XLM(2)) / XLM(1));
    await purser.owner.post(`${agent.path}/withdrawals`, { asset: 'XLM', amount }, WAIT);
    await purser.owner.post(`${agent.path}/withdrawals`, { asset: 'XLM', amount: '1' }, WAIT);
    await agent.setPolicy(ROOMY);
    await until(agent, (view) => view.obstacle?.code === 'insufficient_balance');
    await sweepPastSchedule();
    expect(await chores(agent)).toEqual([]);
    const blocked = await events(agent, 'registry.blocked');
    expect(blocked.map(({ error }) => error.code)).toEqual(['fee_limit', 'insufficient_balance']);

    world.sandbox.fund(agent.address, XLM(10));
    await reaches(agent, 'registered');
  });

  test('a sponsored agent is registered, tombstoned and closed on its funder’s XLM', async () => {
    const funder = await purser.agent(ROOMY);
    const agent = await purser.agent(ROOMY, { fundedBy: funder.id });
    await reaches(agent, 'registered');
    await purser.owner.patch(agent.path, { status: 'deactivated' });
    await reaches(agent, 'tombstoned');
    expect((await purser.owner.post(`${agent.path}/close`, {}, WAIT)).body.status).toBe('confirmed');
  });

  test('anchors leave half of the day’s fee limit for payments', async () => {
    const agent = await purser.agent({ dailyFeeLimit: '2' });
    await until(agent, (view) => view.state === 'registered' && view.obstacle?.code === 'fee_limit');
    expect(await chores(agent)).toEqual(['register']);
    expect((await agent.pay('1')).body.status).toBe('confirmed');
  });

  test('Stoppable: a tombstone by the recovery key deactivates the agent, for good and on record', async () => {
    const agent = await purser.agent(ROOMY);
    await anchored(agent);
    const waiting = (await agent.pay('60')).body;
    await purser.owner.patch(agent.path, { status: 'paused' });
    const args = ['tombstone', agent.id, agent.address, '--registry', world.registry, '--yes'];
    expect((await contractsAs(world.url, world.deployer)(...args)).stderr).toContain(
      'This key cannot sign for',
    );
    expect(await contractsAs(world.url, world.recovery)(...args)).toMatchObject({ code: 0 });

    await agent.reaches(waiting.id, 'cancelled');
    expect(await events(agent, 'agent.deactivated')).toMatchObject([
      { actor: { role: 'system' }, error: { code: 'tombstoned' } },
    ]);
    expect((await agent.pay('1')).body).toMatchObject({ code: 'policy_denied', rule: 'agent_status' });
    expect((await purser.owner.patch(agent.path, { status: 'active' })).status).toBe(409);
    expect(await chores(agent)).not.toContain('deactivate');
  });

  test('an account is closed only once its tombstone is on chain, whatever its fee limit', async () => {
    const agent = await purser.agent(ROOMY);
    await anchored(agent);
    await agent.setPolicy({ dailyFeeLimit: '0' });
    await purser.operator.put('/v1/hold', { engaged: true, reason: 'test' });
    await purser.owner.patch(agent.path, { status: 'deactivated' });
    expect((await purser.owner.post(`${agent.path}/close`)).body).toMatchObject({
      status: 409,
      code: 'not_tombstoned',
    });
    await purser.operator.put('/v1/hold', { engaged: false });
    await reaches(agent, 'tombstoned');
    expect((await purser.owner.post(`${agent.path}/close`, undefined, WAIT)).body.status).toBe('confirmed');
    expect(world.sandbox.balance(agent.address)).toBeNull();
  });

  test('an anchor that this database does not hold is recorded once, and anchoring resumes past it', async () => {
    const agent = await purser.agent(ROOMY);
    const { length } = await anchored(agent);
    const { id } = await reaches(agent, 'registered');
    // What the chain holds after a restore: an anchor of records that the database has lost.
    const lost = (await activityOf(purser, agent)).length + 4;
    const index = await asRecovery(
      agent,
      'anchor',
      bytes(id),
      Buffer.alloc(32, 1),
      xdr.ScVal.scvU64(BigInt(lost)),
      Buffer.alloc(32),
    );
    const before = await chores(agent);
    await purser.owner.patch(agent.path, { name: 'renamed' });
    await eventually(async () => (await events(agent, 'registry.diverged')).length);
    await sweepPastSchedule();
    expect(await chores(agent)).toEqual(before);
    expect((await until(agent, () => true)).latestAnchor).toMatchObject({ index, matches: false });

    await agent.pay('1');
    expect((await anchored(agent)).length).toBeGreaterThan(length + 4);
    expect(await events(agent, 'registry.diverged')).toHaveLength(1);
    const file = await saved('');
    await commandsFor(purser.url)(purser.owner)('audit', 'export', file, '-a', agent.id);
    expect((await verify(file)).json.broken).toMatchObject({ kind: 'rewritten', line: lost });
    expect((await verify(file, '--from-anchor', String(index + 1))).code).toBe(0);
  });

  const verify = (file, ...args) =>
    command([
      'audit',
      'verify',
      file,
      '--json',
      '--rpc',
      `${world.url}/rpc`,
      '--registry',
      world.registry,
      ...args,
    ]);

  test('Recorded: audit verify finds a rewritten and a cut-off chain by the anchors alone', async () => {
    const agent = await purser.agent(ROOMY);
    const first = await anchored(agent);
    await agent.pay('1');
    const last = await anchored(agent);
    const file = await saved('');
    await commandsFor(purser.url)(purser.owner)('audit', 'export', file, '-a', agent.id);
    expect(await verify(file, '--address', agent.address)).toMatchObject({
      code: 0,
      json: { anchored: { agentId: agent.id, anchors: last.index + 1, through: last.length } },
    });

    const records = (await readFile(file, 'utf8'))
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    function forge(change, list = records) {
      let previousHash = null;
      const lines = list.map((record) => {
        const forged = { ...change(record), previousHash };
        previousHash = recordHash(forged);
        return JSON.stringify({ ...forged, hash: previousHash });
      });
      return saved(lines.join('\n'));
    }
    const cheaper = await forge((record) =>
      record.intent?.type === 'payment'
        ? { ...record, intent: { ...record.intent, amount: '0.1000000' } }
        : record,
    );
    expect((await command(['audit', 'verify', cheaper])).code).toBe(0);
    expect(await verify(cheaper)).toMatchObject({ code: 1, json: { broken: { kind: 'rewritten' } } });
    for (const length of [1, first.length, last.length - 1]) {
      const cut = await forge((record) => record, records.slice(0, length));
      expect(await verify(cut)).toMatchObject({ code: 1, json: { broken: { kind: 'cut_off' } } });
    }
    const moved = await forge((record) =>
      record.event === 'agent.address_set' ? { ...record, details: { address: agent.payee } } : record,
    );
    expect(await verify(moved)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('is not in that registry'),
    });
    expect((await verify(moved, '--address', agent.address)).json.broken.kind).toBe('rewritten');
  });

  test('Checked: the signer refuses another registry than the pinned one', async () => {
    const other = await contractsAs(world.url, world.deployer)(
      'deploy',
      'registry',
      '--name',
      'other',
      '--yes',
    );
    const agent = await purser.agent(ROOMY);
    await anchored(agent);
    // An envelope without a signature ends only when it expires.
    const { config } = purser.services;
    const { txTimeoutSeconds } = config;
    config.txTimeoutSeconds = 2;
    const { contractId } = other.json;
    await submitSystemIntent(purser.services, agent.id, {
      type: 'registry',
      contractId,
      entry: { action: 'register' },
    });
    const [failed] = await eventually(async () => {
      const found = await events(agent, 'intent.failed');
      return found.length > 0 && found;
    });
    config.txTimeoutSeconds = txTimeoutSeconds;
    expect(failed).toMatchObject({ intent: { contractId }, error: { code: 'signer_not_pinned' } });
    expect(await world.chain.read(contractId, 'id_at', agent.address)).toBeNull();

    await purser.owner.patch(agent.path, { status: 'deactivated' });
    await reaches(agent, 'tombstoned');
  });

  test('a tombstoned id cannot return, even after archival, and live agents go on once it is restored', async () => {
    const [agent, live] = await Promise.all([purser.agent(ROOMY), purser.agent(ROOMY)]);
    await Promise.all([anchored(agent), anchored(live)]);
    await purser.owner.patch(agent.path, { status: 'deactivated' });
    await reaches(agent, 'tombstoned');
    const again = () => asRecovery(agent, 'register', agent.address, agent.id, agent.address, '');
    await expect(again()).rejects.toThrow('Error(Contract, #203)');

    world.sandbox.skip(2_100_000);
    await expect(again()).rejects.toThrow('Error(Contract, #203)');
    await reaches(agent, 'tombstoned');

    await purser.owner.patch(live.path, { name: 'renamed' });
    expect((await until(live, (view) => view.obstacle)).obstacle.message).toContain(
      `purser contracts restore ${world.registry} --address ${live.address}`,
    );
    const restore = () =>
      contractsAs(world.url, world.deployer)('restore', world.registry, '--address', live.address, '--yes');
    // Once the code is back, Purser may restore the agent's entries first.
    expect([1, 2]).toContain((await restore()).json.txHashes.length);
    expect((await restore()).json.txHashes).toEqual([]);
    await expect(again()).rejects.toThrow('Error(Contract, #203)');
    await anchored(live);
  });
});
