import type { ExecutionQueue, QueueDepth } from '../../queue/queue.ts';
import type { Environment } from '../settings/read.ts';
import { deferred, keptFor } from '../lazy.ts';
import { required } from './settings.ts';

const sqs = keptFor(Infinity, async () => {
  const { createSqsClient, createSqsQueue, readDepths } = await import('../../queue/sqs.ts');
  return { client: createSqsClient(), createSqsQueue, readDepths };
});

/** The queue whose URL is in `variable`. A request that sends nothing never loads the SQS client. */
export function queueAt<Message>(env: Environment, variable: string): ExecutionQueue<Message> {
  const url = required(env, variable);
  return deferred(async () => {
    const { client, createSqsQueue } = await sqs();
    return createSqsQueue<Message>(client, url);
  });
}

export async function queueDepths(env: Environment): Promise<QueueDepth[]> {
  const { client, readDepths } = await sqs();
  return readDepths(client, required(env, 'WORK_QUEUE_URL'));
}
