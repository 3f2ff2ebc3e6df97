import { once } from 'node:events';
import { createServer } from 'node:http';
import { ScanCommand } from '@aws-sdk/client-dynamodb';
import { SendMessageCommand } from '@aws-sdk/client-sqs';
import { Asset, Keypair, Operation, Transaction, TransactionBuilder } from '@stellar/stellar-sdk/base';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { newWebhookSecret } from '../../lib/webhooks/sign.ts';
import { buildAsset } from '../../lib/web/assets/build.ts';
import { deploy } from '../support/aws-deployment.ts';
import { missingAwsTool } from '../support/aws-emulator.ts';
import { DOMAIN, httpEvent } from '../support/aws-events.ts';
import { missingTlsPostgres } from '../support/aws-postgres.ts';
import { resourcesOf } from '../support/aws-template.ts';
import { query } from '../support/postgres.ts';
import { sized } from '../support/soak.ts';

const PATIENCE = { timeout: 90_000, interval: 100 };

const dropping = (copies) => ({
  copiesOf: (_queue, n) => (n % 5 === 2 ? 0 : copies),
  // The schedule runs faster here than on AWS. This tells the functions so, or each loss would cost 30 s.
  env: { SWEEP_SECONDS: '0.5' },
});

const WAYS = {
  'with each message delivered once': {},
  ...sized(
    { 'with one message in five dropped, and the rest delivered twice': dropping(2) },
    {
      'with every message delivered twice': { copiesOf: () => 2 },
      'with one message in five dropped': dropping(1),
    },
  ),
};

