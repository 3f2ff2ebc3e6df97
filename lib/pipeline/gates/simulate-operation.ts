import { splitAddress } from '../../core/address.ts';
import { formatAmount, MAX_STROOPS, toStroops } from '../../core/amount.ts';
import { splitAsset, XLM } from '../../core/asset.ts';
import type { Failure } from '../../core/status.ts';
import type { InFlight } from '../../settlement/attempts.ts';
import type { LedgerAccount } from '../../stellar/ledger.ts';
import { minimumBalance, spendableOf, spendableXlm } from '../../stellar/spendable.ts';
import { failure } from '../status.ts';
import { apply, nameOf, type Step } from './debit.ts';

export interface SimulationContext {
  /** These two change with each operation that passes. */
  agent: LedgerAccount;
  accounts: Map<string, LedgerAccount>;
  baseReserve: bigint;
  /** Zero when a channel or a funder pays. */
  ownFee: bigint;
  memoGiven: boolean;
  inFlight: readonly InFlight[];
  warnings: Failure[];
}

export const IN_FLIGHT = failure(
  'payments_in_flight',
  'Waiting for this agent’s earlier payments to settle.',
);

function inFlightOf({ inFlight, agent }: SimulationContext, asset: string): bigint {
  let total = 0n;
  for (const { debits, source, bid } of inFlight) {
    total += BigInt(debits[asset] ?? 0);
    if (asset === XLM && source === agent.address) total += bid;
  }
  return total;
}

export function coverXlm(context: SimulationContext, amount: bigint): Failure | null {
  const { agent, baseReserve, ownFee } = context;
  const spendable = spendableXlm(agent, baseReserve);
  if (spendable < amount + ownFee) {
    return failure(
      'insufficient_balance',
      `This needs ${formatAmount(amount + ownFee)} XLM with its fee, and ${formatAmount(spendable)} XLM can be spent: ` +
        `of a balance of ${formatAmount(agent.balance)} XLM, ${formatAmount(minimumBalance(agent, baseReserve)).replace(/\.?0+$/, '')} XLM is the account’s reserve` +
        (agent.sellingLiabilities > 0n
          ? ` and ${formatAmount(agent.sellingLiabilities)} XLM is on offer.`
          : '.'),
    );
  }
  return amount + ownFee > 0n && spendable - inFlightOf(context, XLM) < amount + ownFee ? IN_FLIGHT : null;
}

/** A trustline change of ours that is still in flight may be just what is missing. */
const unlessTrustlineChanging = ({ inFlight }: SimulationContext, asset: string, error: Failure): Failure =>
  inFlight.some(({ debits }) => debits[asset] === '0') ? IN_FLIGHT : error;

export function cover(context: SimulationContext, asset: string, amount: bigint): Failure | null {
  if (asset === XLM) return coverXlm(context, amount);
  if (splitAsset(asset).issuer === context.agent.address) return coverXlm(context, 0n);
  const line = context.agent.trustlines.get(asset);
  if (!line)
    return unlessTrustlineChanging(
      context,
      asset,
      failure('no_trustline', 'The agent has no trustline for this asset.'),
    );
  if (!line.authorized)
    return failure('not_authorized', 'The issuer has not authorised the agent to send this asset.');
  if (spendableOf(line) < amount) {
    return failure(
      'insufficient_balance',
      `The agent can spend only ${formatAmount(spendableOf(line))} of this asset.`,
    );
  }
  return (
    coverXlm(context, 0n) ?? (spendableOf(line) - inFlightOf(context, asset) < amount ? IN_FLIGHT : null)
  );
}

function receive(
  context: SimulationContext,
  destination: LedgerAccount,
  asset: string,
  amount: bigint,
): Failure | null {
  if (splitAsset(asset).issuer === destination.address) {
    context.warnings.push(
      failure('pays_issuer', 'The destination issues this asset, so the payment destroys it.'),
    );
    return null;
  }
  const holding =
    asset === XLM
      ? { ...destination, limit: MAX_STROOPS, authorized: true }
      : destination.trustlines.get(asset);
  if (!holding)
    return failure('destination_no_trustline', 'The destination has no trustline for this asset.');
  if (!holding.authorized) {
    return failure(
      'destination_not_authorized',
      'The issuer has not authorised the destination to hold this asset.',
    );
  }
  if (holding.balance + holding.buyingLiabilities + amount > holding.limit) {
    return failure(
      'destination_line_full',
      'The payment would pass the limit of the destination’s trustline.',
    );
  }
  return null;
}

/** SEP-29. The network does not enforce it, so the sender must. */
export function missingMemo(context: SimulationContext, address: string): Failure | null {
  return context.accounts.get(address)?.memoRequired && !context.memoGiven
    ? failure('memo_required', 'The destination requires a memo, or it will not know whose money this is.')
    : null;
}

