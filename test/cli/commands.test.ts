import { chmod, mkdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Keypair } from '@stellar/stellar-sdk/base';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { createWebhook } from '../../lib/webhooks/webhooks.ts';
import { browser } from '../api/sign-in-browser.ts';
import { startFaultProxy } from '../support/fault-proxy.ts';
import { eventually, newKey } from '../support/http.ts';
import { startModelServer } from '../support/model-server.ts';
import { runPurser } from '../support/process.ts';
import { startPurser } from '../support/purser.ts';
import { XLM } from '../support/stellar.ts';
import { setStored } from '../web/world.ts';
import { command, commandsFor, home, saved } from './terminal.ts';

let purser;
let model;
let as;
let owner;
beforeAll(async () => {
  model = await startModelServer({
    intents: [{ type: 'payment', destination: 'alice', asset: 'XLM', amount: '5' }],
  });
  purser = await startPurser({ env: model.env.ollama });
  as = commandsFor(purser.url);
  owner = as(purser.owner);
});
afterAll(() => Promise.all([purser.stop(), model.close()]));

test('an owner creates an agent, which pays with the key that was shown', async () => {
  const policy = await saved(
    `allowedDestinations:\n  - { name: bob, address: ${purser.others.account().publicKey()} }`,
  );
  const made = await as(purser.stranger)('agents', 'create', 'shopper', '--policy', policy);
  const agent = as({ key: /psk_\S+/.exec(made.stdout)[0] });
  expect(await agent('pay', '12.5', 'bob', '--memo', '42', '--memo-type', 'id', '--json')).toMatchObject({
    code: 0,
    json: { status: 'confirmed', intent: { memo: { type: 'id', value: '42' } } },
  });
  expect((await as(purser.stranger)('budget')).stdout).toMatch(
    /^SPENT +HELD +REMAINING.*\n12\.5000000 +0\.0000000 +487\.5000000/,
  );
  expect((await agent('balances', '--json')).json[0].balance).toMatch(/^9987\.4/);
  expect((await agent('payees')).stdout).toBe('NAME\n"bob"\n');
  expect((await agent('intents', 'list')).stdout).toMatch(/confirmed +- +12\.5000000 XLM to "bob"/);
});

test('each kind of ending has its exit code', async () => {
  const agent = await purser.agent();
  const run = as(agent.api);
  expect((await run('--help')).code).toBe(0);
  expect(await run('pay', '1,5', 'alice')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('amount: must be'),
  });
  expect((await run('pay', '1')).code).toBe(2);
  expect(await run('pay', '101', 'alice', '--json')).toMatchObject({
    code: 3,
    json: { decision: { rule: 'max_amount' } },
  });
  expect((await run('pay', '101', 'alice', '--check')).code).toBe(3);
  const waiting = await run('pay', '60', 'alice', '--json');
  expect(waiting.code).toBe(4);
  expect((await run('intents', 'cancel', waiting.json.id, '--json')).json.status).toBe('cancelled');
  expect((await run('intents', 'wait', waiting.json.id)).code).toBe(3);
  expect((await run('halt')).code).toBe(7);
  expect(agent.received()).toBe(0n);
});

test('Once: a payment whose replies are lost exits 5 with the key that finds it', async () => {
  const agent = await purser.agent();
  const proxy = await startFaultProxy(purser.url);
  proxy.intercept(async (request) => (await request.forward(), 'drop'));
  const run = commandsFor(proxy.url)(agent.api);
  const [lost, read] = await Promise.all([
    run('pay', '2', 'alice', '-a', agent.id, '--asset', 'XLM', '--json'),
    run('budget'),
  ]);
  await proxy.stop();
  expect([lost.code, read.code]).toEqual([5, 6]);
  expect(
    (await as(agent.api)('pay', '2', 'alice', '--idempotency-key', lost.json.error.idempotencyKey)).code,
  ).toBe(0);
  expect(agent.received()).toBe(XLM(2));
});

