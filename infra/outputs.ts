import { CfnOutput, Stack } from 'aws-cdk-lib';
import type { ISecret } from 'aws-cdk-lib/aws-secretsmanager';
import type { Construct } from 'constructs';
import type { Database } from './database.ts';
import type { HttpFront } from './http-api.ts';
import type { Monitoring } from './monitoring.ts';
import type { Deployment } from './props.ts';

interface Deployed {
  deployment: Deployment;
  front: HttpFront;
  database: Database;
  ownerKeys: ISecret;
  operatorKey: ISecret;
  encryptionKey: ISecret;
  monitoring: Monitoring;
}

/** What `cdk deploy` prints at the end, sorted by name: the operator's next steps. */
export function addOutputs(
  scope: Construct,
  { deployment, front, database, ownerKeys, operatorKey, encryptionKey, monitoring }: Deployed,
): void {
  const { region } = Stack.of(scope);
  const output = (id: string, description: string, value: string): void => {
    new CfnOutput(scope, id, { description, value });
  };
  const read = (secret: ISecret): string =>
    `aws secretsmanager get-secret-value --region ${region} --secret-id ${secret.secretArn} --query SecretString --output text`;

  output('Url', 'The value for PURSER_URL', front.url);
  output(
    'Dashboard',
    'Metrics and alarms',
    `https://${region}.console.aws.amazon.com/cloudwatch/home?region=${region}#dashboards:name=${monitoring.dashboard.dashboardName}`,
  );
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
}
