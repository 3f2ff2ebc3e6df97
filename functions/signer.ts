import type { SQSEvent } from 'aws-lambda';
import { handleBatch } from '../lib/hosts/aws/batch.ts';
import { entry, log } from '../lib/hosts/aws/entry.ts';
import { createEmfMetrics } from '../lib/hosts/aws/metrics.ts';
import { readCeilings, required } from '../lib/hosts/aws/settings.ts';
import { systemRuntime as runtime } from '../lib/core/runtime.ts';
import { createSqsClient, createSqsQueue } from '../lib/queue/sqs.ts';
import { readPinnedApprovers } from '../lib/hosts/settings/signer.ts';
import { createDynamoClient, createDynamoMemory } from '../lib/signer/dynamo-memory.ts';
import { createSignerHandler } from '../lib/signer/handler.ts';
import { createKmsKeyring } from '../lib/signer/kms-keyring.ts';
import { createKmsClient } from '../lib/signer/kms.ts';

const { env } = process;
const deployment = required(env, 'PURSER_DEPLOYMENT');
const ceilings = readCeilings(env);

const answer = createSignerHandler({
  keyring: createKmsKeyring({
    client: createKmsClient(),
    deployment,
    signerRoleArn: required(env, 'SIGNER_ROLE_ARN'),
    networkPassphrase: ceilings.networkPassphrase,
    runtime,
    log,
  }),
  ceilings,
  approvers: readPinnedApprovers(env),
  memory: createDynamoMemory(createDynamoClient(), required(env, 'SIGNER_MEMORY_TABLE')),
  signed: createSqsQueue(createSqsClient(), required(env, 'SIGNED_QUEUE_URL')),
  metrics: createEmfMetrics(deployment),
  runtime,
  log,
});

export const handler = entry((event: SQSEvent) => handleBatch(event, answer, log));
