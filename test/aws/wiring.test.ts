import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { readAccess } from '../../lib/hosts/aws/access.ts';
import { entry } from '../../lib/hosts/aws/entry.ts';
import { keptFor } from '../../lib/hosts/lazy.ts';
import { readNetwork } from '../../lib/hosts/aws/ledger.ts';
import { checkedLedger } from '../../lib/hosts/checked-ledger.ts';
import { createEmfMetrics } from '../../lib/hosts/aws/metrics.ts';
import { createSecretReader } from '../../lib/hosts/aws/secrets.ts';
import { readCeilings } from '../../lib/hosts/aws/settings.ts';
import { serveSandbox } from '../../lib/sandbox/index.ts';
import { LedgerUnavailableError } from '../../lib/stellar/ledger.ts';
import { environmentFor } from '../support/aws-emulator.ts';
import { newKey } from '../support/http.ts';

describe("the signer's ceilings", () => {
  const env = {
    STELLAR_NETWORK: 'pubnet',
    SIGNER_MAX_AMOUNTS: 'XLM=2.5',
    SIGNER_DAILY_AMOUNTS: 'XLM=10',
    SIGNER_DAILY_FEES: '3',
    RECOVERY_ADDRESS: 'none',
    SIGNER_MAX_FEE: '0.1',
    SIGNER_MAX_TIMEOUT_SECONDS: '300',
  };

  test('are read as stroops', () => {
    expect(readCeilings(env)).toEqual({
      networkPassphrase: 'Public Global Stellar Network ; September 2015',
      maxAmounts: new Map([['XLM', 25_000_000n]]),
      dailyAmounts: new Map([['XLM', 100_000_000n]]),
      dailyFees: 30_000_000n,
      dailyReserves: 1000n,
      maxFee: 1_000_000n,
      maxResourceFee: 20_000_000n,
      pins: { treasury: null, recovery: null, recoveryDeclined: true, registry: null },
      maxTimeoutSeconds: 300,
    });
  });

  test.each(Object.keys(env))('have no default for %s', (name) => {
    for (const value of [undefined, '', 'XLM=lots'])
      expect(() => readCeilings({ ...env, [name]: value })).toThrow(`${name}: `);
  });
});

describe('keys from Secrets Manager', () => {
  const [first, second, operator] = [newKey(), newKey(), newKey()];
  const read = (owners, operators = { operator }) =>
    readAccess(
      { OWNER_KEYS_SECRET_ID: 'owners', OPERATOR_KEY_SECRET_ID: 'operators' },
      async (id) => ({ owners, operators })[id],
    );

  test('one owner may hold two keys', async () => {
    expect(await read({ acme: first, 'acme:olivia': second })).toMatchObject({
      ownerKeys: [
        { key: first, ownerId: 'acme' },
        { key: second, ownerId: 'acme', subject: 'olivia' },
      ],
      operatorKeys: [operator],
      devOwnerId: null,
    });
  });

  test('an old and a new key in one field are one person', async () => {
    const { ownerKeys } = await read({ 'acme:olivia': `${first}, ${second}` });
    expect(ownerKeys).toEqual([first, second].map((key) => ({ key, ownerId: 'acme', subject: 'olivia' })));
  });

  test("the OIDC client's secret comes from its own, which can name no owner", async () => {
    const readWith = (oidc) =>
      readAccess(
        {
          OWNER_KEYS_SECRET_ID: 'owners',
          OPERATOR_KEY_SECRET_ID: 'operators',
          OIDC_SECRET_ID: 'oidc',
          OIDC_ISSUER: 'https://id.example.com',
          OIDC_CLIENT_ID: 'purser',
        },
        async (id) => ({ owners: { acme: first }, operators: { operator }, oidc })[id],
      );
    expect((await readWith({ OIDC_CLIENT_SECRET: second })).oidc.clientSecret).toBe(second);
    await expect(readWith({ OIDC_OWNERS: 'stranger=acme' })).rejects.toThrow('OIDC_SECRET_ID');
  });

  test('an empty or malformed secret stops the API', async () => {
    for (const owners of [
      {},
      { acme: '' },
      { acme: 'short' },
      { acme: `${first},` },
      { acme: `${first}:globex` },
    ]) {
      await expect(read(owners)).rejects.toThrow(/^(OWNER_KEYS_SECRET_ID|API_KEYS): /);
    }
    await expect(read({ acme: first }, {})).rejects.toThrow('OPERATOR_KEY_SECRET_ID');
  });
});

