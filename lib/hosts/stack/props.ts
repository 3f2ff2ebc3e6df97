import * as z from 'zod';
import { amountOrZeroSchema, amountSchema, toStroops } from '../../core/amount.ts';
import { NETWORK_NAMES } from '../../core/networks.ts';
import {
  amountsByAsset,
  entries,
  flag,
  httpsUrl,
  ledgerUrl,
  matching,
  secretName,
  text,
  wholeNumber,
} from './prop-types.ts';

export class DeploymentError extends Error {
  override readonly name = 'DeploymentError';

  constructor(faults: string[]) {
    super(["Purser's deployment settings need mending:", ...faults].join('\n  '));
  }
}

const DAY = 86_400;

export const propsSchema = z
  .strictObject({
    /** Part of each key's alias and policy: another name is another set of keys. */
    name: matching(/^[a-z][a-z0-9-]{0,23}$/, '1 to 24 lower-case letters, digits or "-", a letter first'),
    size: z.enum(['small', 'production']),
    network: z.enum(NETWORK_NAMES),
    horizonUrl: ledgerUrl.optional(),
    rpcUrl: ledgerUrl.optional(),
    witnessHorizonUrl: ledgerUrl.optional(),
    witnessRpcUrl: ledgerUrl.optional(),
    ledgerSecret: secretName.optional(),
    channelAccounts: wholeNumber(0, 2000).default(0),
    maxAmounts: amountsByAsset,
    dailyAmounts: amountsByAsset.optional(),
    dailyFees: amountSchema.optional(),
    dailyReserves: wholeNumber(0, 1_000_000).optional(),
    maxFee: amountSchema
      .prefault('0.1')
      .refine(
        (fee) => toStroops(fee) >= 100n && toStroops(fee) < 2n ** 32n,
        'must be from 0.00001 to 429 XLM',
      ),
    maxResourceFee: amountOrZeroSchema.optional(),
    maxTimeoutSeconds: wholeNumber(30, 3600).default(300),
    txTimeoutSeconds: wholeNumber(10, 3600).default(60),
    treasuryAddress: entries.optional(),
    accountOwners: entries.optional(),
    recoveryAddress: text.optional(),
    registryContractId: text.optional(),
    anchorSeconds: wholeNumber(1, 365 * DAY).optional(),
    policyDelaySeconds: wholeNumber(0, 30 * DAY).optional(),
    hold: flag.default(false),
    alarmEmail: z.string().trim().pipe(z.email('must be an email address')).optional(),
    domainName: z.string().trim().toLowerCase().regex(z.regexes.domain, 'must be a host name').optional(),
    certificateArn: matching(
      /^arn:[\w-]+:acm:[\w-]+:\d{12}:certificate\/[\w-]+$/,
      "an ACM certificate's ARN",
    ).optional(),
    lambdaConcurrency: wholeNumber(10, 1_000_000).optional(),
    denyDirectInvocation: flag.default(true),
    cloudwatchDashboard: flag.optional(),
    databaseUrlSecretArn: matching(
      /^arn:[\w-]+:secretsmanager:[\w-]+:\d{12}:secret:[\w/+=.@-]+-[A-Za-z\d]{6}$/,
      "a secret's whole ARN, and not the URL itself",
    ).optional(),
    backupDays: wholeNumber(1, 35).optional(),
    databaseSnapshot: matching(/^[A-Za-z][\w:-]*$/, "an RDS snapshot's name or ARN").optional(),
    databaseRestoreFrom: matching(/^(db|cluster)-[A-Z0-9]+$/, 'a resource id, db-… or cluster-…').optional(),
    databaseRestoreTime: z.iso
      .datetime({ precision: 0, error: 'must be a time in UTC, such as 2027-01-31T09:30:00Z' })
      .optional(),
    databaseVersion: matching(/^17\.\d{1,2}$/, 'a version of Postgres 17 as text, such as "17.9"').optional(),
    approverKeys: entries.optional(),
    approverQuorum: wholeNumber(1, 10).optional(),
    signedApprovalFrom: amountsByAsset.optional(),
    sessionSeconds: wholeNumber(60, 30 * DAY).optional(),
    walletOwners: entries.optional(),
    oidcIssuer: httpsUrl.optional(),
    oidcClientId: text.optional(),
    oidcSecret: secretName.optional(),
    oidcAudience: text.optional(),
    oidcAlgorithm: text.optional(),
    oidcOwners: entries.optional(),
    bedrockModelId: text.optional(),
    openaiBaseUrl: httpsUrl.optional(),
    openaiModel: text.optional(),
    modelSecret: secretName.optional(),
    modelTimeoutSeconds: wholeNumber(1, 300).optional(),
    promptTemplate: text.optional(),
  })
  .superRefine((props, context) => {
    const refuse = (key: keyof typeof props, message: string): void =>
      context.addIssue({ code: 'custom', path: [key], message });
    if (props.network !== 'testnet' && !props.horizonUrl && !props.rpcUrl && !props.ledgerSecret) {
      refuse('horizonUrl', `is needed on ${props.network}, or else rpcUrl or ledgerSecret`);
    }
    if (props.network === 'pubnet' && !props.alarmEmail) refuse('alarmEmail', 'is needed on pubnet');
    if (props.registryContractId && !props.rpcUrl && !props.ledgerSecret) {
      refuse('rpcUrl', 'is needed with registryContractId, or else STELLAR_RPC_URL in ledgerSecret');
    }
    if (props.domainName && !props.certificateArn) refuse('certificateArn', 'is needed with domainName');
    if (props.certificateArn && !props.domainName) refuse('domainName', 'is needed with certificateArn');
    if (props.approverQuorum && !props.approverKeys) refuse('approverKeys', 'is needed with approverQuorum');
    if (props.oidcSecret && !props.oidcClientId) refuse('oidcClientId', 'is needed with oidcSecret');
    if (props.modelSecret && !props.openaiBaseUrl) refuse('openaiBaseUrl', 'is needed with modelSecret');
    if (props.txTimeoutSeconds >= props.maxTimeoutSeconds) {
      refuse('txTimeoutSeconds', 'must be below maxTimeoutSeconds, or the signer would refuse payments');
    }
  });

export type PurserProps = z.input<typeof propsSchema>;
export type Deployment = z.output<typeof propsSchema>;