test('the process itself prints the result and exits with the code', async () => {
  const agent = await purser.agent();
  const { code, stdout } = await runPurser(['pay', '101', 'alice', '--json'], {
    PURSER_URL: purser.url,
    PURSER_API_KEY: agent.api.key,
  });
  expect([code, JSON.parse(stdout).status]).toEqual([3, 'denied']);
});

test('approving shows what will happen first, and only a yes approves', async () => {
  const agent = await purser.agent();
  const approver = await agent.approver();
  const { id, approvalId } = (await agent.pay('60', { reason: 'March' })).body;
  const approve = (answer, ...args) => as(approver, { answer })('approvals', 'approve', approvalId, ...args);
  expect((await as(approver)('approvals', 'list')).stdout).toContain(approvalId);
  expect((await approve(undefined)).code).toBe(2);
  for (const typed of ['\n', 'no\n', '']) expect((await approve(() => typed)).code).toBe(1);
  expect((await approve(undefined, '--yes', '--hash', '0'.repeat(64))).code).toBe(1);
  expect((await agent.read(id)).status).toBe('awaiting_approval');

  let shown;
  expect((await approve((text) => ((shown = text), 'y\n'))).code).toBe(0);
  expect(shown).toMatch(
    new RegExp(
      `Amount +60\\.0000000\nAsset +XLM\nTo +${agent.payee}\n[^]*The agent says, unchecked:\n +Reason +"March"`,
    ),
  );
  await agent.reaches(id, 'confirmed');
});

test('users’ text stays text, and JSON and YAML keep its value', async () => {
  const text = '\x1b[2J\x9b\u202e\nTo  me\u{e0041}';
  const agent = await purser.agent({}, { name: text });
  await agent.setPolicy({ allowedDestinations: [{ address: agent.payee, name: text }] });
  const { body } = await agent.pay('60', {
    destination: text,
    reason: text,
    reference: text,
    memo: { type: 'text', value: text },
  });
  const file = join(home, 'text.jsonl');
  const results = await Promise.all([
    owner('approvals', 'show', body.approvalId),
    owner('intents', 'show', body.id, '--json'),
    owner('policy', 'show', '-a', agent.id),
    owner('agents', 'list'),
    owner('approvals', 'list'),
    owner('payees', '-a', agent.id),
    owner(text),
  ]);
  results.push(await owner('approvals', 'reject', body.approvalId, '--comment', text));
  await owner('audit', 'export', file, '-a', agent.id);
  for (const output of [
    ...results.map(({ stdout, stderr }) => stdout + stderr),
    await readFile(file, 'utf8'),
  ]) {
    expect(output).toContain('\\u202e');
    expect(output.replaceAll('\n', '')).not.toMatch(/[\p{Cc}\p{Cf}]/u);
    expect(output).not.toMatch(/^To {2}me/m);
  }
  expect(results[1].json.intent.reason).toBe(text);
  expect((await owner('policy', 'diff', await saved(results[2].stdout), '-a', agent.id)).stdout).toMatch(
    /^No change/,
  );
  expect((await owner('audit', 'verify', file)).code).toBe(0);
});

test('policy apply shows the difference and the replay, and loses nobody’s change', async () => {
  const agent = await purser.agent();
  await agent.pay('30');
  const file = await saved(JSON.stringify({ ...agent.policy, limits: { XLM: { maxTxAmount: 20.5 } } }));
  const apply = (answer) => as(purser.owner, { answer })('policy', 'apply', file, '-a', agent.id);
  const inForce = async () => (await purser.owner.get(`${agent.path}/policy`)).body;

  const overtaken = await apply(async () => (await agent.setPolicy({ dailyFeeLimit: '1' }), 'y\n'));
  expect(overtaken.stderr).toContain(
    '  - limits.XLM.maxTxAmount: "100.0000000"\n  + limits.XLM.maxTxAmount: "20.5000000"\n\n',
  );
  expect(overtaken.stderr).toMatch(
    /1 of 1 past intents[^]*allow +deny \(max_amount\)[^]*changed the policy meanwhile/,
  );
  expect((await inForce()).dailyFeeLimit).toBe('1.0000000');
  expect((await apply(() => 'yes\n')).code).toBe(0);
  expect((await inForce()).limits.XLM.maxTxAmount).toBe('20.5000000');
  expect((await apply(undefined)).stdout).toMatch(/^No change/);
});

