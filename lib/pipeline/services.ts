import type { PinnedApprovers } from '../kinds/approval.ts';
import type { Pins } from '../kinds/pins.ts';
import type { PlanRequest } from '../model/messages.ts';
import type { NotifyRequest } from '../queue/notifications.ts';
import type { EncryptionKey } from '../core/encryption.ts';
import type { Logger } from '../core/log.ts';
import type { Metrics } from '../core/metrics.ts';
import type { Runtime } from '../core/runtime.ts';
import type { SignMessage, WorkMessage } from '../queue/messages.ts';
import type { ExecutionQueue, QueueDepth } from '../queue/queue.ts';
import type { SecondServer } from '../settlement/proof.ts';
import type { Ledger } from '../stellar/ledger.ts';
import type { Soroban } from '../stellar/soroban/soroban.ts';
import type { LedgerWatch } from '../stellar/watch.ts';
import type { Database } from '../db/database.ts';
import type { Actor } from '../db/chain.ts';
import type { LockedAgent } from './locked-agent.ts';

export interface PipelineConfig {
  networkPassphrase: string;
  txTimeoutSeconds: number;
  /** The time bounds of an envelope that a person signs. */
  walletTimeoutSeconds: number;
  /** A copy of the signer's, so that a payment it would refuse waits for signatures instead. */
  approvers: PinnedApprovers | null;
  /** The highest bid, in stroops. The signer's own ceiling must be no lower. */
  maxFee: bigint;
  /** The most that a Soroban transaction may pay beyond its bid, in stroops. */
  maxResourceFee: bigint;
  /** A copy of the signer's. */
  pins: Pins;
  /** How often an agent's activity chain is anchored in the registry. */
  anchorSeconds: number;
  /** How long a change that loosens a policy waits. */
  policyDelaySeconds: number;
  /** A hold from outside the database, which a restored backup cannot lift. */
  held: boolean;
  /** How long a worker may be silent before the sweeper takes it for dead. */
  claimSeconds: number;
  /** How long one invocation follows the ledger before it hands over to the next. */
  pollSeconds: number;
  /** Tries at building an envelope before an intent becomes a dead letter. */
  maxAttempts: number;
  /** How many channel accounts to make where friendbot exists. */
  channelAccounts: number;
  /** Whether new accounts are funded for free. */
  hasFriendbot: boolean;
}

export type Faucet = (addresses: string[], asset: string, amount: string) => Promise<void>;

/** What the api and the sweeper have. */
export interface Services {
  db: Database;
  ledger: Ledger;
  /** Absent without an RPC server. */
  soroban?: Soroban | undefined;
  second?: SecondServer | undefined;
  watch: LedgerWatch;
  work: ExecutionQueue<WorkMessage>;
  /** Absent when no model is configured. */
  plan?: ExecutionQueue<PlanRequest>;
  notify?: ExecutionQueue<NotifyRequest>;
  queueDepths?: () => Promise<QueueDepth[]>;
  webhooks?: WebhookSettings;
  /** Only on the sandbox. */
  faucet?: Faucet | undefined;
  /** Read when it is needed, so that its loss stops no payment. */
  encryptionKey: () => Promise<EncryptionKey>;
  /** Writes what a transaction's records are to tell others, inside it. Returns the sends to make after it. */
  outbox(services: Services, locked: LockedAgent): Promise<(() => Promise<void>)[]>;
  runtime: Runtime;
  log: Logger;
  metrics: Metrics;
  config: PipelineConfig;
}

/** Only the pipeline function can reach the signer. */
export interface WorkerServices extends Services {
  sign: ExecutionQueue<SignMessage>;
  friendbot: ((address: string) => Promise<void>) | null;
}

export const SYSTEM: Actor = { role: 'system', subject: 'purser' };

export interface WebhookSettings {
  /** Where people reach the dashboard, with no slash at its end. Without it, messages carry no link. */
  publicUrl: string | undefined;
  /** True only in development mode. */
  allowPrivateTargets: boolean;
}
