import * as z from 'zod';
import { onNetwork } from '../../core/asset.ts';
import { PASSPHRASES } from '../../core/networks.ts';
import { nearest } from '../settings/near-miss.ts';
import { SIZES } from './sizes.ts';
import { variableFaults } from './variables.ts';
import { type Deployment, DeploymentError, propsSchema, type PurserProps } from './props.ts';

/** The signer refuses an asset that has no daily ceiling, which nobody who listed it in `maxAmounts` means. */
function ceilingFaults({ maxAmounts, dailyAmounts = maxAmounts }: Deployment): string[] {
  const unmatched = [...maxAmounts.keys(), ...dailyAmounts.keys()].filter(
    (asset) => !maxAmounts.has(asset) || !dailyAmounts.has(asset),
  );
  return unmatched.map(
    (asset) => `dailyAmounts: must list the same assets as maxAmounts, and differs in ${asset}`,
  );
}

function restoreFaults(deployment: Deployment): string[] {
  const {
    size,
    databaseSnapshot: snapshot,
    databaseRestoreFrom: from,
    databaseRestoreTime: time,
  } = deployment;
  const isCluster = SIZES[size].database === 'cluster';
  if (snapshot && (from || time))
    return ['databaseSnapshot: must not be set together with databaseRestoreFrom or databaseRestoreTime'];
  if (from && !time) return ['databaseRestoreTime: is needed with databaseRestoreFrom'];
  if (time && !from) return ['databaseRestoreFrom: is needed with databaseRestoreTime'];
  if (from && from.startsWith('cluster-') !== isCluster)
    return [`databaseRestoreFrom: must be a database of size ${size}. Only a snapshot can change size`];
  // RDS applies minor versions by itself, and Aurora restores no snapshot into an older one.
  if (snapshot && isCluster && !deployment.databaseVersion)
    return ["databaseVersion: is needed with databaseSnapshot on Aurora. Give the snapshot's EngineVersion"];
  return [];
}

const RDS_KEYS = [
  'backupDays',
  'databaseSnapshot',
  'databaseRestoreFrom',
  'databaseRestoreTime',
  'databaseVersion',
] as const;

const databaseFaults = (deployment: Deployment): string[] =>
  deployment.databaseUrlSecretArn
    ? RDS_KEYS.flatMap((key) =>
        deployment[key]
          ? `${key}: is for the stack's own database, and databaseUrlSecretArn leaves it none`
          : [],
      )
    : restoreFaults(deployment);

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
  const { data, error } = onNetwork(PASSPHRASES[props.network], () => propsSchema.safeParse(props));
  if (error) throw new DeploymentError(error.issues.flatMap(faultsOf));
  const faults = [...ceilingFaults(data), ...databaseFaults(data), ...variableFaults(data)];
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
