import { Duration, Stack } from 'aws-cdk-lib';
import type { HttpApi } from 'aws-cdk-lib/aws-apigatewayv2';
import * as cloudwatch from 'aws-cdk-lib/aws-cloudwatch';
import { SnsAction } from 'aws-cdk-lib/aws-cloudwatch-actions';
import { PolicyStatement, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import { Topic } from 'aws-cdk-lib/aws-sns';
import { EmailSubscription } from 'aws-cdk-lib/aws-sns-subscriptions';
import { Construct } from 'constructs';
import { METRIC_DIMENSION, METRIC_NAMESPACE } from '../lib/hosts/aws/metrics.ts';
import type { MetricName } from '../lib/core/metrics.ts';
import type { PurserFunction } from './function.ts';
import type { Deployment } from '../lib/hosts/stack/props.ts';
import type { PurserQueue } from './queue.ts';

const period = Duration.minutes(5);

export interface MonitoringProps {
  deployment: Deployment;
  api: HttpApi;
  functions: PurserFunction[];
  queues: PurserQueue[];
}

export class Monitoring extends Construct {
  readonly topic: Topic;
  readonly dashboard: cloudwatch.Dashboard | undefined;
  readonly #deployment: string;
  readonly #alarms: cloudwatch.Alarm[] = [];

  constructor(scope: Construct, id: string, props: MonitoringProps) {
    super(scope, id);
    const { name, alarmEmail, cloudwatchDashboard, databaseUrlSecretArn, size } = props.deployment;
    this.#deployment = name;
    this.topic = new Topic(this, 'Alarms', { enforceSSL: true });
    // `enforceSSL` replaces the default policy, which is what let CloudWatch publish.
    this.topic.addToResourcePolicy(
      new PolicyStatement({
        principals: [new ServicePrincipal('cloudwatch.amazonaws.com')],
        actions: ['sns:Publish'],
        resources: [this.topic.topicArn],
        conditions: { StringEquals: { 'aws:SourceAccount': Stack.of(this).account } },
      }),
    );
    if (alarmEmail) this.topic.addSubscription(new EmailSubscription(alarmEmail));
    this.#addAlarms(props);
    // It would be over a quarter of the smallest stack's bill.
    const isSmallest = size === 'small' && databaseUrlSecretArn !== undefined;
    this.dashboard = (cloudwatchDashboard ?? !isSmallest) ? this.#draw(props) : undefined;
  }

  #metric(metricName: MetricName, statistic: 'Sum' | 'Maximum'): cloudwatch.Metric {
    const dimensionsMap = { [METRIC_DIMENSION]: this.#deployment };
    return new cloudwatch.Metric({
      namespace: METRIC_NAMESPACE,
      metricName,
      dimensionsMap,
      statistic,
      period,
    });
  }

  #alarm(
    id: string,
    metric: cloudwatch.Metric,
    description: string,
    options?: Partial<cloudwatch.AlarmProps>,
  ): void {
    const alarm = new cloudwatch.Alarm(this, id, {
      metric,
      alarmDescription: `Purser ${this.#deployment}: ${description}`,
      threshold: 1,
      evaluationPeriods: 1,
      treatMissingData: cloudwatch.TreatMissingData.NOT_BREACHING,
      ...options,
    });
    alarm.addAlarmAction(new SnsAction(this.topic));
    this.#alarms.push(alarm);
  }

  #addAlarms({ api, queues }: MonitoringProps): void {
    const watch = (name: MetricName, description: string, threshold = 1): void =>
      this.#alarm(name, this.#metric(name, 'Maximum'), description, { threshold });
    watch('DeadLetters', 'an intent used up its retries. See GET /v1/dead-letters.');
    watch('SignerRefusals', "the signer refused a request. Its log says why; if you can't explain it, halt.");
    watch('Drift', "money left an agent's account without an intent. Halt, and find out who signed.");
    watch('Restored', 'the database was restored, and payments are held. Run "purser reconcile".');
    watch('OldestUnfinishedSeconds', 'an intent has been unfinished for 15 minutes.', 900);
    watch('OverdueEnvelopes', 'a signed payment is past its time bounds and the ledger has given no proof.');
    watch('LowBalanceAgents', "an agent's account is low on XLM.");
    watch('LowBalanceChannels', 'a channel account is low on XLM for fees.');
    this.#alarm('SilentSweeper', this.#metric('Sweeps', 'Sum'), 'no sweep has finished for 10 minutes.', {
      comparisonOperator: cloudwatch.ComparisonOperator.LESS_THAN_THRESHOLD,
      evaluationPeriods: 2,
      treatMissingData: cloudwatch.TreatMissingData.BREACHING,
    });
    this.#alarm('ApiErrors', api.metricServerError({ period }), 'the API is failing.', { threshold: 5 });
    // The quota is the account's, so any function's throttles count. One burst is no trouble.
    const throttles = new cloudwatch.Metric({
      namespace: 'AWS/Lambda',
      metricName: 'Throttles',
      statistic: 'Sum',
      period,
    });
    this.#alarm('Throttles', throttles, 'Lambda is refusing invocations. Ask AWS for more concurrency.', {
      evaluationPeriods: 2,
    });
    for (const { name, deadLetters } of queues) {
      const waiting = deadLetters.metricApproximateNumberOfMessagesVisible({ period });
      this.#alarm(`DeadMessages-${name}`, waiting, `a message on the ${name} queue failed five times.`);
    }
  }

  #draw({ api, functions, queues }: MonitoringProps): cloudwatch.Dashboard {
    const graph = (title: string, left: cloudwatch.IMetric[]): cloudwatch.GraphWidget =>
      new cloudwatch.GraphWidget({ title, left, width: 8, leftYAxis: { min: 0 } });
    const sums = (...names: MetricName[]): cloudwatch.Metric[] =>
      names.map((name) => this.#metric(name, 'Sum'));
    const peaks = (...names: MetricName[]): cloudwatch.Metric[] =>
      names.map((name) => this.#metric(name, 'Maximum'));
    return new cloudwatch.Dashboard(this, 'Dashboard', {
      widgets: [
        [new cloudwatch.AlarmStatusWidget({ title: 'Alarms', alarms: this.#alarms, width: 24 })],
        [
          graph('Intents', sums('IntentsAdmitted', 'IntentsDenied', 'IntentsConfirmed', 'IntentsFailed')),
          graph('Signing', sums('Signatures', 'SignerRefusals', 'EnvelopesExpired', 'Drift')),
          graph('Oldest unfinished intent', peaks('OldestUnfinishedSeconds')),
        ],
        [
          graph('Waiting for a person', peaks('PendingApprovals', 'DeadLetters', 'OverdueEnvelopes')),
          graph('Low balances', peaks('LowBalanceAgents', 'LowBalanceChannels')),
          graph('Sweeps', sums('Sweeps')),
        ],
        [
          graph('API', [api.metricCount(), api.metricClientError(), api.metricServerError()]),
          graph(
            'Oldest message',
            queues.map(({ name, queue }) => queue.metricApproximateAgeOfOldestMessage({ label: name })),
          ),
          graph(
            'Function failures',
            functions.flatMap(({ name, lambda }) => [
              lambda.metricErrors({ label: `${name} errors` }),
              lambda.metricThrottles({ label: `${name} throttles` }),
            ]),
          ),
        ],
      ],
    });
  }
}
