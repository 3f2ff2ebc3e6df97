import { BASE_FEE } from '@stellar/stellar-sdk/base';
import { payerOf } from '../../core/hash.ts';
import type { Failure } from '../../core/status.ts';
import { addressOf } from '../../db/agents.ts';
import { one } from '../../db/database.ts';
import type { Agent } from '../../db/schema/agents.ts';
import type { Entry } from '../../db/schema/attempts.ts';
import type { StoredIntent } from '../../db/schema/intents.ts';
import type { AuthorisedCall } from '../../kinds/contract-call.ts';
import type { X402Intent } from '../../kinds/schema.ts';
import { encodePaymentHeader } from '../../kinds/x402-header.ts';
import { entryLifetime, nonceOf } from '../../kinds/x402.ts';
import { bearerEntry, payloadOf } from '../../stellar/soroban/authorisation.ts';
import { invocationOf } from '../../stellar/soroban/invocation.ts';
import { NO_SOURCE } from '../../stellar/soroban/soroban.ts';
import { unsignedCall } from '../../stellar/soroban/transaction.ts';
import type { Situation } from '../intent-state.ts';
import type { Services } from '../services.ts';
import { failure } from '../status.ts';
import { contractFailure } from './simulate-contract.ts';
import { reachSoroban } from './snapshot.ts';

// What gate 6 needs of an auth entry: its terms, what is signed for it, and the header that comes of it.

export type StoredX402 = StoredIntent & { intent: X402Intent };

export const isX402 = (stored: StoredIntent): stored is StoredX402 => stored.intent.type === 'x402';

export function entryFor(
  agent: Agent,
  { intent, intentHash }: StoredIntent,
  builtAtLedger: number,
): Pick<Entry, 'type' | 'id' | 'source' | 'nonce' | 'bid' | 'expiresAtLedger'> {
  return {
    type: 'entry',
    id: intentHash,
    source: payerOf({ intent, agentAddress: addressOf(agent) }),
    nonce: nonceOf(intentHash),
    bid: 0n,
    expiresAtLedger: builtAtLedger + entryLifetime((intent as X402Intent).accepted),
  };
}

function transferOf({ config }: Services, agent: Agent, { intent }: StoredIntent): AuthorisedCall {
  const bound = {
    network: config.networkPassphrase,
    agentId: agent.id,
    agentAddress: addressOf(agent),
    intent,
  };
  return one(invocationOf(bound)?.authorises ?? []);
}

const termsOf = ({ source, nonce, expiresAtLedger }: Entry): Parameters<typeof bearerEntry>[1] => ({
  payer: source,
  nonce,
  expiresAtLedger,
});

export function entryPayload(services: Services, agent: Agent, intent: StoredIntent, entry: Entry): string {
  const unsigned = bearerEntry(transferOf(services, agent, intent), termsOf(entry));
  return payloadOf(unsigned, entry.expiresAtLedger, services.config.networkPassphrase).toString('hex');
}

/** In stroops. Each facilitator may set another, and none says which, so a higher fee is only a warning. */
const REFERENCE_FEE_CAP = 50_000n;

function feeWarnings(resourceFee: bigint): Failure[] {
  const fee = BigInt(BASE_FEE) + resourceFee;
  const message = `Settling this costs the seller’s facilitator ${fee} stroops. By default it pays at most ${REFERENCE_FEE_CAP}, so it may refuse. Then nothing is paid.`;
  return fee > REFERENCE_FEE_CAP ? [failure('facilitator_fee', message)] : [];
}

/** Simulates the signed entry, which alone runs an account contract's checks, and makes the seller's header. */
export async function headerFor(
  services: Services,
  { agent, intent: stored }: Situation,
  entry: Entry,
  signature: Buffer,
): Promise<Pick<StoredIntent, 'paymentHeader' | 'simulation'> | Failure> {
  const { intent, intentHash, simulation } = stored;
  const transfer = transferOf(services, agent, stored);
  const auth = [bearerEntry(transfer, termsOf(entry), { publicKey: addressOf(agent), signature })];
  const run = await reachSoroban(services).simulate(transfer, NO_SOURCE, auth);
  if (!run.ok) return contractFailure(intent, run.error);
  return {
    paymentHeader: encodePaymentHeader(
      intent as X402Intent,
      intentHash,
      unsignedCall(transfer, NO_SOURCE, auth, run.data),
    ),
    simulation: simulation && {
      ...simulation,
      warnings: [...simulation.warnings, ...feeWarnings(run.data.resourceFee)],
    },
  };
}
