import type { SQSEvent } from 'aws-lambda';
import { handleBatch } from '../lib/hosts/aws/batch.ts';
import { entry, log } from '../lib/hosts/aws/entry.ts';
import { keptFor } from '../lib/hosts/lazy.ts';
import { queueAt } from '../lib/hosts/aws/queues.ts';
import { createSecretReader, REWIRE_MS } from '../lib/hosts/aws/secrets.ts';
import { connectServices } from '../lib/hosts/aws/services.ts';
import { required } from '../lib/hosts/aws/settings.ts';
import { createNotifyReplyHandler } from '../lib/webhooks/deliveries.ts';
import { createPlanReplyHandler } from '../lib/instructions/proposals.ts';
import { createWorker } from '../lib/hosts/worker.ts';
import type { MessageHandler } from '../lib/queue/queue.ts';
import { fundByFriendbot } from '../lib/stellar/friendbot.ts';

const { env } = process;
const readSecret = createSecretReader(env);

const handlersByQueue = keptFor(REWIRE_MS, async () => {
  const { services, network } = await connectServices(env, readSecret);
  const url = network.friendbotUrl;
  const worker = createWorker({
    ...services,
    sign: queueAt(env, 'SIGN_QUEUE_URL'),
    friendbot: url ? (address) => fundByFriendbot({ url }, address) : null,
  });
  const handlers = new Map<string, MessageHandler>([
    [required(env, 'WORK_QUEUE_ARN'), worker.work],
    [required(env, 'SIGNED_QUEUE_ARN'), worker.signed],
    [required(env, 'NOTIFIED_QUEUE_ARN'), createNotifyReplyHandler(services)],
  ]);
  if (env.PLANNED_QUEUE_ARN) handlers.set(env.PLANNED_QUEUE_ARN, createPlanReplyHandler(services));
  return handlers;
});

export const handler = entry(async (event: SQSEvent) => {
  // A batch comes from one queue, and only the queue tells who wrote it: a message can claim anything.
  const handle = (await handlersByQueue()).get(event.Records[0]?.eventSourceARN ?? '');
  if (!handle) throw new Error("This batch comes from none of the pipeline's queues.");
  return handleBatch(event, handle, log);
});
