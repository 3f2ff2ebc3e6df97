import { Duration, Lazy, Tags } from 'aws-cdk-lib';
import { AnyPrincipal, Effect, PolicyStatement } from 'aws-cdk-lib/aws-iam';
import { Queue, QueueEncryption, RedrivePermission } from 'aws-cdk-lib/aws-sqs';
import { Construct } from 'constructs';
import { deadLettersOf, DIRECTORY_TAG } from '../lib/queue/queue.ts';
import type { PurserFunction } from './function.ts';
import { feedOnlyFrom } from './triggers.ts';

export interface PurserQueueProps {
  consumer: PurserFunction;
  /** Invocations at once. Each queue has its own, so a busy one never holds up another. */
  maxConcurrency: number;
}

/** A standard queue, its dead letters and its one consumer. Its policy denies everyone not named. */
export class PurserQueue extends Construct {
  readonly name: string;
  readonly queue: Queue;
  readonly deadLetters: Queue;
  /** The id of the consumer's event source mapping. */
  readonly triggerId: string;
  readonly #senders: PurserFunction[] = [];

  constructor(scope: Construct, name: string, { consumer, maxConcurrency }: PurserQueueProps) {
    super(scope, `${name}-queue`);
    this.name = name;
    const guarded = { encryption: QueueEncryption.SQS_MANAGED, enforceSSL: true };
    this.deadLetters = new Queue(this, 'DeadLetters', { ...guarded, retentionPeriod: Duration.days(14) });
    this.queue = new Queue(this, 'Queue', {
      ...guarded,
      visibilityTimeout: Duration.seconds(6 * consumer.timeoutSeconds),
      deadLetterQueue: { queue: this.deadLetters, maxReceiveCount: 5 },
      // Or anyone could fill it, by making it the dead-letter queue of a queue of theirs.
      redriveAllowPolicy: { redrivePermission: RedrivePermission.DENY_ALL },
    });
    this.#denyAllBut(this.#senders, ['sqs:SendMessage']);
    this.#denyAllBut(
      [consumer],
      ['sqs:ReceiveMessage', 'sqs:DeleteMessage', 'sqs:ChangeMessageVisibility', 'sqs:PurgeQueue'],
    );
    // They hold signing requests and webhook URLs. An administrator may purge them, and no more.
    this.deadLetters.addToResourcePolicy(
      new PolicyStatement({
        effect: Effect.DENY,
        principals: [new AnyPrincipal()],
        actions: ['sqs:ReceiveMessage', 'sqs:StartMessageMoveTask'],
        resources: [this.deadLetters.queueArn],
      }),
    );
    this.queue.grantConsumeMessages(consumer.role);
    feedOnlyFrom(consumer, this.queue);
    consumer.configure({ [`${name.toUpperCase()}_QUEUE_ARN`]: this.queue.queueArn });
    // No batching window: a message is handed over as soon as it is seen.
    this.triggerId = consumer.lambda.addEventSourceMapping(`From-${name}`, {
      eventSourceArn: this.queue.queueArn,
      batchSize: 10,
      reportBatchItemFailures: true,
      maxConcurrency,
    }).eventSourceMappingId;
  }

  /** Each sender finds the queue in `NAME_QUEUE_URL`. */
  acceptFrom(...senders: PurserFunction[]): void {
    for (const sender of senders) {
      this.#senders.push(sender);
      sender.allow(['sqs:SendMessage'], [this.queue.queueArn]);
      sender.configure({ [`${this.name.toUpperCase()}_QUEUE_URL`]: this.queue.queueUrl });
    }
  }

  #denyAllBut(functions: PurserFunction[], actions: string[]): void {
    const roles = Lazy.list({ produce: () => functions.map((fn) => fn.role.roleArn) });
    this.queue.addToResourcePolicy(
      new PolicyStatement({
        effect: Effect.DENY,
        principals: [new AnyPrincipal()],
        actions,
        resources: [this.queue.queueArn],
        conditions: { ArnNotEquals: { 'aws:PrincipalArn': roles } },
      }),
    );
  }
}

/** Lets `reader` count their messages. It finds them in the work queue's tags: its 4 KB of settings are the user's. */
export function showDepths(reader: PurserFunction, work: PurserQueue, others: PurserQueue[]): void {
  const listed = [
    ...others.map(({ name, queue }) => ({ name, queue })),
    ...[work, ...others].map(({ name, deadLetters }) => ({ name: deadLettersOf(name), queue: deadLetters })),
  ];
  for (const { name, queue } of listed) Tags.of(work.queue).add(DIRECTORY_TAG + name, queue.queueUrl);
  reader.allow(['sqs:ListQueueTags'], [work.queue.queueArn]);
  reader.allow(
    ['sqs:GetQueueAttributes'],
    [work, ...listed].map(({ queue }) => queue.queueArn),
  );
}