describe('reading a secret', () => {
  async function readerOf(...replies) {
    const requests = [];
    const server = createServer(async (request, response) => {
      requests.push({ ...request.headers, body: await text(request) });
      const [status, body] = replies.shift();
      if (status === 'reset') return void request.socket.destroy();
      response.writeHead(status).end(JSON.stringify(body));
    }).listen(0, '127.0.0.1');
    await once(server, 'listening');
    onTestFinished(() => void server.close());
    const env = {
      ...environmentFor(`http://127.0.0.1:${server.address().port}`),
      AWS_SESSION_TOKEN: 'session',
    };
    return { requests, read: createSecretReader(env) };
  }

  test("signs with the role's session, outlasts a reset and a server error, and forgives a BOM and spaces", async () => {
    const { read, requests } = await readerOf(
      ['reset'],
      [500, {}],
      [200, { SecretString: '\uFEFF{" owner ": " key "}\r\n' }],
    );
    expect(await read('id')).toEqual({ owner: 'key' });
    expect(requests[1]).toMatchObject({
      authorization: expect.stringMatching(
        /us-east-1\/secretsmanager\/aws4_request.*x-amz-security-token;x-amz-target/,
      ),
      'x-amz-security-token': 'session',
      body: '{"SecretId":"id"}',
    });
  });

  test('a failure names the secret and never quotes it', async () => {
    const { read } = await readerOf(
      [400, { __type: 'AccessDeniedException' }],
      [200, { SecretString: 'hunter2' }],
    );
    await expect(read('ledger')).rejects.toThrow(
      'The secret ledger could not be read: AccessDeniedException.',
    );
    await expect(read('ledger')).rejects.toThrow(
      /^The secret ledger must be a JSON object whose values are strings\. A database’s may be its URL alone\.$/,
    );
  });
});

describe('the ledger', () => {
  const networkOf = (STELLAR_NETWORK, secret) =>
    readNetwork({ STELLAR_NETWORK, LEDGER_SECRET_ID: 'ledger' }, async () => secret);

  test('its secret gives a server and a token, and nothing else', async () => {
    const secret = { STELLAR_RPC_URL: 'https://rpc.example.com/token', STELLAR_AUTH_HEADER: 'X-Key: token' };
    expect(await networkOf('pubnet', secret)).toMatchObject({
      rpcUrl: secret.STELLAR_RPC_URL,
      headers: { 'X-Key': 'token' },
    });
    await expect(networkOf('pubnet', { ...secret, STELLAR_NETWORK: 'testnet' })).rejects.toThrow(
      'LEDGER_SECRET_ID',
    );
    await expect(networkOf('sandbox', {})).rejects.toThrow('HORIZON_URL');
    await expect(networkOf(undefined, secret)).rejects.toThrow('STELLAR_NETWORK');
  });

  test("another network's server counts as no server", async () => {
    const { url, stop } = await serveSandbox({ closeMs: 60_000 });
    onTestFinished(stop);
    const ledgerOf = async (name) => checkedLedger(await networkOf(name, { HORIZON_URL: url }));
    expect((await (await ledgerOf('sandbox')).head()).sequence).toBeGreaterThan(0);
    const failure = await (await ledgerOf('pubnet')).head().catch((error) => error);
    expect(failure).toBeInstanceOf(LedgerUnavailableError);
    expect(failure.message).toContain('another network');
  });
});

test('wiring is kept for its time, and a failure is tried again', async () => {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  let loads = 0;
  const get = keptFor(1000, async () => (++loads === 1 ? Promise.reject(new Error('down')) : loads));
  await expect(get()).rejects.toThrow('down');
  expect([await get(), await get()]).toEqual([2, 2]);
  vi.advanceTimersByTime(1000);
  expect(await get()).toBe(3);
});

test("what a handler throws reaches Lambda without a query's parameters", async () => {
  const handler = entry(() => Promise.reject(new Error('params: private', { cause: new Error('deadlock') })));
  const error = await handler({}).catch((thrown) => thrown);
  expect([error.message, error.cause]).toEqual(['Error: deadlock', undefined]);
});

test('a metric is one line of JSON, and a zero is none', () => {
  const lines = [];
  const metrics = createEmfMetrics('main', (line) => lines.push(JSON.parse(line)));
  metrics('DeadLetters', 0);
  metrics('OldestUnfinishedSeconds', 7);
  const Metrics = [{ Name: 'OldestUnfinishedSeconds', Unit: 'Seconds' }];
  expect(lines).toEqual([
    {
      _aws: {
        Timestamp: expect.any(Number),
        CloudWatchMetrics: [{ Namespace: 'Purser', Dimensions: [['Deployment']], Metrics }],
      },
      Deployment: 'main',
      OldestUnfinishedSeconds: 7,
    },
  ]);
});
