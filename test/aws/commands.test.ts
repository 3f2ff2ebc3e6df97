import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { Networks } from '@stellar/stellar-sdk/base';
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { serveSandbox } from '../../lib/sandbox/index.ts';
import { startAccount } from '../support/aws-account.ts';
import { missingAwsTool } from '../support/aws-emulator.ts';
import { missingTlsPostgres, startTlsPostgres } from '../support/aws-postgres.ts';
import { ON_PUBNET, OWN_DATABASE } from '../support/aws-props.ts';
import { newKey } from '../support/http.ts';

const agent = (agentId) => ({ kind: 'managed', agentId });

describe.skipIf(missingAwsTool('ministack'))('against the emulator', () => {
  let account, testnet, pubnet;
  beforeAll(async () => {
    account = await startAccount();
    testnet = await serveSandbox({ closeMs: 5000, passphrase: Networks.TESTNET });
    pubnet = await serveSandbox({ closeMs: 5000, passphrase: Networks.PUBLIC });
  });
  afterEach(() => void (account.answers = {}));
  afterAll(async () => {
    await Promise.all([account?.stop(), testnet?.stop(), pubnet?.stop()]);
    vi.unstubAllEnvs();
  });

  const teardown = (name, ...args) => account.purser(['teardown', name, '--yes', '--wait', '10', ...args]);
  const tables = async () => (await account.aws.json('dynamodb', 'ListTables')).TableNames;

  /** All that is billed, or counts against a quota. */
  async function inventory() {
    const { aws } = account;
    const ids = (reply, pattern) => [...new Set(JSON.stringify(reply).match(pattern))];
    return {
      tables: await tables(),
      servers: ids(await aws.query('rds', 'DescribeDBInstances'), /"DBInstanceIdentifier":"[^"]+/g),
      clusters: ids(await aws.query('rds', 'DescribeDBClusters'), /"DBClusterIdentifier":"[^"]+/g),
      vpcs: ids(await aws.query('ec2', 'DescribeVpcs'), /vpc-[\da-f]{8,}/g),
      secrets: (await aws.json('secretsmanager', 'ListSecrets')).SecretList.map(({ Name }) => Name),
      logs: (await aws.json('logs', 'DescribeLogGroups')).logGroups.map(({ logGroupName }) => logGroupName),
    };
  }

  describe('teardown', () => {
    test.each(['small', 'production'])(
      'ends the bill of size %s, through its deletion protection, and no other’s',
      async (size) => {
        const neighbour = await account.createKey(`${size}-too`, agent('a'));
        const before = await inventory();
        await account.createStack(size, { ...ON_PUBNET, size }, pubnet.url);
        const keys = [
          await account.createKey(size, agent('a')),
          await account.createKey(size, { kind: 'channels' }),
        ];
        for (const [kind, ids] of Object.entries(await inventory()))
          if (kind !== 'clusters' || size === 'production') expect(ids, kind).not.toEqual(before[kind]);

        expect((await account.purser(['teardown', size])).code).toBe(2);
        const done = await teardown(size);
        expect([done.code, await inventory()], done.stderr).toEqual([0, before]);
        expect(await Promise.all([...keys, neighbour].map((key) => key.state()))).toEqual([
          'PendingDeletion',
          'PendingDeletion',
          'Enabled',
        ]);
        expect((await teardown(size)).code).toBe(0);
        // The name is free at once.
        expect((await account.createKey(size, { kind: 'channels' })).address).not.toBe(keys[1].address);
      },
    );

    test('refuses while an account holds funds, and gives up only test funds when told', async () => {
      for (const [name, props, ledger, code] of [
        ['real', ON_PUBNET, pubnet, 1],
        ['play', {}, testnet, 0],
      ]) {
        await account.createStack(name, { ...OWN_DATABASE, ...props }, ledger.url);
        const key = await account.createKey(name, agent('a'));
        ledger.sandbox.fund(key.address);
        const before = await inventory();
        expect(await teardown(name)).toMatchObject({ code: 1, stderr: expect.stringContaining(key.address) });
        expect([await key.state(), await inventory()]).toEqual(['Enabled', before]);
        expect((await teardown(name, '--abandon-test-funds')).code).toBe(code);
        expect(await key.state()).toBe(code ? 'Enabled' : 'PendingDeletion');
      }
      // Another network's server, which knows of no such account, changes nothing.
      expect((await teardown('real', '--horizon', testnet.url, '--abandon-test-funds')).code).toBe(1);
    });

    test('keeps the keys and the data if funds arrive while the stack is being deleted', async () => {
      await account.createStack('late', { ...OWN_DATABASE, ...ON_PUBNET }, pubnet.url);
      const key = await account.createKey('late', agent('a'));
      account.answers.DeleteStack = () => void pubnet.sandbox.fund(key.address);
      expect((await teardown('late')).code).toBe(1);
      expect([await key.state(), await tables()]).toEqual([
        'Enabled',
        expect.arrayContaining(['purser-late-signer-memory']),
      ]);
    });

    test('finishes what `cdk destroy` left, but not while a key cannot be checked', async () => {
      const before = await inventory();
      await account.createStack('gone', {}, testnet.url);
      const key = await account.createKey('gone', agent('a'));
      await account.destroyStack('gone');
      await account.aws.json('kms', 'DisableKey', { KeyId: key.arn });
      expect(await teardown('gone')).toMatchObject({ code: 1, stderr: expect.stringContaining('Enable it') });
      await account.aws.json('kms', 'EnableKey', { KeyId: key.arn });
      expect([(await teardown('gone')).code, await inventory(), await key.state()]).toEqual([
        0,
        before,
        'PendingDeletion',
      ]);
    });

    test('guesses no network for keys without a stack, and leaves a signer in another stack alone', async () => {
      await account.createKey('orphan', agent('a'));
      expect(await teardown('orphan')).toMatchObject({
        code: 2,
        stderr: expect.stringContaining('--horizon'),
      });
      expect((await teardown('orphan', '--rpc', `${testnet.url}/rpc`)).code).toBe(0);
      await account.createStack('theirs', OWN_DATABASE, testnet.url, 'TheirApp');
      expect(await teardown('theirs')).toMatchObject({
        code: 1,
        stderr: expect.stringContaining('a stack of your own'),
      });
      expect(await teardown('never')).toMatchObject({
        code: 1,
        stderr: expect.stringContaining('no deployment'),
      });
    });
  });

  test('retire-keys takes only a closed agent’s key, and brings it back if its account is paid into', async () => {
    await account.createStack('fleet', OWN_DATABASE, testnet.url);
    const keys = {};
    for (const id of ['closed', 'funded', 'new']) keys[id] = await account.createKey('fleet', agent(id));
    testnet.sandbox.fund(keys.funded.address);
    const data = Object.entries(keys).map(([id, { address }]) => ({
      id,
      name: id,
      stellarAddress: address,
      status: id === 'new' ? 'unfunded' : 'deactivated',
    }));
    const api = createServer(({ url }, response) =>
      response.end(
        JSON.stringify(url === '/v1/me' ? { network: Networks.TESTNET } : { data, nextCursor: null }),
      ),
    ).listen(0, '127.0.0.1');
    await once(api, 'listening');
    onTestFinished(() => void api.close());
    const env = { PURSER_URL: `http://127.0.0.1:${api.address().port}`, PURSER_API_KEY: newKey() };
    const run = (...args) => account.purser(['retire-keys', 'fleet', '--yes', '--json', ...args], { env });
    const states = () => Promise.all(Object.values(keys).map((key) => key.state()));
    const policy = () =>
      account.aws.json('kms', 'GetKeyPolicy', { KeyId: keys.closed.arn, PolicyName: 'default' });
    const guarded = await policy();

    expect((await run('--horizon', pubnet.url)).code).toBe(1);
    expect((await run()).json).toEqual({ retired: ['closed'], kept: ['funded'], restored: [] });
    expect([await states(), await policy()]).toEqual([['PendingDeletion', 'Enabled', 'Enabled'], guarded]);
    testnet.sandbox.fund(keys.closed.address);
    expect((await run()).json).toMatchObject({ restored: ['closed'] });
    expect(await states()).toEqual(['Enabled', 'Enabled', 'Enabled']);
  });

  describe('deploy-check', () => {
    const PUBNET = { ...ON_PUBNET, rpcUrl: '', ledgerSecret: 'pubnet' };
    const createSecret = async (Name, fields) =>
      (
        await account.aws.json('secretsmanager', 'CreateSecret', {
          Name,
          SecretString: typeof fields === 'string' ? fields : JSON.stringify(fields),
        })
      ).ARN;

    beforeAll(async () => {
      await createSecret('testnet', { HORIZON_URL: testnet.url });
      await createSecret('pubnet', { HORIZON_URL: pubnet.url });
    });

    /** On a new account. Gives the message of each check that fails. */
    async function failures(settings = {}, { plan = 'FREE', quota = 10 } = {}) {
      account.answers.GetAccountPlanState = () => ({ accountPlanType: plan });
      account.answers['/2016-08-19/account-settings'] = () => ({
        AccountLimit: { ConcurrentExecutions: quota },
      });
      const context = Object.entries({ ledgerSecret: 'testnet', ...settings }).flatMap((entry) => [
        '-c',
        entry.join('='),
      ]);
      const { code, json, stderr } = await account.purser(['deploy-check', '--json', ...context]);
      const failed = json?.checks.filter(({ level }) => level === 'fail') ?? [
        { check: 'settings', message: stderr },
      ];
      expect(code).toBe(failed.length > 0 ? 1 : 0);
      return Object.fromEntries(failed.map(({ check, message }) => [check, message]));
    }
    const saying = (text) => expect.stringContaining(text);

    test('passes the defaults on a new account, once it is bootstrapped', async () => {
      expect(await failures()).toEqual({ bootstrap: saying('cdk bootstrap') });
      await account.aws.json('ssm', 'PutParameter', {
        Name: '/cdk-bootstrap/hnb659fds/version',
        Value: '30',
        Type: 'String',
      });
      expect(await failures()).toEqual({});
    });

    test.each([
      [{ backupDays: 7 }, { plan: saying('backupDays') }],
      [{ size: 'production' }, { plan: saying('Aurora'), concurrency: saying('lambdaConcurrency to 10') }],
      [PUBNET, { plan: saying('paid plan') }],
      [{ ledgerSecret: 'pubnet' }, { ledger: saying('server on pubnet') }],
      [
        { openaiModel: 'm', openaiBaseUrl: 'https://model.invalid', modelSecret: 'absent' },
        { secrets: saying('modelSecret') },
      ],
      [{ alarmMail: 'a@example.com' }, { settings: saying('alarmEmail') }],
    ])('names what %j would trip on', async (settings, expected) => {
      expect(await failures(settings)).toEqual(expected);
    });

    test('names a change that a deployed stack cannot take, and a Region that lacks the denial', async () => {
      await account.createStack('up', {}, testnet.url);
      const paid = { plan: 'PAID', quota: 1000 };
      expect(await failures({ name: 'up' }, paid)).toEqual({});
      expect(await failures({ name: 'up', size: 'production' }, paid)).toEqual({ stack: saying('size') });
      expect(await failures({ name: 'up', ...PUBNET }, paid)).toEqual({ stack: saying('for good') });
      vi.stubEnv('AWS_REGION', 'me-central-1');
      onTestFinished(() => void vi.stubEnv('AWS_REGION', 'us-east-1'));
      expect(await failures()).toMatchObject({ region: saying('denyDirectInvocation') });
    });

    test.skipIf(missingTlsPostgres())('connects to a database of your own', async () => {
      const postgres = await startTlsPostgres();
      onTestFinished(() => postgres.stop());
      const password = newKey();
      await postgres.createOwnedDatabase('wallet', { username: 'owner', password });
      const DATABASE_URL = `postgres://owner:${password}@localhost:${postgres.port}/wallet`;
      const check = async (name, fields) =>
        failures({ databaseUrlSecretArn: await createSecret(name, fields) });
      expect(await check('bare', DATABASE_URL)).toEqual({ database: saying('DATABASE_CA') });
      expect(
        await check('whole', { DATABASE_URL, DATABASE_CA: readFileSync(postgres.caFile, 'utf8') }),
      ).toEqual({});
    });
  });
});
