import type { Asset, Transaction } from '@stellar/stellar-sdk/base';
import { splitAddress } from '../../intent/address.ts';
import { formatAmount, MAX_STROOPS, toStroops } from '../../intent/amount.ts';
import { splitAsset, XLM } from '../../intent/asset.ts';
import type { Failure } from '../../intent/record.ts';
import type { LedgerAccount } from '../../stellar/ledger.ts';
import { minimumBalance, spendableOf, spendableXlm } from '../../stellar/spendable.ts';
import { failure } from '../status.ts';
import type { InFlight } from './snapshot.ts';

export interface Scene {
  agent: LedgerAccount;
  accounts: ReadonlyMap<string, LedgerAccount>;
  baseReserve: bigint;
  /** Zero when a channel pays. */
  ownFee: bigint;
  memoGiven: boolean;
  inFlight: readonly InFlight[];
  warnings: Failure[];
}

export const IN_FLIGHT = failure(
  'payments_in_flight',
  'Waiting for this agent’s earlier payments to settle.',
);

const nameOf = (asset: Asset): string => (asset.isNative() ? XLM : `${asset.code}:${asset.issuer}`);

function inFlightOf({ inFlight, agent }: Scene, asset: string): bigint {
  let total = 0n;
  for (const { debits, source, bid } of inFlight) {
    total += BigInt(debits[asset] ?? 0);
    if (asset === XLM && source === agent.address) total += bid;
  }
  return total;
}

export function coverXlm(scene: Scene, amount: bigint): Failure | null {
  const { agent, baseReserve, ownFee } = scene;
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
  return amount + ownFee > 0n && spendable - inFlightOf(scene, XLM) < amount + ownFee ? IN_FLIGHT : null;
}

/** A trustline change of ours that is still in flight may be just what is missing. */
const unlessTrustlineChanging = ({ inFlight }: Scene, asset: string, error: Failure): Failure =>
  inFlight.some(({ debits }) => debits[asset] === '0') ? IN_FLIGHT : error;

