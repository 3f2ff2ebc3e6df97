import { xdr } from '@stellar/stellar-sdk/base';
import type { Transaction } from '../envelope.ts';
import { Verdict } from '../results.ts';
import type { Draft, Write } from '../state.ts';
import type { Declaration } from './call.ts';
import { diagnosticOf } from './events.ts';
import { lifetimeOperation } from './lifetimes.ts';
import type { Runtime } from './runtime.ts';
import { store } from './storage.ts';
import type { Execution } from './outcomes.ts';

/** What a Soroban transaction adds to its record. The XDR is base64. */
export interface Invocation {
  returnValue?: string;
  events: string[];
  diagnosticEvents: string[];
  /** The state keys of the entries that came back from the archive. */
  restored: string[];
  /** The resource fee that was kept is the first two. Rent is part of the second. */
  nonRefundable: bigint;
  refundable: bigint;
  rent: bigint;
}

export interface Outcome {
  verdict: Verdict;
  writes: Write[][];
  soroban?: Invocation;
}

function failed(verdict: Verdict, nonRefundable: bigint, diagnosticEvents: string[]): Outcome {
  const soroban = { events: [], diagnosticEvents, restored: [], nonRefundable, refundable: 0n, rent: 0n };
  return { verdict, writes: [], soroban };
}

/** `failure` is a verdict already reached. The host then only prices the transaction. */
export function invoke(
  runtime: Runtime,
  transaction: Transaction,
  declaration: Declaration,
  ledger: Draft,
  failure: Verdict | undefined,
): Outcome {
  let execution: Execution;
  try {
    execution = runtime.execute(transaction, declaration, ledger, ledger.moment);
  } catch (error) {
    // The ledger must close for everyone else.
    return failed(failure ?? Verdict.txInternalError(), 0n, [diagnosticOf((error as Error).message)]);
  }
  const { returnValue, events, diagnosticEvents, changes, fees, error } = execution;
  const nonRefundable = BigInt(fees.nonRefundable);
  if (failure) return failed(failure, nonRefundable, []);
  if (transaction.operations.some(({ source }) => !ledger.account(source))) {
    return failed(Verdict.txFailed([xdr.OperationResult.opNoAccount()]), nonRefundable, []);
  }
  const own = lifetimeOperation(transaction.body)
    ? xdr.OperationResultTr.fromXdr(execution.operationResult, 'base64')
    : xdr.OperationResultTr.invokeHostFunction(
        xdr.InvokeHostFunctionResult.fromXdr(execution.operationResult, 'base64'),
      );
  const results = [xdr.OperationResult.opInner(own)];
  if (error !== undefined) {
    // The host's own errors are in its events already.
    const cause = error.startsWith('HostError') ? [] : [diagnosticOf(error)];
    return failed(Verdict.txFailed(results), nonRefundable, [...diagnosticEvents, ...cause]);
  }
  const draft = ledger.fork();
  const writable = new Set(declaration.data.resources.footprint.readWrite.map((key) => key.toXdr('base64')));
  const restored = changes.flatMap((change) => store(draft, change, writable));
  const [refundable, rent] = [BigInt(fees.refundable), BigInt(fees.rent)];
  return {
    verdict: Verdict.txSuccess(results),
    writes: [ledger.merge(draft)],
    soroban: { returnValue, events, diagnosticEvents, restored, nonRefundable, refundable, rent },
  };
}
