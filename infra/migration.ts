import { CustomResource } from 'aws-cdk-lib';
import type { CfnFunction } from 'aws-cdk-lib/aws-lambda';
import { Provider } from 'aws-cdk-lib/custom-resources';
import type { Construct } from 'constructs';
import { acknowledge } from './acknowledge.ts';
import type { PurserFunction } from './function.ts';
import type { Postgres } from './postgres.ts';
import type { Deployment } from '../lib/hosts/stack/props.ts';
import { holdVariables } from '../lib/hosts/stack/variables.ts';

/** Runs `migrate` during a deploy. Whatever depends on the result gets its new code afterwards. */
export function migrateOnDeploy(
  scope: Construct,
  migrate: PurserFunction,
  database: Postgres,
  deployment: Deployment,
): CustomResource {
  const { network } = deployment;
  database.connectAsOwner(migrate);
  for (const login of database.logins) login.grantRead(migrate.role);
  migrate.configure({
    STELLAR_NETWORK: network,
    DATABASE_LOGIN_SECRET_IDS: database.logins.map((login) => login.secretArn).join(','),
    // Not among the properties below: setting the hold must not need a database that answers.
    ...holdVariables(deployment),
  });

  const provider = new Provider(scope, 'MigrationRunner', {
    onEventHandler: migrate.lambda,
    logGroup: migrate.logs,
  });
  acknowledge(provider, 'IAM4', "The CDK's own runner, which logs through AWS's basic Lambda policy.");
  acknowledge(provider, 'IAM5', "The CDK's own runner, which may invoke any version of migrate alone.");
  acknowledge(provider, 'L1', 'The CDK chooses the runtime of its own runner.');

  const migration = new CustomResource(scope, 'Migration', {
    resourceType: 'Custom::PurserMigration',
    serviceToken: provider.serviceToken,
    // CloudFormation runs it again when one of these changes.
    properties: {
      Bundle: ((migrate.lambda.node.defaultChild as CfnFunction).code as CfnFunction.CodeProperty).s3Key,
      Logins: database.logins.map((login) => login.secretArn),
      Network: network,
      Host: database.identity,
    },
  });
  migration.node.addDependency(database, migrate.lambda);
  return migration;
}
