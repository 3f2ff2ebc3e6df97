import { Aws, CfnRule, Fn, Lazy, Stack } from 'aws-cdk-lib';
import { AnyPrincipal, Effect, PolicyDocument, PolicyStatement } from 'aws-cdk-lib/aws-iam';
import { CfnResourcePolicy } from 'aws-cdk-lib/aws-lambda';
import type { IQueue } from 'aws-cdk-lib/aws-sqs';
import type { Construct } from 'constructs';
import type { PurserFunction } from './function.ts';
import { NO_RESOURCE_POLICIES, WITHOUT_RESOURCE_POLICIES } from '../lib/hosts/stack/regions.ts';

const queuesOf = new WeakMap<PurserFunction, string[]>();

/** A queue's policy says who may write to its consumer. That holds only if there is no way around the queue. */
export function feedOnlyFrom(consumer: PurserFunction, queue: IQueue): void {
  const queueArns = queuesOf.get(consumer) ?? [];
  queueArns.push(queue.queueArn);
  if (queuesOf.has(consumer)) return;
  queuesOf.set(consumer, queueArns);
  // Or someone could map a queue of their own to it, and let the role in by that queue's policy.
  consumer.role.addToPolicy(
    new PolicyStatement({
      effect: Effect.DENY,
      actions: ['sqs:ReceiveMessage'],
      notResources: Lazy.list({ produce: () => queueArns }),
    }),
  );
}

export function denyDirectInvocation(scope: Construct, consumers: PurserFunction[]): void {
  // CloudFormation judges a rule before it makes anything.
  const assert = Fn.conditionNot(Fn.conditionContains(WITHOUT_RESOURCE_POLICIES, Aws.REGION));
  new CfnRule(scope, 'Region', { assertions: [{ assert, assertDescription: NO_RESOURCE_POLICIES }] });
  for (const consumer of consumers) denyInvokers(consumer);
}

/** This replaces the function's whole policy, so it suits no function that has an `AWS::Lambda::Permission`. */
function denyInvokers(fn: PurserFunction): void {
  const { functionArn } = fn.lambda;
  const nobodyInvokes = new PolicyStatement({
    sid: 'OnlyItsQueuesInvoke',
    effect: Effect.DENY,
    principals: [new AnyPrincipal()],
    actions: ['lambda:InvokeFunction', 'lambda:InvokeAsync', 'lambda:InvokeFunctionUrl'],
    resources: [functionArn, `${functionArn}:*`],
    // Spares Lambda's poller, whether it acts as the service or as the role. Other accounts have no Allow.
    conditions: {
      StringEquals: { 'aws:PrincipalAccount': Stack.of(fn).account },
      ArnNotEquals: { 'aws:PrincipalArn': fn.role.roleArn },
    },
  });
  new CfnResourcePolicy(fn, 'Invokers', {
    resourceArn: functionArn,
    policyDocument: new PolicyDocument({ statements: [nobodyInvokes] }),
  });
}
