import type { KeyOwner } from '../queue/messages.ts';
import { SignerRefusal } from './signer.ts';

/** Its value is the deployment's name. */
export const DEPLOYMENT_TAG = 'purser:deployment';

export const aliasPrefix = (deployment: string): string => `alias/purser/${deployment}/`;

/** A key that lost the race for its alias is known by this. */
export const keyDescription = (alias: string): string => `Purser key for ${alias}`;

/** Fixed, so that a stack which is made again cannot start with an empty memory beside the old keys. */
export const memoryTableName = (deployment: string): string => `purser-${deployment}-signer-memory`;

/** Agents have a folder of their own, so no agent's id can spell the channels' alias. */
export function aliasOf(deployment: string, owner: KeyOwner): string {
  if (owner.kind === 'channels') return `${aliasPrefix(deployment)}channels`;
  if (owner.kind === 'managed') return `${aliasPrefix(deployment)}agent/${owner.agentId}`;
  throw new SignerRefusal(
    'signer_unavailable',
    `A deployment on AWS keeps its keys in KMS, and has no "${owner.kind}" signer. Use "managed".`,
  );
}
