import { beforeAll, describe, expect, test } from 'vitest';
import { CONTEXT, synthesise } from '../support/aws-synth.ts';
import {
  functionsOf,
  grantsOf,
  idOf,
  labelOf,
  list,
  resourcesOf,
  shortName,
  triggersOf,
} from '../support/aws-template.ts';

const NOTHING = {
  triggers: [],
  postgres: false,
  sendsTo: [],
  readsFrom: [],
  counts: false,
  secrets: [],
  kms: [],
  other: [],
};

const ownSecret = (name) => (name ? [`arn::secretsmanager:::secret:${name}-??????`] : []);

/** What each function may do, and nothing more. A new function needs a row. */
const tableFor = ({ ledgerSecret, oidcSecret, modelSecret, bedrockModelId: model }) => ({
  api: {
    triggers: ['apigateway.amazonaws.com'],
    postgres: true,
    sendsTo: ['notify', 'plan', 'work'],
    counts: true,
    secrets: [
      'DatabaseLoginapi',
      'EncryptionKey',
      'OperatorKey',
      'OwnerKeys',
      ...ownSecret(ledgerSecret),
      ...ownSecret(oidcSecret),
    ],
  },
  pipeline: {
    triggers: ['notified queue', 'planned queue', 'signed queue', 'work queue'],
    postgres: true,
    sendsTo: ['notify', 'sign', 'work'],
    readsFrom: ['notified', 'planned', 'signed', 'work'],
    secrets: ['DatabaseLoginpipeline', 'EncryptionKey', ...ownSecret(ledgerSecret)],
  },
  signer: {
    triggers: ['sign queue'],
    sendsTo: ['signed'],
    readsFrom: ['sign'],
    kms: ['kms:CreateAlias', 'kms:CreateKey', 'kms:GetPublicKey', 'kms:Sign', 'kms:TagResource'],
    other: ['GetItem', 'PutItem', 'UpdateItem'].map(
      (action) => `dynamodb:${action} on arn::dynamodb:::table/purser-main-signer-memory`,
    ),
  },
  planner: {
    triggers: ['plan queue'],
    sendsTo: ['planned'],
    readsFrom: ['plan'],
    secrets: ownSecret(modelSecret),
    other: (model
      ? ['*::foundation-model/*', `::foundation-model/${model}`, `::inference-profile/${model}`]
      : []
    ).map((resource) => `bedrock:InvokeModel on arn::bedrock:${resource}`),
  },
  notifier: {
    triggers: ['notify queue'],
    sendsTo: ['notified'],
    readsFrom: ['notify'],
  },
  sweeper: {
    triggers: ['events.amazonaws.com'],
    postgres: true,
    sendsTo: ['notify', 'plan', 'work'],
    secrets: ['DatabaseLoginsweeper', 'EncryptionKey', ...ownSecret(ledgerSecret)],
  },
  migrate: {
    triggers: ['role MigrationRunnerframeworkonEvent'],
    postgres: true,
    secrets: ['DatabaseLoginapi', 'DatabaseLoginpipeline', 'DatabaseLoginsweeper', 'DatabaseOwner'],
  },
  MigrationRunnerframeworkonEvent: {
    other: [
      'lambda:GetFunction on migrate',
      'lambda:InvokeFunction on migrate',
      'lambda:InvokeFunction on migrate:*',
      'managed policy on arn::iam::aws:policy/service-role/AWSLambdaBasicExecutionRole',
    ],
  },
});

/** With a database of one's own, and no model. */
function smallestTable({ databaseUrlSecretArn, ...context }) {
  const { planner: _, ...table } = tableFor(context);
  const renamed = (secret) =>
    secret === 'DatabaseOwner' ? databaseUrlSecretArn : secret.replace(/^Database/, 'OwnDatabase');
  for (const row of Object.values(table)) {
    for (const column of ['triggers', 'sendsTo', 'readsFrom', 'secrets'])
      row[column] = list(row[column])
        .filter((each) => !each.startsWith('plan'))
        .map(renamed)
        .toSorted();
    row.postgres = false;
  }
  table.migrate.other = ['api', 'pipeline', 'sweeper'].map(
    (name) => `secretsmanager:PutSecretValue on OwnDatabaseLogin${name}`,
  );
  return table;
}

const RECEIVING = /^sqs:(ReceiveMessage|DeleteMessage|ChangeMessageVisibility|GetQueueUrl)$/;
const JOINING_A_VPC =
  /^ec2:((Create|Delete)NetworkInterface|Describe(NetworkInterfaces|Subnets)|(Una|A)ssignPrivateIpAddresses)$/;

