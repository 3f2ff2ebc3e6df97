import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { awsTool, missingAwsTool } from '../support/aws-emulator.ts';
import { ACCOUNT_ID, CONTRACT_ID, ISSUED_ASSET, runTool, synthesise } from '../support/aws-synth.ts';
import { functionsOf, idOf, labelOf, resourcesOf } from '../support/aws-template.ts';

const synthesised = {};
beforeAll(async () => {
  for (const size of ['smallest', 'small', 'production']) synthesised[size] = await synthesise(size);
}, 240_000);

test.skipIf(missingAwsTool('cfn-lint'))(
  'cfn-lint has nothing to say of any shape',
  { timeout: 180_000 },
  async () => {
    const { stdout } = await runTool(
      awsTool('cfn-lint'),
      Object.values(synthesised).map(({ file }) => file),
    );
    expect(stdout).toBe('');
  },
);

test.each(['smallest', 'small', 'production'])('cdk-nag and the CDK find nothing in %s', (size) => {
  const report = JSON.parse(readFileSync(join(synthesised[size].folder, 'validation-report.json'), 'utf8'));
  expect(report.pluginReports.flatMap(({ violations }) => violations)).toEqual([]);
});

describe.each(['small', 'production'])('size %s', (size) => {
  const all = (type) => resourcesOf(synthesised[size].template, type);
  const ours = () =>
    Object.values(functionsOf(synthesised[size].template)).filter((fn) =>
      fn.Description.startsWith('Purser'),
    );
  // Only production is on pubnet. Elsewhere a first deploy that fails takes everything back.
  const isProtected = size === 'production';
  const DeletionPolicy = isProtected ? 'Retain' : 'RetainExceptOnCreate';
  const server = () => all(size === 'small' ? 'AWS::RDS::DBInstance' : 'AWS::RDS::DBCluster')[0];

  test('every function is arm64 on Node 24, with loop detection off', () => {
    expect(ours().length).toBe(7);
    for (const fn of ours()) {
      expect(fn).toMatchObject({ Architectures: ['arm64'], Runtime: 'nodejs24.x', RecursiveLoop: 'Allow' });
    }
  });

  test('queues are standard, report partial failures, and outwait their function six times', () => {
    const { Resources } = synthesised[size].template;
    for (const mapping of all('AWS::Lambda::EventSourceMapping')) {
      const queue = Resources[idOf(mapping.EventSourceArn)].Properties;
      expect(mapping.FunctionResponseTypes).toEqual(['ReportBatchItemFailures']);
      expect([mapping.MaximumBatchingWindowInSeconds, queue.FifoQueue]).toEqual([undefined, undefined]);
      expect(queue.VisibilityTimeout).toBeGreaterThanOrEqual(
        6 * Resources[idOf(mapping.FunctionName)].Properties.Timeout,
      );
      expect(queue.RedrivePolicy.maxReceiveCount).toBeGreaterThanOrEqual(5);
    }
  });

  test('every queue is encrypted, since some hold webhook addresses', () => {
    expect(new Set(all('AWS::SQS::Queue').map((queue) => queue.SqsManagedSseEnabled))).toEqual(
      new Set([true]),
    );
  });

  test("the signer's memory outlives the stack, under a name that a new stack will repeat", () => {
    expect(all('AWS::DynamoDB::Table')).toMatchObject([
      {
        TableName: 'purser-main-signer-memory',
        DeletionPolicy,
        UpdateReplacePolicy: 'Retain',
        DeletionProtectionEnabled: isProtected,
        TimeToLiveSpecification: { AttributeName: 'keepUntil', Enabled: true },
      },
    ]);
  });

  test('the database is private, encrypted, backed up and TLS only', () => {
    expect(server()).toMatchObject({ StorageEncrypted: true, DeletionProtection: isProtected });
    expect(server().BackupRetentionPeriod).toBe(isProtected ? 35 : 1);
    expect(all('AWS::RDS::DBInstance').map((instance) => instance.PubliclyAccessible)).toEqual(
      size === 'small' ? [false] : [false, false],
    );
    const group = idOf(server().DBParameterGroupName ?? server().DBClusterParameterGroupName);
    expect(synthesised[size].template.Resources[group].Properties.Parameters).toEqual({
      'rds.force_ssl': '1',
    });
  });

  test('destroying the stack keeps the database and all that it stands on, and holds no key to delete', () => {
    const { Resources } = synthesised[size].template;
    const kept = new Set([server().id, ...all('AWS::RDS::DBInstance').map(({ id }) => id)]);
    for (const id of kept) {
      expect(Resources[id], id).toMatchObject({ DeletionPolicy, UpdateReplacePolicy: 'Retain' });
      const properties = JSON.stringify(Resources[id].Properties);
      for (const other of Object.keys(Resources)) if (properties.includes(`"${other}"`)) kept.add(other);
    }
    expect([...kept].map((id) => Resources[id].Type)).toEqual(
      expect.arrayContaining(['AWS::EC2::VPC', 'AWS::SecretsManager::Secret']),
    );
    expect([...all('AWS::KMS::Key'), ...all('AWS::KMS::Alias')]).toEqual([]);
  });

  test("the signer's role has a name that a new stack will repeat", () => {
    const role = all('AWS::IAM::Role').find(
      ({ id }) => id === idOf(functionsOf(synthesised[size].template).signer.Role),
    );
    expect(role.RoleName).toEqual({ 'Fn::Join': ['', ['purser-main-', { Ref: 'AWS::Region' }, '-signer']] });
  });

  test('secrets are generated, and no environment or output resolves one', () => {
    for (const secret of all('AWS::SecretsManager::Secret')) {
      expect([secret.SecretString, secret.GenerateSecretString.PasswordLength]).toEqual([undefined, 48]);
    }
    const visible = [ours().map((fn) => fn.Environment), synthesised[size].template.Outputs];
    expect(JSON.stringify(visible)).not.toContain('{{resolve:');
  });

  test('new code waits for the migration, which runs again when its bundle changes', () => {
    const [migration] = all('Custom::PurserMigration');
    const { api, pipeline, sweeper, migrate } = functionsOf(synthesised[size].template);
    for (const fn of [api, pipeline, sweeper]) expect(fn.DependsOn).toContain(migration.id);
    expect(migration.DependsOn).toContain(migrate.id);
    expect(migration.Bundle).toBe(migrate.Code.S3Key);
    expect(migration.DependsOn).toEqual(
      expect.arrayContaining(all('AWS::RDS::DBInstance').map(({ id }) => id)),
    );
  });

  test('the API is throttled and logged, and the sweeper runs each minute', () => {
    const [stage] = all('AWS::ApiGatewayV2::Stage');
    expect(stage.DefaultRouteSettings.ThrottlingRateLimit).toBeGreaterThan(0);
    expect(JSON.parse(stage.AccessLogSettings.Format)).toHaveProperty('status');
    expect(
      all('AWS::Events::Rule').map((rule) => [rule.ScheduleExpression, labelOf(rule.Targets[0].Arn)]),
    ).toEqual([['rate(1 minute)', 'sweeper']]);
  });

  test('alarms watch what needs a person, and may publish to their topic', () => {
    const alarms = all('AWS::CloudWatch::Alarm');
    const [topic] = all('AWS::SNS::Topic');
    for (const alarm of alarms) expect(alarm.AlarmActions).toEqual([{ Ref: topic.id }]);
    expect(alarms.map((alarm) => alarm.MetricName)).toEqual(
      expect.arrayContaining([
        'DeadLetters',
        'SignerRefusals',
        'Drift',
        'Restored',
        'Throttles',
        'OldestUnfinishedSeconds',
        'LowBalanceAgents',
        'LowBalanceChannels',
      ]),
    );
    expect(alarms.find((alarm) => alarm.MetricName === 'Sweeps')).toMatchObject({
      ComparisonOperator: 'LessThanThreshold',
      TreatMissingData: 'breaching',
    });
    const watched = JSON.stringify(alarms.map((alarm) => alarm.Dimensions));
    for (const queue of all('AWS::SQS::Queue'))
      expect(watched.includes(`"${queue.id}"`)).toBe(!queue.RedrivePolicy);
    expect(all('AWS::SNS::TopicPolicy')[0].PolicyDocument.Statement).toContainEqual(
      expect.objectContaining({ Effect: 'Allow', Principal: { Service: 'cloudwatch.amazonaws.com' } }),
    );
  });
});

