import { Stack } from 'aws-cdk-lib';
import { Effect, Policy, PolicyStatement } from 'aws-cdk-lib/aws-iam';
import type { Construct } from 'constructs';
import { formatAmount, MAX_STROOPS, toStroops } from '../lib/core/amount.ts';
import { aliasPrefix, DEPLOYMENT_TAG } from '../lib/signer/kms-names.ts';
import { acknowledge } from './acknowledge.ts';
import type { PurserFunction } from './function.ts';
import type { Deployment } from '../lib/hosts/stack/props.ts';
import { amountsText } from '../lib/hosts/stack/variables.ts';

// Unless the deployment says otherwise, a day allows this many of the largest payment and the highest bid.
const DEFAULT_PAYMENTS_A_DAY = 10n;
const DEFAULT_BIDS_A_DAY = 1000n;

function times(count: bigint, amount: string): string {
  const stroops = count * toStroops(amount);
  return formatAmount(stroops < MAX_STROOPS ? stroops : MAX_STROOPS);
}

const defaultDailyAmounts = ({ maxAmounts }: Deployment): Map<string, string> =>
  new Map([...maxAmounts].map(([asset, amount]) => [asset, times(DEFAULT_PAYMENTS_A_DAY, amount)]));

/** Fixed, since each key's policy names it: a stack that is made again gets its keys back. */
export const signerRoleName = (scope: Construct, deployment: string): string =>
  `purser-${deployment}-${Stack.of(scope).region}-signer`;

const KMS_ACTIONS = ['kms:CreateAlias', 'kms:CreateKey', 'kms:GetPublicKey', 'kms:Sign', 'kms:TagResource'];

/** Another function that is given the role gets nothing by it. A key's policy cannot use this condition. */
function bindRoleToFunction(signer: PurserFunction): void {
  const elsewhere = new PolicyStatement({
    effect: Effect.DENY,
    // Not `kms:*`: Lambda decrypts the function's settings as this role, and that call names no function.
    actions: [...KMS_ACTIONS, 'dynamodb:*', 'sqs:SendMessage'],
    resources: ['*'],
    conditions: { ArnNotEquals: { 'lambda:SourceFunctionArn': signer.lambda.functionArn } },
  });
  // Not in the role's main policy, which the function waits for.
  new Policy(signer, 'OnlyThisFunction', { roles: [signer.role], statements: [elsewhere] });
}

/** Lets the signer make and use this deployment's keys, within the deployment's ceilings. */
export function equipSigner(signer: PurserFunction, deployment: Deployment): void {
  const { name } = deployment;
  const kmsArn = (resource: string): string => Stack.of(signer).formatArn({ service: 'kms', resource });
  const tagged = { [`aws:RequestTag/${DEPLOYMENT_TAG}`]: name };
  signer.allow(['kms:CreateKey'], ['*'], {
    StringEquals: { ...tagged, 'kms:KeySpec': 'ECC_NIST_EDWARDS25519', 'kms:KeyUsage': 'SIGN_VERIFY' },
  });
  signer.allow(['kms:TagResource'], ['*'], {
    StringEquals: tagged,
    'ForAllValues:StringEquals': { 'aws:TagKeys': [DEPLOYMENT_TAG] },
  });
  signer.allow(['kms:CreateAlias'], [kmsArn(`${aliasPrefix(name)}*`)]);
  signer.allow(['kms:GetPublicKey'], [kmsArn('key/*')], {
    StringLike: { 'kms:RequestAlias': `${aliasPrefix(name)}*` },
  });
  signer.allow(['kms:Sign'], [kmsArn('key/*')], {
    StringEquals: { 'kms:SigningAlgorithm': 'ED25519_SHA_512' },
    'ForAnyValue:StringLike': { 'kms:ResourceAliases': `${aliasPrefix(name)}*` },
  });
  bindRoleToFunction(signer);
  acknowledge(
    signer.role,
    'IAM5',
    "Keys are made at run time, so no ARN is known. Conditions keep the signer to this deployment's keys.",
  );
  signer.configure({
    SIGNER_ROLE_ARN: signer.role.roleArn,
    STELLAR_NETWORK: deployment.network,
    SIGNER_MAX_AMOUNTS: amountsText(deployment.maxAmounts),
    SIGNER_DAILY_AMOUNTS: amountsText(deployment.dailyAmounts ?? defaultDailyAmounts(deployment)),
    SIGNER_DAILY_FEES: deployment.dailyFees ?? times(DEFAULT_BIDS_A_DAY, deployment.maxFee),
    SIGNER_DAILY_RESERVES: deployment.dailyReserves,
    SIGNER_MAX_FEE: deployment.maxFee,
    SIGNER_MAX_TIMEOUT_SECONDS: deployment.maxTimeoutSeconds,
  });
}