function rowOf(template, name, fn) {
  const row = structuredClone(NOTHING);
  const firewalls = ['AWS::RDS::DBInstance', 'AWS::RDS::DBCluster']
    .flatMap((type) => resourcesOf(template, type))
    .flatMap((server) => list(server.VPCSecurityGroups ?? server.VpcSecurityGroupIds).map(idOf));
  const admitted = resourcesOf(template, 'AWS::EC2::SecurityGroupIngress')
    .filter((rule) => firewalls.includes(idOf(rule.GroupId)))
    .map((rule) => idOf(rule.SourceSecurityGroupId));
  row.postgres = list(fn.VpcConfig?.SecurityGroupIds).some((group) => admitted.includes(idOf(group)));
  row.triggers = triggersOf(template, fn.id);
  for (const { action, resource } of grantsOf(template, idOf(fn.Role))) {
    const target = labelOf(resource);
    if (action === 'sqs:SendMessage') row.sendsTo.push(target);
    else if (action === 'sqs:ListQueueTags') row.counts = true;
    else if (action === 'sqs:GetQueueAttributes') continue;
    else if (RECEIVING.test(action)) row.readsFrom.push(target);
    else if (/^secretsmanager:(GetSecretValue|DescribeSecret)$/.test(action)) row.secrets.push(target);
    else if (/^kms:/i.test(action)) row.kms.push(action);
    else if (/^logs:(CreateLogStream|PutLogEvents)$/.test(action) && target === name) continue;
    else if (!(fn.VpcConfig && JOINING_A_VPC.test(action))) row.other.push(`${action} on ${target}`);
  }
  const tidy = (cell) => (Array.isArray(cell) ? [...new Set(cell)].toSorted() : cell);
  return Object.fromEntries(Object.entries(row).map(([column, cell]) => [column, tidy(cell)]));
}

