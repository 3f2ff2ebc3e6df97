import { xdr } from '@stellar/stellar-sdk/base';
import { receivable } from './entries.ts';
import { feeAt, participantsOf, resourceFeeOf } from './envelope.ts';
import type { Envelope, Layer } from './envelope.ts';
import { succeeded } from './operations/index.ts';
import type { Operation } from './operations/index.ts';
import { removeSigner } from './operations/reserves.ts';
import { withSequence } from './operations/settings.ts';
import { resultOf, Verdict } from './results.ts';
import { signatureCheck } from './signatures.ts';
import { invoke } from './soroban/invoke.ts';
import type { Invocation, Outcome } from './soroban/invoke.ts';
import type { Runtime } from './soroban/runtime.ts';
import { Draft } from './state.ts';
import type { Moment, View, Write } from './state.ts';
import { checkSource, checkUpToSequence, isAuthorized } from './validate.ts';

/** A transaction in a ledger. `Effect` is how a change to one entry is held. */
export interface Applied<Effect = Write> {
  hash: string;
  innerHash: string | undefined;
  envelopeXdr: string;
  resultXdr: string;
  successful: boolean;
  /** After any refund. */
  feeCharged: bigint;
  /** Without the resource fee. */
  feeBid: bigint;
  /** Operations paid for. */
  size: number;
  participants: string[];
  effects: { fee: Effect[]; before: Effect[]; operations: Effect[][]; refund?: Effect[] };
  soroban?: Invocation & { refund: bigint };
}

function chargeFee(ledger: Draft, payer: Layer, rate: bigint): { taken: bigint; fee: Write[] } {
  const account = ledger.account(payer.source);
  if (!account) throw new Error(`Transaction ${payer.hash} entered a ledger with no account to pay its fee.`);
  const draft = ledger.fork();
  const due = feeAt(payer, rate);
  // A sponsor drained while its fee bumps waited pays what it has left.
  const taken = due < account.balance ? due : account.balance;
  draft.put({ ...account, balance: account.balance - taken });
  return { taken, fee: ledger.merge(draft) };
}

function dropPreAuthSigners(draft: Draft, { signatures }: Layer, addresses: string[]): void {
  for (const address of addresses) removeSigner(draft, address, signatures.preAuthKey);
}

/** Checks again, since earlier transactions of this ledger may have changed the signers or the balance. */
function useSequence(envelope: Envelope, draft: Draft): Verdict | undefined {
  const account = checkUpToSequence(envelope, draft, draft.moment);
  if (!('kind' in account)) return account;
  const { body, operations, signatures } = envelope.inner;
  const check = signatureCheck(signatures);
  const failure = checkSource(envelope, account, check, draft.moment, 0n);
  draft.put(withSequence(account, body.seqNum, draft.moment));
  if (failure) return failure;
  const results = operations.map((operation) =>
    isAuthorized(operation, draft, check) ? operation.success : xdr.OperationResult.opBadAuth(),
  );
  if (!results.every(succeeded)) return Verdict.txFailed(results);
  return check.allUsed() ? undefined : Verdict.txBadAuthExtra();
}

function runOperations(operations: Operation[], ledger: Draft): Outcome {
  const all = ledger.fork();
  const writes: Write[][] = [];
  const results = operations.map((operation) => {
    const draft = all.fork();
    const source = draft.account(operation.source);
    const result = source ? operation.apply(draft, source) : xdr.OperationResult.opNoAccount();
    if (succeeded(result)) writes.push(all.merge(draft));
    return result;
  });
  if (!results.every(succeeded)) return { verdict: Verdict.txFailed(results), writes: [] };
  if (all.sponsors.size > 0) return { verdict: Verdict.txBadSponsorship(), writes: [] };
  ledger.merge(all);
  return { verdict: Verdict.txSuccess(results), writes };
}

function run(envelope: Envelope, ledger: Draft, runtime: Runtime | undefined): Outcome & { before: Write[] } {
  const { inner, bump } = envelope;
  const draft = ledger.fork();
  if (bump) dropPreAuthSigners(draft, bump, [bump.source]);
  const failure = useSequence(envelope, draft);
  dropPreAuthSigners(draft, inner, [inner.source, ...inner.operations.map(({ source }) => source)]);
  const before = ledger.merge(draft);
  if (inner.soroban && runtime) return { before, ...invoke(runtime, inner, inner.soroban, ledger, failure) };
  return {
    before,
    ...(failure ? { verdict: failure, writes: [] } : runOperations(inner.operations, ledger)),
  };
}

/** Gives back the unused resource fee, unless the payer is gone or can hold no more. */
function refundFee(
  ledger: Draft,
  payer: Layer,
  taken: bigint,
  used: Invocation,
): { refund: bigint; writes: Write[] } {
  const unused = resourceFeeOf(payer) - used.nonRefundable - used.refundable;
  const refund = unused < taken ? unused : taken;
  const account = ledger.account(payer.source);
  if (!account || refund === 0n || refund > receivable(account)) return { refund: 0n, writes: [] };
  const draft = ledger.fork();
  draft.put({ ...account, balance: account.balance + refund });
  return { refund, writes: ledger.merge(draft) };
}

/** Runs valid transactions at `rate` stroops per operation: every fee, then each in turn, then every refund. */
export function applyTransactions(
  envelopes: Envelope[],
  state: View,
  moment: Moment,
  rate: bigint,
  runtime?: Runtime,
): Applied[] {
  const ledger = new Draft(state, moment);
  const charged = envelopes.map((envelope) => ({ envelope, ...chargeFee(ledger, envelope.outer, rate) }));
  const ran = charged.map((each) => ({ ...each, ...run(each.envelope, ledger, runtime) }));
  return ran.map(({ envelope, taken, fee, before, verdict, writes, soroban }) => {
    const { inner, outer, bump } = envelope;
    const { refund = 0n, writes: refunded } = soroban ? refundFee(ledger, outer, taken, soroban) : {};
    const feeCharged = taken - refund;
    // A contract names nobody in its operation, so Horizon goes by whose entries changed.
    const touched = soroban
      ? writes.flat().flatMap((write) => (typeof write === 'object' && 'owner' in write ? write.owner : []))
      : [];
    return {
      hash: outer.hash,
      innerHash: bump && inner.hash,
      envelopeXdr: envelope.xdr,
      resultXdr: Buffer.from(resultOf(envelope, verdict, feeCharged).toXdr()).toString('base64'),
      successful: verdict.type === 'txSuccess',
      feeCharged,
      feeBid: outer.inclusionFee,
      size: outer.size,
      participants: [...new Set([...participantsOf(envelope), ...touched])],
      effects: { fee, before, operations: writes, refund: refunded },
      soroban: soroban && { ...soroban, refund },
    };
  });
}
