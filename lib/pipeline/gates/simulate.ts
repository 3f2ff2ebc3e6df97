import { Transaction } from '@stellar/stellar-sdk/base';
import { formatAmount } from '../../core/amount.ts';
import type { Failure, Simulation } from '../../core/status.ts';
import type { AgentIntent } from '../../kinds/schema.ts';
import { planOf } from '../../kinds/kinds.ts';
import { canSign, spendableXlm } from '../../stellar/spendable.ts';
import { failure } from '../status.ts';
import { checkPrices } from './market.ts';
import { simulateContract } from './simulate-contract.ts';
import type { InFlight } from '../../settlement/attempts.ts';
import { simulateOperations, type SimulationContext } from './simulate-operation.ts';
import { ledgerOf, type Snapshot } from './snapshot.ts';
import { sandwichOf } from '../../kinds/partner.ts';
import { bumpedFee } from '../../kinds/xdr/sponsorship.ts';
import { simulateSandwich, unpaidFee } from './partner.ts';

// Gate 5. Pure: it judges the envelope's own bytes against a snapshot.

/** A server whose newest ledger is older than this is not showing the present. */
const MAX_LAG_SECONDS = 45;
/** The same, for accounts that came from another node than the newest ledger did. */
const MAX_LAG_LEDGERS = 9;

/** A seller needs about two ledgers to settle. */
const MIN_SECONDS_LEFT = 12;

export interface SimulationInput {
  intent: AgentIntent;
  /** Null for an auth entry, whose transaction someone else builds and pays for. */
  envelopeXdr: string | null;
  networkPassphrase: string;
  agentAddress: string;
  snapshot: Snapshot;
  inFlight: readonly InFlight[];
  laneLastLedger: number;
  channelKey: string | null;
  now: Date;
}

export type SimulationResult =
  | { outcome: 'pass'; simulation: Simulation }
  | { outcome: 'fail'; simulation: Simulation; error: Failure }
  | { outcome: 'wait'; error: Failure };

export const LAGGING = failure('ledger_lagging', 'The Stellar server is behind the network.');
export const CHANNEL_UNUSABLE = failure(
  'channel_unusable',
  'A channel account cannot pay its fee or be signed for.',
);

const wait = (error: Failure): SimulationResult => ({ outcome: 'wait', error });

/** Why the transaction's source cannot carry it just now. */
function laneTrouble(
  transaction: Transaction,
  { snapshot, agentAddress, channelKey }: SimulationInput,
): Failure | null {
  const { head, accounts } = snapshot;
  const fee = BigInt(transaction.fee);
  const source = accounts.get(transaction.source);
  if (!source) return CHANNEL_UNUSABLE;
  const onChannel = transaction.source !== agentAddress;
  if (
    onChannel &&
    (!canSign(source, channelKey ?? '', 'low') || spendableXlm(source, head.baseReserve) < fee)
  )
    return CHANNEL_UNUSABLE;
  if (BigInt(transaction.sequence) !== source.sequence + 1n)
    return failure('sequence_moved', 'The source account’s sequence number has moved.');
  if (fee < head.baseFee * BigInt(transaction.operations.length))
    return failure('fee_too_low', 'The network’s base fee is above this deployment’s highest bid.');
  return null;
}

export function simulate(input: SimulationInput): SimulationResult {
  const { intent, snapshot, agentAddress, inFlight } = input;
  const { head, accounts, contract } = snapshot;
  const ledger = ledgerOf(snapshot);
  const transaction =
    input.envelopeXdr === null ? null : new Transaction(input.envelopeXdr, input.networkPassphrase);
  const operations = transaction?.operations ?? [];
  const bumped = transaction && snapshot.partner?.paysFee;
  const fee = bumped ? bumpedFee(transaction) : BigInt(transaction?.fee ?? 0);
  const warnings: Failure[] = [];
  const summary = {
    fee: formatAmount(fee),
    operationCount: Math.max(operations.length, 1),
    warnings,
    ledger,
  };

  // A failure is final, so it is believed only from a server that shows everything we know of.
  const fail = (error: Failure): SimulationResult =>
    ledger < head.sequence || inFlight.some((envelope) => envelope.ledger !== null)
      ? wait(LAGGING)
      : { outcome: 'fail', simulation: { ok: false, ...summary }, error };

  const stalled = input.now.getTime() / 1000 - head.closeTime > MAX_LAG_SECONDS;
  if (stalled || ledger < Math.max(head.sequence - MAX_LAG_LEDGERS, input.laneLastLedger))
    return wait(LAGGING);

  const agent = accounts.get(agentAddress);
  if (!agent) return fail(failure('source_not_found', 'The agent’s account does not exist on the ledger.'));
  const plan = planOf(intent);
  if ((plan.deadline ?? Infinity) - input.now.getTime() / 1000 < MIN_SECONDS_LEFT)
    return fail(failure('offer_expired', 'The seller’s offer has run out. Ask the seller again.'));
  const changesAccount = plan.operations.some(({ type }) => type === 'merge' || type === 'change_keys');
  if (!canSign(agent, agentAddress, changesAccount ? 'high' : 'medium')) {
    return fail(
      failure('key_not_authorized', 'The agent’s key is no longer allowed to sign for its account.'),
    );
  }
  const trouble = transaction && laneTrouble(transaction, input);
  if (trouble) return wait(trouble);

  const context: SimulationContext = {
    agent,
    accounts,
    baseReserve: head.baseReserve,
    ownFee: transaction?.source === agentAddress && !bumped ? fee : 0n,
    memoGiven: plan.memo !== undefined,
    inFlight,
    warnings,
  };
  const sandwich = sandwichOf(plan, agentAddress, snapshot.partner);
  const error =
    unpaidFee(context, plan) ??
    (contract
      ? simulateContract(context, intent, contract)
      : sandwich && transaction
        ? simulateSandwich(context, sandwich, plan, transaction)
        : (simulateOperations(context, operations) ?? checkPrices(snapshot.prices, warnings)));
  if (error) return error.code === 'payments_in_flight' ? wait(error) : fail(error);
  return { outcome: 'pass', simulation: { ok: true, ...summary } };
}
