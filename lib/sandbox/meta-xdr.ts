import { xdr } from '@stellar/stellar-sdk/base';
import { classicEvents } from './classic-events.ts';
import { changesXdr } from './entry-xdr.ts';
import { readEnvelope } from './envelope.ts';
import type { Recorded } from './history.ts';
import { operationResults } from './results.ts';
import { feeEvents } from './soroban/events.ts';
import type { Invocation } from './soroban/invoke.ts';

const ext = xdr.ExtensionPoint.v0();

function sorobanMeta({
  nonRefundable,
  refundable,
  rent,
  returnValue,
}: Invocation): xdr.SorobanTransactionMetaV2 {
  const fees = new xdr.SorobanTransactionMetaExtV1({
    ext,
    totalNonRefundableResourceFeeCharged: nonRefundable,
    totalRefundableResourceFeeCharged: refundable,
    rentFeeCharged: rent,
  });
  return new xdr.SorobanTransactionMetaV2({
    ext: xdr.SorobanTransactionMetaExt.v1(fees),
    returnValue: returnValue ? xdr.ScVal.fromXdr(returnValue, 'base64') : null,
  });
}

/** As on the network, neither the fee nor its refund is among these changes. */
export function transactionMeta(
  { effects, soroban, feeCharged, envelopeXdr, resultXdr }: Recorded,
  passphrase: string,
): xdr.TransactionMetaV4 {
  const { inner, outer } = readEnvelope(envelopeXdr, passphrase);
  const events = soroban
    ? [soroban.events.map((event) => xdr.ContractEvent.fromXdr(event, 'base64'))]
    : classicEvents(inner.body, operationResults(resultXdr), passphrase);
  const refund = soroban?.refund ?? 0n;
  return new xdr.TransactionMetaV4({
    ext,
    txChangesBefore: changesXdr(effects.before),
    operations: effects.operations.map(
      (changes, index) =>
        new xdr.OperationMetaV2({
          ext,
          changes: changesXdr(changes, soroban?.restored),
          events: events[index] ?? [],
        }),
    ),
    txChangesAfter: [],
    sorobanMeta: soroban ? sorobanMeta(soroban) : null,
    events: feeEvents(passphrase, outer.source, feeCharged + refund, refund),
    diagnosticEvents: (soroban?.diagnosticEvents ?? []).map((event) =>
      xdr.DiagnosticEvent.fromXdr(event, 'base64'),
    ),
  });
}
