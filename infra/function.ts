import { Duration, Token } from 'aws-cdk-lib';
import { Effect, PolicyStatement, Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import { LogGroup } from 'aws-cdk-lib/aws-logs';
import type { ISecret } from 'aws-cdk-lib/aws-secretsmanager';
import { Construct } from 'constructs';
import { acknowledge } from './acknowledge.ts';
import { functionCode } from './code.ts';
import type { Placement } from './network.ts';
import { DeploymentError } from '../lib/hosts/stack/props.ts';
import type { Size } from '../lib/hosts/stack/sizes.ts';

const MAX_ENVIRONMENT_BYTES = 4096;
/** Stands for an ARN, URL or host name that is known only at deploy time, and is longer than any. */
const UNKNOWN_VALUE = 'x'.repeat(150);

export interface PurserFunctionProps {
  deployment: string;
  size: Size;
  timeoutSeconds: number;
  memoryMb: number;
  /** Without it the function runs outside any VPC, and has no way to the database. */
  network?: Placement | undefined;
  roleName?: string;
  maxConcurrency?: number | undefined;
}

/** `functions/NAME.ts` on Lambda, with a role that starts with nothing but its own log. */
export class PurserFunction extends Construct {
  readonly name: string;
  readonly timeoutSeconds: number;
  readonly role: Role;
  readonly logs: LogGroup;
  readonly lambda: lambda.Function;
  readonly #variables = new Map<string, string>();

  constructor(scope: Construct, name: string, props: PurserFunctionProps) {
    super(scope, name);
    const { network } = props;
    this.name = name;
    this.timeoutSeconds = props.timeoutSeconds;
    this.role = new Role(this, 'Role', {
      assumedBy: new ServicePrincipal('lambda.amazonaws.com'),
      roleName: props.roleName,
    });
    this.logs = new LogGroup(this, 'Logs', { retention: props.size.logRetention });
    this.logs.grantWrite(this.role);
    if (network) this.#allowJoiningTheVpc();
    this.lambda = new lambda.Function(this, 'Function', {
      description: `Purser ${props.deployment}: ${name}`,
      runtime: lambda.Runtime.NODEJS_24_X,
      architecture: lambda.Architecture.ARM_64,
      code: functionCode(name),
      handler: 'index.handler',
      role: this.role,
      logGroup: this.logs,
      timeout: Duration.seconds(props.timeoutSeconds),
      memorySize: props.memoryMb,
      reservedConcurrentExecutions: props.maxConcurrency,
      // One payment wakes the next, a chain that Lambda would cut at 16. Postgres caps the attempts.
      recursiveLoop: lambda.RecursiveLoop.ALLOW,
      ...network,
    });
    this.configure({ PURSER_DEPLOYMENT: props.deployment });
    acknowledge(this.lambda, 'L1', 'The runtime is pinned to the Node.js version that the tests run on.');
  }

  /** Adds environment variables, leaving out those without a value. */
  configure(variables: Record<string, string | number | undefined>): void {
    for (const [name, value] of Object.entries(variables)) {
      if (value === undefined) continue;
      this.lambda.addEnvironment(name, String(value));
      this.#variables.set(name, Token.isUnresolved(value) ? UNKNOWN_VALUE : String(value));
    }
    this.#refuseOverflow();
  }

  allow(actions: string[], resources: string[], conditions?: Record<string, unknown>): void {
    this.role.addToPolicy(new PolicyStatement({ actions, resources, conditions }));
  }

  readSecret(variable: string, secret: ISecret): void {
    secret.grantRead(this.role);
    // Secrets Manager can mistake an ARN that lacks its random ending, so such a secret goes by name.
    this.configure({ [variable]: secret.secretFullArn ?? secret.secretName });
  }

  /** Lambda would refuse it too, but only halfway through a deploy. */
  #refuseOverflow(): void {
    if (Buffer.byteLength(JSON.stringify(Object.fromEntries(this.#variables))) <= MAX_ENVIRONMENT_BYTES)
      return;
    const [longest] = [...this.#variables].toSorted(([, a], [, b]) => b.length - a.length);
    throw new DeploymentError([
      `The ${this.name} function's settings pass Lambda's 4 KB. The longest is ${longest?.[0]}: list less in it.`,
    ]);
  }

  #allowJoiningTheVpc(): void {
    const actions = [
      'ec2:CreateNetworkInterface',
      'ec2:DescribeNetworkInterfaces',
      'ec2:DescribeSubnets',
      'ec2:DeleteNetworkInterface',
      'ec2:AssignPrivateIpAddresses',
      'ec2:UnassignPrivateIpAddresses',
    ];
    this.allow(actions, ['*']);
    // Only calls from the function's code carry this key; Lambda's own do not.
    const conditions = { Null: { 'lambda:SourceFunctionArn': 'false' } };
    this.role.addToPolicy(
      new PolicyStatement({ effect: Effect.DENY, actions, resources: ['*'], conditions }),
    );
    acknowledge(this.role, 'IAM5[Resource::*]', 'Lambda needs it to join the VPC; the code is denied it.');
  }
}