test('an export of several pages verifies, and holds an earlier head', async () => {
  const agent = await purser.agent({ haltAfterFailures: null });
  const file = join(home, 'long.jsonl');
  const earlier = await owner('audit', 'export', file, '-a', agent.id, '--json');
  expect(earlier.stderr).toContain('Do not hand it to a coding agent');
  await Promise.all(Array.from({ length: 205 }, () => agent.submit('101')));
  const { json } = await owner('audit', 'export', file, '-a', agent.id, '--json');
  expect(json.records).toBe(earlier.json.records + 205);
  expect((await command(['audit', 'verify', file, '--head', earlier.json.head, '--json'])).json).toEqual({
    ...json,
    broken: null,
  });
});

test('keys are issued and revoked, and agents paused and deactivated', async () => {
  const agent = await purser.agent();
  const { json: key } = await owner('keys', 'create', 'dana', '--role', 'approver', '-a', agent.id, '--json');
  const pause = () => as({ key: key.apiKey })('agents', 'pause', agent.id, '--json');
  expect((await pause()).json.status).toBe('paused');
  expect((await owner('keys', 'list')).stdout).toContain(key.id);
  await owner('keys', 'revoke', key.id);
  expect((await pause()).code).toBe(7);
  expect((await owner('agents', 'resume', agent.id, '--json')).json.status).toBe('active');
  expect((await owner('agents', 'deactivate', agent.id)).code).toBe(2);
  expect((await owner('agents', 'deactivate', agent.id, '--yes', '--json')).json.status).toBe('deactivated');
});

test('a person is invited, invited again and removed', async () => {
  const agent = await purser.agent();
  const { json } = await owner('people', 'add', 'erin', '-a', agent.id, '--json');
  const again = await owner('people', 'invite', json.id);
  expect(again.stdout).toContain('/invite?token=');
  expect(again.stdout).not.toContain(json.invitation.url);
  expect((await owner('people', 'list')).stdout).toMatch(/invited .*erin/);
  const { id: other } = await purser.agent();
  expect((await owner('people', 'update', json.id, '-a', other, '--json')).json.agentIds).toEqual([other]);
  await owner('people', 'remove', json.id);
  expect((await owner('people', 'list', '--json')).json).toEqual([]);
  expect((await owner('sessions', 'list')).stdout).toBe('None.\n');
});

test('an instruction pays, a trustline is opened, and a schedule is set and cancelled', async () => {
  const { asset } = purser.others.issuer();
  const limits = { maxTxAmount: '1', dailySpendingLimit: '1', approvalThreshold: '1' };
  const agent = await purser.agent({ allowedAssets: ['XLM', asset], limits: { XLM: {}, [asset]: limits } });
  const run = as(agent.api);
  const sent = await run(
    'instructions',
    'send',
    'Pay alice 5 XLM',
    '--context',
    await saved('Thanks!'),
    '--json',
  );
  expect([sent.code, agent.received()]).toEqual([0, XLM(5)]);
  expect((await owner('instructions', 'behind', sent.json.intentIds[0])).stdout).toContain('  | Thanks!');
  expect((await run('trustline', asset)).code).toBe(0);

  const { json } = await run(
    'schedules',
    'create',
    '3',
    'alice',
    '--cron',
    '0 9 1 1 *',
    '--time-zone',
    'Asia/Tokyo',
    '--json',
  );
  expect(json.nextRunAt).toMatch(/-01-01T00:00:00/);
  await run('schedules', 'cancel', json.id);
  expect((await run('schedules', 'list')).stdout).toMatch(
    /cancelled +0 9 1 1 \* \(Asia\/Tokyo\) +- +3\.0000000 XLM to alice/,
  );
});

