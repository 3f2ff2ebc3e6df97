import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { CreateTableCommand, DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { CreateSecretCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { CreateQueueCommand, SQSClient, TagQueueCommand } from '@aws-sdk/client-sqs';
import { ACCOUNT, environmentFor, REGION, startEmulator, useEndpoint } from './aws-emulator.ts';
import { DOMAIN } from './aws-events.ts';
import { startFunction } from './aws-lambda.ts';
import { startTlsPostgres } from './aws-postgres.ts';
import { awsError, startAwsProxy } from './aws-proxy.ts';
import { CONTEXT, synthesise } from './aws-synth.ts';
import { functionsOf, grantsOf, idOf, list, resourcesOf, shortName } from './aws-template.ts';
import { startPooler } from './pooler.ts';

const LAMBDA_AUTHORITIES = '/var/runtime/ca-cert.pem';

const matches = (pattern, text) =>
  new RegExp(`^${pattern.replaceAll('?', '.').replaceAll('*', '.*')}$`).test(text);

/**
 * A small CloudFormation: it makes a template's secrets, queues, table and database on loopback,
 * and gives each of Purser's functions a process, its environment and no more than its role's actions.
 * `ownSecrets` are those that an operator makes by hand. A new function needs nothing here.
 */
export async function createStack({ shape, quota, ownSecrets, modelUrl, env: changedEnv = {} }, cleanups) {
  const { folder, template } = await synthesise(shape);
  const emulator = await startEmulator();
  cleanups.push(emulator.stop);
  const postgres = await startTlsPostgres();
  cleanups.push(() => postgres.stop());
  useEndpoint(emulator.endpoint);
  const sqs = new SQSClient();
  const secretsManager = new SecretsManagerClient();

  const values = { 'AWS::Partition': 'aws', 'AWS::Region': REGION, 'AWS::AccountId': ACCOUNT };
  function resolve(value) {
    if (typeof value !== 'object') return Object.hasOwn(values, value) ? values[value] : value;
    if (value['Fn::Join']) return value['Fn::Join'][1].map(resolve).join(value['Fn::Join'][0]);
    const name = value.Ref ?? value['Fn::GetAtt'].join('.');
    if (!(name in values)) throw new Error(`The test's stack has no value for ${name}.`);
    return values[name];
  }

  const arns = {};
  const secrets = {};
  async function createSecret(Name, fields) {
    const { ARN } = await secretsManager.send(
      new CreateSecretCommand({ Name, SecretString: JSON.stringify(fields) }),
    );
    secrets[Name] = { arn: ARN, ...fields };
    return (arns[Name] = arns[ARN] = ARN);
  }
  for (const [name, fields] of Object.entries(ownSecrets)) await createSecret(name, fields);
  for (const { id, GenerateSecretString: recipe } of resourcesOf(template, 'AWS::SecretsManager::Secret')) {
    const generated = { [recipe.GenerateStringKey]: randomBytes(recipe.PasswordLength / 2).toString('hex') };
    values[id] = await createSecret(shortName(id), {
      ...JSON.parse(recipe.SecretStringTemplate),
      ...generated,
    });
  }

  const queues = {};
  for (const { id, VisibilityTimeout = 30 } of resourcesOf(template, 'AWS::SQS::Queue')) {
    const Attributes = { VisibilityTimeout: String(VisibilityTimeout) };
    const { QueueUrl } = await sqs.send(new CreateQueueCommand({ QueueName: id, Attributes }));
    queues[shortName(id)] = values[id] = QueueUrl;
    arns[QueueUrl] = values[`${id}.Arn`] = `arn:aws:sqs:${REGION}:${ACCOUNT}:${id}`;
  }

  for (const { id, Tags } of resourcesOf(template, 'AWS::SQS::Queue').filter((queue) => queue.Tags)) {
    const resolved = Object.fromEntries(Tags.map(({ Key, Value }) => [Key, resolve(Value)]));
    await sqs.send(new TagQueueCommand({ QueueUrl: values[id], Tags: resolved }));
  }

  const dynamo = new DynamoDBClient();
  for (const table of resourcesOf(template, 'AWS::DynamoDB::Table')) {
    const { id, TableName, KeySchema, AttributeDefinitions, BillingMode } = table;
    await dynamo.send(new CreateTableCommand({ TableName, KeySchema, AttributeDefinitions, BillingMode }));
    values[id] = TableName;
    arns[TableName] = values[`${id}.Arn`] = `arn:aws:dynamodb:${REGION}:${ACCOUNT}:table/${TableName}`;
  }
  for (const { id } of resourcesOf(template, 'AWS::ApiGatewayV2::Api'))
    values[`${id}.ApiEndpoint`] = `https://${DOMAIN}`;

  const [instance] = resourcesOf(template, 'AWS::RDS::DBInstance');
  let databaseUrl;
  if (instance) {
    const owner = { username: instance.MasterUsername, password: secrets.DatabaseOwner.password };
    databaseUrl = await postgres.createOwnedDatabase(instance.DBName, owner);
    values[`${instance.id}.Endpoint.Address`] = 'localhost';
    values[`${instance.id}.Endpoint.Port`] = String(postgres.port);
  } else {
    const owner = { username: 'owner', password: randomBytes(24).toString('hex') };
    databaseUrl = await postgres.createOwnedDatabase('wallet', owner);
    const pooler = await startPooler(postgres);
    cleanups.push(pooler.stop);
    values[CONTEXT[shape].databaseUrlSecretArn] = await createSecret('purser/database', {
      DATABASE_URL: `${pooler.urlFor('wallet', owner)}?sslmode=require`,
      DATABASE_CA: readFileSync(postgres.caFile, 'utf8'),
    });
  }
  for (const { id } of resourcesOf(template, 'AWS::IAM::Role'))
    values[`${id}.Arn`] = `arn:aws:iam::${ACCOUNT}:role/${id}`;

  const definitions = Object.entries(functionsOf(template)).filter(([, fn]) =>
    fn.Description.startsWith('Purser'),
  );
  const grants = Object.fromEntries(
    definitions.map(([name, fn]) => [name, grantsOf(template, idOf(fn.Role))]),
  );
  const iam = await startAwsProxy(emulator.endpoint);
  cleanups.push(() => iam.stop());
  const denied = [];
  iam.intercept = (call, forward) => {
    const target = arns[call.input.QueueUrl ?? call.input.SecretId ?? call.input.TableName];
    const allowed = grants[call.caller].some(
      ({ action, resource }) =>
        action === `${call.service}:${call.action}` &&
        (call.service === 'kms' || matches(resolve(resource), target)),
    );
    if (allowed) return forward();
    denied.push(call);
    return awsError('AccessDeniedException');
  };

  const account = { quota, running: 0, throttles: 0 };
  const functions = {};
  for (const [name, fn] of definitions) {
    const variables = Object.entries(fn.Environment.Variables).map(([key, value]) => [
      key,
      value === LAMBDA_AUTHORITIES ? postgres.caFile : (changedEnv[key] ?? resolve(value)),
    ]);
    functions[name] = startFunction({
      bundle: join(folder, `asset.${fn.Code.S3Key.replace(/\.zip$/, '')}`),
      handler: fn.Handler,
      timeoutSeconds: fn.Timeout,
      account,
      env: {
        ...Object.fromEntries(variables),
        ...environmentFor(iam.endpoint),
        AWS_ENDPOINT_URL_BEDROCK_RUNTIME: modelUrl,
        AWS_ACCESS_KEY_ID: name,
        AWS_LAMBDA_FUNCTION_NAME: fn.id,
        NODE_NO_WARNINGS: '1',
      },
    });
    cleanups.push(functions[name].stop);
  }

  const named = (reference) => functions[shortName(idOf(reference))];
  return {
    template,
    account,
    functions,
    secrets,
    secretsManager,
    queues,
    sqs,
    dynamo,
    postgres,
    databaseUrl,
    iam,
    denied,
    mappings: resourcesOf(template, 'AWS::Lambda::EventSourceMapping').map((mapping) => ({
      name: shortName(idOf(mapping.EventSourceArn)),
      arn: resolve(mapping.EventSourceArn),
      batchSize: mapping.BatchSize,
      maxConcurrency: mapping.ScalingConfig.MaximumConcurrency,
      enabled: true,
      consumer: named(mapping.FunctionName),
    })),
    scheduled: resourcesOf(template, 'AWS::Events::Rule').flatMap((rule) =>
      list(rule.Targets).map(({ Arn }) => named(Arn)),
    ),
  };
}
