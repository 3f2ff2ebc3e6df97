import { createHash } from 'node:crypto';
import { type CfnResource, Validations } from 'aws-cdk-lib';
import type { IConstruct } from 'constructs';
import { acknowledge } from './acknowledge.ts';
import type { Deployment } from '../lib/hosts/stack/props.ts';

/** What a database starts from: a snapshot, or a server's resource id and a moment in its backups. */
export interface Origin {
  source: string;
  time?: string | undefined;
}

export function originOf(deployment: Deployment): Origin | undefined {
  const source = deployment.databaseSnapshot ?? deployment.databaseRestoreFrom;
  return source === undefined ? undefined : { source, time: deployment.databaseRestoreTime };
}

/** Each origin is a resource of its own, so CloudFormation makes it afresh and asks nothing of the old server. */
export const idFor = (kind: string, { source, time = '' }: Origin): string =>
  `${kind}From${createHash('sha256').update(`${source} ${time}`).digest('hex').slice(0, 8)}`;

// The CDK has no construct for a point in time, so these rewrite the one for a snapshot. Undefined removes.
function rewrite(server: IConstruct, properties: Record<string, string | undefined>): void {
  for (const [name, value] of Object.entries(properties))
    (server.node.defaultChild as CfnResource).addPropertyOverride(name, value);
  acknowledge(server, 'RDS2', 'A restored server keeps the encryption of its source.');
}

export function restoreInstance(server: IConstruct, { source, time }: Origin, version?: string): void {
  rewrite(server, {
    // The source may have grown, and taken minor versions. RDS refuses to go back on either.
    AllocatedStorage: undefined,
    EngineVersion: version,
    // By its name, the source would make the new server a read replica in CloudFormation's eyes.
    ...(time && { DBSnapshotIdentifier: undefined, SourceDbiResourceId: source, RestoreTime: time }),
  });
}

export function restoreCluster(server: IConstruct, { source, time }: Origin, version?: string): void {
  rewrite(server, {
    StorageEncrypted: undefined,
    EngineVersion: version,
    ...(time && { SnapshotIdentifier: undefined, SourceDbClusterResourceId: source, RestoreToTime: time }),
    // From a point in time, a cluster may be given no password: it keeps its source's.
    ...(time && { MasterUserPassword: undefined }),
  });
  const reason = 'A restored cluster keeps its user name, and takes only the new password.';
  Validations.of(server).acknowledge({ id: 'CloudFormation-Validate::F3021', reason });
}
