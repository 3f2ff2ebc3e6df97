import { existsSync } from 'node:fs';
import * as z from 'zod';
import { NEW_ACCOUNT_CONCURRENCY, sharesOf } from '../../hosts/stack/concurrency.ts';
import { parseProps, propsFromContext, refuseMisplaced } from '../../hosts/stack/parse-props.ts';
import type { Deployment } from '../../hosts/stack/props.ts';
import { NO_RESOURCE_POLICIES, WITHOUT_RESOURCE_POLICIES } from '../../hosts/stack/regions.ts';
import { backupDaysOf, FREE_PLAN_BACKUP_DAYS, SIZES } from '../../hosts/stack/sizes.ts';
import { ledgerVariables } from '../../hosts/stack/variables.ts';
import { createLogger, describeError } from '../../core/log.ts';
import { redactSecrets } from '../../core/secrets.ts';
import { databaseFaults } from '../../db/outside-database.ts';
import { openPostgres } from '../../db/postgres.ts';
import { overTls, readDatabaseUrl } from '../../hosts/aws/database-url.ts';
import { memoryTableName } from '../../signer/kms-names.ts';
import { CommandError, EXIT } from '../exit.ts';
import { readText } from '../files.ts';
import type { Session } from '../session.ts';
import { AwsAccount, unlessMissing, xmlList } from './account.ts';
import { deployedNetwork } from './funds.ts';
import {
  isDeleted,
  ledgerSettingsIn,
  listStacks,
  readTemplate,
  type Resources,
  type Stack,
} from './stacks.ts';

export interface CheckOptions {
  context?: Record<string, string>;
}

interface Finding {
  level: 'fail' | 'warn';
  message: string;
}

const fail = (message: string): Finding[] => [{ level: 'fail', message }];
const warn = (message: string): Finding[] => [{ level: 'warn', message }];

interface Target {
  aws: AwsAccount;
  accountId: string;
  deployment: Deployment;
  stack: Stack | undefined;
  /** Empty unless a deploy would be an update. */
  deployed: Resources;
}

type Check = (target: Target) => Promise<Finding[]>;

const DEFAULT_VPC_QUOTA = 5;

const region: Check = async ({ aws, accountId, deployment }) => [
  ...(aws.region.startsWith('cn-') ? fail('Purser does not run in China’s Regions.') : []),
  ...(deployment.denyDirectInvocation && WITHOUT_RESOURCE_POLICIES.includes(aws.region)
    ? fail(NO_RESOURCE_POLICIES)
    : []),
  ...(['certificateArn', 'databaseUrlSecretArn'] as const).flatMap((key) =>
    deployment[key] && !deployment[key].includes(`:${aws.region}:${accountId}:`)
      ? fail(`${key} must be in this account and Region.`)
      : [],
  ),
];

const bootstrap: Check = async ({ aws }) =>
  (await aws.json('ssm', 'GetParameter', { Name: '/cdk-bootstrap/hnb659fds/version' }).catch(unlessMissing))
    ? []
    : fail('The CDK is not set up here. Run: npx cdk bootstrap');

const plan: Check = async ({ aws, deployment }) => {
  // An account from before the plans has none.
  const reply = await aws.json('freetier', 'GetAccountPlanState').catch(unlessMissing);
  if (z.object({ accountPlanType: z.string().optional() }).parse(reply ?? {}).accountPlanType !== 'FREE')
    return [];
  if (deployment.network === 'pubnet')
    return fail(
      'AWS closes an account on the Free plan when its credit or time ends, and the keys go with it. Change to the paid plan.',
    );
  if (deployment.databaseUrlSecretArn) return [];
  if (SIZES[deployment.size].database === 'cluster')
    return fail('The Free plan refuses this Aurora cluster. Set size to small.');
  return backupDaysOf(deployment) > FREE_PLAN_BACKUP_DAYS
    ? fail(`The Free plan refuses backupDays above ${FREE_PLAN_BACKUP_DAYS}.`)
    : [];
};

const concurrency: Check = async ({ aws, deployment }) => {
  const reply = z.object({ AccountLimit: z.object({ ConcurrentExecutions: z.number() }) });
  const quota = reply.parse(await aws.lambda('GetAccountSettings', '/2016-08-19/account-settings'))
    .AccountLimit.ConcurrentExecutions;
  const counted = deployment.lambdaConcurrency ?? SIZES[deployment.size].usualQuota;
  if (quota < counted) {
    const cure = quota < NEW_ACCOUNT_CONCURRENCY ? 'Ask' : `Set lambdaConcurrency to ${quota}, or ask`;
    return fail(
      `Lambda allows ${quota} invocations at once, and these settings count on ${counted}. ${cure} for more in Service Quotas.`,
    );
  }
  return sharesOf({ ...deployment, lambdaConcurrency: quota }).waiting > sharesOf(deployment).waiting
    ? warn(`Lambda allows ${quota} invocations at once. Set lambdaConcurrency to ${quota} to use them.`)
    : [];
};

const databaseIn = (resources: Resources): string | undefined =>
  ['cluster', 'instance'].find((kind) =>
    Object.values(resources).some(({ Type }) => Type.toLowerCase() === `aws::rds::db${kind}`),
  );

