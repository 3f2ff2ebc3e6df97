import type * as z from 'zod';
import { contractIdSchema } from '../core/address.ts';
import type { Memo } from '../core/memo.ts';
import { MAX_LENGTH } from '../core/patterns.ts';
import { Refusal } from '../core/refusal.ts';
import { tagsSchema } from '../core/tags.ts';
import { labelSchema, textSchema } from '../core/text.ts';
import type { AuthorisedCall, Call } from './calls.ts';
import type { Outline } from './plan.ts';
import type { Words } from './words.ts';

// What a kind of intent must say of itself. To add one, write its module and list it in `table.ts`.

interface Typed {
  type: string;
}

export interface Kind<Intent extends Typed> {
  type: Intent['type'];
  /** For people. */
  name: string;
  /** What is hashed, stored and signed. */
  schema: z.ZodType<Intent>;
  /** Pure. The signer calls it too. */
  plan(intent: Intent): Outline;
  words(intent: Intent): Words;
  /** For queries: a JSON path to the stored `{ destination, asset, amount, memo }` of each leg. */
  legsAt: string;
  /** For queries: its carrier is an auth entry. */
  byEntry?: true;
}

/** An owner or Purser itself makes these, never an agent. */
export interface SystemKind<Intent extends Typed> extends Kind<Intent> {
  madeBy: 'owner' | 'purser';
  /** For queries: it stays when all else that its agent or its key has waiting is cancelled. */
  outlivesKeys?: true;
}

export interface Destination {
  destination: string;
  memo?: Memo | undefined;
  payee?: string | undefined;
}

/** Turns a payee's name into an address and fills in a pinned memo. Null when no payee has that name. */
export type FindPayee = (given: Destination) => Destination | null;

/** What gate 1 can tell a kind of the agent and of the network. */
export interface Chain {
  network: string;
  agentAddress: string;
  personSigns: boolean;
  /** The policy's assets, by their contracts. */
  assets: ReadonlyMap<string, string>;
  /** All that the agent's signature would authorise in the call. Null if it fails, or is sure to be denied. */
  authorisedBy(call: Call): Promise<AuthorisedCall[] | null>;
}

/** A caller may ask for these, and a policy judges them. Each has at least one of the two ways to resolve. */
export interface AgentKind<Intent extends Typed, Request extends Typed = Intent> extends Kind<Intent> {
  /** What a caller may send. */
  request: z.ZodType<Request>;
  /** By the policy alone. Null when no payee has the name. Without it, the kind cannot be scheduled. */
  resolve?(request: Request, findPayee: FindPayee): Intent | null;
  /** It names no asset, and so means the policy's only one. */
  lacksAsset?(request: Request): boolean;
  /** Takes the place of `resolve` at admission. It needs Stellar RPC. */
  resolveOnChain?(request: Request, chain: Chain): Promise<Intent>;
  /** Without it, an agent whose funds are in an account contract cannot use the kind. */
  fromAccount?(intent: Intent, account: string): Intent;
  /** Why what was resolved cannot be carried out. */
  fault?(intent: Intent): string | null;
}

export const invalid = (detail: string): Refusal => new Refusal(400, 'invalid_intent', detail);

/** The fields that every request has. */
export const notes = {
  reason: textSchema(MAX_LENGTH.reason).optional().describe('Why, for people. Never put on the ledger.'),
  reference: labelSchema(MAX_LENGTH.reference)
    .optional()
    .describe('Such as an invoice number. An agent pays each reference once.'),
  tags: tagsSchema
    .optional()
    .describe('For filters and reports. Where its agent has a tag, that one counts.'),
};

export const accountField = contractIdSchema
  .optional()
  .describe('The account contract that pays, for a "contract" agent.');
