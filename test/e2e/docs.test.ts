import { spawnSync } from 'node:child_process';
import { generateKeyPairSync } from 'node:crypto';
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { Keypair } from '@stellar/stellar-sdk/base';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { readLocalSettings } from '../../lib/hosts/dev/settings.ts';
import { caller, eventually } from '../support/http.ts';
import { blocksOf, proseOf, read, rowsIn, sectionOf, spansIn } from '../support/manual.ts';
import { missing } from '../support/needs.ts';
import { openReader } from '../support/reader.ts';
import { startSandboxSeller } from '../support/sandbox-seller.ts';
import { missingSoroban } from '../support/soroban.ts';
import { XLM } from '../support/stellar.ts';

// One reader works through the manual against one server, so each test goes on from the one before it.

const README = 'README.md';
const SANDBOX = 'lib/sandbox/README.md';
const PAGES =
  'tutorial agents api policy approvals fleet contract-calls statements withdrawals operations settings'
    .split(' ')
    .map((name) => `docs/${name}.md`);
const [
  TUTORIAL,
  AGENTS,
  API,
  POLICY,
  APPROVALS,
  FLEET,
  CALLS,
  STATEMENTS,
  WITHDRAWALS,
  OPERATIONS,
  SETTINGS,
] = PAGES;

const NOT_RUN = [
  [
    README,
    'cdk deploy',
    'It needs an AWS account. test/aws and test/e2e/aws-smallest run it on an emulator.',
  ],
  [WITHDRAWALS, 'purser recover', 'It needs a pinned recovery key. test/cli/recover.test.ts runs it.'],
  [OPERATIONS, 'STELLAR_NETWORK=pubnet', 'It is for the public network.'],
  [SANDBOX, 'purser ledger', 'It starts a second server.'],
  [SANDBOX, 'createSandbox', 'It is a fragment of a test.'],
];

const claimed = new Set();

function claim(page, marker) {
  const found = blocksOf(page).filter(({ text }) => text.includes(marker));
  if (found.length !== 1) throw new Error(`${page} has ${found.length} blocks with "${marker}".`);
  claimed.add(`${page}\n${found[0].text}`);
  return found[0].text;
}

/** A test of the page's blocks that hold these markers. */
function example(page, markers, name, body) {
  const blocks = [markers].flat().map((marker) => claim(page, marker));
  test(`${page}: ${name}`, () => body(...blocks));
}

const WAIT = { prefer: 'wait=20' };
const placeholders = {};
const fill = (text, more) =>
  Object.entries({ ...placeholders, ...more }).reduce(
    (filled, [from, to]) => filled.replaceAll(from, to),
    text,
  );
const json = (block, more) => JSON.parse(fill(block, more));
const codes = (results) => results.map(({ code, stderr }) => (code === 0 || code === 4 ? code : stderr));

let reader, url, ledgerUrl, banner, api, payee, shopper, asOwner, asAgent;

async function stroopsOf(address, code) {
  const { balances } = (await caller(ledgerUrl).get(`/accounts/${address}`)).body;
  return BigInt(balances.find(({ asset_code }) => asset_code === code).balance.replace('.', ''));
}

/** In XLM, unless `code` is given. */
async function expectGain(address, amount, act, code) {
  const before = await stroopsOf(address, code);
  await act();
  expect((await stroopsOf(address, code)) - before).toBe(XLM(amount));
}

const expectUsdc = (amount, act) => expectGain(payee, amount, act, 'USDC');

const reaches = (id, status) =>
  eventually(
    async () => (await api.get(`/v1/intents/${id}`)).body.status === status,
    `${id} to be ${status}`,
  );
const submit = async (agentId, intent) =>
  (await api.post(`/v1/agents/${agentId}/intents`, intent, WAIT)).body;
const coffee = (amount, more) =>
  submit('starter', { type: 'payment', destination: 'coffee-shop', asset: 'XLM', amount, ...more });

