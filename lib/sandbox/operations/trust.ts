import { xdr } from '@stellar/stellar-sdk/base';
import { ACCOUNT_FLAG, spendable, TRUST_FLAG, XLM } from '../entries.ts';
import { removeOffer } from '../market/book.ts';
import { addressOf, assetName, baseAddressOf, issuerOf } from '../names.ts';
import { addSubentry, removeSubentry } from './reserves.ts';
import type { Rules } from './rules.ts';

const BOTH_LEVELS = TRUST_FLAG.authorized | TRUST_FLAG.maintainLiabilities;

export function changeTrust(op: xdr.ChangeTrustOp, from: string): Rules<xdr.ChangeTrustResult> {
  const Result = xdr.ChangeTrustResult;
  const asset = assetName(op.line) ?? XLM;
  const success = Result.changeTrustSuccess();
  return {
    threshold: 'medium',
    success,
    invalid:
      op.limit < 0n || asset === XLM || issuerOf(asset) === from ? Result.changeTrustMalformed() : undefined,
    apply(draft) {
      const line = draft.trustline(from, asset);
      if (op.limit < (line ? line.balance + line.buying : 1n)) return Result.changeTrustInvalidLimit();
      if (line && op.limit === 0n) {
        removeSubentry(draft, line);
        return success;
      }
      const issuer = draft.account(issuerOf(asset));
      if (!issuer) return Result.changeTrustNoIssuer();
      if (line) {
        draft.put({ ...line, limit: op.limit });
        return success;
      }
      const reserve = addSubentry(draft, from, Result.changeTrustLowReserve());
      if ('refusal' in reserve) return reserve.refusal;
      draft.put({
        kind: 'trustline',
        owner: from,
        sponsor: reserve.sponsor,
        modified: draft.moment.sequence,
        asset,
        limit: op.limit,
        balance: 0n,
        buying: 0n,
        selling: 0n,
        flags:
          (issuer.flags & ACCOUNT_FLAG.required ? 0 : TRUST_FLAG.authorized) |
          (issuer.flags & ACCOUNT_FLAG.clawback ? TRUST_FLAG.clawback : 0),
      });
      return success;
    },
  };
}

export function setTrustLineFlags(
  op: xdr.SetTrustLineFlagsOp,
  from: string,
): Rules<xdr.SetTrustLineFlagsResult> {
  const Result = xdr.SetTrustLineFlagsResult;
  const asset = assetName(op.asset) ?? XLM;
  const trustor = addressOf(op.trustor);
  const malformed =
    issuerOf(asset) !== from ||
    trustor === from ||
    (op.setFlags & op.clearFlags) !== 0 ||
    // At most one level may be set, and clawback may only be cleared.
    op.setFlags >= BOTH_LEVELS ||
    op.clearFlags > (BOTH_LEVELS | TRUST_FLAG.clawback);
  return {
    threshold: 'low',
    counterparty: trustor,
    success: Result.setTrustLineFlagsSuccess(),
    invalid: malformed ? Result.setTrustLineFlagsMalformed() : undefined,
    apply(draft, issuer) {
      const revokes = op.clearFlags & BOTH_LEVELS && !(op.setFlags & TRUST_FLAG.authorized);
      if (revokes && !(issuer.flags & ACCOUNT_FLAG.revocable)) return Result.setTrustLineFlagsCantRevoke();
      const line = draft.trustline(trustor, asset);
      if (!line) return Result.setTrustLineFlagsNoTrustLine();
      const flags = (line.flags & ~op.clearFlags) | op.setFlags;
      if ((flags & BOTH_LEVELS) === BOTH_LEVELS) return Result.setTrustLineFlagsInvalidState();
      draft.put({ ...line, flags });
      for (const offer of flags & BOTH_LEVELS ? [] : draft.offers())
        if (offer.owner === trustor && [offer.sells, offer.buys].includes(asset)) removeOffer(draft, offer);
      return Result.setTrustLineFlagsSuccess();
    },
  };
}

export function clawback(op: xdr.ClawbackOp, issuer: string): Rules<xdr.ClawbackResult> {
  const Result = xdr.ClawbackResult;
  const asset = assetName(op.asset) ?? XLM;
  const holder = baseAddressOf(op.from);
  const malformed = op.amount <= 0n || issuerOf(asset) !== issuer || holder === issuer;
  return {
    threshold: 'medium',
    counterparty: holder,
    success: Result.clawbackSuccess(),
    invalid: malformed ? Result.clawbackMalformed() : undefined,
    apply(draft) {
      const line = draft.trustline(holder, asset);
      if (!line) return Result.clawbackNoTrust();
      if (!(line.flags & TRUST_FLAG.clawback)) return Result.clawbackNotClawbackEnabled();
      if (spendable(line) < op.amount) return Result.clawbackUnderfunded();
      draft.put({ ...line, balance: line.balance - op.amount });
      return Result.clawbackSuccess();
    },
  };
}
