import { Secret } from 'aws-cdk-lib/aws-secretsmanager';
import type { Construct } from 'constructs';
import type { PurserFunction } from './function.ts';
import { Postgres } from './postgres.ts';
import type { Size } from '../lib/hosts/stack/sizes.ts';

/** A server that the operator brings. Only migrate reads its URL, and writes each function's login from it. */
export class OwnDatabase extends Postgres {
  readonly placement = undefined;
  readonly resourceId = undefined;
  readonly identity: string;

  constructor(scope: Construct, id: string, urlSecretArn: string, size: Size) {
    super(scope, id, size);
    this.identity = urlSecretArn;
  }

  connectAsOwner(fn: PurserFunction): void {
    fn.readSecret('DATABASE_URL_SECRET_ID', Secret.fromSecretCompleteArn(this, 'Url', this.identity));
    fn.allow(
      ['secretsmanager:PutSecretValue'],
      this.logins.map((login) => login.secretArn),
    );
    fn.configure({ DATABASE_POOL_SIZE: this.size.poolSize });
  }

  protected locate(fn: PurserFunction): void {
    // It may not read this secret. A change of it restarts the function, which then reads its new login at once.
    fn.configure({ DATABASE_URL_SECRET_ID: this.identity });
  }
}
