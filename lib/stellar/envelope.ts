import { Address, StrKey, xdr } from '@stellar/stellar-sdk/base';
import { decodeKnown, offsetsOf } from './decode.ts';

/** Accounts are `G…` addresses, muxed or not. All but `feeSource` is the inner transaction's. */
export interface EnvelopeSummary {
  source: string;
  feeSource: string;
  sequence: bigint;
  /** When set, the transaction applies to any account sequence from this up to its own. */
  minSequence: bigint | null;
  memo: xdr.Memo;
  /** False if it has something newer than this build. `operations` then ends there, perhaps with an empty body. */
  whole: boolean;
  operations: { source: string; body: xdr.OperationBody }[];
}

/** For anyone's envelope out of a ledger. Null if not even its source and sequence number can be read. */
export function summarizeEnvelope(envelopeXdr: string): EnvelopeSummary | null {
  const decoded = decodeKnown(xdr.TransactionEnvelope, envelopeXdr);
  if (!decoded) return null;
  const envelope = decoded.value;
  const feeBump = envelope.type === 'envelopeTypeTxFeeBump' ? envelope.feeBump.tx : null;
  const { tx } = envelope.type === 'envelopeTypeTxFeeBump' ? envelope.feeBump.tx.innerTx.v1 : envelope.value;
  const source = 'sourceAccount' in tx ? accountOf(tx.sourceAccount) : addressOf(tx.sourceAccountEd25519);
  return {
    source,
    feeSource: feeBump ? accountOf(feeBump.feeSource) : source,
    sequence: tx.seqNum,
    minSequence: 'cond' in tx && tx.cond.type === 'precondV2' ? tx.cond.v2.minSeqNum : null,
    memo: tx.memo,
    whole: decoded.stoppedAt === null,
    operations: tx.operations.map(({ sourceAccount, body }) => ({
      source: sourceAccount ? accountOf(sourceAccount) : source,
      body,
    })),
  };
}

/** For an envelope whose auth entries cannot be read: a nonce can be used only if the footprint has its key. */
export function noncesInFootprint(envelopeXdr: string, address: string): bigint[] {
  const bytes = Buffer.from(envelopeXdr, 'base64');
  const nonceKey = xdr.ScVal.scvLedgerKeyNonce(new xdr.ScNonceKey({ nonce: 0n }));
  const start = Buffer.concat([new Address(address).toScAddress().toXdr(), nonceKey.toXdr().subarray(0, 4)]);
  return offsetsOf(bytes.subarray(0, -8), start).map((at) => bytes.readBigInt64BE(at + start.length));
}

export function accountOf(account: xdr.MuxedAccount): string {
  return addressOf(account.type === 'keyTypeEd25519' ? account.ed25519 : account.med25519.ed25519);
}

export function addressOf(key: { toBytes(): Uint8Array }): string {
  return StrKey.encodeEd25519PublicKey(key.toBytes());
}

/** Null for XLM, and for a share in a pool. */
export function assetName(asset: xdr.TrustLineAsset | xdr.Asset): string | null {
  if (asset.type !== 'assetTypeCreditAlphanum4' && asset.type !== 'assetTypeCreditAlphanum12') return null;
  const code = Buffer.from(asset.value.assetCode.toBytes()).toString('latin1').replaceAll('\0', '');
  return `${code}:${addressOf(asset.value.issuer.ed25519)}`;
}
