import * as z from 'zod';
import { allPages, type AwsAccount, isAwsError, unlessMissing, xmlList } from './account.ts';
import { GRACE_DAYS } from './keys.ts';
import type { Resource } from './stacks.ts';

// Deletes what a stack retains.

const guarded = { DeletionProtection: z.string().optional() };
const instancesReply = z.object({
  Marker: z.string().optional(),
  DBInstances: xmlList(
    'DBInstance',
    z.object({
      ...guarded,
      DBInstanceIdentifier: z.string(),
      DBInstanceStatus: z.string(),
      DBClusterIdentifier: z.string().optional(),
      DBSubnetGroup: z.object({ DBSubnetGroupName: z.string() }).optional().catch(undefined),
    }),
  ),
});
const clustersReply = z.object({
  Marker: z.string().optional(),
  DBClusters: xmlList(
    'DBCluster',
    z.object({
      ...guarded,
      DBClusterIdentifier: z.string(),
      Status: z.string(),
      DBSubnetGroup: z.string().optional(),
    }),
  ),
});

interface Server {
  kind: 'DBInstance' | 'DBCluster';
  id: string;
  status: string;
  isProtected: boolean;
  inCluster: boolean;
}

/** By their subnet group, since a restore leaves servers in it that no stack lists any more. */
export async function listServers(aws: AwsAccount, subnetGroup: string): Promise<Server[]> {
  const clusters = await allPages('Marker', async (marker) => {
    const page = clustersReply.parse(await aws.query('rds', 'DescribeDBClusters', marker));
    return [page.DBClusters.filter((each) => each.DBSubnetGroup === subnetGroup), page.Marker];
  });
  const isOurs = (each: z.infer<typeof instancesReply>['DBInstances'][number]): boolean =>
    each.DBSubnetGroup?.DBSubnetGroupName === subnetGroup ||
    clusters.some((cluster) => cluster.DBClusterIdentifier === each.DBClusterIdentifier);
  const instances = await allPages('Marker', async (marker) => {
    const page = instancesReply.parse(await aws.query('rds', 'DescribeDBInstances', marker));
    return [page.DBInstances.filter(isOurs), page.Marker];
  });
  return [
    ...instances.map((each): Server => ({
      kind: 'DBInstance',
      id: each.DBInstanceIdentifier,
      status: each.DBInstanceStatus,
      isProtected: each.DeletionProtection === 'true',
      inCluster: Boolean(each.DBClusterIdentifier),
    })),
    ...clusters.map((each): Server => ({
      kind: 'DBCluster',
      id: each.DBClusterIdentifier,
      status: each.Status,
      isProtected: each.DeletionProtection === 'true',
      inCluster: false,
    })),
  ];
}

async function deleteSubnetGroup(aws: AwsAccount, name: string): Promise<void> {
  const servers = (await listServers(aws, name)).filter(({ status }) => status !== 'deleting');
  const named = ({ kind, id }: Server): Record<string, string> => ({ [`${kind}Identifier`]: id });
  // All of them first: a protected cluster keeps its last instance.
  for (const server of servers.filter(({ isProtected, inCluster }) => isProtected && !inCluster))
    await aws.query('rds', `Modify${server.kind}`, {
      ...named(server),
      DeletionProtection: 'false',
      ApplyImmediately: 'true',
    });
  for (const server of servers) {
    const noBackups: object = server.inCluster
      ? {}
      : { SkipFinalSnapshot: 'true', DeleteAutomatedBackups: 'true' };
    await aws.query('rds', `Delete${server.kind}`, { ...named(server), ...noBackups }).catch(unlessMissing);
  }
  // RDS refuses this until the last of them has gone.
  await aws.query('rds', 'DeleteDBSubnetGroup', { DBSubnetGroupName: name });
}

async function deleteTable(aws: AwsAccount, TableName: string): Promise<void> {
  const reply = z.object({ Table: z.object({ DeletionProtectionEnabled: z.boolean().optional() }) });
  if (reply.parse(await aws.json('dynamodb', 'DescribeTable', { TableName })).Table.DeletionProtectionEnabled)
    await aws.json('dynamodb', 'UpdateTable', { TableName, DeletionProtectionEnabled: false });
  await aws.json('dynamodb', 'DeleteTable', { TableName });
}

async function deleteSecret(aws: AwsAccount, SecretId: string): Promise<void> {
  const reply = z.object({ DeletedDate: z.number().nullish() });
  if (reply.parse(await aws.json('secretsmanager', 'DescribeSecret', { SecretId })).DeletedDate) return;
  await aws.json('secretsmanager', 'DeleteSecret', { SecretId, RecoveryWindowInDays: GRACE_DAYS });
}

/** In the order that they can go. */
const DELETE: Record<string, (aws: AwsAccount, id: string) => Promise<unknown>> = {
  'AWS::RDS::DBSubnetGroup': deleteSubnetGroup,
  'AWS::RDS::DBParameterGroup': (aws, id) =>
    aws.query('rds', 'DeleteDBParameterGroup', { DBParameterGroupName: id }),
  'AWS::RDS::DBClusterParameterGroup': (aws, id) =>
    aws.query('rds', 'DeleteDBClusterParameterGroup', { DBClusterParameterGroupName: id }),
  'AWS::EC2::SecurityGroup': (aws, id) => aws.query('ec2', 'DeleteSecurityGroup', { GroupId: id }),
  'AWS::EC2::Subnet': (aws, id) => aws.query('ec2', 'DeleteSubnet', { SubnetId: id }),
  'AWS::EC2::VPC': (aws, id) => aws.query('ec2', 'DeleteVpc', { VpcId: id }),
  'AWS::SecretsManager::Secret': deleteSecret,
  'AWS::Logs::LogGroup': (aws, id) => aws.json('logs', 'DeleteLogGroup', { logGroupName: id }),
  'AWS::DynamoDB::Table': deleteTable,
};

/** These go with their subnet group. */
const SERVER_TYPES = ['AWS::RDS::DBInstance', 'AWS::RDS::DBCluster'];

export const canDelete = (type: string): boolean => type in DELETE || SERVER_TYPES.includes(type);

const BUSY = /^Invalid\w*State|DependencyViolation|ResourceInUse|Throttl|LimitExceeded/;

/** One pass. Returns those that something else still holds. */
export async function deleteLeftovers(aws: AwsAccount, leftovers: Resource[]): Promise<Resource[]> {
  const held: Resource[] = [];
  for (const [type, remove] of Object.entries(DELETE)) {
    for (const resource of leftovers.filter((each) => each.type === type)) {
      await remove(aws, resource.id).catch((error: unknown) =>
        isAwsError(error, BUSY) ? held.push(resource) : unlessMissing(error),
      );
    }
  }
  return held;
}
