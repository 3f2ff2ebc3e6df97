import { Stack } from 'aws-cdk-lib';
import { Secret } from 'aws-cdk-lib/aws-secretsmanager';
import type { Construct } from 'constructs';
import { acknowledge } from './acknowledge.ts';
import { sharesOf } from '../lib/hosts/stack/concurrency.ts';
import { PurserFunction } from './function.ts';
import type { Deployment } from '../lib/hosts/stack/props.ts';
import { PurserQueue } from './queue.ts';
import { SealedNetwork } from './sealed-network.ts';
import { SIZES } from '../lib/hosts/stack/sizes.ts';
import { modelTimeoutOf, modelVariables } from '../lib/hosts/stack/variables.ts';

/** Time to start, and to say that the model has not answered. */
const SPARE_SECONDS = 30;

export interface Planning {
  planner: PurserFunction;
  plan: PurserQueue;
  planned: PurserQueue;
}

/** The planner and its two queues, or nothing where no model is configured. */
export function addPlanning(
  scope: Construct,
  deployment: Deployment,
  pipeline: PurserFunction,
): Planning | undefined {
  const { bedrockModelId, openaiModel, modelSecret } = deployment;
  if (!bedrockModelId && !openaiModel) return undefined;
  const size = SIZES[deployment.size];
  const sealed = bedrockModelId ? new SealedNetwork(scope, 'PlannerNetwork', size) : undefined;
  const planner = new PurserFunction(scope, 'planner', {
    deployment: deployment.name,
    size,
    network: sealed?.placement,
    timeoutSeconds: modelTimeoutOf(deployment) + SPARE_SECONDS,
    memoryMb: 512,
  });
  planner.configure(modelVariables(deployment));
  if (modelSecret)
    planner.readSecret('MODEL_SECRET_ID', Secret.fromSecretNameV2(scope, 'ModelSecret', modelSecret));

  const shares = sharesOf(deployment);
  const plan = new PurserQueue(scope, 'plan', { consumer: planner, maxConcurrency: shares.queue });
  const planned = new PurserQueue(scope, 'planned', {
    consumer: pipeline,
    maxConcurrency: shares.replies,
  });
  planned.acceptFrom(planner);

  if (sealed && bedrockModelId) {
    allowModel(planner, bedrockModelId);
    sealed.open('bedrock-runtime', planner.role, 'bedrock:InvokeModel', ['*']);
    sealed.open('sqs', planner.role, 'sqs:SendMessage', [planned.queue.queueArn]);
  }
  return { planner, plan, planned };
}

/** An id names a model or an inference profile, and a profile calls models in Regions of its own choosing. */
function allowModel(planner: PurserFunction, id: string): void {
  const { partition, region, account } = Stack.of(planner);
  const bedrock = `arn:${partition}:bedrock`;
  const isArn = id.startsWith('arn:');
  const profile = isArn ? id : `${bedrock}:${region}:${account}:inference-profile/${id}`;
  const model = isArn ? [] : [`${bedrock}:${region}::foundation-model/${id}`];
  planner.allow(['bedrock:InvokeModel'], [profile, ...model]);
  planner.allow(['bedrock:InvokeModel'], [`${bedrock}:*::foundation-model/*`], {
    StringEquals: { 'bedrock:InferenceProfileArn': profile },
  });
  acknowledge(planner.role, 'IAM5', 'A condition keeps the planner to the models of one inference profile.');
}