async function runTypeScript(source) {
  await reader.save('pay.ts', source);
  return (await asAgent.shell(spansIn(proseOf(AGENTS)).find((span) => span.startsWith('npx tsx')))).stdout;
}

let hosts = 0;
async function payThrough(transport, reference) {
  const client = new Client({ name: 'reader', version: '1' });
  await client.connect(transport);
  onTestFinished(() => client.close());
  const listed = rowsIn(sectionOf(AGENTS, 'Tools')).flatMap(([cell]) => spansIn(cell));
  expect(new Set((await client.listTools()).tools.map(({ name }) => name))).toEqual(new Set(listed));
  // An amount of its own, or it would repeat the last host's payment.
  const amount = ++hosts;
  const payment = { destination: 'hosting', asset: 'USDC', amount: `${amount}.5`, reference };
  await expectUsdc(amount + 0.5, () => client.callTool({ name: 'pay', arguments: payment }));
}

const overHttp = (at, headers) =>
  new StreamableHTTPClientTransport(new URL(at), { requestInit: { headers } });

const hasTools = spawnSync('bash', ['--norc', '-c', 'curl --version']).status === 0;

describe.skipIf(missing('bash and curl', hasTools))('a reader', () => {
  const start = claim(README, 'npm start');
  beforeAll(async () => {
    reader = await openReader();
    const [, serve] = /^npm ci && (npm start) /.exec(start);
    banner = await reader.serve(serve, { PORT: '0', SANDBOX_CLOSE_MS: '200' }, /practice treasury.*\n/);
    [, url] = /Purser is at (http:[\w/.]+:\d+)/.exec(banner);
    [, ledgerUrl] = /sandbox at (http:[\w/.]+:\d+)/.exec(banner);
    [, payee] = /"coffee-shop" \((\w+)\)/.exec(banner);
    api = caller(url);
    [asOwner, asAgent] = [reader.terminal({ PURSER_URL: url }), reader.terminal({ PURSER_URL: url })];
    Object.assign(placeholders, { ':8787': `:${new URL(url).port}`, 'G…': payee, SANDBOX_URL: ledgerUrl });
  });
  afterAll(() => reader?.close());

  test('README.md: CI runs the first block’s other commands, and its port is the default', () => {
    expect(start.split('\n').slice(1)).toEqual(['npm ci && npm test']);
    expect(read('.ci/run')).toMatch(/^npm ci$[^]*^npm test$/m);
    expect(start).toContain(`http://127.0.0.1:${readLocalSettings({}).port}`);
  });

  example(README, 'curl', 'pays, waits and is denied', async (curl) => {
    const ask = async (amount) => JSON.parse((await asOwner.shell(fill(curl, { '12.5': amount }))).stdout);
    expect(banner).toContain(fill(curl).replace(/\\\n +/, ''));
    await expectGain(payee, 12.5, async () => expect((await ask('12.5')).status).toBe('confirmed'));
    const { approvalId } = await ask('75');
    expect((await api.get('/')).text).toContain(`/approvals/${approvalId}`);
    expect((await ask('101')).code).toBe('policy_denied');
  });

  example(TUTORIAL, ['npm start', 'alias purser'], 'starts as the README does', async (serve, alias) => {
    expect(start.startsWith(`${serve} `)).toBe(true);
    const { stdout } = await asOwner.shell(`${alias}\npurser intents list`);
    expect(stdout).toMatch(/denied .*\n.*awaiting_approval .*\n.*confirmed /);
  });

  example(TUTORIAL, ['maxTxAmount', 'agents create'], 'makes a funded agent', async (policy, commands) => {
    await reader.save('policy.yaml', fill(policy));
    const results = await asOwner.run(commands, (line) => line);
    expect(codes(results)).toEqual([0, 0]);
    shopper = (await api.get(`/v1/agents/${/agt_\w+/.exec(results[0].stdout)[0]}`)).body;
    const { id: AGENT_ID, stellarAddress: AGENT_ADDRESS } = shopper;
    const [THE_AGENT_KEY] = /psk_\S+/.exec(results[0].stdout);
    Object.assign(placeholders, { THE_AGENT_KEY, AGENT_ID, AGENT_ADDRESS });
    expect(await stroopsOf(AGENT_ADDRESS, 'USDC')).toBe(XLM(1000));
  });

  example(TUTORIAL, 'purser budget', 'pays once, is denied and waits', (block) =>
    expectUsdc(5, async () => {
      const results = await asAgent.run(block, (line) => fill(line));
      expect(results.map(({ code }) => code)).toEqual([0, 0, 1, 3, 4, 0]);
      expect(results[5].stdout).toMatch(/^5\.0+ +20\.0+ +75\.0+ .* USDC/m);
      expect(await asAgent.type('purser approvals list')).toMatchObject({
        code: 7,
        stderr: expect.stringContaining('which key is in use'),
      });
    }),
  );

  example(TUTORIAL, ['approvals approve', 'purser statement'], 'the owner approves', async (block, books) => {
    const terminal = reader.terminal(asAgent.env());
    await expectUsdc(20, async () => {
      const newest = (listed) => ({ APPROVAL_ID: /apr_\w+/.exec(listed?.stdout)?.[0] });
      expect(codes(await terminal.run(block, (line, [, listed]) => fill(line, newest(listed))))).toEqual([
        0, 0, 0,
      ]);
      await reaches((await api.get(`/v1/agents/${shopper.id}/intents`)).body.data[0].id, 'confirmed');
    });
    expect((await terminal.type(books)).stdout).toMatch(/INV-1[^]*INV-2/);
  });

  // No host is started: the official client is given each host's settings.
  example(AGENTS, 'claude mcp add', 'Claude Code’s URL and header pay', async (line) => {
    const [at, , header] = (await asAgent.words(fill(line))).slice(-3);
    await payThrough(overHttp(at, Object.fromEntries([header.split(': ')])), 'claude');
  });

  for (const variable of ['${env:PURSER_API_KEY}', '${input:purser-key}'])
    example(AGENTS, variable, `the settings with ${variable} pay`, async (block) => {
      const { mcpServers, servers } = json(block, { [variable]: placeholders.THE_AGENT_KEY });
      const { purser } = mcpServers ?? servers;
      await payThrough(overHttp(purser.url, purser.headers), variable);
    });

  example(AGENTS, '"command"', 'a host that starts the program pays', async (block) => {
    const { purser } = json(block, { '/path/to/purser': reader.folder }).mcpServers;
    await payThrough(new StdioClientTransport({ ...purser, stderr: 'ignore' }), 'stdio');
  });

  example(AGENTS, 'createClient', 'the typed client pays, once', (source) =>
    expectUsdc(12.5, async () => {
      expect(await runTypeScript(fill(source))).toMatch(/^confirmed [\da-f]{64}\n(int_\w+\n){8,}$/);
      await expect(runTypeScript(fill(source))).rejects.toThrow('DuplicateReferenceError');
    }),
  );

  example(POLICY, 'allowedTypes', 'these are the defaults, and they pay nobody', async (block) => {
    const { id } = (await api.post('/v1/agents', { name: 'bare' })).body;
    const defaults = (await api.get(`/v1/agents/${id}/policy`)).text;
    expect(JSON.parse(defaults.replaceAll('.0000000', ''))).toEqual(json(block));
    expect((await api.put(`/v1/agents/${id}/policy`, block)).status).toBe(200);
    const payment = { type: 'payment', destination: payee, asset: 'XLM', amount: '1' };
    expect((await submit(id, payment)).rule).toBe('destination');
  });

  example(
    API,
    ['curl', '"memo"', '"about:blank"'],
    'an agent, an intent and an error',
    async (curl, intent, error) => {
      const { id, apiKey, status } = JSON.parse((await asOwner.shell(fill(curl))).stdout);
      expect(status).toBe('active');
      const send = async (body) =>
        (await caller(url, apiKey).post(`/v1/agents/${id}/intents`, body, WAIT)).body;
      await expectGain(payee, 12.5, async () => {
        const { txHash } = await send(intent);
        expect((await caller(ledgerUrl).get(`/transactions/${txHash}`)).body.memo).toBe(
          json(intent).memo.value,
        );
      });
      const denied = await send({ ...json(intent), amount: '101', reference: 'other' });
      expect(denied).toEqual(json(error, { 'int_…': denied.intentId }));
    },
  );

  example(
    APPROVALS,
    ['curl', 'Purser approval'],
    'one is approved and one rejected',
    async (curls, message) => {
      const { memo } = json(claim(API, '"memo"'));
      const [good, bad] = [await coffee('60', { memo }), await coffee('61')];
      const ids = { APPROVAL_ID: good.approvalId, INTENT_HASH: good.intentHash, ANOTHER_ID: bad.approvalId };
      await expectGain(payee, 60, async () => {
        const [listed] = await asOwner.run(curls, (line) => fill(line, ids));
        const real = JSON.parse(listed.stdout).data.find(({ id }) => id === good.approvalId).message;
        const shape = (text) => text.replace(/^(?!Memo)(.*?): .*/gm, '$1');
        expect(shape(real)).toBe(shape(message));
        await Promise.all([reaches(good.id, 'confirmed'), reaches(bad.id, 'rejected')]);
      });
    },
  );

  example(APPROVALS, 'people add', 'the printed link invites', async (line) => {
    const [link] = /http:\/\/localhost\S+/.exec((await asOwner.type(fill(line))).stdout);
    expect(await (await fetch(link)).text()).toMatch(/You are invited[^]*carol[^]*shopper/);
  });

  example(APPROVALS, 'APPROVER_KEYS', 'the settings pin two people', async (block) => {
    const { publicKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
    const terminal = reader.terminal();
    await terminal.shell(
      block
        .replace('MFkw…', publicKey.export({ type: 'spki', format: 'der' }).toString('base64url'))
        .replaceAll('G…', () => Keypair.random().publicKey()),
    );
    const { people, quorum } = readLocalSettings(terminal.env()).pipeline.approvers;
    expect([[...people.values()], quorum]).toEqual([['ann', 'ann', 'ben'], 2]);
  });

  example(FLEET, ['scout-1', 'purser apply'], 'the file is applied', async (file, commands) => {
    await reader.save('fleet.yaml', fill(file));
    expect(codes(await asOwner.run(commands, (line) => line))).toEqual([0, 0]);
  });

  example(FLEET, '--funded-by', 'a funder opens an agent, and tops it up', async (block) => {
    const results = await asOwner.run(block, (line) => line);
    expect(codes(results)).toEqual([0, 0, 0, 0]);
    const { stellarAddress } = (await api.get(`/v1/agents/${/agt_\w+/.exec(results[2].stdout)[0]}`)).body;
    await eventually(async () => (await stroopsOf(stellarAddress, 'USDC')) === XLM(15), 'the top-up');
    expect(await stroopsOf(stellarAddress)).toBe(0n);
  });

  example(
    STATEMENTS,
    ['purser statement', 'purser spend'],
    'both have this month’s payments',
    async (...lines) => {
      const today = new Date().toISOString().slice(0, 10);
      for (const line of lines) {
        const typed = line.replace('2026-03-01', `${today.slice(0, 8)}01`).replace('2026-03-31', today);
        expect((await asOwner.type(typed.replace(/ > .*/, ''))).stdout).toContain('hosting');
      }
    },
  );

  example(SETTINGS, '"apiKey"', 'the saved key is used', async (block) => {
    const server = { 'https://purser.example.com': url, THE_KEY: placeholders.THE_AGENT_KEY };
    await mkdir(join(reader.folder, 'saved/purser'), { recursive: true });
    await reader.save('saved/purser/credentials.json', fill(block, server));
    const terminal = reader.terminal({ XDG_CONFIG_HOME: join(reader.folder, 'saved') });
    expect((await terminal.type('purser payees')).stdout).toContain('hosting');
  });

  example(STATEMENTS, 'audit export', 'an export verifies against its head', async (block) => {
    const head = (exported) => ({ EARLIER_HEAD: /[\da-f]{64}/.exec(exported?.stdout)?.[0] });
    const results = await asOwner.run(block, (line, [exported]) => fill(line, head(exported)));
    expect(results[1]).toMatchObject({ code: 0, stdout: expect.stringMatching(/^Intact/) });
  });

  example(OPERATIONS, 'purser halt', 'the kill switch denies until it is released', async (block) => {
    const [halt, resume] = block.split('\n');
    await asOwner.type(halt);
    expect((await coffee('1')).rule).toBe('kill_switch');
    await asOwner.type(resume);
    expect((await coffee('1')).status).toBe('confirmed');
  });

  describe.skipIf(missingSoroban())('with the Soroban host', () => {
    example(
      CALLS,
      ['allowedContracts', 'purser call'],
      'a call is allowed, and pays',
      async (policy, call) => {
        placeholders['C…'] = spansIn(proseOf(CALLS)).find((span) => /^C\w{55}$/.test(span));
        expect((await asOwner.type(fill(call))).code).toBe(3);
        expect((await api.put(`/v1/agents/${shopper.id}/policy`, fill(policy))).status).toBe(200);
        await expectGain(payee, 2.5, () => asOwner.type(fill(call)));
      },
    );

    async function openShop() {
      const keypair = Keypair.random();
      await caller(ledgerUrl).get(`/friendbot?addr=${keypair.publicKey()}`);
      const seller = await startSandboxSeller(ledgerUrl, keypair, payee, XLM(0.5));
      onTestFinished(() => seller.stop());
      return seller;
    }

    example(CALLS, '"paymentRequired"', 'the three steps of x402 buy', async (block) => {
      const seller = await openShop();
      const quote = (await fetch(seller.url)).headers.get('payment-required');
      const { paymentHeader } = await submit(shopper.id, fill(block.replace(/eyJ\w+…/, quote)));
      await expectGain(payee, 0.5, () =>
        fetch(seller.url, { headers: { 'payment-signature': paymentHeader } }),
      );
    });

    example(CALLS, 'payingFetch', 'the client buys', async (source) => {
      const [setUp] = claim(AGENTS, 'createClient').split('try {');
      const script = fill(setUp + source, { 'https://seller.example/report': (await openShop()).url });
      await expectGain(payee, 0.5, async () =>
        expect(await runTypeScript(script)).toMatch(/^the report int_/),
      );
    });

    example(SANDBOX, 'deploy registry', 'the registry is deployed', async (block) => {
      expect(banner).toContain(`RPC at ${ledgerUrl}/rpc\n`);
      const results = await reader.terminal().run(block, (line) => fill(line));
      expect(results.at(-1)).toMatchObject({
        code: 0,
        stdout: expect.stringMatching(/^REGISTRY_CONTRACT_ID=C/m),
      });
    });
  });

  const treasury = () => /practice treasury, (\w+)/.exec(banner)[1];

  example(WITHDRAWALS, 'purser close', 'the account is emptied and closed', async (block) => {
    const [before, left] = [await stroopsOf(treasury()), await stroopsOf(shopper.stellarAddress)];
    expect(codes(await asOwner.run(block, (line) => fill(line)))).toEqual([0, 0, 0]);
    expect((await caller(ledgerUrl).get(`/accounts/${shopper.stellarAddress}`)).status).toBe(404);
    expect((await stroopsOf(treasury())) - before).toBeGreaterThan(left - XLM(0.01));
  });
});

for (const [page, marker] of NOT_RUN) claim(page, marker);

test.each([README, SANDBOX, ...PAGES])('each block of %s is run, or listed with a reason', (page) => {
  expect(blocksOf(page).filter(({ text }) => !claimed.has(`${page}\n${text}`))).toEqual([]);
});