test('a webhook is added, listed without its path, and removed', async () => {
  const { json } = await owner(
    'webhooks',
    'create',
    'https://hooks.example.test/T0KEN',
    '--events',
    'schedule.skipped',
    '--json',
  );
  expect(json.secret).toMatch(/^whsec_/);
  expect((await owner('webhooks', 'list')).stdout).toMatch(
    /https:\/\/hooks\.example\.test +schedule\.skipped/,
  );
  expect((await owner('webhooks', 'deliveries', json.id)).stdout).toBe('None.\n');
  await owner('webhooks', 'remove', json.id);
  expect((await owner('webhooks', 'list', '--json')).json).toEqual([]);
});

test('doctor passes a sound deployment, and names the kill switch and a wrong key', async () => {
  const operator = as(purser.operator);
  const failures = async (run) =>
    (await run('doctor', '--json')).json
      .filter(({ result }) => result === 'failed')
      .map(({ check }) => check);
  await eventually(async () => (await operator('doctor')).code === 0, 'the first sweep');
  await operator('halt', 'drill');
  expect(await failures(operator)).toEqual(['kill switch']);
  expect((await operator('doctor')).code).toBe(1);
  await operator('resume');
  expect(await failures(operator)).toEqual([]);
  expect(await failures(as({ key: newKey() }))).toEqual(['key']);
  expect((await owner('doctor')).stdout).toMatch(/deployment +skipped/);
  expect((await operator('dead-letters')).stdout).toBe('None.\n');
});

test('doctor names each fault of a deployment, and a server that does not answer', async () => {
  const proxy = await startFaultProxy(purser.url);
  const doctor = commandsFor(proxy.url)(purser.operator);
  const sound = (await purser.operator.get('/v1/status')).body;
  const faults = [
    ['ledger', { ledger: { error: { code: 'unavailable', message: 'It is down.' } } }],
    ['ledger', { ledger: { ...sound.ledger, passphrase: 'Another' } }],
    ['ledger', { ledger: { ...sound.ledger, lagSeconds: 61 } }],
    ['sweeper', { secondsSinceSweep: null }],
    ['sweeper', { secondsSinceSweep: 181 }],
    ['queue', { oldestUnfinishedSeconds: 301 }],
    ['envelopes', { overdueEnvelopes: 1 }],
    ['dead letters', { deadLetters: 1 }],
  ];
  const failures = async () => {
    const { code, json } = await doctor('doctor', '--json');
    return [code, ...json.filter(({ result }) => result === 'failed').map(({ check }) => check)];
  };
  for (const [check, fault] of faults) {
    proxy.intercept((request) =>
      request.path === '/v1/status' ? Response.json({ ...sound, ...fault }) : request.forward(),
    );
    expect(await failures()).toEqual([1, check]);
  }
  proxy.intercept(() => 'drop');
  expect(await failures()).toEqual([1, 'server']);
  await proxy.stop();
});

test('an agent is shown and changed, and its chain and the deployment’s are read', async () => {
  const agent = await purser.agent();
  await owner(
    'agents',
    'update',
    agent.id,
    '--name',
    'buyer',
    '--capabilities',
    'payment',
    '--persona',
    'Be brief.',
  );
  expect((await owner('agents', 'show', agent.id)).stdout).toMatch(
    /Name +"buyer"\n[^]*Capabilities +payment\nPersona +"Be brief\."/,
  );
  expect((await owner('agents', 'update', agent.id)).code).toBe(2);
  expect((await owner('audit', 'list', '-a', agent.id, '--limit', '1')).stdout).toMatch(
    /agent\.updated +- +owner olivia/,
  );

  const file = join(home, 'deployment.jsonl');
  await as(purser.operator)('resume');
  expect((await owner('audit', 'export', file, '--deployment')).code).toBe(7);
  const { json } = await as(purser.operator)('audit', 'export', file, '--deployment', '--json');
  expect(await readFile(file, 'utf8')).toContain('kill_switch.released');
  expect((await command(['audit', 'verify', file, '--head', json.head])).code).toBe(0);
});

