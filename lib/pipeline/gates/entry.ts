import { BASE_FEE } from '@stellar/stellar-sdk/base';
import type { Failure } from '../../core/status.ts';
import { addressOf } from '../../db/agents.ts';
import { one } from '../../db/database.ts';
import type { Agent } from '../../db/schema/agents.ts';
import type { Entry } from '../../db/schema/attempts.ts';
import type { StoredIntent } from '../../db/schema/intents.ts';
import { payerOf } from '../../kinds/bound.ts';
import type { AuthorisedCall } from '../../kinds/calls.ts';
import { ledgersUntil, nonceOf } from '../../kinds/entry.ts';
import { planOf } from '../../kinds/kinds.ts';
import type { EntryCarrier } from '../../kinds/plan.ts';
import { bearerEntry, payloadOf } from '../../kinds/xdr/authorisation.ts';
import { invocationOf } from '../../kinds/xdr/invocation.ts';
import { NO_SOURCE } from '../../stellar/soroban/soroban.ts';
import { unsignedCall } from '../../stellar/soroban/transaction.ts';
import type { Situation } from '../intent-state.ts';
import type { Services } from '../services.ts';
import { failure } from '../status.ts';
import { contractFailure } from './simulate-contract.ts';
import { reachSoroban } from './snapshot.ts';

// What gate 6 needs of an auth entry: its terms, what is signed for it, and the header that comes of it.

function carrierOf({ intent }: StoredIntent): EntryCarrier {
  const { carrier } = planOf(intent);
  if (carrier.type !== 'entry') throw new TypeError('The intent is not carried by an auth entry.');
  return carrier;
}

export function entryFor(
  agent: Agent,
  stored: StoredIntent,
  builtAtLedger: number,
  now: Date,
): Pick<Entry, 'type' | 'id' | 'source' | 'nonce' | 'bid' | 'expiresAtLedger'> {
  const { intent, intentHash } = stored;
  const left = ledgersUntil(planOf(intent).deadline, now.getTime() / 1000);
  return {
    type: 'entry',
    id: intentHash,
    source: payerOf({ intent, agentAddress: addressOf(agent) }),
    nonce: nonceOf(intentHash),
    bid: 0n,
    expiresAtLedger: builtAtLedger + Math.min(carrierOf(stored).lifetime, left),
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
): Promise<Pick<StoredIntent, 'paymentHeader' | 'simulation'> | Failure | null> {
  const { intent, intentHash, simulation } = stored;
  const transfer = transferOf(services, agent, stored);
  const auth = [bearerEntry(transfer, termsOf(entry), { publicKey: addressOf(agent), signature })];
  const run = await reachSoroban(services).simulate(transfer, NO_SOURCE, auth);
  // A signature that came too late is no fault of the call's: the follower ends it as expired.
  if (!run.ok) return run.ledger >= entry.expiresAtLedger ? null : contractFailure(intent, run.error);
  return {
    paymentHeader: carrierOf(stored).header(
      intentHash,
      unsignedCall(transfer, NO_SOURCE, auth, run.data),
      entry.source,
    ),
    simulation: simulation && {
      ...simulation,
      warnings: [...simulation.warnings, ...feeWarnings(run.data.resourceFee)],
    },
  };
}