describe.each(['smallest', 'small', 'production'])('who may do what, size %s', (size) => {
  const table = Object.fromEntries(
    Object.entries((size === 'smallest' ? smallestTable : tableFor)(CONTEXT[size])).map(([name, row]) => [
      name,
      { ...NOTHING, ...row },
    ]),
  );
  let template;
  beforeAll(async () => void ({ template } = await synthesise(size)));

  function expectTheTable(candidate) {
    const rows = Object.entries(functionsOf(candidate)).map(([name, fn]) => [
      name,
      rowOf(candidate, name, fn),
    ]);
    expect(Object.fromEntries(rows)).toEqual(table);
  }

  test('each function has exactly its row of the table', () => expectTheTable(template));

  test.each(
    [
      ['api', 'kms:Sign'],
      ['pipeline', 'kms:*'],
      ['sweeper', 'sqs:SendMessage'],
      ['api', 'lambda:InvokeFunction'],
      ['signer', 'rds-data:ExecuteStatement'],
      ['pipeline', 'dynamodb:UpdateItem'],
      ['planner', 'kms:Sign'],
      ['notifier', 'sqs:SendMessage'],
      ['migrate', '*'],
    ].filter(([name]) => name in table),
  )('granting the %s %s breaks the table', (name, Action) => {
    const granted = structuredClone(template);
    const policy = resourcesOf(granted, 'AWS::IAM::Policy').find(({ Roles }) => labelOf(Roles[0]) === name);
    policy.PolicyDocument.Statement.push({ Effect: 'Allow', Action, Resource: '*' });
    expect(() => expectTheTable(granted)).toThrow();
  });

  test('no role is shared, none can be assumed but by a service, and no other holds KMS or SQS', () => {
    const functionRoles = Object.values(functionsOf(template)).map((fn) => idOf(fn.Role));
    expect(new Set(functionRoles).size).toBe(functionRoles.length);
    for (const role of resourcesOf(template, 'AWS::IAM::Role')) {
      const trusted = role.AssumeRolePolicyDocument.Statement.flatMap(({ Principal }) =>
        Object.keys(Principal),
      );
      expect(trusted).toEqual(['Service']);
      if (functionRoles.includes(role.id)) continue;
      expect(grantsOf(template, role.id).filter(({ action }) => !action.startsWith('logs:'))).toEqual([]);
    }
  });

  test.each(['signer', 'notifier'])(
    'the %s is outside the VPC, and is told nothing of the database',
    (name) => {
      const fn = functionsOf(template)[name];
      expect(fn.VpcConfig).toBeUndefined();
      expect(JSON.stringify(fn.Environment)).not.toMatch(/database/i);
    },
  );

  test("nothing goes around a function's queues: no direct invocation, and no other queue", () => {
    const consumers = Object.entries(functionsOf(template)).filter(([name]) => table[name].readsFrom.length);
    const policies = resourcesOf(template, 'AWS::Lambda::ResourcePolicy');
    expect(policies).toHaveLength(consumers.length);
    for (const [name, fn] of consumers) {
      const { PolicyDocument } = policies.find(({ ResourceArn }) => idOf(ResourceArn) === fn.id);
      const [{ Resource, Condition, ...statement }, ...others] = PolicyDocument.Statement;
      expect(statement).toMatchObject({
        Effect: 'Deny',
        Principal: { AWS: '*' },
        Action: ['lambda:InvokeFunction', 'lambda:InvokeAsync', 'lambda:InvokeFunctionUrl'],
      });
      expect([Resource.map(labelOf), others]).toEqual([[name, `${name}:*`], []]);
      expect(Condition).toEqual({
        StringEquals: { 'aws:PrincipalAccount': { Ref: 'AWS::AccountId' } },
        ArnNotEquals: { 'aws:PrincipalArn': fn.Role },
      });
      const denial = resourcesOf(template, 'AWS::IAM::Policy')
        .flatMap(({ Roles, PolicyDocument: own }) => (idOf(Roles[0]) === idOf(fn.Role) ? own.Statement : []))
        .find(({ NotResource }) => NotResource);
      expect(denial).toMatchObject({ Effect: 'Deny', Action: 'sqs:ReceiveMessage' });
      expect(list(denial.NotResource).map(labelOf).toSorted()).toEqual(table[name].readsFrom);
    }
  });

  test('nobody may read or move a dead letter', () => {
    const deadLetters = resourcesOf(template, 'AWS::SQS::Queue').filter((queue) => !queue.RedrivePolicy);
    expect(deadLetters.map(({ id }) => shortName(id))).toContain('signqueueDeadLetters');
    for (const { id } of deadLetters) {
      const { PolicyDocument } = resourcesOf(template, 'AWS::SQS::QueuePolicy').find(
        ({ Queues }) => idOf(Queues[0]) === id,
      );
      expect(PolicyDocument.Statement).toContainEqual({
        Effect: 'Deny',
        Principal: { AWS: '*' },
        Action: ['sqs:ReceiveMessage', 'sqs:StartMessageMoveTask'],
        Resource: { 'Fn::GetAtt': [id, 'Arn'] },
      });
    }
  });

  test("the signer's role is of no use to another function, and Lambda can still decrypt its settings", () => {
    const { id, Role } = functionsOf(template).signer;
    const policies = resourcesOf(template, 'AWS::IAM::Policy').filter(
      ({ Roles }) => idOf(Roles[0]) === idOf(Role),
    );
    expect(policies.flatMap(({ PolicyDocument }) => PolicyDocument.Statement)).toContainEqual({
      Effect: 'Deny',
      Action: [...table.signer.kms, 'dynamodb:*', 'sqs:SendMessage'],
      Resource: '*',
      Condition: { ArnNotEquals: { 'lambda:SourceFunctionArn': { 'Fn::GetAtt': [id, 'Arn'] } } },
    });
  });

  test("the signer's table denies every write to all but the signer", () => {
    const [{ TableName, ResourcePolicy }] = resourcesOf(template, 'AWS::DynamoDB::Table');
    const [{ Action, Resource, Condition, ...rest }, ...others] = ResourcePolicy.PolicyDocument.Statement;
    expect([rest, others]).toEqual([{ Effect: 'Deny', Principal: { AWS: '*' } }, []]);
    const writes = 'BatchWriteItem DeleteItem PartiQLDelete PartiQLInsert PartiQLUpdate PutItem UpdateItem';
    expect(Action.toSorted()).toEqual(writes.split(' ').map((action) => `dynamodb:${action}`));
    expect(labelOf(Resource)).toBe(`arn::dynamodb:::table/${TableName}`);
    const signerArn = functionsOf(template).signer.Role;
    expect(Condition).toEqual({ ArnNotEquals: { 'aws:PrincipalArn': signerArn } });
  });

  test("the signer's KMS rights stop at this deployment's keys", () => {
    const grants = grantsOf(template, idOf(functionsOf(template).signer.Role));
    for (const grant of grants.filter(({ action }) => action.startsWith('kms:'))) {
      expect(JSON.stringify(grant)).toMatch(
        /alias\/purser\/main\/\*|"aws:RequestTag\/purser:deployment":"main"/,
      );
    }
  });

  test("each queue's policy denies all but the table's senders and its reader", () => {
    const holders = (column, queue) =>
      Object.keys(table).filter((name) => table[name][column].includes(queue));
    const queues = resourcesOf(template, 'AWS::SQS::Queue').filter((queue) => queue.RedrivePolicy);
    expect(queues.map(({ id }) => shortName(id)).toSorted()).toEqual(
      Object.values(table)
        .flatMap((row) => row.readsFrom)
        .toSorted(),
    );
    for (const queue of queues) {
      const statements = resourcesOf(template, 'AWS::SQS::QueuePolicy')
        .filter(({ Queues }) => idOf(Queues[0]) === queue.id)
        .flatMap(({ PolicyDocument }) => PolicyDocument.Statement);
      const spared = (action) => {
        const { Condition, Resource } = statements.find((statement) =>
          list(statement.Action).includes(action),
        );
        expect([idOf(Resource), Object.keys(Condition)]).toEqual([queue.id, ['ArnNotEquals']]);
        return new Set(Condition.ArnNotEquals['aws:PrincipalArn'].map(labelOf));
      };
      for (const statement of statements)
        expect(statement).toMatchObject({ Effect: 'Deny', Principal: { AWS: '*' } });
      expect(spared('sqs:SendMessage')).toEqual(new Set(holders('sendsTo', shortName(queue.id))));
      expect(spared('sqs:ReceiveMessage')).toEqual(new Set(holders('readsFrom', shortName(queue.id))));
      expect(queue.RedriveAllowPolicy).toEqual({ redrivePermission: 'denyAll' });
    }
  });
});
