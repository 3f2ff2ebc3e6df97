import { rm } from 'node:fs/promises';
import { Keypair } from '@stellar/stellar-sdk/base';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { oldestFirst, verifyChain } from '../../lib/cli/audit/chain.ts';
import { createClient } from '../../lib/client/index.ts';
import { startLocalPurser } from '../../lib/hosts/dev/server.ts';
import { readLocalSettings } from '../../lib/hosts/dev/settings.ts';
import { createLogger } from '../../lib/core/log.ts';
import { takeClock } from '../support/clock.ts';
import { caller, eventually, newKey } from '../support/http.ts';
import { startModelServer } from '../support/model-server.ts';
import { approve, newDataDir, WAIT } from '../support/purser.ts';
import { browser } from './sign-in-browser.ts';

const key = newKey();
const start = key.slice(0, 8);
const former = `key:${start}`;
/** Another key that begins alike. */
const twin = start + newKey();
const payment = { type: 'payment', destination: 'alice', asset: 'XLM', amount: '60' };

const subjectsOf = (API_KEYS) =>
  readLocalSettings({ API_KEYS }).access.ownerKeys.map((entry) => entry.subject);

test('a default subject shows none of its key, and is that key’s alone', () => {
  const [subject, other] = subjectsOf(`${key}:acme,${twin}:acme`);
  expect(subject).toMatch(/^key:[\da-f]{16}$/);
  expect(other).not.toBe(subject);
  expect(subjectsOf(`${key}:acme`)).toEqual([subject]);
});

test.each([
  ['API_KEYS', () => ({ API_KEYS: `${key}:acme,${newKey()}:acme:${former}` })],
  ['WALLET_OWNERS', () => ({ WALLET_OWNERS: `${Keypair.random().publicKey()}=acme:${former}` })],
])('%s may not spell out the start of a key, and is told what to write', (name, env) => {
  const [subject] = subjectsOf(`${key}:acme`);
  expect(() => readLocalSettings({ API_KEYS: `${key}:acme`, ...env() })).toThrow(
    new RegExp(`^${name}: (?!.*${start}).*${subject}`),
  );
});

describe('what an owner did while their subject was the start of their key', () => {
  const log = createLogger(() => {});
  const clock = takeClock();
  let dataDir, model, local, owner, tab, path, voted, own, schedule, carol, second, subject, ambiguous;

  const settingsWith = (API_KEYS) =>
    readLocalSettings({
      PORT: '0',
      PURSER_DATA_DIR: dataDir,
      API_KEYS,
      SANDBOX_CLOSE_MS: '50',
      LEDGER_POLL_MS: '25',
      SWEEP_SECONDS: '1',
      POLICY_DELAY_SECONDS: '3600',
      ...model.env.ollama,
    });
  const read = async (id) => (await owner.get(`/v1/intents/${id}`)).body;
  const waiting = (id) =>
    eventually(() => read(id).then((intent) => intent.status === 'awaiting_approval' && intent));

  beforeAll(async () => {
    [dataDir, model] = await Promise.all([newDataDir(), startModelServer({ intents: [] })]);
    const earlier = settingsWith(`${key}:acme`);
    earlier.access.ownerKeys[0].subject = former;
    local = await startLocalPurser(earlier, log);
    owner = caller(local.url, key);
    const { stellarAddress } = (await owner.post('/v1/agents', { name: 'payee' })).body;
    const policy = {
      allowedDestinations: [{ address: stellarAddress, name: 'alice' }],
      limits: { XLM: { dailySpendingLimit: '1000' } },
      approvals: { required: 2, forbidSelfApproval: true },
    };
    const agent = (await owner.post('/v1/agents', { name: 'payer', policy })).body;
    path = `/v1/agents/${agent.id}`;
    const issue = async (name) =>
      (await owner.post('/v1/keys', { role: 'approver', subject: name, agentIds: [agent.id] })).body.apiKey;
    [carol, second] = [await issue('carol'), await issue(former)];
    // New keys wait out the policy delay.
    clock.skip(3_601_000);
    voted = await waiting((await caller(local.url, agent.apiKey).post(`${path}/intents`, payment)).body.id);
    await approve(owner, voted);
    own = await waiting((await owner.post(`${path}/intents`, { ...payment, amount: '61' })).body.id);
    await owner.post(`${path}/instructions`, { instruction: 'Do nothing' }, WAIT);
    await owner.put(`${path}/policy`, { ...policy, unknownDestination: 'requires_approval' });
    const signedIn = browser(local.url);
    await signedIn.signIn(key);
    const cron = `${(new Date(Date.now()).getUTCMinutes() + 10) % 60} * * * *`;
    schedule = (await owner.post(`${path}/schedules`, { cron, intent: { ...payment, amount: '62' } })).body;
    await local.stop();

    ambiguous = await startLocalPurser(settingsWith(`${key}:acme,${twin}:acme`), log).then(
      (started) => started.stop(),
      (error) => error.message,
    );
    local = await startLocalPurser(settingsWith(`${key}:acme`), log);
    owner = caller(local.url, key);
    tab = browser(local.url);
    for (const cookie of signedIn.cookies) tab.cookies.set(...cookie);
    ({ subject } = (await owner.get('/v1/me')).body);
  });
  afterAll(async () => {
    await local.stop();
    await model.close();
    clock.giveBack();
    await rm(dataDir, { recursive: true });
  });

  test('is shown to nobody under it, and is kept under it only in activity records', async () => {
    const approval = await caller(local.url, carol).get(`/v1/approvals/${voted.approvalId}`);
    expect(approval.body.votes.map((vote) => vote.subject)).toEqual([subject]);
    const { rows } = await local.services.db.sql.execute(
      `select tablename from pg_tables where schemaname = 'public'
        and strpos(query_to_xml(format('select * from %I', tablename), true, false, '')::text, '${start}') > 0`,
    );
    expect(rows).toEqual([{ tablename: 'activity' }]);
  });

  test('is still theirs: they vote once, and not for their own intent', async () => {
    expect(subject).not.toBe(former);
    for (const same of [owner, caller(local.url, second)]) {
      expect((await approve(same, voted)).body.code).toBe('already_voted');
      expect((await approve(same, own)).body.code).toBe('self_approval');
    }
    expect(await tab.isSignedIn()).toBe(true);
    expect((await approve(caller(local.url, carol), voted)).body.status).toBe('approved');
  });

  test('stops the start where two keys could be that person', () => {
    expect(ambiguous).toMatch(/^API_KEYS: entries 1 and 2 begin alike/);
    expect(ambiguous).not.toContain(start);
  });

  test('includes a schedule, whose runs they may not approve', async () => {
    clock.skip(Date.parse(schedule.nextRunAt) - Date.now() + 1000);
    const id = await eventually(
      async () => (await owner.get(`/v1/schedules/${schedule.id}`)).body.lastIntentId,
    );
    const run = await waiting(id);
    expect((await approve(owner, run)).body.code).toBe('self_approval');
  });

  test('leaves an activity chain that verifies', async () => {
    const lines = [];
    const { agents } = createClient({ url: local.url, apiKey: key });
    for await (const record of oldestFirst(agents.activity(voted.agentId)))
      lines.push(JSON.stringify(record));
    expect(lines.join()).toContain(former);
    expect((await verifyChain(lines, undefined, () => {})).broken).toBeNull();
  });
});
