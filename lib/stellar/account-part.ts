import { Address, encodeMuxedAccountToAddress, SignerKey, xdr } from '@stellar/stellar-sdk/base';
import { isContract, splitAddress } from '../core/address.ts';
import type { Memo } from '../core/memo.ts';
import { tokenOf } from '../kinds/xdr/assets.ts';
import { addressOf, type EnvelopeSummary, noncesInFootprint, summarizeEnvelope } from './envelope.ts';
import type { AccountTransaction, BalanceChange } from './ledger.ts';

export type Operation = EnvelopeSummary['operations'][number];

/** A server's word on one balance. `operation` is its index in the transaction. */
export interface RawChange {
  operation: number;
  asset: string;
  amount: bigint;
}

/** The word of an asset's own contract on what a contract call moved. */
export interface TokenEvent {
  asset: string;
  amount: bigint;
  from: string | null;
  to: string | null;
  clawback: boolean;
}

export type AccountPart = Pick<
  AccountTransaction,
  'memo' | 'changes' | 'signed' | 'asSource' | 'weights' | 'merged' | 'nonces' | 'contractId'
>;

function memoOf({ memo }: EnvelopeSummary): Memo | null {
  if (memo.type === 'memoNone') return null;
  if (memo.type === 'memoId') return { type: 'id', value: String(memo.id) };
  // Anyone may send any bytes, and Postgres cannot store a zero.
  if (memo.type === 'memoText')
    return { type: 'text', value: Buffer.from(memo.text.bytes).toString().replaceAll('\0', '\uFFFD') };
  return {
    type: memo.type === 'memoHash' ? 'hash' : 'return',
    value: Buffer.from(memo.value.toBytes()).toString('hex'),
  };
}

const callOf = ({ body }: Operation): xdr.InvokeContractArgs | null =>
  body.type === 'invokeHostFunction' && body.value.hostFunction.type === 'hostFunctionTypeInvokeContract'
    ? body.value.hostFunction.invokeContract
    : null;

const spell = (value: xdr.ScVal | undefined): string | null =>
  value?.type === 'scvAddress' ? Address.fromScAddress(value.value).toString() : null;

/** Who gives and who gets, where the operation itself says so. */
function partiesOf(operation: Operation): [from: string | null, to: string | null] {
  const { source, body } = operation;
  switch (body.type) {
    case 'payment':
    case 'pathPaymentStrictReceive':
    case 'pathPaymentStrictSend':
      return [source, encodeMuxedAccountToAddress(body.value.destination)];
    case 'createAccount':
      return [source, addressOf(body.value.destination.ed25519)];
    case 'accountMerge':
      return [source, encodeMuxedAccountToAddress(body.value)];
    case 'clawback':
      return [encodeMuxedAccountToAddress(body.value.from), source];
    default:
      break;
  }
  const call = callOf(operation);
  const at = ['transfer', 'transfer_from'].indexOf(String(call?.functionName));
  return call && at >= 0 ? [spell(call.args[at]), spell(call.args[at + 1])] : [null, null];
}

const unmuxed = (address: string | null): string | null => address && splitAddress(address).account;

function counterpartyOf(operation: Operation | undefined, address: string, amount: bigint): string | null {
  const [from, to] = operation ? partiesOf(operation) : [null, null];
  const [self, other] = amount < 0n ? [from, to] : [to, from];
  return unmuxed(self) === address ? other : null;
}

function noncesOf({ body }: Operation, address: string): bigint[] {
  return (body.type === 'invokeHostFunction' ? body.value.auth : []).flatMap(({ credentials }) => {
    if (credentials.type === 'sorobanCredentialsSourceAccount') return [];
    const given =
      'addressCredentials' in credentials.value ? credentials.value.addressCredentials : credentials.value;
    return Address.fromScAddress(given.address).toString() === address ? given.nonce : [];
  });
}

/** An account contract's `pay` takes the agent's key through another address's auth entry. */
function authorisesPay({ body }: Operation, address: string): boolean {
  const isPay = ({ function: call, subInvocations }: xdr.SorobanAuthorizedInvocation): boolean =>
    (call.type === 'sorobanAuthorizedFunctionTypeContractFn' &&
      String(call.value.functionName) === 'pay' &&
      Address.fromScAddress(call.value.contractAddress).toString() === address) ||
    subInvocations.some(isPay);
  return body.type === 'invokeHostFunction' && body.value.auth.some((entry) => isPay(entry.rootInvocation));
}

function weightsOf({ source, body }: Operation, address: string): [string, number][] {
  if (source !== address || body.type !== 'setOptions') return [];
  const { masterWeight, lowThreshold, medThreshold, highThreshold, signer } = body.value;
  return Object.entries({
    [address]: masterWeight,
    low: lowThreshold,
    medium: medThreshold,
    high: highThreshold,
    ...(signer && { [SignerKey.encodeSignerKey(signer.key)]: signer.weight }),
  }).filter((entry): entry is [string, number] => entry[1] !== null);
}