test('a session is ended', async () => {
  const tab = browser(purser.url);
  await tab.signIn(purser.owner.key);
  const [{ id }] = (await owner('sessions', 'list', '--json')).json;
  expect((await as(purser.stranger)('sessions', 'end', id)).code).toBe(1);
  expect(await tab.isSignedIn()).toBe(true);
  expect((await owner('sessions', 'end', id)).stdout).toBe(`Ended ${id}.\n`);
  expect(await tab.isSignedIn()).toBe(false);
});

test('a dead letter is retried, and nothing else is', async () => {
  const agent = await purser.agent();
  const { id } = (await agent.pay('60')).body;
  expect((await owner('intents', 'retry', id)).code).toBe(1);
  await setStored(purser, id, { status: 'dead_letter' });
  expect((await as(purser.operator)('dead-letters')).stdout).toContain(id);
  expect((await as(purser.operator)('intents', 'retry', id)).code).toBe(0);
  await agent.reaches(id, 'awaiting_approval');
});

test('a delivery is sent again', async () => {
  // Outside development mode the notifier refuses this target without connecting.
  const development = { ...purser.services, webhooks: { allowPrivateTargets: true } };
  const { webhook } = await createWebhook(development, 'acme', {
    url: purser.url,
    format: 'standard',
    events: ['agent.paused'],
  });
  await owner('agents', 'pause', (await purser.agent()).id);
  const [{ id }] = (await owner('webhooks', 'deliveries', webhook.id, '--json')).json;
  expect((await as(purser.stranger)('webhooks', 'redeliver', id)).code).toBe(1);
  expect(await owner('webhooks', 'redeliver', id, '--json')).toMatchObject({
    code: 0,
    json: { id, status: 'pending', attempts: 1, lastError: null },
  });
  await owner('webhooks', 'remove', webhook.id);
});

describe('Sealed', () => {
  test('credentials.json must be private, and its key is shown only masked', async () => {
    const config = join(home, 'config');
    const file = join(config, 'purser', 'credentials.json');
    const doctor = (env) => command(['doctor'], { env: { XDG_CONFIG_HOME: config, ...env } });
    const { key } = purser.owner;
    await mkdir(join(config, 'purser'), { recursive: true });
    await writeFile(file, `\ufeff${JSON.stringify({ url: purser.url, apiKey: key })}\r\n`);
    await chmod(file, 0o644);
    expect(await doctor()).toMatchObject({ code: 1, stderr: expect.stringContaining('mode 0600') });
    await chmod(file, 0o600);
    const { stdout } = await doctor();
    expect(stdout).toContain(`****${key.slice(-4)} from ${file}: owner olivia`);
    expect(stdout).not.toContain(key.slice(0, 8));
    expect((await doctor({ PURSER_URL: purser.ledgerUrl })).stderr).toContain(
      'is not the server that the key',
    );
    await writeFile(file, key);
    expect((await doctor()).stderr).not.toContain(key.slice(0, 8));
  });

  test('a key pasted as an argument is not echoed', async () => {
    for (const key of [purser.owner.key, Keypair.random().secret()])
      expect((await owner(key)).stderr).not.toContain(key);
  });

  test('a bad secret setting is named, and not quoted', async () => {
    const env = { STELLAR_TESTNET_SECRET_KEY: 'mistyped', PURSER_DATA_DIR: home, PORT: '0' };
    const { code, stderr } = await runPurser(['dev'], env, { cwd: home });
    expect([code, stderr]).toEqual([1, expect.stringMatching(/^STELLAR_TESTNET_SECRET_KEY: (?!.*mistyped)/)]);
  });

  test('purser mcp refuses an owner’s key', async () => {
    expect(await owner('mcp')).toMatchObject({ code: 7, stdout: '' });
  });
});
