import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { WITHOUT_RESOURCE_POLICIES } from '../../lib/hosts/stack/regions.ts';
import { missingHistory, unpackOldRelease } from '../releases/source.ts';
import { awsTool, missingAwsTool } from '../support/aws-emulator.ts';
import { ON_PUBNET, OWN_DATABASE, templateOf } from '../support/aws-props.ts';
import { runTool } from '../support/aws-synth.ts';
import { functionsOf, idOf, labelOf, resourcesOf } from '../support/aws-template.ts';
import { builtOnce } from '../support/built.ts';

const SHAPES = {
  small: {},
  production: { size: 'production' },
  'small on pubnet': ON_PUBNET,
  'production on pubnet': { ...ON_PUBNET, size: 'production' },
};

const ofRollback = (template) =>
  Object.entries(template.Resources).filter(
    ([, { Type, DeletionPolicy }]) => DeletionPolicy === 'Retain' && Type !== 'AWS::Logs::LogGroup',
  );

describe('a first deploy that fails', () => {
  test.each([{}, { size: 'production' }, OWN_DATABASE])('leaves only logs on testnet, with %j', (props) => {
    const template = templateOf(props);
    expect(ofRollback(template)).toEqual([]);
    expect(JSON.stringify(template)).not.toMatch(/"DeletionProtection(Enabled)?":true/);
  });

  test.each([{}, OWN_DATABASE])(
    'on pubnet has not yet made the one kept thing whose name is fixed, with %j',
    (props) => {
      const template = templateOf({ ...ON_PUBNET, ...props });
      const [table] = resourcesOf(template, 'AWS::DynamoDB::Table');
      expect(table).toMatchObject({ DeletionPolicy: 'Retain', DeletionProtectionEnabled: true });
      expect(table.DependsOn.toSorted()).toEqual(
        Object.keys(template.Resources)
          .filter((id) => id !== table.id)
          .toSorted(),
      );
      const named = ofRollback(template).filter(([, { Properties }]) =>
        Object.entries(Properties).some(
          ([key, value]) =>
            /^(Name|TableName|\w+GroupName|DB\w+Identifier)$/.test(key) && typeof value === 'string',
        ),
      );
      expect(named.map(([id]) => id)).toEqual([table.id]);
      // Protection would fail the rollback of anything else.
      for (const { Properties, DeletionPolicy } of Object.values(template.Resources))
        if (Properties?.DeletionProtection) expect(DeletionPolicy).toBe('Retain');
    },
  );
});

test('by default the database is one that the Free plan allows, but for real money', () => {
  const days = (props) => resourcesOf(templateOf(props), 'AWS::RDS::DBInstance')[0].BackupRetentionPeriod;
  expect([days({}), days(ON_PUBNET), days({ backupDays: 3 })]).toEqual([1, 7, 3]);
});

test('with a database of your own there is no network and no server, and RDS’s settings are refused', () => {
  expect(JSON.stringify(templateOf(OWN_DATABASE))).not.toMatch(/AWS::(EC2|RDS)::|VpcConfig/);
  expect(() => templateOf({ ...OWN_DATABASE, databaseSnapshot: 'before' })).toThrow(
    'databaseSnapshot: is for',
  );
  expect(() => templateOf({ databaseUrlSecretArn: 'postgres://u:hunter2@host/db' })).toThrow(
    /^(?!.*hunter2).*whole ARN/s,
  );
});

test('nothing is reserved, and what runs long leaves two of ten invocations free, until a quota is given', () => {
  const shares = (props) => {
    const template = templateOf(props);
    const { api } = functionsOf(template);
    const limits = resourcesOf(template, 'AWS::Lambda::EventSourceMapping').map((each) => [
      labelOf(each.EventSourceArn),
      each.ScalingConfig.MaximumConcurrency,
    ]);
    return {
      ...Object.fromEntries(limits),
      waiting: Number(api.Environment.Variables.WAITING_REQUESTS),
      api: api.ReservedConcurrentExecutions,
    };
  };
  const { notify, plan, waiting, api } = shares({ openaiBaseUrl: 'https://model.invalid', openaiModel: 'm' });
  const [follower, sweeper] = [1, 1];
  expect([notify + plan + waiting + follower + sweeper, api]).toEqual([8, undefined]);
  expect(shares({ size: 'production' })).toMatchObject({ waiting: 2, api: undefined });
  expect(shares({ lambdaConcurrency: 1000 })).toMatchObject({ work: 6, waiting: 7, api: 14 });
});

test('the roles’ connections fit in the small database', () => {
  const limits = JSON.parse(
    functionsOf(templateOf({})).migrate.Environment.Variables.DATABASE_CONNECTION_LIMITS,
  );
  expect(Object.keys(limits)).toEqual(['purser_api', 'purser_pipeline', 'purser_sweeper']);
  expect(Object.values(limits).reduce((sum, each) => sum + each)).toBeLessThan(70);
});

