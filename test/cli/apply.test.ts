import { randomUUID } from 'node:crypto';
import { existsSync, readFileSync, statSync } from 'node:fs';
import { appendFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Keypair } from '@stellar/stellar-sdk/base';
import { Ajv } from 'ajv';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { PRACTICE_ISSUER } from '../../lib/core/asset.ts';
import { practiceOn } from '../../lib/hosts/dev/practice.ts';
import { startFaultProxy } from '../support/fault-proxy.ts';
import { caller } from '../support/http.ts';
import { blocksOf, read } from '../support/manual.ts';
import { startPurser } from '../support/purser.ts';
import { sized } from '../support/soak.ts';
import { XLM } from '../support/stellar.ts';
import { command, commandsFor, home, saved } from './terminal.ts';

const USDC = `USDC:${PRACTICE_ISSUER}`;
const shop = Keypair.random();
// No event of this kind happens here, so nothing is sent to these.
const hook = (path, events = 'schedule.skipped') =>
  `{ url: "https://hooks.invalid/${path}", events: [${events}] }`;

let purser, run;
beforeAll(async () => {
  purser = await startPurser({ env: { POLICY_DELAY_SECONDS: '3600' } });
  run = commandsFor(purser.url)(purser.owner);
  const { ledger, runtime } = purser.services;
  await practiceOn(ledger, `${purser.ledgerUrl}/friendbot`, runtime).open(shop);
});
afterAll(() => purser.stop());

const newKeysFile = () => join(home, randomUUID());
const linesIn = (path) =>
  readFileSync(path, 'utf8')
    .trim()
    .split('\n')
    .flatMap((line) => (line.endsWith('}') ? JSON.parse(line) : []));
const keyOf = (path, name) => linesIn(path).findLast(({ agent }) => agent === name);
const apply = async (text, keys = newKeysFile()) =>
  run('apply', await saved(text), '--yes', '--keys-out', keys, '--json');
const check = async (text) => run('apply', await saved(text), '--check');
const named = async (name) => (await purser.owner.get(`/v1/agent-names?name=${name}`)).body.data;

/** One agent, under a budget of its own name. */
const solo = (name, { daily = 100, monthly = 500, traits = '' } = {}) => `
budgets:
  ${name}: { limits: { USDC: { monthlySpendingLimit: ${monthly} } } }
agents:
  ${name}:
    policy:
      limits: { USDC: { maxTxAmount: 50, dailySpendingLimit: ${daily}, approvalThreshold: 25 } }
      budgets: [${name}]
    ${traits}
`;

test('agents in four teams come from one file, can pay at once, and a second run writes nothing', async () => {
  const teams = ['research', 'support', 'sales', 'ops'];
  const agents = teams.flatMap((team) =>
    Array.from({ length: sized(2, 10) }, (_, n) => [`${team}-${n}`, team]),
  );
  const limits = '{ USDC: { maxTxAmount: 50, dailySpendingLimit: 100, approvalThreshold: 25 } }';
  const text = [
    `payees: { hosting: { address: ${shop.publicKey()}, limits: { USDC: { dailySpendingLimit: 20 } } } }`,
    'budgets:',
    ...teams.map(
      (team) => `  ${team}: { parent: company, limits: { USDC: { monthlySpendingLimit: 15.5 } } }`,
    ),
    '  company: { limits: { USDC: { monthlySpendingLimit: 2000 } } }',
    'policies:',
    ...teams.map((team) => `  ${team}: { limits: ${limits}, payees: [hosting], budgets: [${team}] }`),
    'agents:',
    ...agents.map(([name, team]) => `  ${name}: { policy: ${team}, tags: { team: ${team} } }`),
    `webhooks: [${hook('teams')}]`,
  ].join('\n');
  const keys = newKeysFile();

  expect(await check(text)).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('Create agents ops-0, ops-1'),
  });
  expect((await run('apply', await saved(text), '--yes')).code).toBe(2);
  const declined = commandsFor(purser.url)(purser.owner, { answer: () => 'n' });
  expect((await declined('apply', await saved(text), '--keys-out', keys)).code).toBe(1);
  expect([await named('ops-0'), existsSync(keys)]).toEqual([[], false]);

  const first = await apply(text, keys);
  expect([first.code, first.json.changes.length]).toEqual([0, agents.length + 6]);
  expect(first.stdout + first.stderr).not.toMatch(/psk_|whsec_/);
  expect(statSync(keys).mode & 0o777).toBe(0o600);
  expect(linesIn(keys).filter(({ apiKey, secret }) => apiKey ?? secret)).toHaveLength(agents.length + 1);

  await run('faucet');
  const pay = (name, amount) =>
    commandsFor(purser.url)({ key: keyOf(keys, name).apiKey })('pay', amount, 'hosting', '--json');
  expect((await pay('ops-0', '21')).json.decision.scope).toMatch(/payee|budget/);
  expect((await pay('ops-0', '10')).code).toBe(0);
  expect((await pay('ops-1', '10')).json.decision).toMatchObject({ scope: 'budget', remaining: '5.5000000' });
  expect(purser.sandbox.balance(shop.publicKey(), USDC)).toBe(XLM(10));

  const proxy = await startFaultProxy(purser.url);
  onTestFinished(() => proxy.stop());
  const second = await commandsFor(proxy.url)(purser.owner)('apply', await saved(text), '--keys-out', keys);
  const methods = new Set(proxy.requests.map(({ method }) => method));
  expect([second.code, second.stdout, [...methods]]).toEqual([0, 'Nothing to do.\n', ['GET']]);
  expect((await check(text)).code).toBe(0);
});

