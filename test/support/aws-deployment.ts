import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { DeleteMessageCommand, ReceiveMessageCommand } from '@aws-sdk/client-sqs';
import { serveSandbox } from '../../lib/sandbox/index.ts';
import { httpEvent, scheduledEvent, sqsEvent } from './aws-events.ts';
import { Throttled } from './aws-lambda.ts';
import { createStack } from './aws-stack.ts';
import { CONTEXT } from './aws-synth.ts';
import { startModelServer } from './model-server.ts';

/** Each process is a whole Node.js, so a queue gets fewer invocations at once than on AWS. */
const POLLERS = 3;
const SCHEDULE_MS = 1000;
const THROTTLED_MS = 1000;

/**
 * A stack, deployed on loopback and running against a sandbox ledger and a scripted model.
 * `copiesOf(queue, n)` says how often a queue's nth message is delivered: 0 drops it. `quota` is the
 * account's limit on invocations at once.
 */
export async function deploy({ shape = 'small', quota = Infinity, copiesOf = () => 1, env } = {}) {
  const cleanups = [];
  const stop = async () => {
    for (const cleanup of cleanups.splice(0).toReversed()) await cleanup();
  };
  try {
    const ledger = await serveSandbox({ closeMs: 200 });
    cleanups.push(ledger.stop);
    const ownSecrets = { [CONTEXT.small.ledgerSecret]: { HORIZON_URL: ledger.url } };
    const model = await startModelServer();
    cleanups.push(() => model.close());
    const stack = await createStack({ shape, quota, ownSecrets, modelUrl: model.url, env }, cleanups);
    await stack.functions.migrate.invoke({ RequestType: 'Create' });
    return { ...stack, ...run(stack, copiesOf, cleanups), ledger, model, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

function run({ functions, mappings, scheduled, queues, sqs }, copiesOf, cleanups) {
  const failures = [];
  const deliveries = [];
  const stopping = new AbortController();
  setMaxListeners(0, stopping.signal);
  cleanups.push(() => stopping.abort());
  async function repeat(step) {
    while (!stopping.signal.aborted)
      await step().catch((error) => stopping.signal.aborted || failures.push(error));
  }

  /** Lambda keeps a throttled event, and tries it again. */
  const deliver = (fn, event) =>
    fn.invoke(event).catch(async (error) => {
      if (!(error instanceof Throttled)) throw error;
      await sleep(THROTTLED_MS);
      return deliver(fn, event);
    });

  async function poll(mapping) {
    const { name, arn, batchSize, consumer } = mapping;
    const QueueUrl = queues[name];
    const receive = {
      QueueUrl,
      MaxNumberOfMessages: batchSize,
      WaitTimeSeconds: 5,
      MessageSystemAttributeNames: ['All'],
    };
    const { Messages = [] } = await sqs.send(new ReceiveMessageCommand(receive), {
      abortSignal: stopping.signal,
    });
    if (!mapping.enabled) return;
    const copies = Messages.map((message) => {
      const count = copiesOf(name, deliveries.filter(({ queue }) => queue === name).length + 1);
      deliveries.push({ queue: name, message: JSON.parse(message.Body), count });
      return count;
    });
    // A second copy goes to another process, at the same moment.
    const batches = [1, 2]
      .map((copy) => Messages.filter((_, index) => copies[index] >= copy))
      .filter((batch) => batch.length);
    const replies = await Promise.all(batches.map((batch) => deliver(consumer, sqsEvent(arn, batch))));
    const failed = replies.flatMap((reply) =>
      reply.batchItemFailures.map(({ itemIdentifier }) => itemIdentifier),
    );
    for (const { MessageId, ReceiptHandle } of Messages) {
      if (!failed.includes(MessageId)) await sqs.send(new DeleteMessageCommand({ QueueUrl, ReceiptHandle }));
    }
  }

  for (const mapping of mappings)
    for (let n = 0; n < Math.min(POLLERS, mapping.maxConcurrency); n++) void repeat(() => poll(mapping));
  for (const fn of scheduled) void repeat(() => sleep(SCHEDULE_MS).then(() => deliver(fn, scheduledEvent())));

  async function request(key, method, path, body, tries = 5) {
    const authorization = key && { authorization: `Bearer ${key}` };
    const event = httpEvent(method, path, {
      headers: { ...authorization },
      body: body && JSON.stringify(body),
    });
    const reply = await functions.api.invoke(event);
    const text = Buffer.from(reply.body, reply.isBase64Encoded ? 'base64' : 'utf8').toString();
    // On a busy machine a cold start may time out on its secrets. Nothing has happened, so a client asks again.
    if (reply.statusCode === 503 && text.includes('not_ready') && tries > 1) {
      return request(key, method, path, body, tries - 1);
    }
    return { status: reply.statusCode, headers: reply.headers, body: text && JSON.parse(text) };
  }

  const logged = () => Object.values(functions).flatMap((fn) => fn.logged());
  return {
    request,
    failures,
    deliveries,
    logged,
    /** A metric's sum over every function's log. */
    metric: (name) => logged().reduce((sum, line) => sum + ((line._aws && line[name]) ?? 0), 0),
  };
}
