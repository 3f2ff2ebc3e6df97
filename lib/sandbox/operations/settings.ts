import { SignerKey, xdr } from '@stellar/stellar-sdk/base';
import { ACCOUNT_FLAG } from '../entries.ts';
import type { Account, Signer } from '../entries.ts';
import { addressOf, base64, isPrintable, textOf } from '../names.ts';
import { isEmptyPayload } from '../signatures.ts';
import type { Draft, Moment } from '../state.ts';
import { addSubentry, removeSigner, removeSubentry } from './reserves.ts';
import type { Refusal, Rules } from './rules.ts';

const Options = xdr.SetOptionsResult;
const MAX_SIGNERS = 20;
const MAX_WEIGHT = 255;
const LOCKED_FLAGS = ACCOUNT_FLAG.required | ACCOUNT_FLAG.revocable | ACCOUNT_FLAG.immutable;
const KNOWN_FLAGS = LOCKED_FLAGS | ACCOUNT_FLAG.clawback;

const weightsOf = (op: xdr.SetOptionsOp): number[] =>
  [op.masterWeight, op.lowThreshold, op.medThreshold, op.highThreshold].filter((weight) => weight !== null);

function invalidOptions(op: xdr.SetOptionsOp, from: string): xdr.SetOptionsResult | undefined {
  const [set, clear] = [op.setFlags ?? 0, op.clearFlags ?? 0];
  if ((set | clear) & ~KNOWN_FLAGS) return Options.setOptionsUnknownFlag();
  if (set & clear) return Options.setOptionsBadFlags();
  if (weightsOf(op).some((weight) => weight > MAX_WEIGHT)) return Options.setOptionsThresholdOutOfRange();
  if (op.signer) {
    const { key, weight } = op.signer;
    if (isEmptyPayload(key) || weight > MAX_WEIGHT || SignerKey.encodeSignerKey(key) === from) {
      return Options.setOptionsBadSigner();
    }
  }
  if (op.homeDomain && !isPrintable(textOf(op.homeDomain))) return Options.setOptionsInvalidHomeDomain();
  return undefined;
}

const byKeyBytes = (a: Signer, b: Signer): number =>
  Buffer.compare(SignerKey.decodeAddress(a.key).toXdr(), SignerKey.decodeAddress(b.key).toXdr());

/** Adds, reweighs or, at weight 0, removes a signer. */
function setSigner(
  draft: Draft,
  owner: string,
  { key, weight }: Signer,
): xdr.SetOptionsResult | Refusal | void {
  if (weight === 0) return removeSigner(draft, owner, key);
  const { signers } = draft.existing(owner);
  const old = signers.find((signer) => signer.key === key);
  if (!old && signers.length === MAX_SIGNERS) return Options.setOptionsTooManySigners();
  const reserve = old ?? addSubentry(draft, owner, Options.setOptionsLowReserve());
  if ('refusal' in reserve) return reserve.refusal;
  const others = signers.filter((signer) => signer !== old);
  const signer = { key, weight, sponsor: reserve.sponsor };
  draft.put({ ...draft.existing(owner), signers: [...others, signer].sort(byKeyBytes) });
}

export function setOptions(op: xdr.SetOptionsOp, from: string): Rules<xdr.SetOptionsResult> {
  return {
    threshold: op.signer || weightsOf(op).length > 0 ? 'high' : 'medium',
    success: Options.setOptionsSuccess(),
    invalid: invalidOptions(op, from),
    apply(draft, source) {
      const inflationDestination = op.inflationDest && addressOf(op.inflationDest);
      if (inflationDestination && !draft.account(inflationDestination)) {
        return Options.setOptionsInvalidInflation();
      }
      const [set, clear] = [op.setFlags ?? 0, op.clearFlags ?? 0];
      if ((set | clear) & LOCKED_FLAGS && source.flags & ACCOUNT_FLAG.immutable) {
        return Options.setOptionsCantChange();
      }
      const flags = (source.flags & ~clear) | set;
      if (flags & ACCOUNT_FLAG.clawback && !(flags & ACCOUNT_FLAG.revocable)) {
        return Options.setOptionsAuthRevocableRequired();
      }
      const refusal =
        op.signer &&
        setSigner(draft, from, { key: SignerKey.encodeSignerKey(op.signer.key), weight: op.signer.weight });
      if (refusal) return refusal;
      draft.put({
        ...draft.existing(from),
        flags,
        inflationDestination: inflationDestination ?? source.inflationDestination,
        homeDomain: op.homeDomain ? textOf(op.homeDomain) : source.homeDomain,
        masterWeight: op.masterWeight ?? source.masterWeight,
        thresholds: {
          low: op.lowThreshold ?? source.thresholds.low,
          medium: op.medThreshold ?? source.thresholds.medium,
          high: op.highThreshold ?? source.thresholds.high,
        },
      });
      return Options.setOptionsSuccess();
    },
  };
}

export function manageData(op: xdr.ManageDataOp): Rules<xdr.ManageDataResult> {
  const Result = xdr.ManageDataResult;
  const name = textOf(op.dataName);
  return {
    threshold: 'medium',
    success: Result.manageDataSuccess(),
    invalid: name && isPrintable(name) ? undefined : Result.manageDataInvalidName(),
    apply(draft, source) {
      const existing = draft.data(source.owner, name);
      if (!op.dataValue) {
        if (!existing) return Result.manageDataNameNotFound();
        removeSubentry(draft, existing);
        return Result.manageDataSuccess();
      }
      const reserve = existing ?? addSubentry(draft, source.owner, Result.manageDataLowReserve());
      if ('refusal' in reserve) return reserve.refusal;
      const value = base64(op.dataValue.toBytes());
      const { sponsor } = reserve;
      draft.put({ kind: 'data', owner: source.owner, modified: draft.moment.sequence, sponsor, name, value });
      return Result.manageDataSuccess();
    },
  };
}

export function withSequence(account: Account, sequence: bigint, moment: Moment): Account {
  return { ...account, sequence, sequenceLedger: moment.sequence, sequenceTime: moment.closeTime };
}

export function bumpSequence({ bumpTo }: xdr.BumpSequenceOp): Rules<xdr.BumpSequenceResult> {
  const Result = xdr.BumpSequenceResult;
  return {
    threshold: 'low',
    success: Result.bumpSequenceSuccess(),
    invalid: bumpTo < 0n ? Result.bumpSequenceBadSeq() : undefined,
    apply(draft, source) {
      draft.put(withSequence(source, bumpTo > source.sequence ? bumpTo : source.sequence, draft.moment));
      return Result.bumpSequenceSuccess();
    },
  };
}
