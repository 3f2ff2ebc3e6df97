import { RemovalPolicy, Stack } from 'aws-cdk-lib';
import { AttributeType, BillingMode, Table } from 'aws-cdk-lib/aws-dynamodb';
import { AnyPrincipal, Effect, PolicyDocument, PolicyStatement } from 'aws-cdk-lib/aws-iam';
import type { Construct } from 'constructs';
import { memoryTableName } from '../lib/signer/kms-names.ts';
import type { PurserFunction } from './function.ts';
import type { Deployment } from '../lib/hosts/stack/props.ts';

/** A transaction is judged as the single writes in it, so it needs no entry. */
const WRITES = [
  'dynamodb:PutItem',
  'dynamodb:UpdateItem',
  'dynamodb:DeleteItem',
  'dynamodb:BatchWriteItem',
  'dynamodb:PartiQLInsert',
  'dynamodb:PartiQLUpdate',
  'dynamodb:PartiQLDelete',
];

/** The day's totals and the spent approvals, in a table that only the signer can write. */
export function addSignerMemory(scope: Construct, signer: PurserFunction, deployment: Deployment): Table {
  const tableName = memoryTableName(deployment.name);
  const arn = Stack.of(scope).formatArn({ service: 'dynamodb', resource: 'table', resourceName: tableName });
  const nobodyElseWrites = new PolicyStatement({
    effect: Effect.DENY,
    principals: [new AnyPrincipal()],
    actions: WRITES,
    resources: [arn],
    conditions: { ArnNotEquals: { 'aws:PrincipalArn': signer.role.roleArn } },
  });
  const table = new Table(scope, 'SignerMemory', {
    tableName,
    partitionKey: { name: 'id', type: AttributeType.STRING },
    timeToLiveAttribute: 'keepUntil',
    billingMode: BillingMode.PAY_PER_REQUEST,
    pointInTimeRecoverySpecification: { pointInTimeRecoveryEnabled: true },
    deletionProtection: deployment.network === 'pubnet',
    removalPolicy: RemovalPolicy.RETAIN,
    resourcePolicy: new PolicyDocument({ statements: [nobodyElseWrites] }),
  });
  // By name, and not by reference, since the table is made after the signer.
  signer.allow(['dynamodb:GetItem', 'dynamodb:PutItem', 'dynamodb:UpdateItem'], [arn]);
  signer.configure({ SIGNER_MEMORY_TABLE: tableName });
  return table;
}
