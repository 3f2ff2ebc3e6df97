import { close } from './close.ts';
import { contractCall } from './contract-call.ts';
import { mpp } from './mpp.ts';
import { openTrustlines } from './open-trustlines.ts';
import { payment } from './payment.ts';
import { recoverySigner } from './recovery-signer.ts';
import { registry } from './registry.ts';
import { sponsorship } from './sponsorship.ts';
import { trustline } from './trustline.ts';
import { upkeep } from './upkeep.ts';
import { withdrawal } from './withdrawal.ts';
import { x402 } from './x402.ts';

// Every schema and type of an intent is made from these two lists, so there is no intent without a kind.

export const AGENT_KINDS = [payment, trustline, contractCall, x402, mpp] as const;

/** An index of `intents` names these, so a change to this list needs a migration. */
export const SYSTEM_KINDS = [
  withdrawal,
  close,
  recoverySigner,
  registry,
  upkeep,
  openTrustlines,
  sponsorship,
] as const;
