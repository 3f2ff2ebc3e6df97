import { Address, encodeMuxedAccountToAddress, StrKey, xdr } from '@stellar/stellar-sdk/base';
import type { Memo } from '../intent/memo.ts';
import { type EnvelopeSummary, noncesInFootprint, summarizeEnvelope } from './envelope.ts';
import type { AccountTransaction, BalanceChange } from './ledger.ts';

export type Operation = EnvelopeSummary['operations'][number];

/** A server's word on one balance. `operation` is its index in the transaction. */
export interface RawChange {
  operation: number;
  asset: string;
  amount: bigint;
}

export type AccountPart = Pick<AccountTransaction, 'memo' | 'changes' | 'signed' | 'nonces' | 'contractId'>;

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
      return [source, StrKey.encodeEd25519PublicKey(body.value.destination.ed25519.toBytes())];
    case 'accountMerge':
      return [source, encodeMuxedAccountToAddress(body.value)];
    case 'clawback':
      return [encodeMuxedAccountToAddress(body.value.from), source];
  }
  const call = callOf(operation);
  const at = ['transfer', 'transfer_from'].indexOf(String(call?.functionName));
  return call && at >= 0 ? [spell(call.args[at]), spell(call.args[at + 1])] : [null, null];
}

const unmuxed = (address: string | null): string | null =>
  address?.startsWith('M')
    ? StrKey.encodeEd25519PublicKey(StrKey.decodeMed25519PublicKey(address).subarray(0, 32))
    : address;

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

/** One change for each operation and asset. An issuer has no balance of its own asset. */
function netChanges(raw: RawChange[], operations: Operation[], address: string): BalanceChange[] {
  const net = new Map<string, RawChange>();
  for (const change of raw) {
    const key = `${change.operation} ${change.asset}`;
    net.set(key, { ...change, amount: change.amount + (net.get(key)?.amount ?? 0n) });
  }
  return [...net.values()]
    .filter(({ asset, amount }) => amount !== 0n && !asset.endsWith(address))
    .map(({ operation, asset, amount }) => ({
      asset,
      amount,
      counterparty: counterpartyOf(operations[operation], address, amount),
    }));
}

/** An account's part in anyone's transaction. Of an envelope that cannot be decoded, only the changes are known. */
export function accountPart(
  address: string,
  { envelopeXdr, successful }: { envelopeXdr: string; successful: boolean },
  changesOf: (operations: Operation[]) => RawChange[],
): AccountPart {
  const envelope = summarizeEnvelope(envelopeXdr);
  const operations = envelope?.operations ?? [];
  const named = envelope?.whole
    ? operations.flatMap((operation) => noncesOf(operation, address))
    : noncesInFootprint(envelopeXdr, address);
  // Nobody has checked the auth entries of a transaction that failed.
  const nonces = successful ? named : [];
  const call = operations[0] && callOf(operations[0]);
  return {
    memo: envelope && memoOf(envelope),
    changes: netChanges(changesOf(operations), operations, address),
    signed:
      envelope?.source === address ||
      operations.some(({ source }) => source === address) ||
      nonces.length > 0,
    nonces,
    contractId: call ? Address.fromScAddress(call.contractAddress).toString() : null,
  };
}

export const concernsAccount = ({ signed, feePaid, changes }: AccountTransaction): boolean =>
  signed || feePaid > 0n || changes.length > 0;
