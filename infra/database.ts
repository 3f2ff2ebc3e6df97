import { Token } from 'aws-cdk-lib';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import * as rds from 'aws-cdk-lib/aws-rds';
import type { ISecret } from 'aws-cdk-lib/aws-secretsmanager';
import type { Construct } from 'constructs';
import { acknowledge } from './acknowledge.ts';
import { cluster, DATABASE, instance, OWNER, PORT } from './database-servers.ts';
import type { PurserFunction } from './function.ts';
import type { Network, Placement } from './network.ts';
import { Postgres, roleOf } from './postgres.ts';
import type { Deployment } from '../lib/hosts/stack/props.ts';
import { originOf } from './restore.ts';
import { retain } from './retain.ts';
import { generatedSecret } from './secrets.ts';
import { backupDaysOf, SIZES } from '../lib/hosts/stack/sizes.ts';

/** Lambda's Node.js runtimes ship Amazon's certificate authorities here, those of RDS among them. */
const RDS_AUTHORITIES = '/var/runtime/ca-cert.pem';

/** Postgres on RDS, in a VPC: encrypted, backed up, and left standing when the stack is destroyed. */
export class Database extends Postgres {
  readonly placement: Placement;
  readonly identity: string;
  readonly resourceId: string;
  readonly #endpoint: rds.Endpoint;
  readonly #owner: ISecret;

  constructor(scope: Construct, id: string, network: Network, deployment: Deployment) {
    const size = SIZES[deployment.size];
    super(scope, id, size);
    // Without this flag, a cluster restored from a snapshot gets a second, unused owner secret.
    this.node.setContext('@aws-cdk/aws-rds:preventRenderingDeprecatedCredentials', true);
    const { vpc } = network;
    this.placement = network.placement;
    this.#owner = generatedSecret(this, 'Owner', "The owner of Purser's tables", 'password', {
      username: OWNER,
    });
    const subnetGroup = new rds.SubnetGroup(this, 'Subnets', {
      vpc,
      vpcSubnets: { subnetType: ec2.SubnetType.PRIVATE_ISOLATED },
      description: 'Purser database',
    });
    const firewall = new ec2.SecurityGroup(this, 'Firewall', { vpc, allowAllOutbound: false });
    firewall.connections.allowFrom(network.databaseClients, ec2.Port.tcp(PORT));
    const placement = { vpc, subnetGroup, securityGroups: [firewall] };
    const build = size.database === 'cluster' ? cluster : instance;
    const server = build(this, {
      placement,
      owner: this.#owner,
      backupDays: backupDaysOf(deployment),
      deletionProtection: deployment.network === 'pubnet',
      origin: originOf(deployment),
      version: deployment.databaseVersion,
    });
    this.#endpoint = 'clusterEndpoint' in server ? server.clusterEndpoint : server.instanceEndpoint;
    this.identity = this.#endpoint.hostname;
    if (deployment.network !== 'pubnet')
      acknowledge(server, 'RDS10', 'On a test network, a failed first deploy must be able to take it back.');
    const resource = server.node.defaultChild as rds.CfnDBCluster | rds.CfnDBInstance;
    this.resourceId =
      'attrDbiResourceId' in resource ? resource.attrDbiResourceId : resource.attrDbClusterResourceId;
    // A database that stays would block the deletion of all that it stands on.
    retain(vpc, ...vpc.isolatedSubnets, subnetGroup, firewall, this.#owner);
    acknowledge(server, 'RDS11', 'Only the functions reach the port, so moving it would hide nothing.');
  }

  connectAsOwner(fn: PurserFunction): void {
    const limits = Object.entries(this.size.connections).map(([name, most]) => [roleOf(name), most]);
    fn.readSecret('DATABASE_SECRET_ID', this.#owner);
    fn.configure({
      DATABASE_POOL_SIZE: this.size.poolSize,
      DATABASE_CONNECTION_LIMITS: JSON.stringify(Object.fromEntries(limits)),
    });
    this.locate(fn);
  }

  protected locate(fn: PurserFunction): void {
    fn.configure({
      DATABASE_HOST: this.#endpoint.hostname,
      DATABASE_PORT: Token.asString(this.#endpoint.port),
      DATABASE_NAME: DATABASE,
      DATABASE_CA_FILE: RDS_AUTHORITIES,
    });
  }
}