export function reach(
  context: SimulationContext,
  address: string,
  asset: string,
  amount: bigint,
): Failure | null {
  const destination = context.accounts.get(splitAddress(address).account);
  if (!destination) {
    const cure = 'Fund it first: an agent can, by an XLM payment with "createAccount": true.';
    return failure('destination_not_found', `The destination account does not exist. ${cure}`);
  }
  if (destination.address === context.agent.address)
    return failure('self_payment', 'The destination is the agent’s own account.');
  return missingMemo(context, address) ?? receive(context, destination, asset, amount);
}

const pay = (context: SimulationContext, address: string, asset: string, amount: bigint): Failure | null =>
  reach(context, address, asset, amount) ?? cover(context, asset, amount);

function createAccount(context: SimulationContext, address: string, amount: bigint): Failure | null {
  const minimum = 2n * context.baseReserve;
  if (context.accounts.has(address))
    return failure('destination_exists', 'The destination has been created meanwhile.');
  if (amount < minimum)
    return failure('below_reserve', `A new account needs at least ${formatAmount(minimum)} XLM.`);
  context.warnings.push(
    failure('creates_account', 'The destination does not exist yet. This payment creates it.'),
  );
  return coverXlm(context, amount);
}

function changeTrust(context: SimulationContext, asset: string, limit: bigint): Failure | null {
  const issuer = splitAsset(asset).issuer ?? '';
  const line = context.agent.trustlines.get(asset);
  if (issuer === context.agent.address)
    return failure('own_asset', 'An issuer needs no trustline for its own asset.');
  if (limit > 0n && !context.accounts.has(issuer))
    return failure('issuer_not_found', 'The asset’s issuer does not exist.');
  if (!line && limit === 0n)
    return unlessTrustlineChanging(
      context,
      asset,
      failure('no_trustline', 'There is no such trustline to remove.'),
    );
  if (line && limit < line.balance + line.buyingLiabilities) {
    if (inFlightOf(context, asset) > 0n) return IN_FLIGHT;
    return failure(
      'trustline_not_empty',
      `The agent holds ${formatAmount(line.balance)} of this asset, more than the limit.`,
    );
  }
  if (!line)
    context.warnings.push(
      failure('raises_reserve', `A trustline ties up ${formatAmount(context.baseReserve)} XLM.`),
    );
  return coverXlm(context, line ? 0n : context.baseReserve);
}

function merge(context: SimulationContext, address: string): Failure | null {
  const { agent, inFlight } = context;
  if (inFlight.length > 0) return IN_FLIGHT;
  const otherSigners = [...agent.signers.keys()].filter((key) => key !== agent.address).length;
  if (agent.subentries > otherSigners || agent.sponsoring > 0) {
    return failure(
      'account_not_empty',
      'The account has an offer, a data entry, a sponsorship or a trustline that Purser did not make.',
    );
  }
  return reach(context, address, XLM, agent.balance) ?? coverXlm(context, 0n);
}

type NewSigner = NonNullable<Extract<Step, { type: 'setOptions' }>['signer']>;

const keyOf = (signer: NewSigner): string => signer.ed25519PublicKey ?? '';

function setSigner(context: SimulationContext, signer: NewSigner): Failure | null {
  const isNew = signer.weight !== 0 && !context.agent.signers.has(keyOf(signer));
  return coverXlm(context, isNew ? context.baseReserve : 0n);
}

function simulateOperation(context: SimulationContext, operation: Step): Failure | null {
  if (operation.type === 'payment')
    return pay(context, operation.destination, nameOf(operation.asset), toStroops(operation.amount));
  if (operation.type === 'pathPaymentStrictReceive')
    return (
      reach(context, operation.destination, nameOf(operation.destAsset), toStroops(operation.destAmount)) ??
      cover(context, nameOf(operation.sendAsset), toStroops(operation.sendMax))
    );
  if (operation.type === 'createAccount')
    return createAccount(context, operation.destination, toStroops(operation.startingBalance));
  if (operation.type === 'changeTrust' && 'code' in operation.line)
    return changeTrust(context, nameOf(operation.line), toStroops(operation.limit));
  if (operation.type === 'setOptions' && operation.signer) return setSigner(context, operation.signer);
  if (operation.type === 'accountMerge') return merge(context, operation.destination);
  return failure('unknown_operation', 'The envelope holds an operation that cannot be simulated.');
}

/** Null if they would all succeed. It debits as it goes. */
export function simulateOperations(context: SimulationContext, operations: readonly Step[]): Failure | null {
  for (const operation of operations) {
    const error = simulateOperation(context, operation);
    if (error) return error;
    context.agent = apply(context.accounts, context.agent, operation);
  }
  return null;
}
