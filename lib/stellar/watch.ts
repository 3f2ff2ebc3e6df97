import type { Runtime } from '../core/runtime.ts';
import type { FeeStats, Ledger, LedgerHead } from './ledger.ts';

/** The newest ledger, polled once for all the payments in a process. Accounts are never read through it. */
export interface LedgerWatch {
  head(): Promise<LedgerHead>;
  fees(): Promise<FeeStats>;
  /** The first head seen past `sequence`, or the latest one once `timeoutMs` has passed. */
  after(sequence: number, timeoutMs: number): Promise<LedgerHead>;
}

function sharedFor<Value>(ms: number, runtime: Runtime, read: () => Promise<Value>): () => Promise<Value> {
  let latest: { at: number; value: Promise<Value> } | null = null;
  return () => {
    const now = runtime.now();
    if (!latest || Math.abs(now - latest.at) >= ms) latest = { at: now, value: read() };
    return latest.value;
  };
}

export function watchLedger(ledger: Ledger, runtime: Runtime, pollMs: number): LedgerWatch {
  const head = sharedFor(pollMs, runtime, () => ledger.head());
  return {
    head,
    fees: sharedFor(pollMs * 4, runtime, () => ledger.fees()),
    async after(sequence, timeoutMs) {
      const deadline = runtime.now() + timeoutMs;
      for (;;) {
        const latest = await head();
        if (latest.sequence > sequence || runtime.now() >= deadline) return latest;
        await runtime.sleep(pollMs);
      }
    },
  };
}
