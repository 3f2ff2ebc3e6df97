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
import { one } from '../../db/database.ts';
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
  /** The rest of its pack. */
  riders?: readonly AgentIntent[];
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

/** A result for each intent of the pack. Each is judged as though those before it that passed had been paid. */
export function simulatePack(input: SimulationInput): SimulationResult[] {
  const { intent, riders = [], snapshot, agentAddress, inFlight } = input;
  const intents = [intent, ...riders];
  const all = (result: SimulationResult): SimulationResult[] => intents.map(() => result);
  const { head, accounts, contract } = snapshot;
  const ledger = ledgerOf(snapshot);
  const transaction =
    input.envelopeXdr === null ? null : new Transaction(input.envelopeXdr, input.networkPassphrase);
  const operations = (transaction?.operations ?? []).filter(({ type }) => type !== 'bumpSequence');
  const bumped = transaction && snapshot.partner?.paysFee;
  const fee = bumped ? bumpedFee(transaction) : BigInt(transaction?.fee ?? 0);
  const summary = {
    fee: formatAmount(fee / BigInt(intents.length)),
    operationCount: Math.max(operations.length / intents.length, 1),
    ledger,
  };

  // A failure is final, so it is believed only from a server that shows everything we know of.
  const fail = (error: Failure, warnings: Failure[] = []): SimulationResult =>
    ledger < head.sequence || inFlight.some((envelope) => envelope.ledger !== null)
      ? wait(LAGGING)
      : { outcome: 'fail', simulation: { ok: false, ...summary, warnings }, error };

  const stalled = input.now.getTime() / 1000 - head.closeTime > MAX_LAG_SECONDS;
  if (stalled || ledger < Math.max(head.sequence - MAX_LAG_LEDGERS, input.laneLastLedger))
    return all(wait(LAGGING));

  const agent = accounts.get(agentAddress);
  if (!agent)
    return all(fail(failure('source_not_found', 'The agent’s account does not exist on the ledger.')));
  const plan = planOf(intent);
  if ((plan.deadline ?? Infinity) - input.now.getTime() / 1000 < MIN_SECONDS_LEFT)
    return all(fail(failure('offer_expired', 'The seller’s offer has run out. Ask the seller again.')));
  const changesAccount = plan.operations.some(({ type }) => type === 'merge' || type === 'change_keys');
  if (!canSign(agent, agentAddress, changesAccount ? 'high' : 'medium')) {
    return all(
      fail(failure('key_not_authorized', 'The agent’s key is no longer allowed to sign for its account.')),
    );
  }
  const trouble = transaction && laneTrouble(transaction, input);
  if (trouble) return all(wait(trouble));

  const context: SimulationContext = {
    agent,
    accounts: new Map(accounts),
    baseReserve: head.baseReserve,
    ownFee: transaction?.source === agentAddress && !bumped ? fee : 0n,
    memoGiven: plan.memo !== undefined,
    inFlight,
    warnings: [],
  };
  const sandwich = sandwichOf(plan, agentAddress, snapshot.partner);
  function errorAt(place: number): Failure | null {
    if (contract) return simulateContract(context, intent, contract);
    if (sandwich && transaction) return simulateSandwich(context, sandwich, plan, transaction);
    const own = riders.length > 0 ? operations.slice(place, place + 1) : operations;
    return simulateOperations(context, own) ?? checkPrices(snapshot.prices, context.warnings);
  }
  const unpaid = unpaidFee(context, plan);
  return intents.map((_, place) => {
    const warnings: Failure[] = (context.warnings = []);
    const error = unpaid ?? errorAt(place);
    if (error) return error.code === 'payments_in_flight' ? wait(error) : fail(error, warnings);
    return { outcome: 'pass', simulation: { ok: true, ...summary, warnings } };
  });
}

export const simulate = (input: Omit<SimulationInput, 'riders'>): SimulationResult =>
  one(simulatePack(input));
