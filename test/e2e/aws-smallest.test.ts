import { SendMessageCommand } from '@aws-sdk/client-sqs';
import { Keypair } from '@stellar/stellar-sdk/base';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { createClient } from '../../lib/client/index.ts';
import { command } from '../cli/terminal.ts';
import { deploy } from '../support/aws-deployment.ts';
import { missingAwsTool } from '../support/aws-emulator.ts';
import { startGateway } from '../support/aws-gateway.ts';
import { caller } from '../support/http.ts';
import { missingPooler } from '../support/pooler.ts';
import { query } from '../support/postgres.ts';
import { XLM } from '../support/stellar.ts';

const PATIENCE = { timeout: 90_000, interval: 100 };
const LONG = { timeoutMs: 170_000 };

describe.skipIf(missingAwsTool('ministack') || missingPooler())(
  'the smallest stack, behind PgBouncer, in an account that allows 10 invocations',
  { timeout: 180_000 },
  () => {
    let aws, gateway, ownerKey, owner, operator;
    beforeAll(async () => {
      aws = await deploy({ shape: 'smallest', quota: 10, env: { CHANNEL_ACCOUNTS: '8' } });
      gateway = await startGateway(aws);
      ownerKey = aws.secrets.OwnerKeys.owner;
      owner = createClient({ url: gateway.url, apiKey: ownerKey });
      ({ operator } = createClient({ url: gateway.url, apiKey: aws.secrets.OperatorKey.operator }));
    }, 240_000);
    afterAll(async () => {
      gateway?.stop();
      await aws?.stop();
    });

    async function newAgent() {
      const destination = Keypair.random().publicKey();
      aws.ledger.sandbox.fund(destination);
      const { id, apiKey } = await owner.agents.create({
        name: 'buyer',
        policy: { allowedDestinations: [destination] },
      });
      await vi.waitFor(async () => expect((await owner.agents.get(id)).status).toBe('active'), PATIENCE);
      const opening = aws.ledger.sandbox.balance(destination);
      const { intents } = createClient({ url: gateway.url, apiKey });
      const payment = (amount) => ({ destination, asset: 'XLM', amount });
      return {
        id,
        api: caller(gateway.url, apiKey),
        payment,
        pay: (amount) => intents.pay(id, payment(amount), LONG),
        received: () => aws.ledger.sandbox.balance(destination) - opening,
      };
    }

    const smokeTest = (...args) =>
      command(['smoke-test', '--horizon', aws.ledger.url, ...args], {
        env: { PURSER_URL: gateway.url, PURSER_API_KEY: ownerKey },
      });
    const waiting = async () =>
      (await query(aws.databaseUrl, 'select holder from waiters order by slot')).map(({ holder }) => holder);

    test('smoke-test proves the signer and a first payment', async () => {
      const { code, stdout, stderr } = await smokeTest();
      expect([code, stdout], stderr).toEqual([0, expect.stringContaining('The deployment works.')]);
      const [hash] = /[\da-f]{64}/.exec(stderr);
      expect(await (await fetch(`${aws.ledger.url}/transactions/${hash}`)).json()).toMatchObject({
        successful: true,
      });
    });

    test('a large payment waits for approval, and is then paid once', async () => {
      const agent = await newAgent();
      const { id, status, approvalId, intentHash } = await agent.pay('60');
      expect([status, agent.received()]).toEqual(['awaiting_approval', 0n]);
      await owner.approvals.approve(approvalId, { intentHash });
      expect([(await owner.intents.wait(id)).status, agent.received()]).toEqual(['confirmed', XLM(60)]);
    });

    test('one id is in the logs of the api, the pipeline and the signer, and on the messages between', async () => {
      const { id, requestId } = await (await newAgent()).pay('1');
      const isIts = (line) => line.requestId === requestId && line.intentId === id;
      const logging = Object.keys(aws.functions).filter((name) => aws.functions[name].logged().some(isIts));
      expect(logging).toEqual(['api', 'pipeline', 'signer']);
      const carrying = aws.deliveries.filter(({ message }) => isIts(message)).map(({ queue }) => queue);
      expect(new Set(carrying)).toEqual(new Set(['work', 'sign', 'signed']));
    });

    test('doctor gives each queue’s depth, and warns of a dead message', async () => {
      const send = (QueueUrl, DelaySeconds) =>
        aws.sqs.send(new SendMessageCommand({ QueueUrl, MessageBody: '{}', DelaySeconds }));
      await Promise.all([send(aws.queues.signqueueDeadLetters, 0), send(aws.queues.notify, 900)]);
      const env = { PURSER_URL: gateway.url, PURSER_API_KEY: aws.secrets.OperatorKey.operator };
      const { stdout } = await command(['doctor'], { env });
      expect(stdout.match(/^\w+(?= queue)/gm)).toEqual(['work', 'notified', 'notify', 'sign', 'signed']);
      expect(stdout).toMatch(/^notify queue +ok +0 waiting, 0 in flight, 1 delayed, 0 dead$/m);
      expect(stdout).toMatch(/^sign queue +warning .* 1 dead\./m);
    });

    test('two requests wait, and any more are answered at once, over MCP too', async () => {
      const agent = await newAgent();
      await operator.setHold({ engaged: true });
      const { id } = (
        await agent.api.post(`/v1/agents/${agent.id}/intents`, { type: 'payment', ...agent.payment('1') })
      ).body;
      const wait = (seconds) => agent.api.get(`/v1/intents/${id}`, { prefer: `wait=${seconds}` });
      const held = [];
      for (const count of [1, 2]) {
        held.push(wait(15));
        await vi.waitFor(async () => expect(await waiting()).toHaveLength(count), PATIENCE);
      }
      const holders = await waiting();
      // These two would outlast the first two, if they waited.
      expect((await wait(25)).body.status).toBe('queued');
      const params = { name: 'get_payment', arguments: { id, waitSeconds: 20 } };
      const accept = 'application/json, text/event-stream';
      const overMcp = agent.api.post(
        '/mcp',
        { jsonrpc: '2.0', id: 1, method: 'tools/call', params },
        { accept },
      );
      expect((await overMcp).text).toContain('queued');
      expect(await waiting()).toEqual(holders);

      await operator.setHold({ engaged: false });
      await Promise.all(held);
      expect([(await owner.intents.wait(id)).status, await waiting()]).toEqual(['confirmed', []]);
    });

    test('50 waiting callers are all paid, and the kill switch answers meanwhile', async () => {
      const agent = await newAgent();
      let paid = 0;
      const callers = Array.from({ length: 50 }, () => agent.pay('1').finally(() => paid++));
      await vi.waitUntil(() => aws.account.throttles > 0, PATIENCE);
      // Engaging it now would deny them. This is the same route, lock and row.
      expect(await operator.setKillSwitch({ engaged: false })).toMatchObject({ engaged: false });
      expect(paid).toBeLessThan(50);
      expect((await Promise.all(callers)).map(({ status }) => status)).toEqual(Array(50).fill('confirmed'));
      expect(agent.received()).toBe(XLM(50));

      await operator.setKillSwitch({ engaged: true });
      await expect(agent.pay('1')).rejects.toMatchObject({ rule: 'kill_switch' });
      await operator.setKillSwitch({ engaged: false });
    });

    test('Bounded: of twenty payments of 40 at once, twelve are paid', async () => {
      const agent = await newAgent();
      const outcomes = await Promise.all(
        Array.from({ length: 20 }, () => agent.pay('40').catch((error) => error)),
      );
      expect(outcomes.map((outcome) => String(outcome.rule ?? outcome.status)).toSorted()).toEqual([
        ...Array(12).fill('confirmed'),
        ...Array(8).fill('daily_limit'),
      ]);
      expect(agent.received()).toBe(XLM(480));
    });

    test('each function came as its own role, none is a superuser, and only migrate read the URL', async () => {
      const roles = await query(
        aws.databaseUrl,
        `select distinct rolname, rolsuper from pg_stat_activity join pg_roles on usename = rolname where rolname like 'purser%' order by 1`,
      );
      expect(roles).toEqual(
        ['api', 'pipeline', 'sweeper'].map((name) => ({
          rolname: expect.stringContaining(name),
          rolsuper: false,
        })),
      );
      const readers = aws.iam.calls.filter(({ input }) => input.SecretId?.includes('purser/database'));
      expect([...new Set(readers.map(({ caller: name }) => name))]).toEqual(['migrate']);
      const errors = aws
        .logged()
        .flatMap(({ level, event, error }) => (level === 'error' ? `${event} ${error}` : []));
      const faults = [...aws.failures.map(String), ...errors].filter(
        (text) => !/timeout|did not answer within/i.test(text),
      );
      expect([faults, aws.denied]).toEqual([[], []]);
    });

    test('smoke-test names the trigger when the signer is never invoked', async () => {
      aws.mappings.find(({ name }) => name === 'sign').enabled = false;
      // With no place to wait in, the agent's creation answers at once.
      await query(
        aws.databaseUrl,
        `insert into waiters select n, 'test', now() + '1 hour' from generate_series(1, 2) n
         on conflict (slot) do update set holder = excluded.holder, until = excluded.until`,
      );
      const { code, stderr } = await smokeTest('--wait', '1');
      expect([code, stderr]).toEqual([1, expect.stringContaining('denyDirectInvocation')]);
    });
  },
);