const TAKES_OFFERS = /^(pathPayment|manage\w+Offer|createPassiveSellOffer)/;

function causeOf(
  operation: Operation | undefined,
  { asset, amount, counterparty }: BalanceChange,
  address: string,
  network: string,
): BalanceChange['cause'] {
  if (!operation) return undefined;
  const { source, body } = operation;
  if (source !== address && counterparty === null && TAKES_OFFERS.test(body.type)) return 'offer';
  if (amount > 0n) return undefined;
  if (body.type === 'clawback') return 'clawback';
  const call = callOf(operation);
  const isDirect =
    call !== null &&
    ['transfer', 'burn'].includes(String(call.functionName)) &&
    Address.fromScAddress(call.contractAddress).toString() === tokenOf(asset, network);
  return isDirect ? 'signature' : undefined;
}

/** One for each key. An issuer has no balance of its own asset. */
function netted<Change extends { asset: string; amount: bigint }>(
  changes: Change[],
  address: string,
  keyOf: (change: Change) => string,
): Change[] {
  const net = new Map<string, Change>();
  for (const change of changes) {
    const key = `${change.asset} ${keyOf(change)}`;
    net.set(key, { ...change, amount: change.amount + (net.get(key)?.amount ?? 0n) });
  }
  return [...net.values()].filter(({ asset, amount }) => amount !== 0n && !asset.endsWith(address));
}

function changesOfEvents(events: TokenEvent[], address: string): BalanceChange[] {
  const changes = events.flatMap(({ asset, amount, from, to, clawback }): BalanceChange[] => [
    ...(from === address
      ? [{ asset, amount: -amount, counterparty: to, ...(clawback && { cause: 'clawback' as const }) }]
      : []),
    ...(unmuxed(to) === address ? [{ asset, amount, counterparty: from }] : []),
  ]);
  return netted(changes, address, ({ counterparty, cause }) => `${counterparty} ${cause}`);
}

/** One change for each operation and asset, with a contract's clawbacks apart from the rest of it. */
function changesOfAccount(
  raw: RawChange[],
  events: TokenEvent[],
  operations: Operation[],
  address: string,
  network: string,
): BalanceChange[] {
  const clawbacks = changesOfEvents(events, address).filter(({ cause }) => cause === 'clawback');
  const rest = [...raw, ...clawbacks.map(({ asset, amount }) => ({ operation: 0, asset, amount: -amount }))];
  const changes = netted(rest, address, ({ operation }) => String(operation)).map(
    ({ operation: index, asset, amount }): BalanceChange => {
      const change = { asset, amount, counterparty: counterpartyOf(operations[index], address, amount) };
      const cause = causeOf(operations[index], change, address, network);
      return { ...change, ...(cause && { cause }) };
    },
  );
  return [...changes, ...clawbacks];
}

/** An account's part in anyone's transaction. Of an envelope that cannot be decoded, only the changes are known. */
export function accountPart(
  address: string,
  { envelopeXdr, successful, network }: { envelopeXdr: string; successful: boolean; network: string },
  changesOf: (operations: Operation[]) => RawChange[],
  eventsOf: () => TokenEvent[] = () => [],
): AccountPart {
  const envelope = summarizeEnvelope(envelopeXdr);
  const operations = envelope?.operations ?? [];
  const named = envelope?.whole
    ? operations.flatMap((operation) => noncesOf(operation, address))
    : noncesInFootprint(envelopeXdr, address);
  // Nobody has checked the auth entries of a transaction that failed, and it has changed nothing.
  const applied = successful ? operations : [];
  const nonces = successful ? named : [];
  const call = operations[0] && callOf(operations[0]);
  const events = !envelope?.whole || applied[0]?.body.type === 'invokeHostFunction' ? eventsOf() : [];
  const asSource = envelope?.source === address || operations.some(({ source }) => source === address);
  const merged = applied.some(({ source, body }) => source === address && body.type === 'accountMerge');
  // What cannot be read must not pass for the work of a contract's owner.
  const byAgentKey =
    isContract(address) &&
    (!envelope?.whole || applied.some((operation) => authorisesPay(operation, address)));
  return {
    memo: envelope && memoOf(envelope),
    changes: isContract(address)
      ? changesOfEvents(events, address)
      : changesOfAccount(changesOf(operations), events, operations, address, network),
    signed: asSource || nonces.length > 0 || byAgentKey,
    asSource,
    weights: Object.fromEntries(applied.flatMap((operation) => weightsOf(operation, address))),
    ...(merged && { merged }),
    nonces,
    contractId: call ? Address.fromScAddress(call.contractAddress).toString() : null,
  };
}

export const concernsAccount = ({ signed, feePaid, changes }: AccountTransaction): boolean =>
  signed || feePaid > 0n || changes.length > 0;