test('the stop command goes to Lambda itself, and names the signer and its trigger', () => {
  const template = templateOf(OWN_DATABASE);
  const output = (name) =>
    labelOf(Object.entries(template.Outputs).find(([id]) => id.includes(name))[1].Value);
  const trigger = resourcesOf(template, 'AWS::Lambda::EventSourceMapping').find(
    (each) => idOf(each.FunctionName) === functionsOf(template).signer.id,
  );
  const mapping = `aws lambda update-event-source-mapping --uuid ${labelOf({ Ref: trigger.id })} --query State --region `;
  expect(output('StopSigning')).toBe(
    `aws lambda put-function-concurrency --function-name signer --reserved-concurrent-executions 0 --region ; ${mapping} --no-enabled`,
  );
  expect(output('ResumeSigning')).toBe(
    `aws lambda delete-function-concurrency --function-name signer --region ; ${mapping} --enabled`,
  );
});

test('the kill switch has a route and a rate of its own', () => {
  const template = templateOf(OWN_DATABASE);
  const [stage] = resourcesOf(template, 'AWS::ApiGatewayV2::Stage');
  const route = resourcesOf(template, 'AWS::ApiGatewayV2::Route').find(
    ({ RouteKey }) => RouteKey === 'PUT /v1/kill-switch',
  );
  expect([Object.keys(stage.RouteSettings), stage.DependsOn]).toEqual([
    [route.RouteKey],
    expect.arrayContaining([route.id]),
  ]);
});

describe.skipIf(missingAwsTool('cfn-lint'))('by cfn-lint’s schemas', () => {
  const schemas = (path) => {
    const lib = join(awsTool(''), '../lib');
    return join(lib, readdirSync(lib)[0], 'site-packages/cfnlint/data/schemas', path);
  };
  const read = (path) => JSON.parse(readFileSync(schemas(path), 'utf8'));

  test('a Region that lacks a type is refused before anything is made, unless the denial is off', () => {
    const lacking = (template) =>
      readdirSync(schemas('providers'))
        .filter((file) => /^[a-z]{2}-(gov-)?[a-z]+-\d\.json$/.test(file))
        .filter((file) => {
          const types = read(`providers/${file}`);
          return Object.values(template.Resources).some(
            ({ Type }) => !Type.startsWith('Custom::') && !types[Type],
          );
        })
        .map((file) => file.replace('.json', ''));
    const [guarded, open] = [templateOf({}), templateOf({ denyDirectInvocation: false })];
    expect([lacking(guarded), lacking(open)]).toEqual([WITHOUT_RESOURCE_POLICIES, []]);
    for (const region of WITHOUT_RESOURCE_POLICIES)
      expect([guarded, open].map(({ Rules }) => JSON.stringify(Rules).includes(region))).toEqual([
        true,
        false,
      ]);
  });

  const STATEFUL =
    /^AWS::(RDS|DynamoDB|SecretsManager|SQS|EC2|IAM::Role|ApiGatewayV2::Api$|Lambda::Function$)/;

  async function oldTemplates() {
    const options = Object.entries(SHAPES);
    const folder = await builtOnce('stacks-0.1.0', { sources: [], options }, async (output) => {
      const old = await unpackOldRelease();
      const script = `import { App, Stack } from 'aws-cdk-lib';
        import { Purser } from './infra/purser.ts';
        for (const [index, [, props]] of ${JSON.stringify(options)}.entries()) {
          const app = new App({ outdir: process.argv[2] + '/' + index, context: { 'aws:cdk:bundling-stacks': [] } });
          new Purser(new Stack(app, 'Wallet'), 'Purser', { name: 'main', size: 'small', network: 'testnet', maxAmounts: { XLM: '1' }, ...props });
          app.synth();
        }`;
      mkdirSync(output);
      writeFileSync(join(old.folder, 'synth.ts'), script);
      await runTool(process.execPath, ['--import', 'tsx', join(old.folder, 'synth.ts'), output], {
        CDK_VALIDATION: 'false',
      }).finally(old.remove);
    });
    return options.map(([, props], index) => [
      props,
      JSON.parse(readFileSync(join(folder, `${index}/Wallet.template.json`), 'utf8')),
    ]);
  }

  test.skipIf(missingHistory())(
    'a stack from 0.1.0 updates with nothing that holds state replaced, lost or generated again',
    { timeout: 240_000 },
    async () => {
      const types = read('providers/us-east-1.json');
      for (const [props, old] of await oldTemplates()) {
        const { Resources } = templateOf(props);
        for (const [id, was] of Object.entries(old.Resources).filter(([, { Type }]) => STATEFUL.test(Type))) {
          expect(Resources[id]?.Type, id).toBe(was.Type);
          const { createOnlyProperties = [] } = read(`resources/${types[was.Type]}.json`);
          const fixed = [
            ...createOnlyProperties.map((path) => path.split('/')[2]),
            'GenerateSecretString',
            'MasterUserPassword',
            'KeySchema',
            'Engine',
            'Port',
          ];
          for (const key of fixed)
            expect(Resources[id].Properties?.[key], `${id}.${key}`).toEqual(was.Properties?.[key]);
          if (was.DeletionPolicy === 'Retain')
            expect(Resources[id], id).toMatchObject({
              DeletionPolicy: expect.stringMatching(/^Retain/),
              UpdateReplacePolicy: 'Retain',
            });
        }
      }
    },
  );
});