const stack: Check = async ({ aws, deployment, stack: standing, deployed }) => {
  const { name, network, size, databaseUrlSecretArn } = deployment;
  if (standing && /(?<!REVIEW)_IN_PROGRESS$|(ROLLBACK|DELETE)_FAILED$/.test(standing.status))
    return fail(`The stack is ${standing.status}, and takes no deploy. See its events in CloudFormation.`);
  const was = ledgerSettingsIn(deployed)?.STELLAR_NETWORK;
  if (was && was !== network)
    return fail(`The deployment "${name}" is on ${was} for good. Use another name.`);
  const database = databaseIn(deployed);
  if (database && !databaseUrlSecretArn && database !== SIZES[size].database)
    return fail('A deployed stack cannot change size.');
  if (was) return [];
  if (await aws.json('dynamodb', 'DescribeTable', { TableName: memoryTableName(name) }).catch(unlessMissing))
    return warn(
      `An earlier "${name}" has left its signer’s memory. Deploy with --import-existing-resources, or first run: purser teardown ${name}`,
    );
  return network === 'pubnet' && !databaseUrlSecretArn
    ? warn(
        'Make the first deploy with --no-rollback. If it rolled back, its protected database would stay, and be billed.',
      )
    : [];
};

const vpcs: Check = async ({ aws, deployment, deployed }) => {
  const has = Object.values(deployed).filter(({ Type }) => Type === 'AWS::EC2::VPC').length;
  const more = Number(!deployment.databaseUrlSecretArn) + Number(Boolean(deployment.bedrockModelId)) - has;
  if (more <= 0) return [];
  const { length } = z
    .object({ vpcSet: xmlList('item', z.unknown()) })
    .parse(await aws.query('ec2', 'DescribeVpcs')).vpcSet;
  return length + more > DEFAULT_VPC_QUOTA
    ? warn(
        `This Region has ${length} VPCs, and the stack adds ${more}. The usual quota is ${DEFAULT_VPC_QUOTA}.`,
      )
    : [];
};

const secrets: Check = async ({ aws, deployment }) => {
  const findings = [];
  for (const key of ['databaseUrlSecretArn', 'ledgerSecret', 'oidcSecret', 'modelSecret'] as const) {
    const SecretId = deployment[key];
    if (!SecretId) continue;
    const reply = await aws.json('secretsmanager', 'DescribeSecret', { SecretId }).catch(unlessMissing);
    const { KmsKeyId } = z.object({ KmsKeyId: z.string().nullish() }).parse(reply ?? {});
    if (!reply) findings.push(...fail(`${key}: there is no such secret here.`));
    else if (KmsKeyId && !KmsKeyId.endsWith('alias/aws/secretsmanager'))
      findings.push(...warn(`${key}: its KMS key’s policy must let the functions’ roles decrypt it.`));
    if (reply) await aws.secret(SecretId);
  }
  return findings;
};

const database: Check = async ({ aws, deployment: { databaseUrlSecretArn } }) => {
  if (!databaseUrlSecretArn) return [];
  const db = openPostgres(
    overTls(readDatabaseUrl(await aws.secret(databaseUrlSecretArn))),
    createLogger(() => {}),
  );
  try {
    return (await databaseFaults(db.sql)).flatMap(fail);
  } catch (error) {
    const cause = describeError(error);
    return fail(
      /certificate/.test(cause)
        ? `${cause.split(';')[0]}. Put the provider’s authority in the secret, as DATABASE_CA.`
        : cause,
    );
  } finally {
    await db.close();
  }
};

const ledger: Check = async ({ aws, deployment }) => {
  await deployedNetwork(aws, { ...ledgerVariables(deployment), LEDGER_SECRET_ID: deployment.ledgerSecret });
  return [];
};

const CHECKS = { region, bootstrap, plan, concurrency, stack, vpcs, secrets, database, ledger };

async function readSettings(given: Record<string, string> = {}): Promise<Deployment> {
  if (!existsSync('cdk.json'))
    throw new CommandError('Run this in the folder that holds cdk.json.', EXIT.usage);
  const file = z
    .looseObject({ context: z.looseObject({}).optional() })
    .parse(JSON.parse(await readText('cdk.json')));
  refuseMisplaced(file);
  return parseProps(propsFromContext({ ...file.context, ...given }));
}

/** It only reads. A check that cannot be made is a failure, and stops no other. */
export async function deployCheck(session: Session, { context }: CheckOptions): Promise<void> {
  let deployment;
  try {
    deployment = await readSettings(context);
  } catch (error) {
    if (error instanceof CommandError) throw error;
    throw new CommandError(`cdk.json: ${(error as Error).message.replaceAll(/\s*\n\s*/g, ' ')}`);
  }
  const aws = await AwsAccount.open(session.host.env);
  const accountId = await aws.id();
  const standing = (await listStacks(aws, deployment.name)).find((each) => !isDeleted(each));
  // The CDK deletes a stack whose creation rolled back, and starts again.
  const deployed =
    standing && standing.status !== 'ROLLBACK_COMPLETE' ? await readTemplate(aws, standing) : {};
  const target = { aws, accountId, deployment, stack: standing, deployed };
  const results = await Promise.all(
    Object.entries(CHECKS).map(async ([check, run]) => {
      const findings = await run(target).catch((error: unknown) =>
        fail(redactSecrets((error as Error).message)),
      );
      return findings.length > 0
        ? findings.map((finding) => ({ check, ...finding }))
        : [{ check, level: 'ok', message: '' }];
    }),
  );
  const checks = results.flat();
  session.show({ account: accountId, region: aws.region, checks }, [
    `Purser-${deployment.name} on ${deployment.network}, in account ${accountId}, ${aws.region}`,
    ...checks.map(({ check, level, message }) =>
      `${level.padEnd(5)} ${check.padEnd(12)} ${message}`.trimEnd(),
    ),
  ]);
  if (checks.some(({ level }) => level === 'fail')) session.exitCode = EXIT.failed;
}
