import type { SQSEvent } from 'aws-lambda';
import { handleBatch } from '../lib/hosts/aws/batch.ts';
import { entry, log } from '../lib/hosts/aws/entry.ts';
import { keptFor } from '../lib/hosts/lazy.ts';
import { createSecretReader, REWIRE_MS, withSecretSettings } from '../lib/hosts/aws/secrets.ts';
import { required } from '../lib/hosts/aws/settings.ts';
import { createPlanner } from '../lib/model/planner.ts';
import { loadProvider } from '../lib/model/providers/load.ts';
import { readModelSettings } from '../lib/model/settings.ts';
import { createSqsClient, createSqsQueue } from '../lib/queue/sqs.ts';

const { env } = process;
const readSecret = createSecretReader(env);
const replies = createSqsQueue(createSqsClient(), required(env, 'PLANNED_QUEUE_URL'));

const planner = keptFor(REWIRE_MS, async () => {
  const model = readModelSettings(
    await withSecretSettings(env, readSecret, 'MODEL_SECRET_ID', ['OPENAI_API_KEY']),
  );
  if (!model) throw new Error('The planner has been given no model.');
  return createPlanner({ provider: await loadProvider(model), template: model.template, replies, log });
});

export const handler = entry(async (event: SQSEvent) => handleBatch(event, await planner(), log));
