import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { OWN_DATABASE, templateOf } from '../support/aws-props.ts';
import { functionsOf, resourcesOf } from '../support/aws-template.ts';

const HOURS = 730;
const MINUTES = HOURS * 60;

/** Dollars a month at idle, by the prices in infra/README.md. */
const PRICES = {
  'AWS::EC2::NatGateway': () => 0.045 * HOURS,
  'AWS::EC2::EIP': () => 0.005 * HOURS,
  'AWS::RDS::DBInstance': ({ DBInstanceClass: chosen, MultiAZ, AllocatedStorage = 0 }) =>
    ({ 'db.t4g.micro': 0.016, 'db.serverless': 0 })[chosen['Fn::If']?.[2] ?? chosen] *
      HOURS *
      (MultiAZ ? 2 : 1) +
    0.115 * AllocatedStorage,
  'AWS::RDS::DBCluster': (cluster) =>
    2 * cluster.ServerlessV2ScalingConfiguration.MinCapacity * 0.12 * HOURS + 3,
  'AWS::EC2::VPCEndpoint': ({ SubnetIds }) => 0.01 * HOURS * SubnetIds.length,
  'AWS::DynamoDB::Table': ({ BillingMode }) => ({ PAY_PER_REQUEST: 0 })[BillingMode],
  'AWS::SecretsManager::Secret': () => 0.4,
  'AWS::CloudWatch::Dashboard': () => 3,
  'AWS::CloudWatch::Alarm': () => 0.1,
  'AWS::Lambda::EventSourceMapping': () => (5 * 3 * MINUTES * 0.4) / 1e6,
  // The one metric that is never zero. The sweeps themselves are priced below.
  'AWS::Events::Rule': ({ ScheduleExpression }) => ({ 'rate(1 minute)': 0.3 })[ScheduleExpression],
};
const LOGS_AND_SECRET_READS = 0.3;

/** The most that test/pipeline/ledger-traffic.test.ts lets ten idle agents ask of the ledger in an hour. */
const LEDGER = { requests: 1200, gigabytes: 0.02 };
/** Guesses: a request's time and size, and the same for all of a sweep's queries. */
const REQUEST = { seconds: 0.15, gigabytes: 2e-6 };
const QUERIES = { seconds: 1, gigabytes: 5e-5 };

/** Each sweep waits while the signer's memory is asked, by way of three queues. A hop's time is a guess. */
const BEAT = { hops: ['pipeline', 'signer', 'pipeline'], hopSeconds: 0.1, tableReads: 2 };

function invocations(template, name, seconds) {
  const gigabytes = functionsOf(template)[name].MemorySize / 1024;
  return MINUTES * (seconds * gigabytes * 0.0000133334 + 0.2 / 1e6);
}

function beats(template) {
  const hops = BEAT.hops.reduce((sum, name) => sum + invocations(template, name, BEAT.hopSeconds), 0);
  // A message is sent, received and deleted.
  return hops + (MINUTES * (BEAT.hops.length * 3 * 0.4 + BEAT.tableReads * 0.125)) / 1e6;
}

function sweeps(template) {
  const waiting = (BEAT.hops.length + 1) * BEAT.hopSeconds + (LEDGER.requests / 60) * REQUEST.seconds;
  const lambda = invocations(template, 'sweeper', QUERIES.seconds + waiting) + beats(template);
  const hasNat = resourcesOf(template, 'AWS::EC2::NatGateway').length > 0;
  const sent = HOURS * LEDGER.requests * REQUEST.gigabytes + (hasNat ? 0 : MINUTES * QUERIES.gigabytes);
  // What comes in is free, but through NAT.
  return lambda + sent * 0.09 + (hasNat ? (sent + HOURS * LEDGER.gigabytes) * 0.045 : 0);
}

const FREE_WHEN_IDLE =
  /^(Custom::|AWS::(IAM|Logs|SQS|SNS|ApiGatewayV2|Route53Resolver)::|AWS::RDS::DB\w+Group$|AWS::Lambda::(Function|Permission|ResourcePolicy|EventInvokeConfig)$|AWS::EC2::(VPC|Subnet\w*|Route\w*|InternetGateway|VPCGatewayAttachment|FlowLog|SecurityGroup\w*)$)/;

function idleCost(props) {
  const template = templateOf(props);
  const billed = Object.values(template.Resources).filter(({ Type }) => !FREE_WHEN_IDLE.test(Type));
  expect(billed.map(({ Type }) => Type).filter((type) => !PRICES[type])).toEqual([]);
  const urlSecret = props.databaseUrlSecretArn ? 0.4 : 0;
  const rest = LOGS_AND_SECRET_READS + urlSecret + sweeps(template);
  return billed.reduce((sum, { Type, Properties }) => sum + PRICES[Type](Properties), rest);
}

test('the smallest stack idles under $10 a month, with an agent’s key at $1', () => {
  expect(idleCost(OWN_DATABASE) + 1).toBeLessThan(10);
});

test('the manual has each total, to the dollar', { timeout: 240_000 }, () => {
  const totals = [{}, { bedrockModelId: 'test.scripted-v1:0' }].map((model) =>
    [OWN_DATABASE, {}, { size: 'production' }].map((shape) => idleCost({ ...shape, ...model })),
  );
  for (const page of ['docs/deployment.md', 'infra/README.md']) {
    const rows = readFileSync(new URL(`../../${page}`, import.meta.url), 'utf8').match(/^\| \*\*Total.*/gm);
    expect(rows.map((row) => row.match(/[\d.]+/g))).toEqual(
      totals.map((row) => row.map((total) => total.toFixed(0))),
    );
  }
});
