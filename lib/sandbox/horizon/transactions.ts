import { SignerKey, xdr } from '@stellar/stellar-sdk/base';
import { XLM } from '../entries.ts';
import { changesXdr } from '../entry-xdr.ts';
import { readEnvelope } from '../envelope.ts';
import type { Layer, Transaction } from '../envelope.ts';
import { positionOf } from '../history.ts';
import type { Recorded } from '../history.ts';
import { type Trades, tradesOf } from '../market/claims.ts';
import { addressOf, assetName, base64 } from '../names.ts';
import { operationResults } from '../results.ts';
import { accountFields, assetFields, decimal, links, PAGED, timestamp } from './format.ts';
import type { Json } from './format.ts';

function memoFields(memo: xdr.Memo): Json {
  if (memo.type === 'memoNone') return { memo_type: 'none' };
  if (memo.type === 'memoId') return { memo_type: 'id', memo: String(memo.id) };
  if (memo.type === 'memoText') {
    return { memo_type: 'text', memo: String(memo.text), memo_bytes: base64(memo.text.bytes) };
  }
  return { memo_type: memo.type === 'memoHash' ? 'hash' : 'return', memo: base64(memo.value.toBytes()) };
}

function preconditions({ body, conditions }: Transaction): Json | undefined {
  if (body.cond.type === 'precondNone') return undefined;
  const { timeBounds, ledgerBounds, minSeqNum, minSeqAge, minSeqLedgerGap, extraSigners } = conditions;
  return {
    timebounds: timeBounds
      ? {
          min_time: String(timeBounds.minTime),
          max_time: timeBounds.maxTime ? String(timeBounds.maxTime) : undefined,
        }
      : undefined,
    ledgerbounds: ledgerBounds
      ? { min_ledger: ledgerBounds.minLedger, max_ledger: ledgerBounds.maxLedger || undefined }
      : undefined,
    min_account_sequence: minSeqNum?.toString(),
    min_account_sequence_age: minSeqAge ? String(minSeqAge) : undefined,
    min_account_sequence_ledger_gap: minSeqLedgerGap || undefined,
    extra_signers: extraSigners?.length
      ? extraSigners.map((key) => SignerKey.encodeSignerKey(key))
      : undefined,
  };
}

const signaturesOf = ({ signatures }: Layer): string[] =>
  signatures.list.map(({ signature }) => base64(signature.toBytes()));

/** Asked for by its inner hash, a fee bump answers under that hash, as on Horizon. */
export function transactionResource(
  record: Recorded,
  passphrase: string,
  origin: string,
  hash = record.hash,
): Json {
  const { inner, outer, bump } = readEnvelope(record.envelopeXdr, passphrase);
  const position = positionOf(record.ledger, record.order);
  const path = `/transactions/${hash}`;
  return {
    _links: links(origin, {
      self: path,
      account: `/accounts/${inner.source}`,
      ledger: `/ledgers/${record.ledger}`,
      operations: `${path}/operations${PAGED}`,
      effects: `${path}/effects${PAGED}`,
      precedes: `/transactions?order=asc&cursor=${position}`,
      succeeds: `/transactions?order=desc&cursor=${position}`,
      transaction: path,
    }),
    id: hash,
    paging_token: String(position),
    successful: record.successful,
    hash,
    ledger: record.ledger,
    created_at: timestamp(record.closeTime),
    ...accountFields('source_account', inner.body.sourceAccount, 'account'),
    source_account_sequence: String(inner.body.seqNum),
    ...accountFields('fee_account', bump?.feeSource ?? inner.body.sourceAccount),
    fee_charged: String(record.feeCharged),
    max_fee: String(outer.fee),
    operation_count: inner.size,
    envelope_xdr: record.envelopeXdr,
    result_xdr: record.resultXdr,
    fee_meta_xdr: xdr.encodeArray(xdr.LedgerEntryChange, changesXdr(record.effects.fee), 'base64'),
    ...memoFields(inner.body.memo),
    signatures: signaturesOf(hash === outer.hash ? outer : inner),
    preconditions: preconditions(inner),
    fee_bump_transaction: bump && { hash: bump.hash, signatures: signaturesOf(bump) },
    inner_transaction: bump && {
      hash: inner.hash,
      signatures: signaturesOf(inner),
      max_fee: String(inner.fee),
    },
  };
}

function paymentFields(
  body: xdr.OperationBody,
  source: xdr.MuxedAccount,
  path: Trades['path'],
): Json | undefined {
  switch (body.type) {
    case 'createAccount':
      return {
        type: 'create_account',
        type_i: 0,
        starting_balance: decimal(body.value.startingBalance),
        ...accountFields('funder', source),
        account: addressOf(body.value.destination),
      };
    case 'payment':
      return {
        type: 'payment',
        type_i: 1,
        ...assetFields(assetName(body.value.asset) ?? XLM),
        ...accountFields('from', source),
        ...accountFields('to', body.value.destination),
        amount: decimal(body.value.amount),
      };
    case 'pathPaymentStrictReceive':
    case 'pathPaymentStrictSend': {
      const { sent = 0n, received = 0n } = path ?? {};
      return {
        ...assetFields(assetName(body.value.destAsset) ?? XLM),
        ...accountFields('from', source),
        ...accountFields('to', body.value.destination),
        path: body.value.path.map((asset) => assetFields(assetName(asset) ?? XLM)),
        ...assetFields(assetName(body.value.sendAsset) ?? XLM, 'source_'),
        ...(body.type === 'pathPaymentStrictReceive'
          ? {
              type: 'path_payment_strict_receive',
              type_i: 2,
              amount: decimal(body.value.destAmount),
              source_amount: decimal(sent),
              source_max: decimal(body.value.sendMax),
            }
          : {
              type: 'path_payment_strict_send',
              type_i: 13,
              amount: decimal(received),
              source_amount: decimal(body.value.sendAmount),
              destination_min: decimal(body.value.destMin),
            }),
      };
    }
    case 'accountMerge':
      return {
        type: 'account_merge',
        type_i: 8,
        ...accountFields('account', source),
        ...accountFields('into', body.value),
      };
    default:
      return undefined;
  }
}

/** The operations of a transaction that move money to or from `address`. */
export function paymentResources(
  record: Recorded,
  address: string,
  passphrase: string,
  origin: string,
): Json[] {
  const { inner } = readEnvelope(record.envelopeXdr, passphrase);
  const results = operationResults(record.resultXdr);
  return inner.body.operations.flatMap(({ body, sourceAccount }, index) => {
    const source = sourceAccount ?? inner.body.sourceAccount;
    const fields = paymentFields(body, source, tradesOf(results[index])?.path);
    const operation = inner.operations[index];
    if (!fields || (operation?.source !== address && operation?.counterparty !== address)) return [];
    const id = String(positionOf(record.ledger, record.order) + BigInt(index + 1));
    return {
      _links: links(origin, {
        self: `/operations/${id}`,
        transaction: `/transactions/${record.hash}`,
        effects: `/operations/${id}/effects`,
        succeeds: `/effects?order=desc&cursor=${id}`,
        precedes: `/effects?order=asc&cursor=${id}`,
      }),
      id,
      paging_token: id,
      transaction_successful: record.successful,
      ...accountFields('source_account', source),
      created_at: timestamp(record.closeTime),
      transaction_hash: record.hash,
      ...fields,
    };
  });
}
