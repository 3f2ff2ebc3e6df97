import { xdr } from '@stellar/stellar-sdk/base';
import { decodeExactly } from './decode.ts';

/** Horizon's names that are not simply the XDR's name in snake case. The misspelling is Horizon's. */
const IRREGULAR_NAMES: Readonly<Record<string, string>> = {
  txNoAccount: 'tx_no_source_account',
  txBadMinSeqAgeOrGap: 'tx_bad_minseq_age_or_gap',
  opNoAccount: 'op_no_source_account',
  AlreadyExist: 'op_already_exists',
  OfferCrossSelf: 'op_cross_self',
  OverSendmax: 'op_over_source_max',
  UnderDestmin: 'op_under_dest_min',
  SellNotAuthorized: 'sell_not_authorized',
  BuyNotAuthorized: 'buy_not_authorized',
  BuyNoIssuer: 'buy_no_issuer',
  NotFound: 'op_offer_not_found',
  NotAuthMaintainLiabilities: 'op_not_aut_maintain_liabilities',
  NoTrustLine: 'op_no_trust',
  TrustNotRequired: 'op_not_required',
  SeqnumTooFar: 'op_seq_num_too_far',
  NameNotFound: 'op_data_name_not_found',
  InvalidName: 'op_data_invalid_name',
  NotIssuer: 'op_no_issuer',
  Trapped: 'function_trapped',
  ResourceLimitExceeded: 'resource_limit_exceeded',
  EntryArchived: 'entry_archived',
  InsufficientRefundableFee: 'insufficient_refundable_fee',
};

/** Horizon's name for the first failed operation's result, else, or if that is new, the (inner) transaction's. */
export function resultCode(resultXdr: string): string {
  const code = summarizeResult(resultXdr)?.code;
  const name = code === undefined ? undefined : Code.schema.nameByValue.get(code);
  return operationFailures(resultXdr).find(Boolean) ?? (name ? horizonName('', name) : 'unknown');
}

/** For a transaction that failed in its operations: each one's name, or null if that one did not fail. Else none. */
export function operationFailures(resultXdr: string): (string | null)[] {
  const result = innerResult(resultXdr);
  const codes = result?.type === 'txFailed' ? result.results.map(operationCode) : [];
  return codes.map((code) => (code === 'op_success' ? null : code));
}

/** Undefined if it cannot be decoded. */
export function innerResult(
  resultXdr: string,
): xdr.TransactionResultResult | xdr.InnerTransactionResultResult | undefined {
  const outer = decodeExactly(xdr.TransactionResult, resultXdr)?.result;
  return outer && 'innerResultPair' in outer ? outer.innerResultPair.result.result : outer;
}

function operationCode(result: xdr.OperationResult): string {
  if (result.type !== 'opInner') return horizonName('', result.type);
  const operation = result.tr.type === 'createPassiveSellOffer' ? 'manageSellOffer' : result.tr.type;
  return horizonName('op', result.tr.value.type.slice(operation.length));
}

function horizonName(prefix: string, name: string): string {
  return IRREGULAR_NAMES[name] ?? prefix + name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
}

export interface ResultSummary {
  feeCharged: bigint;
  /** The (inner) transaction's. */
  code: number;
  /** Null unless this is a fee bump's result. */
  innerHash: string | null;
  /** False for a transaction that got into a ledger but failed at or before the sequence check. */
  usedSequence: boolean;
}

const { TransactionResultCode: Code } = xdr;
const FEE_BUMP_CODES = [Code.txFeeBumpInnerSuccess, Code.txFeeBumpInnerFailed].map((code) => code.value);
const PAST_SEQUENCE_CHECK = [
  Code.txSuccess,
  Code.txFailed,
  Code.txBadAuth,
  Code.txBadAuthExtra,
  Code.txInsufficientBalance,
  Code.txBadMinSeqAgeOrGap,
  Code.txBadSponsorship,
].map((code) => code.value);

/**
 * Reads only the fixed start of a result (fee, code, and for a fee bump the inner hash, fee and
 * code), so it works on results of operations newer than the SDK.
 */
export function summarizeResult(resultXdr: string): ResultSummary | null {
  const bytes = Buffer.from(resultXdr, 'base64');
  if (bytes.length < 12) return null;
  const feeBump = FEE_BUMP_CODES.includes(bytes.readInt32BE(8));
  if (feeBump && bytes.length < 56) return null;
  const code = bytes.readInt32BE(feeBump ? 52 : 8);
  return {
    code,
    feeCharged: bytes.readBigInt64BE(0),
    innerHash: feeBump ? bytes.toString('hex', 12, 44) : null,
    usedSequence: PAST_SEQUENCE_CHECK.includes(code),
  };
}
