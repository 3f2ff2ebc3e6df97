import { Stack } from 'aws-cdk-lib';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import { AnyPrincipal, type IRole, PolicyStatement } from 'aws-cdk-lib/aws-iam';
import * as dns from 'aws-cdk-lib/aws-route53resolver';
import { Construct } from 'constructs';
import { logRejectedTraffic, type Placement } from './network.ts';
import type { Size } from '../lib/hosts/stack/sizes.ts';

const SERVICES = {
  'bedrock-runtime': ec2.InterfaceVpcEndpointAwsService.BEDROCK_RUNTIME,
  sqs: ec2.InterfaceVpcEndpointAwsService.SQS,
};

/** A VPC with no gateway and no tie to the database's. What runs in it reaches Bedrock and SQS alone. */
export class SealedNetwork extends Construct {
  readonly placement: Placement;
  readonly #vpc: ec2.Vpc;
  readonly #endpoints: ec2.SecurityGroup;

  constructor(scope: Construct, id: string, size: Size) {
    super(scope, id);
    const subnetType = ec2.SubnetType.PRIVATE_ISOLATED;
    const vpc = new ec2.Vpc(this, 'Vpc', {
      maxAzs: size.zones,
      restrictDefaultSecurityGroup: false,
      subnetConfiguration: [{ name: 'Sealed', subnetType, cidrMask: 24 }],
    });
    logRejectedTraffic(vpc, this, size);
    const clients = new ec2.SecurityGroup(this, 'Clients', { vpc, allowAllOutbound: false });
    this.#vpc = vpc;
    this.#endpoints = new ec2.SecurityGroup(this, 'Endpoints', { vpc, allowAllOutbound: false });
    this.#endpoints.connections.allowFrom(clients, ec2.Port.HTTPS);
    this.placement = { vpc, vpcSubnets: { subnetType }, securityGroups: [clients] };
    this.#resolveOnlyTheServices();
  }

  /** For one role and one action, or another account's credentials would make the service a way out. */
  open(service: keyof typeof SERVICES, role: IRole, action: string, resources: string[]): void {
    const endpoint = this.#vpc.addInterfaceEndpoint(service, {
      service: SERVICES[service],
      securityGroups: [this.#endpoints],
      open: false,
    });
    endpoint.addToPolicy(
      new PolicyStatement({
        principals: [new AnyPrincipal()],
        actions: [action],
        resources,
        conditions: { ArnEquals: { 'aws:PrincipalArn': role.roleArn } },
      }),
    );
  }

  /** A VPC's resolver asks the internet about any name, gateway or not, and a name can carry text. */
  #resolveOnlyTheServices(): void {
    const { region, urlSuffix } = Stack.of(this);
    const listOf = (id: string, domains: string[]): string =>
      new dns.CfnFirewallDomainList(this, id, { domains }).attrId;
    const names = Object.keys(SERVICES).map((service) => `${service}.${region}.${urlSuffix}`);
    const rules = new dns.CfnFirewallRuleGroup(this, 'DnsRules', {
      firewallRules: [
        {
          priority: 1,
          action: 'ALLOW',
          firewallDomainListId: listOf('Services', names),
          firewallDomainRedirectionAction: 'TRUST_REDIRECTION_DOMAIN',
        },
        {
          priority: 2,
          action: 'BLOCK',
          blockResponse: 'NXDOMAIN',
          firewallDomainListId: listOf('All', ['*']),
        },
      ],
    });
    new dns.CfnFirewallRuleGroupAssociation(this, 'DnsFirewall', {
      firewallRuleGroupId: rules.attrId,
      vpcId: this.#vpc.vpcId,
      priority: 101,
    });
  }
}
