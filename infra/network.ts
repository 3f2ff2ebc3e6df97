import * as ec2 from 'aws-cdk-lib/aws-ec2';
import { LogGroup } from 'aws-cdk-lib/aws-logs';
import { Construct } from 'constructs';
import type { Size } from '../lib/hosts/stack/sizes.ts';

/** Where in a VPC a function runs. */
export interface Placement {
  vpc: ec2.IVpc;
  vpcSubnets: ec2.SubnetSelection;
  securityGroups: ec2.ISecurityGroup[];
}

export function logRejectedTraffic(vpc: ec2.Vpc, scope: Construct, size: Size): void {
  vpc.addFlowLog('Rejected', {
    trafficType: ec2.FlowLogTrafficType.REJECT,
    destination: ec2.FlowLogDestination.toCloudWatchLogs(
      new LogGroup(scope, 'FlowLogs', { retention: size.logRetention }),
    ),
  });
}

/** Functions reach SQS, Secrets Manager and the ledger through NAT. The database has no route out. */
export class Network extends Construct {
  readonly vpc: ec2.Vpc;
  /** Held by each function that may connect to Postgres. */
  readonly databaseClients: ec2.SecurityGroup;
  readonly placement: Placement;

  constructor(scope: Construct, id: string, size: Size) {
    super(scope, id);
    this.vpc = new ec2.Vpc(this, 'Vpc', {
      maxAzs: 2,
      natGateways: size.zones,
      restrictDefaultSecurityGroup: false,
      subnetConfiguration: [
        { name: 'Nat', subnetType: ec2.SubnetType.PUBLIC, cidrMask: 24, mapPublicIpOnLaunch: false },
        { name: 'Functions', subnetType: ec2.SubnetType.PRIVATE_WITH_EGRESS, cidrMask: 24 },
        { name: 'Isolated', subnetType: ec2.SubnetType.PRIVATE_ISOLATED, cidrMask: 24 },
      ],
    });
    logRejectedTraffic(this.vpc, this, size);
    this.databaseClients = new ec2.SecurityGroup(this, 'DatabaseClients', {
      vpc: this.vpc,
      description: 'Purser functions that use Postgres',
    });
    this.placement = {
      vpc: this.vpc,
      vpcSubnets: { subnetType: ec2.SubnetType.PRIVATE_WITH_EGRESS },
      securityGroups: [this.databaseClients],
    };
  }
}
