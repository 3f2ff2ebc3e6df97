import { xdr } from '@stellar/stellar-sdk/base';
import { BASE_FEE, BASE_RESERVE } from './entries.ts';
import { changesXdr } from './entry-xdr.ts';
import type { Recorded } from './history.ts';
import { transactionMeta } from './meta-xdr.ts';
import { sha256 } from './names.ts';
import { TOTAL_STROOPS } from './network.ts';
import type { Network } from './network.ts';

const NO_HASH = new xdr.Hash(new Uint8Array(32));

/** Not the hash of the header, as a real one is: a chain would have to be stored for every empty ledger. */
export function ledgerHash({ settings, history }: Network, ledger: number): string {
  if (ledger === 0) return NO_HASH.toXdr('hex');
  return sha256(`${settings.passphrase} ${ledger} ${history.closeTime(ledger)}`).toString('hex');
}

function ledgerHeader(network: Network, ledger: number): xdr.LedgerHeader {
  return new xdr.LedgerHeader({
    ledgerVersion: network.settings.protocolVersion,
    previousLedgerHash: new xdr.Hash(ledgerHash(network, ledger - 1)),
    scpValue: new xdr.StellarValue({
      txSetHash: NO_HASH,
      closeTime: BigInt(network.history.closeTime(ledger)),
      upgrades: [],
      ext: xdr.StellarValueExt.stellarValueBasic(),
    }),
    txSetResultHash: NO_HASH,
    bucketListHash: NO_HASH,
    ledgerSeq: ledger,
    totalCoins: TOTAL_STROOPS,
    feePool: network.history.feePool(ledger),
    inflationSeq: 0,
    idPool: 0n,
    baseFee: Number(BASE_FEE),
    baseReserve: Number(BASE_RESERVE),
    maxTxSetSize: network.settings.capacity,
    skipList: [NO_HASH, NO_HASH, NO_HASH, NO_HASH],
    ext: xdr.LedgerHeaderExt.v0(),
  });
}

function headerWithHash(network: Network, ledger: number): xdr.LedgerHeaderHistoryEntry {
  return new xdr.LedgerHeaderHistoryEntry({
    hash: new xdr.Hash(ledgerHash(network, ledger)),
    header: ledgerHeader(network, ledger),
    ext: xdr.LedgerHeaderHistoryEntryExt.v0(),
  });
}

const MILLISECONDS_SINCE_PROTOCOL = 30;
/** Where `scpValue.ext` is in a header without upgrades, and where the header is in what holds it. */
const VALUE_EXT_AT = 80;
const HEADER_AT = { header: 0, historyEntry: 32, closeMeta: 40 };
const [SIGNED_MS, EMPTY_TX_SET_MS] = [3, 4];

/** CAP-88's arms, which the SDK cannot encode. A skipped ledger is one whose transaction set was dropped. */
function valueExt(network: Network, ledger: number): Buffer {
  const dropped = network.history.wasSkipped(ledger);
  const start = Buffer.alloc(12);
  start.writeInt32BE(dropped ? EMPTY_TX_SET_MS : SIGNED_MS);
  start.writeBigUInt64BE(BigInt(network.history.closeTime(ledger)) * 1000n, 4);
  const lcValueSignature = new xdr.LedgerCloseValueSignature({
    nodeId: xdr.PublicKey.publicKeyTypeEd25519(new Uint8Array(32)),
    signature: new xdr.Signature(new Uint8Array(64)),
  });
  const proposed = new xdr.StellarValueProposedValue({
    txSetHash: NO_HASH,
    previousLedgerHash: new xdr.Hash(ledgerHash(network, ledger - 1)),
    previousLedgerVersion: network.settings.protocolVersion,
    lcValueSignature,
  });
  return Buffer.concat([start, (dropped ? proposed : lcValueSignature).toXdr()]);
}

/** Base64, with the consensus value of the network's protocol in place of the basic one. */
function encode(network: Network, ledger: number, holder: xdr.XdrValue, headerAt: number): string {
  if (network.settings.protocolVersion < MILLISECONDS_SINCE_PROTOCOL) return holder.toXdr('base64');
  const [bytes, at] = [holder.toXdr(), headerAt + VALUE_EXT_AT];
  const parts = [bytes.subarray(0, at), valueExt(network, ledger), bytes.subarray(at + 4)];
  return Buffer.concat(parts).toString('base64');
}

export const headerXdr = (network: Network, ledger: number): string =>
  encode(network, ledger, ledgerHeader(network, ledger), HEADER_AT.header);

export const headerWithHashXdr = (network: Network, ledger: number): string =>
  encode(network, ledger, headerWithHash(network, ledger), HEADER_AT.historyEntry);

function phaseOf(transactions: Recorded[]): xdr.TransactionPhase {
  const txs = transactions.map(({ envelopeXdr }) => xdr.TransactionEnvelope.fromXdr(envelopeXdr, 'base64'));
  const component = xdr.TxSetComponent.txsetCompTxsMaybeDiscountedFee(
    new xdr.TxSetComponentTxsMaybeDiscountedFee({ baseFee: null, txs }),
  );
  return xdr.TransactionPhase.v0Components(txs.length > 0 ? [component] : []);
}

function encodeCloseMeta(network: Network, ledger: number): string {
  const transactions = network.history.inLedger(ledger);
  const entry = headerWithHash(network, ledger);
  const txSet = new xdr.TransactionSetV1({
    previousLedgerHash: entry.header.previousLedgerHash,
    phases: [
      phaseOf(transactions.filter(({ soroban }) => !soroban)),
      phaseOf(transactions.filter(({ soroban }) => soroban)),
    ],
  });
  const meta = xdr.LedgerCloseMeta.v2(
    new xdr.LedgerCloseMetaV2({
      ext: xdr.LedgerCloseMetaExt.v0(),
      ledgerHeader: entry,
      txSet: xdr.GeneralizedTransactionSet.v1TxSet(txSet),
      txProcessing: transactions.map(
        (transaction) =>
          new xdr.TransactionResultMetaV1({
            ext: xdr.ExtensionPoint.v0(),
            result: new xdr.TransactionResultPair({
              transactionHash: new xdr.Hash(transaction.hash),
              result: xdr.TransactionResult.fromXdr(transaction.resultXdr, 'base64'),
            }),
            feeProcessing: changesXdr(transaction.effects.fee),
            txApplyProcessing: xdr.TransactionMeta.v4(
              transactionMeta(transaction, network.settings.passphrase),
            ),
            postTxApplyFeeProcessing: changesXdr(transaction.effects.refund ?? []),
          }),
      ),
      upgradesProcessing: [],
      scpInfo: [],
      totalByteSizeOfLiveSorobanState: 0n,
      evictedKeys: [],
    }),
  );
  return encode(network, ledger, meta, HEADER_AT.closeMeta);
}

const lastEncoded = new WeakMap<Network, { ledger: number; meta: string }>();

/** Base64. The last answer is kept, since clients poll the latest ledger and a full one is large. */
export function ledgerCloseMeta(network: Network, ledger: number): string {
  const last = lastEncoded.get(network);
  if (last?.ledger === ledger) return last.meta;
  const meta = encodeCloseMeta(network, ledger);
  lastEncoded.set(network, { ledger, meta });
  return meta;
}
