import { setTimeout as sleep } from 'node:timers/promises';
import { PutSecretValueCommand } from '@aws-sdk/client-secrets-manager';
import { Keypair } from '@stellar/stellar-sdk/base';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { deploy } from '../support/aws-deployment.ts';
import { missingAwsTool } from '../support/aws-emulator.ts';
import { httpEvent, sqsEvent } from '../support/aws-events.ts';
import { missingTlsPostgres } from '../support/aws-postgres.ts';
import { awsError } from '../support/aws-proxy.ts';
import { newKey } from '../support/http.ts';
import { query } from '../support/postgres.ts';

const PATIENCE = { timeout: 90_000, interval: 100 };

describe.skipIf(missingAwsTool('ministack') || missingTlsPostgres())(
  'the synthesised bundles in trouble',
  { timeout: 120_000 },
  () => {
    let aws, owner, agentId, payee;
    const reaches = (path, expected) =>
      vi.waitFor(
        async () => expect((await aws.request(owner, 'GET', path)).body).toMatchObject(expected),
        PATIENCE,
      );
    const pay = (amount) =>
      aws.request(owner, 'POST', `/v1/agents/${agentId}/intents`, {
        type: 'payment',
        destination: payee,
        asset: 'XLM',
        amount,
      });

    beforeAll(async () => {
      // Short waits, so that the sweeper's rescues and an envelope's expiry come soon.
      aws = await deploy({ env: { SWEEP_SECONDS: '0.5', TX_TIMEOUT_SECONDS: '5', CHANNEL_ACCOUNTS: '0' } });
      owner = aws.secrets.OwnerKeys.owner;
      payee = Keypair.random().publicKey();
      aws.ledger.sandbox.fund(payee);
      const limits = { XLM: { maxTxAmount: '5000', dailySpendingLimit: '5000', approvalThreshold: '5000' } };
      agentId = (
        await aws.request(owner, 'POST', '/v1/agents', {
          name: 'buyer',
          policy: { allowedDestinations: [payee], limits },
        })
      ).body.id;
      await reaches(`/v1/agents/${agentId}`, { status: 'active' });
    }, 240_000);
    afterAll(() => aws?.stop());

    test('a send that fails after the commit loses nothing', async () => {
      const { intercept } = aws.iam;
      const failed = new Set();
      aws.iam.intercept = (call, forward) => {
        if (call.action !== 'SendMessage' || failed.has(call.caller)) return intercept(call, forward);
        failed.add(call.caller);
        return awsError('QueueDoesNotExist');
      };
      const before = aws.ledger.sandbox.balance(payee);
      const { status, body } = await pay('1');
      expect(status).toBe(202);
      await reaches(`/v1/intents/${body.id}`, { status: 'confirmed' });
      expect(failed).toEqual(new Set(['api', 'sweeper', 'pipeline', 'signer']));
      expect(aws.ledger.sandbox.balance(payee) - before).toBe(10_000_000n);
    });

    test('a spoilt encryption key stops no payment, and its return loses no webhook', async () => {
      const listed = async (fields) => {
        const SecretString = JSON.stringify(fields);
        await aws.secretsManager.send(new PutSecretValueCommand({ SecretId: 'EncryptionKey', SecretString }));
        for (const name of ['api', 'pipeline', 'sweeper']) aws.functions[name].recycle();
        return (await aws.request(owner, 'GET', '/v1/webhooks')).body.data;
      };
      // The notifier refuses this target without connecting.
      await query(
        aws.databaseUrl,
        `insert into webhooks (id, owner_id, url, secret, format, created_at)
         values ('hook', 'owner', 'http://127.0.0.1/', 'none', 'standard', now())`,
      );
      const encrypted = () => query(aws.databaseUrl, 'select from webhooks where key_id is not null');
      await vi.waitFor(async () => expect(await encrypted()).toHaveLength(1), PATIENCE);
      expect(await listed({})).toMatchObject([{ status: 'unreadable' }]);
      await reaches(`/v1/intents/${(await pay('1')).body.id}`, { status: 'confirmed' });
      expect(await listed({ key: aws.secrets.EncryptionKey.key })).toMatchObject([
        { status: 'active', origin: 'http://127.0.0.1' },
      ]);
      await query(aws.databaseUrl, 'update webhooks set removed_at = now(); delete from webhooks');
    });

    test("the signer's ceiling holds where the policy would allow more", async () => {
      const before = aws.ledger.sandbox.balance(payee);
      const { body } = await pay('1000.0000001');
      await reaches(`/v1/intents/${body.id}`, { status: 'failed', error: { code: 'signer_amount_ceiling' } });
      expect(aws.ledger.sandbox.balance(payee)).toBe(before);
    });

    const deliver = (queue, message) => {
      const arn = aws.mappings.find(({ name }) => name === queue).arn;
      const records = [{ MessageId: 'm', Body: JSON.stringify(message), Attributes: {} }];
      return aws.functions.pipeline.invoke(sqsEvent(arn, records));
    };
    const REFUSED = { batchItemFailures: [{ itemIdentifier: 'm' }] };

    test.each(['planned', 'notified'])('work is not taken from the %s queue', async (queue) => {
      const { message } = aws.deliveries.find((delivery) => delivery.queue === 'work');
      expect(await deliver(queue, message)).toEqual(REFUSED);
    });

    test.each(['work', 'planned', 'notified'])(
      "the signer's answer is not believed from the %s queue",
      async (queue) => {
        const answer = { v: 1, kind: 'key', owner: { kind: 'channels' }, address: payee };
        expect(await deliver(queue, answer)).toEqual(REFUSED);
        expect(await query(aws.databaseUrl, 'select channel_key from deployment')).toEqual([
          { channel_key: null },
        ]);
      },
    );

    test('after a long freeze, a connection that died in silence is not used', async () => {
      await aws.request(owner, 'GET', '/v1/agents');
      const backends = await query(
        aws.databaseUrl,
        `select pid from pg_stat_activity where usename = 'purser_api'`,
      );
      expect(backends).not.toEqual([]);
      try {
        for (const { pid } of backends) process.kill(pid, 'SIGSTOP');
        await sleep(10_100);
        expect((await aws.request(owner, 'GET', '/v1/agents')).status).toBe(200);
      } finally {
        for (const { pid } of backends) process.kill(pid, 'SIGCONT');
      }
    });

    test('after the database crashes, each dead connection costs at most one request', async () => {
      await aws.postgres.restart();
      // The pool holds two at most, and may not yet have heard that they are closed.
      for (let n = 0; n < 2; n++) await aws.request(undefined, 'GET', '/health');
      const { status, body } = await pay('2');
      expect(status).toBe(202);
      await reaches(`/v1/intents/${body.id}`, { status: 'confirmed' });
    });

    test('migrate can run again, and deleting the stack leaves the data', async () => {
      await aws.functions.migrate.invoke({ RequestType: 'Update' });
      await aws.functions.migrate.invoke({ RequestType: 'Delete' });
      aws.functions.api.recycle();
      await reaches(`/v1/agents/${agentId}`, { status: 'active' });
    });

    const migrateWith = async (env, RequestType = 'Update') => {
      const { migrate } = aws.functions;
      const before = Object.fromEntries(Object.keys(env).map((name) => [name, migrate.env[name] ?? '']));
      Object.assign(migrate.env, env);
      migrate.recycle();
      try {
        return await migrate.invoke({ RequestType });
      } finally {
        Object.assign(migrate.env, before);
        migrate.recycle();
      }
    };

    test('migrate takes a restored copy that the signer never saw only under a hold', async () => {
      const host = aws.functions.migrate.env.DATABASE_HOST;
      const servedOn = `select obj_description('drizzle'::regnamespace, 'pg_namespace') as host`;
      expect(await query(aws.databaseUrl, servedOn)).toEqual([{ host }]);
      await query(aws.databaseUrl, `comment on schema drizzle is 'the-old-server'`);
      const [{ beat }] = await query(aws.databaseUrl, 'select beat from deployment');
      // The pipeline is running, and would make a new one.
      await query(
        aws.databaseUrl,
        'lock deployment; update deployment set beat = null; alter table deployment add constraint unseen check (beat is null)',
      );
      for (const type of ['Create', 'Update']) await expect(migrateWith({}, type)).rejects.toThrow('hold');
      await migrateWith({ HOLD: 'true' });
      await query(aws.databaseUrl, 'alter table deployment drop constraint unseen');
      await query(aws.databaseUrl, 'update deployment set beat = $1', [beat]);
      await migrateWith({});
    });

    test('migrate fails a deploy that would swap the database for an empty one, hold or not', async () => {
      await query(aws.databaseUrl, 'create database blank owner purser_owner');
      await expect(migrateWith({ DATABASE_NAME: 'blank', HOLD: 'true' })).rejects.toThrow('empty one');
      // The rollback.
      await migrateWith({});
    });

    test('keys rotate with no moment at which neither works', async () => {
      const statuses = async (SecretId, path, fields, keys) => {
        await aws.secretsManager.send(
          new PutSecretValueCommand({ SecretId, SecretString: JSON.stringify(fields) }),
        );
        aws.functions.api.recycle();
        const answers = [];
        for (const key of keys) answers.push((await aws.request(key, 'GET', path)).status);
        return answers;
      };
      for (const [secret, path, field] of [
        ['OwnerKeys', `/v1/agents/${agentId}`, 'owner'],
        ['OperatorKey', '/v1/kill-switch', 'operator'],
      ]) {
        const keys = [aws.secrets[secret][field], newKey()];
        expect(await statuses(secret, path, { [field]: keys.join() }, keys)).toEqual([200, 200]);
        expect(await statuses(secret, path, { [field]: keys[1] }, keys)).toEqual([401, 200]);
      }
    });

    test('migrate fails the deploy on the database of another network', async () => {
      await query(aws.databaseUrl, `update deployment set network_passphrase = 'another'`);
      await expect(aws.functions.migrate.invoke({ RequestType: 'Update' })).rejects.toThrow(
        'STELLAR_NETWORK',
      );
    });

    test('visitors are rate-limited by their own address', async () => {
      const visit = async (sourceIp) =>
        (await aws.functions.api.invoke(httpEvent('GET', '/assets/icon.svg', { sourceIp }))).statusCode;
      aws.functions.api.env.RATE_LIMIT_PER_MINUTE = '1';
      aws.functions.api.recycle();
      await vi.waitFor(async () => expect(await visit('192.0.2.1')).toBe(429), PATIENCE);
      expect(await visit('192.0.2.2')).toBe(200);
    });

    test('with no owner key the API is shut, not in development mode', async () => {
      await aws.secretsManager.send(new PutSecretValueCommand({ SecretId: 'OwnerKeys', SecretString: '{}' }));
      aws.functions.api.recycle();
      expect(await aws.request(undefined, 'GET', '/v1/agents')).toMatchObject({
        status: 503,
        body: { code: 'not_ready' },
      });
      await vi.waitFor(() => expect(aws.functions.api.output.at(-1)).toContain('OWNER_KEYS_SECRET_ID'));
    });
  },
);
