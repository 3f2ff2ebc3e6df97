import { StrKey, xdr } from '@stellar/stellar-sdk/base';
import { HTTPException } from 'hono/http-exception';
import type { Json } from './format.ts';

const PROBLEMS = {
  bad_request: [400, 'Bad Request', 'A parameter of the request is invalid.'],
  transaction_malformed: [400, 'Transaction Malformed', 'The tx field is not a base64 TransactionEnvelope.'],
  transaction_failed: [400, 'Transaction Failed', 'The transaction failed. See extras.result_codes.'],
  not_found: [404, 'Resource Missing', 'There is no such resource, or the sandbox does not serve this path.'],
  not_acceptable: [406, 'Not Acceptable', 'The sandbox does not stream. Ask for JSON.'],
  before_history: [410, 'Data Requested Is Before Recorded History', 'This ledger is no longer kept.'],
  unsupported_media_type: [415, 'Unsupported Media Type', 'Send the transaction as a form field named tx.'],
  timeout: [504, 'Timeout', 'The transaction is not in a ledger yet, and may still enter one.'],
} as const;

export function problem(type: keyof typeof PROBLEMS, extras?: Json): HTTPException {
  const [status, title, detail] = PROBLEMS[type];
  const body = { type: `https://stellar.org/horizon-errors/${type}`, title, status, detail, extras };
  const headers = { 'Content-Type': 'application/problem+json; charset=utf-8' };
  return new HTTPException(status, { res: new Response(JSON.stringify(body), { status, headers }) });
}

export const badField = (field: string, reason: string): HTTPException =>
  problem('bad_request', { invalid_field: field, reason });

export function validAddress(field: string, value: string | undefined): string {
  if (value && StrKey.isValidEd25519PublicKey(value)) return value;
  throw badField(field, 'Account ID must start with `G` and contain 56 alphanum characters');
}

/** Horizon's codes are the XDR names in snake case, but for these. */
const IRREGULAR_CODES: Record<string, string> = {
  txNoAccount: 'tx_no_source_account',
  txBadMinSeqAgeOrGap: 'tx_bad_minseq_age_or_gap',
  opNoAccount: 'op_no_source_account',
  createAccountAlreadyExist: 'op_already_exists',
  accountMergeSeqnumTooFar: 'op_seq_num_too_far',
  manageDataNameNotFound: 'op_data_name_not_found',
  manageDataInvalidName: 'op_data_invalid_name',
  setTrustLineFlagsNoTrustLine: 'op_no_trust',
  pathPaymentStrictReceiveOverSendmax: 'op_over_source_max',
  pathPaymentStrictSendUnderDestmin: 'op_under_dest_min',
  pathPaymentStrictReceiveOfferCrossSelf: 'op_cross_self',
  pathPaymentStrictSendOfferCrossSelf: 'op_cross_self',
  manageSellOfferSellNotAuthorized: 'sell_not_authorized',
  manageSellOfferBuyNotAuthorized: 'buy_not_authorized',
  manageSellOfferNotFound: 'op_offer_not_found',
  manageBuyOfferSellNotAuthorized: 'sell_not_authorized',
  manageBuyOfferBuyNotAuthorized: 'buy_not_authorized',
  manageBuyOfferNotFound: 'op_offer_not_found',
  invokeHostFunctionTrapped: 'function_trapped',
  invokeHostFunctionResourceLimitExceeded: 'resource_limit_exceeded',
  invokeHostFunctionEntryArchived: 'entry_archived',
  invokeHostFunctionInsufficientRefundableFee: 'insufficient_refundable_fee',
};

const codeFor = (name: string, regular = name): string =>
  IRREGULAR_CODES[name] ?? regular.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);

function operationCode(result: xdr.OperationResult): string {
  if (result.type !== 'opInner') return codeFor(result.type);
  const name = result.tr.value.type;
  const operation = result.tr.type === 'createPassiveSellOffer' ? 'manageSellOffer' : result.tr.type;
  return codeFor(name, `op${name.slice(operation.length)}`);
}

export function transactionFailed(envelopeXdr: string, resultXdr: string): HTTPException {
  const { result } = xdr.TransactionResult.fromXdr(resultXdr, 'base64');
  const inner = result.type === 'txFeeBumpInnerFailed' ? result.value.result.result : undefined;
  const verdict = inner ?? result;
  return problem('transaction_failed', {
    envelope_xdr: envelopeXdr,
    result_codes: {
      transaction: codeFor(result.type),
      inner_transaction: inner && codeFor(inner.type),
      operations: verdict.type === 'txFailed' ? verdict.value.map(operationCode) : undefined,
    },
    result_xdr: resultXdr,
  });
}
