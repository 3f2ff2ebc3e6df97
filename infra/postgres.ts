import type { ISecret } from 'aws-cdk-lib/aws-secretsmanager';
import { Construct } from 'constructs';
import type { PurserFunction } from './function.ts';
import type { Placement } from './network.ts';
import { generatedSecret } from './secrets.ts';
import type { Size } from '../lib/hosts/stack/sizes.ts';

export const roleOf = (functionName: string): string => `purser_${functionName}`;

/** What the rest of the stack knows of its database, whoever runs it. */
export abstract class Postgres extends Construct {
  /** Where a function must run to reach it. */
  abstract readonly placement: Placement | undefined;
  /** Changes when the stack is turned to another server. */
  abstract readonly identity: string;
  /** RDS's own id, which outlives the server. */
  abstract readonly resourceId: string | undefined;
  /** One login for each function that `connect` was given. */
  readonly logins: ISecret[] = [];
  protected readonly size: Size;

  constructor(scope: Construct, id: string, size: Size) {
    super(scope, id);
    this.size = size;
  }

  /** Gives the function a Postgres role of its own, which migrate makes. */
  connect(fn: PurserFunction): void {
    const login = generatedSecret(this, `Login-${fn.name}`, `The ${fn.name} function's login`, 'password', {
      username: roleOf(fn.name),
    });
    this.logins.push(login);
    fn.readSecret('DATABASE_SECRET_ID', login);
    fn.configure({ DATABASE_POOL_SIZE: this.size.poolSize });
    this.locate(fn);
  }

  /** After every `connect`. */
  abstract connectAsOwner(fn: PurserFunction): void;

  protected abstract locate(fn: PurserFunction): void;
}
