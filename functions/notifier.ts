import type { SQSEvent } from 'aws-lambda';
import { handleBatch } from '../lib/hosts/aws/batch.ts';
import { entry, log } from '../lib/hosts/aws/entry.ts';
import { required } from '../lib/hosts/aws/settings.ts';
import { createNotifier } from '../lib/webhooks/notifier/notifier.ts';
import { createSqsClient, createSqsQueue } from '../lib/queue/sqs.ts';

const deliver = createNotifier({
  replies: createSqsQueue(createSqsClient(), required(process.env, 'NOTIFIED_QUEUE_URL')),
  allowPrivateTargets: false,
  log,
});

export const handler = entry((event: SQSEvent) => handleBatch(event, deliver, log));
