import * as z from 'zod';
import { amountOrZeroSchema, amountSchema, toStroops } from '../lib/core/amount.ts';
import { nearest } from '../lib/hosts/settings/near-miss.ts';
import { NETWORK_NAMES } from '../lib/core/networks.ts';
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
import { restoreFaults } from './restore.ts';
import { variableFaults } from './variables.ts';

export class DeploymentError extends Error {
  override readonly name = 'DeploymentError';

  constructor(faults: string[]) {
    super(["Purser's deployment settings need mending:", ...faults].join('\n  '));
  }
}

const DAY = 86_400;

const propsSchema = z
  .strictObject({
    /** Part of each key's alias and policy: another name is another set of keys. */
    name: matching(/^[a-z][a-z0-9-]{0,23}$/, '1 to 24 lower-case letters, digits or "-", a letter first'),
    size: z.enum(['small', 'production']),
    network: z.enum(NETWORK_NAMES),
    horizonUrl: ledgerUrl.optional(),
    rpcUrl: ledgerUrl.optional(),
    ledgerSecret: secretName.optional(),
    channelAccounts: wholeNumber(0, 2000).default(0),
    maxAmounts: amountsByAsset,
    dailyAmounts: amountsByAsset.optional(),
    dailyFees: amountSchema.optional(),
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
    modelTimeoutSeconds: wholeNumber(1, 300).default(60),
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

/** The signer refuses an asset that has no daily ceiling, which nobody who listed it in `maxAmounts` means. */
function ceilingFaults({ maxAmounts, dailyAmounts = maxAmounts }: Deployment): string[] {
  const unmatched = [...maxAmounts.keys(), ...dailyAmounts.keys()].filter(
    (asset) => !maxAmounts.has(asset) || !dailyAmounts.has(asset),
  );
  return unmatched.map(
    (asset) => `dailyAmounts: must list the same assets as maxAmounts, and differs in ${asset}`,
  );
}

const KEYS = Object.keys(propsSchema.shape);

function faultsOf(issue: z.core.$ZodIssue): string[] {
  if (issue.code !== 'unrecognized_keys')
    return [[issue.path.join('.'), issue.message].filter(Boolean).join(': ')];
  return issue.keys.map((key) => {
    const meant = nearest(key, KEYS);
    return `${key}: is not a setting.${meant ? ` Did you mean ${meant}?` : ''}`;
  });
}

export function parseProps(props: PurserProps): Deployment {
  const { data, error } = propsSchema.safeParse(props);
  if (error) throw new DeploymentError(error.issues.flatMap(faultsOf));
  const faults = [...ceilingFaults(data), ...restoreFaults(data), ...variableFaults(data)];
  if (faults.length > 0) throw new DeploymentError(faults);
  return data;
}

/** On the command line an object or a list is JSON. Text that only looks so is left for the schema to judge. */
function fromJson(value: unknown): unknown {
  try {
    return typeof value === 'string' && /^\s*[[{]/.test(value) ? JSON.parse(value) : value;
  } catch {
    return value;
  }
}

/** The CDK's own context keys all have punctuation, so any plain word is meant for Purser. So is a near miss. */
export function propsFromContext(context: Record<string, unknown>): PurserProps {
  return Object.fromEntries(
    Object.entries(context)
      .filter(([key, value]) => (/^\w+$/.test(key) || nearest(key, KEYS)) && value !== '' && value !== null)
      .map(([key, value]) => [key, fromJson(value)]),
  ) as PurserProps;
}

/** The CDK passes over what it does not know at the top of cdk.json. */
export function refuseMisplaced(cdkJson: object): void {
  const faults = Object.keys(cdkJson).flatMap((key) => {
    const meant = nearest(key, KEYS);
    return meant ? `${key}: is not read at the top of cdk.json. Set ${meant} under "context".` : [];
  });
  if (faults.length > 0) throw new DeploymentError(faults);
}