test('context reaches the production stack', () => {
  const { template } = synthesised.production;
  const one = (type) => resourcesOf(template, type)[0];
  const { api, signer, pipeline, sweeper } = functionsOf(template);
  expect(signer.Environment.Variables).toMatchObject({
    STELLAR_NETWORK: 'pubnet',
    SIGNER_MAX_AMOUNTS: `XLM=250.0000000,${ISSUED_ASSET}=99.5000000`,
    SIGNER_DAILY_AMOUNTS: `XLM=2500.0000000,${ISSUED_ASSET}=995.0000000`,
    SIGNER_DAILY_FEES: '100.0000000',
  });
  for (const fn of [api, pipeline, sweeper, signer]) {
    expect(fn.Environment.Variables).toMatchObject({
      APPROVER_KEYS: `ann=${ACCOUNT_ID}`,
      SIGNED_APPROVAL_FROM: 'XLM=100.0000000',
      PUBLIC_URL: 'https://purser.example.com',
      TREASURY_ADDRESS: ACCOUNT_ID,
      RECOVERY_ADDRESS: 'none',
      REGISTRY_CONTRACT_ID: CONTRACT_ID,
      MAX_RESOURCE_FEE: '3.0000000',
    });
  }
  for (const fn of [api, pipeline, sweeper]) {
    expect(fn.Environment.Variables).toMatchObject({
      ANCHOR_SECONDS: '3600',
      POLICY_DELAY_SECONDS: '600',
      HOLD: 'true',
    });
  }
  expect(one('AWS::RDS::DBCluster').EngineVersion).toBe('17.10');
  expect(api.Environment.Variables).toMatchObject({
    WALLET_OWNERS: `${ACCOUNT_ID}=acme`,
    OIDC_OWNERS: 'auth0|1=acme:ann,auth0|2=acme',
    OIDC_SECRET_ID: 'purser/oidc',
  });
  expect(pipeline.Environment.Variables.STELLAR_RPC_URL).toBe('https://rpc.example.com/');
  expect(pipeline.Environment.Variables).not.toHaveProperty('HORIZON_URL');
  expect(one('AWS::SNS::Subscription').Endpoint).toBe('oncall@example.com');
  expect(one('AWS::ApiGatewayV2::DomainName').DomainName).toBe('purser.example.com');
  expect(one('AWS::ApiGatewayV2::Api').DisableExecuteApiEndpoint).toBe(true);
  expect(resourcesOf(template, 'AWS::EC2::NatGateway')).toHaveLength(2);
});