describe.skipIf(missingAwsTool('ministack') || missingTlsPostgres()).each(Object.keys(WAYS))(
  'the synthesised bundles, %s',
  { timeout: 180_000 },
  (way) => {
    let aws, owner, agent, payee, opening;
    beforeAll(async () => {
      aws = await deploy(WAYS[way]);
      owner = aws.secrets.OwnerKeys.owner;
      payee = Keypair.random().publicKey();
      aws.ledger.sandbox.fund(payee);
      opening = aws.ledger.sandbox.balance(payee);
    }, 240_000);
    afterAll(() => aws?.stop());

    const fromLedger = async (path) => (await fetch(aws.ledger.url + path)).json();
    const received = () => aws.ledger.sandbox.balance(payee) - opening;
    const reaches = (path, status) =>
      vi.waitFor(async () => {
        const { body } = await aws.request(owner, 'GET', path);
        expect(body).toMatchObject({ status });
        return body;
      }, PATIENCE);
    const pay = async (amount) => {
      const intent = { type: 'payment', destination: payee, asset: 'XLM', amount };
      const reply = await aws.request(agent.apiKey, 'POST', `/v1/agents/${agent.id}/intents`, intent);
      expect(reply.status).toBe(202);
      return `/v1/intents/${reply.body.id}`;
    };

    test('only the generated keys get in', async () => {
      const status = async (key, path) => (await aws.request(key, 'GET', path)).status;
      expect(await status(undefined, '/health')).toBe(200);
      expect(await status(undefined, '/v1/agents')).toBe(401);
      expect(await status(owner, '/v1/agents?limit=1')).toBe(200);
      expect(await status(owner, '/v1/kill-switch')).toBe(403);
      expect(await status(aws.secrets.OperatorKey.operator, '/v1/kill-switch')).toBe(200);
    });

    test('a new agent gets a key in KMS and a funded account', async () => {
      const made = await aws.request(owner, 'POST', '/v1/agents', {
        name: 'buyer',
        policy: {
          allowedDestinations: [payee],
          limits: { XLM: { maxTxAmount: '1000', dailySpendingLimit: '5000', approvalThreshold: '50' } },
        },
      });
      expect(made.status).toBe(201);
      agent = { ...(await reaches(`/v1/agents/${made.body.id}`, 'active')), apiKey: made.body.apiKey };
      expect(await fromLedger(`/accounts/${agent.stellarAddress}`)).toMatchObject({
        id: agent.stellarAddress,
      });
      const aliases = aws.iam.calls
        .filter(({ action }) => action === 'CreateAlias')
        .map(({ input }) => input.AliasName);
      expect(aliases).toContain(`alias/purser/main/agent/${agent.id}`);
    });

    test('it pays, a large payment waits for approval, and the ledger shows each once', async () => {
      await vi.waitFor(async () => {
        const { body } = await aws.request(aws.secrets.OperatorKey.operator, 'GET', '/v1/lanes');
        expect(body.data.filter(({ kind }) => kind === 'channel')).toHaveLength(1);
      }, PATIENCE);
      const paid = await Promise.all(
        ['1.5', '2', '3'].map(async (amount) => reaches(await pay(amount), 'confirmed')),
      );

      const large = await pay('75');
      const { approvalId, intentHash } = await reaches(large, 'awaiting_approval');
      expect(received()).toBe(65_000_000n);
      const approve = (key) =>
        aws.request(key, 'POST', `/v1/approvals/${approvalId}/approve`, { intentHash });
      expect((await approve(agent.apiKey)).status).toBe(403);
      expect((await approve(owner)).status).toBe(200);
      paid.push(await reaches(large, 'confirmed'));

      for (const { txHash, intent } of paid) {
        const onLedger = await fromLedger(`/transactions/${txHash}`);
        expect(onLedger.successful).toBe(true);
        const { operations } = new Transaction(onLedger.envelope_xdr, 'any');
        expect(operations).toMatchObject([{ type: 'payment', destination: payee, amount: intent.amount }]);
      }
      expect(received()).toBe(815_000_000n);
      const { body: budget } = await aws.request(owner, 'GET', `/v1/agents/${agent.id}/budget`);
      expect(budget.data).toMatchObject([{ asset: 'XLM', held: '0.0000000' }]);
    });

    test('a forged message on the sign queue is refused and counted, and KMS never sees it', async () => {
      const { message: honest } = aws.deliveries.findLast(({ message }) => message.kind === 'sign');
      const theft = Operation.payment({
        destination: Keypair.random().publicKey(),
        asset: Asset.native(),
        amount: honest.intent.amount,
      });
      const forged = TransactionBuilder.cloneFrom(new Transaction(honest.envelopeXdr, honest.network))
        .clearOperations()
        .addOperation(theft)
        .build();
      const hash = Buffer.from(forged.hash());
      const txHash = hash.toString('hex');
      const MessageBody = JSON.stringify({ ...honest, txHash, envelopeXdr: forged.toXdr() });
      const answers = () =>
        aws.deliveries.filter(({ message }) => message.txHash === txHash && message.kind !== 'sign');
      expect(aws.metric('SignerRefusals')).toBe(0);

      // Twice, since one may be dropped.
      for (let n = 0; n < 2; n++)
        await aws.sqs.send(new SendMessageCommand({ QueueUrl: aws.queues.sign, MessageBody }));
      await vi.waitFor(
        () => expect(answers().length && aws.metric('SignerRefusals')).toBeGreaterThan(0),
        PATIENCE,
      );
      for (const { message } of answers())
        expect(message).toMatchObject({ kind: 'refused', code: 'envelope_mismatch' });
      const signed = aws.iam.calls
        .filter(({ action }) => action === 'Sign')
        .map(({ input }) => input.Message);
      expect(signed).toContain(Buffer.from(honest.txHash, 'hex').toString('base64'));
      expect(signed).not.toContain(hash.toString('base64'));
      expect(received()).toBe(815_000_000n);
    });

    // How messages are delivered adds nothing to these, so they run once.
    if (!WAYS[way].copiesOf) {
      test('a person signs in, and gets a page and its assets', async () => {
        const visit = (...request) => aws.functions.api.invoke(httpEvent(...request));
        const signedIn = await visit('POST', '/sign-in/key', {
          headers: { 'content-type': 'application/x-www-form-urlencoded', origin: `https://${DOMAIN}` },
          body: new URLSearchParams({ key: owner }).toString(),
        });
        expect(signedIn).toMatchObject({
          statusCode: 303,
          cookies: [expect.stringMatching(/^__Host-.*Secure/)],
        });
        const cookies = ['other=1', signedIn.cookies[0].split(';')[0]];
        const page = await visit('GET', `/agents/${agent.id}`, { cookies });
        expect(page).toMatchObject({ statusCode: 200, body: expect.stringContaining('buyer') });
        expect((await visit('GET', `/agents/${agent.id}`)).statusCode).toBe(303);

        expect((await visit('GET', '/assets/purser.js')).body).toBe(buildAsset('purser.js'));
        const csv = await visit('GET', '/activity.csv', { cookies });
        expect(Buffer.from(csv.body, csv.isBase64Encoded ? 'base64' : 'utf8').toString()).toMatch(
          /^\uFEFF.*buyer/s,
        );
        expect((await visit('GET', '/.well-known/stellar.toml')).body).toContain(`https://${DOMAIN}/sep10`);
      });

      test('an instruction goes through the planner and becomes a payment', async () => {
        aws.model.script = { intents: [{ type: 'payment', destination: payee, asset: 'XLM', amount: '5' }] };
        const instruction = `Pay ${payee} 5 XLM`;
        const told = await aws.request(agent.apiKey, 'POST', `/v1/agents/${agent.id}/instructions`, {
          instruction,
        });
        const { intentIds } = await reaches(`/v1/instructions/${told.body.id}`, 'done');
        await reaches(`/v1/intents/${intentIds[0]}`, 'confirmed');
        expect(received()).toBe(865_000_000n);
        expect(aws.model.calls[0].headers.authorization).toContain('Credential=planner/');
      });

      test('the notifier refuses a private address, even one that is in the database, and says so', async () => {
        let connections = 0;
        const receiver = createServer((_, response) => response.end()).on('connection', () => connections++);
        await once(receiver.listen(0, '127.0.0.1'), 'listening');
        onTestFinished(() => void receiver.close());
        const url = `http://127.0.0.1:${receiver.address().port}/`;
        expect((await aws.request(owner, 'POST', '/v1/webhooks', { url })).body.detail).toMatch(/^url: /);
        await query(
          aws.databaseUrl,
          `insert into webhooks (id, owner_id, url, secret, format, events, created_at)
           values ('hook', 'owner', '${url}', '${newWebhookSecret()}', 'standard', '["intent.denied"]', now())`,
        );
        const tooMuch = { type: 'payment', destination: payee, asset: 'XLM', amount: '1001' };
        await aws.request(agent.apiKey, 'POST', `/v1/agents/${agent.id}/intents`, tooMuch);
        await vi.waitFor(async () => {
          const rows = await query(aws.databaseUrl, 'select last_error from deliveries');
          expect(rows).toMatchObject([{ last_error: { code: 'refused' } }]);
        }, PATIENCE);
        expect(connections).toBe(0);
        await vi.waitFor(async () => {
          const stored = JSON.stringify(await query(aws.databaseUrl, 'select * from webhooks'));
          expect(stored).not.toMatch(/whsec_|127\.0\.0\.1/);
        }, PATIENCE);
        expect((await aws.request(owner, 'GET', '/v1/webhooks')).body.data).toMatchObject([
          { origin: new URL(url).origin, status: 'active' },
        ]);
      });

      test("the signer's daily ceiling refuses what the policy and the owner allow", async () => {
        // Below the ceiling of 900 alone, and above it with what has been paid.
        const { id, approvalId, intentHash } = await reaches(await pay('850'), 'awaiting_approval');
        await aws.request(owner, 'POST', `/v1/approvals/${approvalId}/approve`, { intentHash });
        await vi.waitFor(() => {
          const answer = aws.deliveries.find(
            ({ queue, message }) => queue === 'signed' && message.intentId === id,
          );
          expect(answer?.message).toMatchObject({ kind: 'refused', code: 'daily_ceiling' });
        }, PATIENCE);
        const { Items } = await aws.dynamo.send(new ScanCommand({ TableName: 'purser-main-signer-memory' }));
        const totals = Items.filter((item) => item.id.S.endsWith(`${agent.stellarAddress}/XLM`));
        expect(Number(totals[0].stroops.N)).toBeGreaterThanOrEqual(865_000_000);
        expect(received()).toBe(865_000_000n);
      });
    }

    test('the alarms watch the metrics that the functions write', () => {
      for (const name of ['SignerRefusals', 'Sweeps']) {
        const alarm = resourcesOf(aws.template, 'AWS::CloudWatch::Alarm').find(
          ({ MetricName }) => MetricName === name,
        );
        const line = aws.logged().find((logged) => logged._aws && name in logged);
        const [{ Namespace, Dimensions, Metrics }] = line._aws.CloudWatchMetrics;
        expect(alarm).toMatchObject({
          Namespace,
          MetricName: Metrics[0].Name,
          Dimensions: Dimensions[0].map((Name) => ({ Name, Value: line[Name] })),
        });
      }
    });

    test('no function failed, overstepped its role, or logged a secret', async () => {
      const errors = aws
        .logged()
        .flatMap(({ level, event, error }) => (level === 'error' ? `${event} ${error}` : []));
      // A busy machine makes the emulator slow, and Purser has just shown that it outlasts that.
      const faults = [...aws.failures.map(String), ...errors].filter(
        (text) => !/timeout|did not answer within/i.test(text),
      );
      expect([faults, aws.denied]).toEqual([[], []]);
      const output = Object.values(aws.functions)
        .flatMap((fn) => fn.output)
        .join('\n');
      const secrets = Object.values(aws.secrets).flatMap(
        (secret) => secret.password ?? secret.owner ?? secret.operator ?? [],
      );
      for (const secret of [...secrets, agent.apiKey]) expect(output).not.toContain(secret);
      const sessions = `select usename, ssl from pg_stat_activity join pg_stat_ssl using (pid) where usename like 'purser%'`;
      expect(await query(aws.databaseUrl, sessions)).toContainEqual({ usename: 'purser_sweeper', ssl: true });
      // The faults that this run is named for did happen, on every queue that a payment crosses.
      for (const name of ['work', 'sign', 'signed']) {
        const counts = new Set(
          aws.deliveries.filter(({ queue }) => queue === name).map(({ count }) => count),
        );
        expect(counts).toEqual(new Set([1, 2].map((n) => WAYS[way].copiesOf?.(name, n) ?? 1)));
      }
    });
  },
);
