import {
  GetQueueAttributesCommand,
  ListQueueTagsCommand,
  SendMessageCommand,
  SQSClient,
} from '@aws-sdk/client-sqs';
import { withRequestId } from '../core/trace.ts';
import { deadLettersOf, DIRECTORY_TAG, type ExecutionQueue, type QueueDepth } from './queue.ts';
import { atMost } from '../core/at-most.ts';

const MAX_DELAY_SECONDS = 900;
const SENDS_AT_ONCE = 20;

export function createSqsClient(): SQSClient {
  return new SQSClient({
    useQueueUrlAsEndpoint: false,
    requestHandler: { connectionTimeout: 1000, requestTimeout: 4000, throwOnRequestTimeout: true },
  });
}

/** SQS refuses the characters that XML does, and JSON escapes all of those but two. */
const encode = (message: unknown): string =>
  JSON.stringify(message).replaceAll('\uFFFE', '\\uFFFE').replaceAll('\uFFFF', '\\uFFFF');

/** A standard queue. A delay past SQS's longest is cut short, which is harmless for a hint. */
export function createSqsQueue<Message>(client: SQSClient, queueUrl: string): ExecutionQueue<Message> {
  // A sweep sends a thousand at once, and the client's time-outs would run out while they wait for a socket.
  const inTurn = atMost(SENDS_AT_ONCE);
  return {
    async send(message, { delaySeconds = 0 } = {}) {
      const command = new SendMessageCommand({
        QueueUrl: queueUrl,
        MessageBody: encode(withRequestId(message)),
        DelaySeconds: Math.min(Math.max(Math.ceil(delaySeconds), 0), MAX_DELAY_SECONDS),
      });
      await inTurn(() => client.send(command));
    },
  };
}

const COUNTS = [
  'ApproximateNumberOfMessages',
  'ApproximateNumberOfMessagesNotVisible',
  'ApproximateNumberOfMessagesDelayed',
] as const;

/** Of every queue of the stack. SQS's counts may be a minute old. */
export async function readDepths(client: SQSClient, workUrl: string): Promise<QueueDepth[]> {
  const { Tags = {} } = await client.send(new ListQueueTagsCommand({ QueueUrl: workUrl }));
  const urls = new Map([['work', workUrl]]);
  for (const [tag, url] of Object.entries(Tags).toSorted())
    if (tag.startsWith(DIRECTORY_TAG)) urls.set(tag.slice(DIRECTORY_TAG.length), url);

  async function count(name: string): Promise<number[]> {
    const input = { QueueUrl: urls.get(name), AttributeNames: [...COUNTS] };
    const { Attributes } = await client.send(new GetQueueAttributesCommand(input));
    return COUNTS.map((attribute) => Number(Attributes?.[attribute] ?? 0));
  }
  const names = [...urls.keys()].filter((name) => urls.has(deadLettersOf(name)));
  return Promise.all(
    names.map(async (name) => {
      const [[waiting = 0, inFlight = 0, delayed = 0], [dead = 0]] = await Promise.all([
        count(name),
        count(deadLettersOf(name)),
      ]);
      return { name, waiting, inFlight, delayed, dead };
    }),
  );
}
