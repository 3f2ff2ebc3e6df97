import { CreateQueueCommand, ReceiveMessageCommand } from '@aws-sdk/client-sqs';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { handleBatch } from '../../lib/hosts/aws/batch.ts';
import { createLogger } from '../../lib/core/log.ts';
import { createSqsClient, createSqsQueue } from '../../lib/queue/sqs.ts';
import { missingAwsTool, startEmulator, useEndpoint } from '../support/aws-emulator.ts';
import { sqsEvent } from '../support/aws-events.ts';
import { awsError, startAwsProxy } from '../support/aws-proxy.ts';

const eventOf = (...bodies) =>
  sqsEvent(
    'arn',
    bodies.map((Body, index) => ({
      MessageId: `m${index}`,
      Body,
      Attributes: { ApproximateReceiveCount: '2' },
    })),
  );

describe('a batch', () => {
  test('is handled all at once: its first message may wait for its last', async () => {
    let arrived;
    const last = new Promise((resolve) => (arrived = resolve));
    const handle = async (message) => (message === 'last' ? arrived() : last);
    expect(await handleBatch(eventOf('"first"', '"last"'), handle, createLogger())).toEqual({
      batchItemFailures: [],
    });
  });

  test('gives back only its failures, and logs no body', async () => {
    const lines = [];
    const seen = [];
    const handle = async (message) => {
      seen.push(message);
      if (message?.fail) throw new Error('no luck');
    };
    const event = eventOf('null', '{"fail":"private"}', '{not json');
    const reply = await handleBatch(
      event,
      handle,
      createLogger((line) => lines.push(line)),
    );
    expect(reply).toEqual({ batchItemFailures: [{ itemIdentifier: 'm1' }] });
    expect(seen).toEqual([null, { fail: 'private' }, '{not json']);
    expect(lines.map((line) => JSON.parse(line))).toMatchObject([
      { messageId: 'm1', deliveries: 2, error: 'Error: no luck' },
    ]);
    expect(lines.join()).not.toContain('private');
  });
});

describe.skipIf(missingAwsTool('ministack'))('an SQS queue', () => {
  let emulator, proxy, client, QueueUrl, queue;
  beforeAll(async () => {
    emulator = await startEmulator();
    proxy = await startAwsProxy(emulator.endpoint);
    useEndpoint(proxy.endpoint);
    client = createSqsClient();
    ({ QueueUrl } = await client.send(new CreateQueueCommand({ QueueName: 'work' })));
    queue = createSqsQueue(client, QueueUrl);
  });
  afterAll(async () => {
    proxy?.stop();
    await emulator?.stop();
  });

  test('carries JSON, and holds back a delayed message', async () => {
    await queue.send({ n: 1 }, { delaySeconds: 600 });
    await queue.send({ n: 2, reason: 'Zürich 💸' });
    const { Messages } = await client.send(new ReceiveMessageCommand({ QueueUrl, MaxNumberOfMessages: 10 }));
    expect(Messages.map(({ Body }) => JSON.parse(Body))).toEqual([{ n: 2, reason: 'Zürich 💸' }]);
  });

  test('carries the characters that a reason may hold and SQS refuses', async () => {
    const message = { reason: '\uFFFE\uFFFF\u0001' };
    await queue.send(message);
    const { MessageBody } = proxy.calls.at(-1).input;
    expect(MessageBody).toMatch(/^[ -~]+$/);
    expect(JSON.parse(MessageBody)).toEqual(message);
  });

  test.each([
    [0.2, 1],
    [-3, 0],
    [5000, 900],
  ])('a delay of %d s is sent as %d', async (delaySeconds, sent) => {
    await queue.send({}, { delaySeconds });
    expect(proxy.calls.at(-1).input.DelaySeconds).toBe(sent);
  });

  test("a sweep's burst waits its turn outside the time-outs, and one failure stops no other", async () => {
    let [open, most] = [0, 0];
    proxy.intercept = async (call, forward) => {
      most = Math.max(most, ++open);
      const reply = await (call.input.MessageBody === '0' ? awsError('AccessDenied') : forward());
      open--;
      return reply;
    };
    const results = await Promise.allSettled(Array.from({ length: 100 }, (_, n) => queue.send(n)));
    expect(results.filter(({ status }) => status === 'fulfilled')).toHaveLength(99);
    expect(most).toBeLessThanOrEqual(20);
  });

  test('a send that fails says so', async () => {
    proxy.fail('SendMessage', 'AccessDenied');
    await expect(queue.send({})).rejects.toThrow('AccessDenied');
  });
});
