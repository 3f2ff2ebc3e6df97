import { readFileSync } from 'node:fs';
import { App, Stack } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { expect, test, vi } from 'vitest';
import { Purser } from '../../infra/purser.ts';
import { propsFromContext } from '../../infra/parse-props.ts';

// The template's own tests validate it, and the validator takes seconds to load.
vi.stubEnv('CDK_VALIDATION', 'false');

const HOURS = 730;
const MINUTES = HOURS * 60;

/** Dollars a month at idle, by the prices in docs/deployment.md. */
const PRICES = {
  'AWS::EC2::NatGateway': () => 0.045 * HOURS,
  'AWS::EC2::EIP': () => 0.005 * HOURS,
  'AWS::RDS::DBInstance': ({ DBInstanceClass, MultiAZ, AllocatedStorage = 0 }) =>
    ({ 'db.t4g.micro': 0.016, 'db.serverless': 0 })[DBInstanceClass] * HOURS * (MultiAZ ? 2 : 1) +
    0.115 * AllocatedStorage,
  'AWS::RDS::DBCluster': (cluster) =>
    2 * cluster.ServerlessV2ScalingConfiguration.MinCapacity * 0.12 * HOURS + 3,
  'AWS::EC2::VPCEndpoint': ({ SubnetIds }) => 0.01 * HOURS * SubnetIds.length,
  'AWS::DynamoDB::Table': ({ BillingMode }) => ({ PAY_PER_REQUEST: 0 })[BillingMode],
  'AWS::SecretsManager::Secret': () => 0.4,
  'AWS::CloudWatch::Dashboard': () => 3,
  'AWS::CloudWatch::Alarm': () => 0.1,
  'AWS::Lambda::EventSourceMapping': () => (5 * 3 * MINUTES * 0.4) / 1e6,
  // Each run of the sweeper, and the one metric that is never zero.
  'AWS::Events::Rule': () => MINUTES * (0.5 * 0.0000133334 + 0.2 / 1e6) + 0.3,
};
const LOGS_AND_TRAFFIC = 0.5;

const FREE_WHEN_IDLE =
  /^(Custom::|AWS::(IAM|Logs|SQS|SNS|ApiGatewayV2|Route53Resolver)::|AWS::RDS::DB\w+Group$|AWS::Lambda::(Function|Permission|ResourcePolicy|EventInvokeConfig)$|AWS::EC2::(VPC|Subnet\w*|Route\w*|InternetGateway|VPCGatewayAttachment|FlowLog|SecurityGroup\w*)$)/;

const { context } = JSON.parse(readFileSync(new URL('../../cdk.json', import.meta.url), 'utf8'));

function idleCost(changes) {
  const stack = new Stack(new App({ context: { 'aws:cdk:bundling-stacks': [] } }), 'Priced');
  new Purser(stack, 'Purser', propsFromContext({ ...context, ...changes }));
  const billed = Object.values(Template.fromStack(stack).toJSON().Resources).filter(
    ({ Type }) => !FREE_WHEN_IDLE.test(Type),
  );
  expect(billed.map(({ Type }) => Type).filter((type) => !PRICES[type])).toEqual([]);
  return billed.reduce((sum, { Type, Properties }) => sum + PRICES[Type](Properties), LOGS_AND_TRAFFIC);
}

test('small idles at $61 a month or less, and the manual has each total', { timeout: 240_000 }, () => {
  const manual = readFileSync(new URL('../../docs/deployment.md', import.meta.url), 'utf8');
  const totals = [{}, { bedrockModelId: 'test.scripted-v1:0' }].map((model) =>
    ['small', 'production'].map((size) => idleCost({ size, ...model })),
  );
  expect(totals[0][0]).toBeLessThanOrEqual(61);
  expect(manual.match(/^\| \*\*Total.*/gm).map((row) => row.match(/[\d.]+/g))).toEqual(
    totals.map((row) => row.map((total) => total.toFixed(2))),
  );
});
