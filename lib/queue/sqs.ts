import { SendMessageCommand, SQSClient } from '@aws-sdk/client-sqs';
import { withRequestId } from '../core/trace.ts';
import type { ExecutionQueue } from './queue.ts';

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
  const lines = Array.from({ length: SENDS_AT_ONCE }, (): Promise<unknown> => Promise.resolve());
  return {
    async send(message, { delaySeconds = 0 } = {}) {
      const command = new SendMessageCommand({
        QueueUrl: queueUrl,
        MessageBody: encode(withRequestId(message)),
        DelaySeconds: Math.min(Math.max(Math.ceil(delaySeconds), 0), MAX_DELAY_SECONDS),
      });
      const sent = Promise.resolve(lines.shift()).then(() => client.send(command));
      lines.push(sent.catch(() => {}));
      await sent;
    },
  };
}
