import type * as z from 'zod';
import type { deliveryViewSchema, webhookViewSchema } from '../api/routes/webhooks.ts';
import type { IntentInput, IntentType } from '../kinds/schema.ts';
import type { Policy, PolicyInput } from '../policy/schema.ts';

// Types only: the client runs none of the server's code.
export type { BalanceView as Balance, BudgetView as Budget } from '../custody/funds.ts';
export type { InstructionView as Instruction } from '../api/routes/instructions.ts';
export type {
  RevocationView as Revocation,
  RotatedView as RotatedKey,
  RotationInput as Rotation,
} from '../api/routes/keys.ts';
export type { PlacedView as Placed } from '../api/routes/payments.ts';
export type { ScheduleView as Schedule } from '../api/routes/schedules.ts';
export type { LaneView as Lane } from '../api/routes/lanes.ts';
export type { HoldView as Hold, StatusView as Status } from '../api/routes/operator.ts';
export type { PolicyChangeView as PolicyChange } from '../api/routes/policy-changes.ts';
export type { ReplayView as Replay } from '../api/routes/policy.ts';
export type {
  AgentView as Agent,
  ApprovalView as Approval,
  CheckView as Check,
  IntentView as Intent,
  KeyView as Key,
} from '../api/views.ts';
export type {
  InvitationLink,
  PersonView as Person,
  SessionView as Session,
} from '../identity/sign-in/views.ts';
export type { ContractValueInput as ContractValue } from '../kinds/contract-value.ts';
export type { IntentStatus } from '../core/status.ts';
export type { Decision, Rule } from '../policy/decision.ts';
export type { ActivityRecord } from '../db/chain.ts';
export type { IntentInput, IntentType, Policy, PolicyInput };

export type Payment = Omit<Extract<IntentInput, { type: 'payment' }>, 'type'>;

export type PaymentOnce = (Payment | Extract<IntentInput, { type: 'x402' }>) & {
  payAgainAfter?: string | undefined;
};

export type ContractCall = Omit<Extract<IntentInput, { type: 'contract_call' }>, 'type'>;

export interface Withdrawal {
  asset: string;
  amount: string;
}

export interface Identity {
  role: 'agent' | 'approver' | 'owner' | 'operator';
  subject: string;
  ownerId: string | null;
  agentIds: string[] | null;
  /** The network’s passphrase. */
  network: string;
}

export interface NewAgent {
  name: string;
  persona?: string;
  capabilities?: IntentType[];
  policy?: PolicyInput;
  signer?: 'managed' | 'testnet' | 'wallet' | 'hardware' | 'contract';
  /** For the signers `wallet` and `hardware`. */
  stellarAddress?: string;
}

export interface AgentChanges {
  name?: string;
  persona?: string | null;
  capabilities?: IntentType[];
  status?: 'active' | 'paused' | 'deactivated';
}

export interface VersionedPolicy {
  policy: Policy;
  version: number;
}

export interface NewKey {
  role: 'agent' | 'approver';
  subject: string;
  agentIds: string[];
  expiresAt?: string;
}

/** Someone with neither an OIDC subject nor a wallet gets an invitation to enrol a passkey. */
export interface NewPerson {
  subject: string;
  agentIds: string[];
  oidcSubject?: string;
  wallet?: string;
}

/** Purser keeps only the key’s hash, and cannot show it again. */
export type WithApiKey<View> = View & { apiKey: string };

export interface ApprovalSignature {
  type: 'stellar';
  publicKey: string;
  /** Base64, by SEP-53 over the approval’s `message`. */
  signature: string;
}

export interface KillSwitch {
  engaged: boolean;
  reason: string | null;
}

export interface UnsignedEnvelope {
  envelopeXdr: string;
  txHash: string;
  networkPassphrase: string;
  expiresAt: string;
  sep7: string;
}

export interface NewInstruction {
  /** The caller’s own words, which are trusted. */
  instruction: string;
  /** Everything else: mail, pages, files and the output of tools. */
  context?: { source: string; text: string }[];
}

export interface NewSchedule {
  cron: string;
  /** The default is UTC. */
  timeZone?: string;
  intent: IntentInput;
}

export type Webhook = z.output<typeof webhookViewSchema>;
export type Delivery = z.output<typeof deliveryViewSchema>;

export interface NewWebhook {
  url: string;
  format?: Webhook['format'];
  /** The default is all. */
  events?: string[];
}