test('a loosening waits, is not asked for again, and is cancelled when the file goes back', async () => {
  const tight = solo('waiter', { traits: 'capabilities: [payment]' });
  const loose = solo('waiter', { daily: 200, monthly: 900 });
  await apply(tight);
  const [{ id }] = await named('waiter');
  const pending = async () => [
    ...(await purser.owner.get(`/v1/agents/${id}/policy-changes`)).body.data,
    ...[(await purser.owner.get('/v1/budgets/waiter')).body.pending ?? []].flat(),
  ];
  expect((await apply(loose)).json.waiting).toHaveLength(2);
  expect(await pending()).toHaveLength(3);
  expect(await check(loose)).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('not in force until'),
  });
  expect((await check(tight)).code).toBe(1);
  await apply(tight);
  expect([await pending(), (await check(tight)).code]).toEqual([[], 0]);
});

test('it undoes changes by hand, and neither deletes, resumes nor revives an agent', async () => {
  const text = solo('keeper', { traits: 'tags: { type: Live, required: 007, paid: true }' });
  await apply(text);
  const path = `/v1/agents/${(await named('keeper'))[0].id}`;
  await purser.owner.patch(path, { tags: {}, persona: 'Terse.', status: 'paused' });
  expect((await apply(text)).json.changes).toMatchObject([{ name: 'keeper', action: 'change' }]);
  expect((await apply('{}')).json.unlisted).toContainEqual({ kind: 'agent', name: 'keeper' });
  expect((await purser.owner.get(path)).body).toMatchObject({
    tags: { type: 'Live', required: '007', paid: 'true' },
    persona: null,
    status: 'paused',
  });
  await purser.owner.patch(path, { status: 'deactivated' });
  expect((await apply(text)).stderr).toMatch(/line 5: agents.keeper: is deactivated/);
});

test('a webhook is known by its whole URL, and replaced when it differs', async () => {
  await apply(`webhooks: [${hook('a')}]`);
  expect((await apply(`webhooks: [${hook('a')}, ${hook('b')}]`)).json.changes).toHaveLength(1);
  const count = async () => (await purser.owner.get('/v1/webhooks')).body.data.length;
  const before = await count();
  const file = await saved('webhooks: [{ urlEnv: HOOK, events: [schedule.skipped], format: slack }]');
  const withUrl = commandsFor(purser.url)(purser.owner, { env: { HOOK: 'https://hooks.invalid/b' } });
  expect((await withUrl('apply', file, '--yes')).stderr).toContain('replaces');
  expect([await count(), (await withUrl('apply', file, '--check')).code]).toEqual([before, 0]);
});

