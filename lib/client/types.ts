import type { IntentInput, IntentType, PayLink, Policy, PolicyInput, WebhookView } from '../wire/index.ts';

// Types only: the client runs none of the server's code.
export type {
  ActivityRecord,
  AgentView as Agent,
  ApprovalView as Approval,
  BalanceView as Balance,
  BudgetView as Budget,
  CheckView as Check,
  ContractValueInput as ContractValue,
  Decision,
  DeliveryView as Delivery,
  EnvelopeToSign as UnsignedEnvelope,
  HoldView as Hold,
  Identity,
  InstructionView as Instruction,
  IntentStatus,
  IntentView as Intent,
  InvitationLink,
  KeyView as Key,
  KillSwitchView as KillSwitch,
  LaneView as Lane,
  PersonView as Person,
  PlacedView as Placed,
  PolicyChangeView as PolicyChange,
  ReplayView as Replay,
  RevocationView as Revocation,
  RotatedView as RotatedKey,
  RotationInput as Rotation,
  Rule,
  ScheduleView as Schedule,
  SessionView as Session,
  StatusView as Status,
} from '../wire/index.ts';
export type { IntentInput, IntentType, PayLink, Policy, PolicyInput, WebhookView as Webhook };

export type Payment = Omit<Extract<IntentInput, { type: 'payment' }>, 'type'>;

export type PaymentOnce = (
  Payment | Omit<PayLink, 'type'> | Extract<IntentInput, { type: 'x402' | 'mpp' }>
) & {
  payAgainAfter?: string | undefined;
};

export type ContractCall = Omit<Extract<IntentInput, { type: 'contract_call' }>, 'type'>;

export interface Withdrawal {
  asset: string;
  amount: string;
}

export interface NewAgent {
  name: string;
  persona?: string;
  tags?: Record<string, string>;
  capabilities?: IntentType[];
  policy?: PolicyInput;
  signer?: 'managed' | 'testnet' | 'wallet' | 'hardware' | 'contract';
  /** For the signers `wallet` and `hardware`. */
  stellarAddress?: string;
  /** Another agent's id. That one holds this one's reserves and pays its fees, so it needs no XLM. */
  fundedBy?: string;
}

export interface AgentChanges {
  name?: string;
  persona?: string | null;
  /** Replaces all its tags. */
  tags?: Record<string, string>;
  capabilities?: IntentType[];
  status?: 'active' | 'paused' | 'deactivated';
}

export interface VersionedPolicy {
  policy: Policy;
  version: number;
}

export interface NewKey {
  role: 'agent' | 'approver' | 'auditor';
  subject: string;
  /** Not for an auditor, who reads all of the owner’s. */
  agentIds?: string[] | undefined;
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

export interface NewWebhook {
  url: string;
  format?: WebhookView['format'];
  /** The default is all. */
  events?: string[];
}