export function cover(scene: Scene, asset: string, amount: bigint): Failure | null {
  if (asset === XLM) return coverXlm(scene, amount);
  if (splitAsset(asset).issuer === scene.agent.address) return coverXlm(scene, 0n);
  const line = scene.agent.trustlines.get(asset);
  if (!line)
    return unlessTrustlineChanging(
      scene,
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
  return coverXlm(scene, 0n) ?? (spendableOf(line) - inFlightOf(scene, asset) < amount ? IN_FLIGHT : null);
}

function receive(scene: Scene, destination: LedgerAccount, asset: string, amount: bigint): Failure | null {
  if (splitAsset(asset).issuer === destination.address) {
    scene.warnings.push(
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
export function missingMemo(scene: Scene, address: string): Failure | null {
  return scene.accounts.get(address)?.memoRequired && !scene.memoGiven
    ? failure('memo_required', 'The destination requires a memo, or it will not know whose money this is.')
    : null;
}

function reach(scene: Scene, address: string, asset: string, amount: bigint): Failure | null {
  const destination = scene.accounts.get(splitAddress(address).account);
  if (!destination) {
    const cure = 'Fund it first: an agent can, by an XLM payment with "createAccount": true.';
    return failure('destination_not_found', `The destination account does not exist. ${cure}`);
  }
  if (destination.address === scene.agent.address)
    return failure('self_payment', 'The destination is the agent’s own account.');
  return missingMemo(scene, address) ?? receive(scene, destination, asset, amount);
}

const pay = (scene: Scene, address: string, asset: string, amount: bigint): Failure | null =>
  reach(scene, address, asset, amount) ?? cover(scene, asset, amount);

function createAccount(scene: Scene, address: string, amount: bigint): Failure | null {
  const minimum = 2n * scene.baseReserve;
  if (scene.accounts.has(address))
    return failure('destination_exists', 'The destination has been created meanwhile.');
  if (amount < minimum)
    return failure('below_reserve', `A new account needs at least ${formatAmount(minimum)} XLM.`);
  scene.warnings.push(
    failure('creates_account', 'The destination does not exist yet. This payment creates it.'),
  );
  return coverXlm(scene, amount);
}

function changeTrust(scene: Scene, asset: string, limit: bigint): Failure | null {
  const issuer = splitAsset(asset).issuer ?? '';
  const line = scene.agent.trustlines.get(asset);
  if (issuer === scene.agent.address)
    return failure('own_asset', 'An issuer needs no trustline for its own asset.');
  if (limit > 0n && !scene.accounts.has(issuer))
    return failure('issuer_not_found', 'The asset’s issuer does not exist.');
  if (!line && limit === 0n)
    return unlessTrustlineChanging(
      scene,
      asset,
      failure('no_trustline', 'There is no such trustline to remove.'),
    );
  if (line && limit < line.balance + line.buyingLiabilities) {
    if (inFlightOf(scene, asset) > 0n) return IN_FLIGHT;
    return failure(
      'trustline_not_empty',
      `The agent holds ${formatAmount(line.balance)} of this asset, more than the limit.`,
    );
  }
  if (!line)
    scene.warnings.push(
      failure('raises_reserve', `A trustline ties up ${formatAmount(scene.baseReserve)} XLM.`),
    );
  return coverXlm(scene, line ? 0n : scene.baseReserve);
}

function merge(scene: Scene, address: string): Failure | null {
  const { agent, inFlight } = scene;
  if (inFlight.length > 0) return IN_FLIGHT;
  const otherSigners = [...agent.signers.keys()].filter((key) => key !== agent.address).length;
  if (agent.subentries > otherSigners || agent.sponsoring > 0) {
    return failure(
      'account_not_empty',
      'The account has an offer, a data entry, a sponsorship or a trustline that Purser did not make.',
    );
  }
  return reach(scene, address, XLM, agent.balance) ?? coverXlm(scene, 0n);
}

type Step = Transaction['operations'][number];

type NewSigner = NonNullable<Extract<Step, { type: 'setOptions' }>['signer']>;

const keyOf = (signer: NewSigner): string => signer.ed25519PublicKey ?? '';

function setSigner(scene: Scene, signer: NewSigner): Failure | null {
  const isNew = signer.weight !== 0 && !scene.agent.signers.has(keyOf(signer));
  return coverXlm(scene, isNew ? scene.baseReserve : 0n);
}

function simulateOperation(scene: Scene, operation: Step): Failure | null {
  if (operation.type === 'payment')
    return pay(scene, operation.destination, nameOf(operation.asset), toStroops(operation.amount));
  if (operation.type === 'createAccount')
    return createAccount(scene, operation.destination, toStroops(operation.startingBalance));
  if (operation.type === 'changeTrust' && 'code' in operation.line)
    return changeTrust(scene, nameOf(operation.line), toStroops(operation.limit));
  if (operation.type === 'setOptions' && operation.signer) return setSigner(scene, operation.signer);
  if (operation.type === 'accountMerge') return merge(scene, operation.destination);
  return failure('unknown_operation', 'The envelope holds an operation that cannot be simulated.');
}

/** Only closing and replacing a recovery key have several operations, so only what they remove is carried over. */
function after(agent: LedgerAccount, operation: Step): LedgerAccount {
  if (operation.type === 'setOptions' && operation.signer?.weight === 0)
    return { ...agent, subentries: agent.subentries - Number(agent.signers.has(keyOf(operation.signer))) };
  const trustlines = new Map(agent.trustlines);
  if (operation.type === 'payment') {
    const line = trustlines.get(nameOf(operation.asset));
    if (line)
      trustlines.set(nameOf(operation.asset), {
        ...line,
        balance: line.balance - toStroops(operation.amount),
      });
  } else if (operation.type === 'changeTrust' && 'code' in operation.line)
    trustlines.delete(nameOf(operation.line));
  return { ...agent, trustlines, subentries: agent.subentries - (agent.trustlines.size - trustlines.size) };
}

/** Null if they would all succeed. */
export function simulateOperations(scene: Scene, [operation, ...rest]: readonly Step[]): Failure | null {
  if (!operation) return null;
  const error = simulateOperation(scene, operation);
  return (
    error ??
    (rest.length > 0 ? simulateOperations({ ...scene, agent: after(scene.agent, operation) }, rest) : null)
  );
}