describe('keys', () => {
  test.each(['agents', 'webhooks'])(
    'none is lost when a run dies before it has the reply from /v1/%s',
    async (route) => {
      const [name, keys] = [`lost-${route}`, newKeysFile()];
      const text = `${solo(name)}webhooks: [${hook(name)}]`;
      const proxy = await startFaultProxy(purser.url);
      onTestFinished(() => proxy.stop());
      proxy.intercept(async (request) => {
        const reply = await request.forward();
        const isLost = request.method === 'POST' && request.path === `/v1/${route}`;
        return isLost ? Response.json({ code: 'lost', detail: 'Lost.' }, { status: 400 }) : reply;
      });
      const died = await commandsFor(proxy.url)(purser.owner)(
        'apply',
        await saved(text),
        '--yes',
        '--keys-out',
        keys,
      );
      expect([died.code, died.stderr]).toEqual([1, expect.stringMatching(/line \d+: .* was not finished/)]);
      await appendFile(keys, '{"agent":"cut sho');

      expect((await apply(text, keys)).code).toBe(0);
      const { id, apiKey } = keyOf(keys, name);
      expect((await caller(purser.url, apiKey).get('/v1/me')).body.agentIds).toEqual([id]);
      expect(await named(name)).toEqual([{ id, name }]);
      const newest = (await purser.owner.get('/v1/webhooks')).body.data[0];
      expect(linesIn(keys).filter(({ secret }) => secret)).toMatchObject([{ id: newest.id }]);
      expect((await apply(text, keys)).json.changes).toEqual([]);
    },
  );

  test('two runs at once make one agent', async () => {
    const text = 'agents: { racer: { policy: {} } }';
    await Promise.all([apply(text), apply(text)]);
    expect(await named('racer')).toHaveLength(1);
  });

  test('go to no file that others can read, or that cannot be written', async () => {
    expect((await apply(solo('shy'), await saved(''))).stderr).toContain('only you can read');
    expect((await apply(solo('shy'), join(home, 'absent', 'keys'))).code).toBe(1);
    expect([await named('shy'), (await purser.owner.get('/v1/budgets/shy')).status]).toEqual([[], 404]);
  });
});

const chain = [1, 2, 3, 4, 5].map((n) => `  b${n}: { limits: {}, parent: b${n + 1} }\n`).join('');

test.each([
  ['agents:\n  a:\n    polcy: x', /line 3: agents.a.polcy: is not a field/],
  ['policies: { standard: {} }\nagents:\n  a: { policy: standrd }', /line 3: .*nearest is "standard"/],
  ['agents:\n  a: { policy: constructor }', /line 2: .*not in "policies"/],
  ['policies:\n  p:\n    payees:\n      - nobody', /line 4: .*not in "payees"/],
  ['policies:\n  p:\n    budgets:\n      - nothing', /line 4: .*not in "budgets"/],
  ['policies:\n  p:\n    limits:\n      USDT: {}', /line 4: .*must be "XLM", "USDC"/],
  ['payees:\n  a: GABC', /line 2: payees.a: must be a G/],
  ['budgets:\n  a: { limits: {}, parent: b }\n  b: { limits: {}, parent: a }', /line 2: .*leads back/],
  [`budgets:\n${chain}  b6: { limits: {} }`, /line 2: .*over 5 deep/],
  ['budgets:\n  a b: { limits: {} }', /line 2: .*its name must be/],
  ['agents:\n  a: { policy: {} }\n  A: { policy: {} }', /line 3: .*only in its case/],
  ['agents:\n  __proto__: { policy: {} }', /line 2: This cannot be a name/],
  ['agents:\n  a:\n    policy: {}\n    tags:\n      9 x: y', /line 5: .*a tag’s name must/],
  ['agents:\n  a:\n    policy: {}\n    signer: wallet', /line 2: agents.a.stellarAddress: must be given/],
  ['webhooks:\n  - urlEnv: UNSET', /line 2: .*set UNSET/],
  [
    `payees: { a: ${shop.publicKey()} }\npolicies:\n  p:\n    allowedDestinations: [{ name: A, address: ${shop.publicKey()} }]\n    payees: [a]`,
    /line 5: .*already another payee’s name/,
  ],
])('a mistake names its line: %#', async (text, message) => {
  expect(await apply(text)).toMatchObject({ code: 1, stderr: expect.stringMatching(message) });
});

test('the published schema is the code’s, and both take the manual’s file', async () => {
  const { json: schema } = await command(['apply', '--schema', '--json']);
  const renew = 'npm run -s purser -- apply --schema > docs/fleet.schema.json && npm run format';
  expect(JSON.parse(read('docs/fleet.schema.json')), renew).toEqual(schema);
  const isValid = new Ajv({ strict: false, validateFormats: false }).compile(schema);
  const text = blocksOf('docs/fleet.md')[0].text.replace('G…', shop.publicKey());
  expect([isValid(parse(text)), isValid.errors]).toEqual([true, null]);
  expect(isValid(parse(text.replace('maxTxAmount', 'maxAmount')))).toBe(false);
  const { stdout } = await commandsFor(purser.url)(purser.stranger)('apply', await saved(text), '--check');
  expect(stdout).toContain('Create agents scout-1, scout-2');
});
