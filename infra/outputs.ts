import { CfnOutput, Stack } from 'aws-cdk-lib';
import type { ISecret } from 'aws-cdk-lib/aws-secretsmanager';
import type { Construct } from 'constructs';
import type { PurserFunction } from './function.ts';
import type { HttpFront } from './http-api.ts';
import type { Monitoring } from './monitoring.ts';
import type { Postgres } from './postgres.ts';
import type { Deployment } from '../lib/hosts/stack/props.ts';
import type { PurserQueue } from './queue.ts';

interface Deployed {
  deployment: Deployment;
  front: HttpFront;
  database: Postgres;
  signer: PurserFunction;
  sign: PurserQueue;
  ownerKeys: ISecret;
  operatorKey: ISecret;
  encryptionKey: ISecret;
  monitoring: Monitoring;
}

/** What `cdk deploy` prints at the end, sorted by name: the operator's next steps. */
export function addOutputs(
  scope: Construct,
  { deployment, front, database, signer, sign, ownerKeys, operatorKey, encryptionKey, monitoring }: Deployed,
): void {
  const { region } = Stack.of(scope);
  const output = (id: string, description: string, value: string): void => {
    new CfnOutput(scope, id, { description, value });
  };
  const read = (secret: ISecret): string =>
    `aws secretsmanager get-secret-value --region ${region} --secret-id ${secret.secretArn} --query SecretString --output text`;

  output('Url', 'The value for PURSER_URL', front.url);
  // Neither needs the API, the database or a free invocation. The first acts at once, and the second needs no quota.
  const aws = (command: string): string => `aws lambda ${command} --region ${region}`;
  const named = `--function-name ${signer.lambda.functionName}`;
  const trigger = aws(`update-event-source-mapping --uuid ${sign.triggerId} --query State`);
  const noInvocations = aws(`put-function-concurrency ${named} --reserved-concurrent-executions 0`);
  output(
    'StopSigning',
    'Stops the signer, even while the API is flooded',
    `${noInvocations}; ${trigger} --no-enabled`,
  );
  output(
    'ResumeSigning',
    'Undoes StopSigning',
    `${aws(`delete-function-concurrency ${named}`)}; ${trigger} --enabled`,
  );
  if (monitoring.dashboard)
    output(
      'Dashboard',
      'Metrics and alarms',
      `https://${region}.console.aws.amazon.com/cloudwatch/home?region=${region}#dashboards:name=${monitoring.dashboard.dashboardName}`,
    );
  if (database.resourceId)
    output('DatabaseId', 'For databaseRestoreFrom, to restore a point in time', database.resourceId);
  output(
    'EncryptionKeyArn',
    'A database that moves to another stack needs its value',
    encryptionKey.secretArn,
  );
  if (deployment.hold) output('Held', 'Nothing is paid', 'To pay again, remove hold and deploy');
  if (front.domainTarget) {
    output(
      'Step0Dns',
      'Nothing answers until this is done',
      `Add a CNAME from ${deployment.domainName} to ${front.domainTarget}`,
    );
  }
  output('Step1OwnerKey', 'Prints the first owner key, for PURSER_API_KEY', read(ownerKeys));
  output('Step2OperatorKey', "Prints the kill switch's key", read(operatorKey));
  output(
    'Step3Alarms',
    'Who hears of trouble',
    deployment.alarmEmail
      ? `Confirm the subscription that AWS has mailed to ${deployment.alarmEmail}`
      : 'Alarms reach nobody: set alarmEmail in cdk.json and deploy again',
  );
  output('Step4Check', 'With PURSER_API_KEY set', `PURSER_URL=${front.url} npx --no purser doctor`);
  output(
    'Step5SmokeTest',
    'Proves the signer, and on testnet a payment',
    `PURSER_URL=${front.url} npx --no purser smoke-test`,
  );
}
