import { Aws, CfnCondition, Duration, Fn, RemovalPolicy } from 'aws-cdk-lib';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as rds from 'aws-cdk-lib/aws-rds';
import type { ISecret } from 'aws-cdk-lib/aws-secretsmanager';
import type { Construct } from 'constructs';
import { acknowledge } from './acknowledge.ts';
import { WITHOUT_T4G_MICRO } from '../lib/hosts/stack/regions.ts';
import { idFor, type Origin, restoreCluster, restoreInstance } from './restore.ts';

export const DATABASE = 'purser';
export const OWNER = 'purser_owner';
export const PORT = 5432;

const MAJOR_VERSION = '17';
const AURORA_VERSION = '17.9';

interface ServerOptions {
  placement: { vpc: ec2.IVpc; subnetGroup: rds.ISubnetGroup; securityGroups: ec2.ISecurityGroup[] };
  owner: ISecret;
  backupDays: number;
  deletionProtection: boolean;
  origin: Origin | undefined;
  version: string | undefined;
}

const KEPT = { port: PORT, removalPolicy: RemovalPolicy.RETAIN };

// By password: `fromSecret` would attach the secret to the server, and detach it on destruction.
const credentials = (owner: ISecret): rds.Credentials =>
  rds.Credentials.fromPassword(OWNER, owner.secretValueFromJson('password'));
const snapshotCredentials = (owner: ISecret): rds.SnapshotCredentials =>
  rds.SnapshotCredentials.fromPassword(owner.secretValueFromJson('password'));

// Both sizes use one id for two types of resource, so CloudFormation refuses a change of size, which
// would otherwise swap the database for an empty one.
function tlsOnly(scope: Construct, engine: rds.IEngine): rds.ParameterGroup {
  const parameters = { 'rds.force_ssl': '1' };
  return new rds.ParameterGroup(scope, 'Parameters', {
    engine,
    parameters,
    removalPolicy: RemovalPolicy.RETAIN,
  });
}

export function instance(
  scope: Construct,
  { placement, owner, backupDays, deletionProtection, origin, version }: ServerOptions,
): rds.DatabaseInstanceBase {
  const engine = rds.DatabaseInstanceEngine.postgres({
    version: rds.PostgresEngineVersion.of(version ?? MAJOR_VERSION, MAJOR_VERSION),
  });
  const props = {
    ...placement,
    ...KEPT,
    deletionProtection,
    engine,
    parameterGroup: tlsOnly(scope, engine),
    instanceType: new ec2.InstanceType('t4g.micro'),
    storageType: rds.StorageType.GP3,
    allocatedStorage: 20,
    maxAllocatedStorage: 200,
    publiclyAccessible: false,
    backupRetention: Duration.days(backupDays),
    deleteAutomatedBackups: false,
  };
  const server = origin
    ? new rds.DatabaseInstanceFromSnapshot(scope, idFor('Instance', origin), {
        ...props,
        snapshotIdentifier: origin.source,
        credentials: snapshotCredentials(owner),
      })
    : new rds.DatabaseInstance(scope, 'Instance', {
        ...props,
        databaseName: DATABASE,
        storageEncrypted: true,
        credentials: credentials(owner),
      });
  const lacksClass = new CfnCondition(scope, 'LacksT4g', {
    expression: Fn.conditionEquals(Aws.REGION, WITHOUT_T4G_MICRO),
  });
  (server.node.defaultChild as rds.CfnDBInstance).dbInstanceClass = Fn.conditionIf(
    lacksClass.logicalId,
    'db.t3.micro',
    'db.t4g.micro',
  ).toString();
  if (origin) restoreInstance(server, origin, version);
  acknowledge(server, 'RDS3', 'The small size saves the cost of a standby; the production size has one.');
  return server;
}

export function cluster(
  scope: Construct,
  { placement, owner, backupDays, deletionProtection, origin, version }: ServerOptions,
): rds.DatabaseClusterBase {
  const engine = rds.DatabaseClusterEngine.auroraPostgres({
    version: rds.AuroraPostgresEngineVersion.of(version ?? AURORA_VERSION, MAJOR_VERSION),
  });
  const props = {
    ...placement,
    ...KEPT,
    deletionProtection,
    engine,
    parameterGroup: tlsOnly(scope, engine),
    writer: rds.ClusterInstance.serverlessV2('Writer', { publiclyAccessible: false }),
    readers: [
      rds.ClusterInstance.serverlessV2('Standby', { publiclyAccessible: false, scaleWithWriter: true }),
    ],
    serverlessV2MinCapacity: 0.5,
    serverlessV2MaxCapacity: 16,
    storageEncrypted: true,
    backup: { retention: Duration.days(backupDays) },
  };
  const server = origin
    ? new rds.DatabaseClusterFromSnapshot(scope, idFor('Cluster', origin), {
        ...props,
        snapshotIdentifier: origin.source,
        snapshotCredentials: snapshotCredentials(owner),
      })
    : new rds.DatabaseCluster(scope, 'Cluster', {
        ...props,
        defaultDatabaseName: DATABASE,
        credentials: credentials(owner),
      });
  if (origin) restoreCluster(server, origin, version);
  acknowledge(server, 'RDS6', 'IAM logins cost the server 300 to 1,000 MiB, and it idles at 1 GiB.');
  return server;
}
