import type { Transaction } from '@stellar/stellar-sdk/base';
import type { Runtime } from '../core/runtime.ts';
import { type Ledger, LedgerUnavailableError } from './ledger.ts';

/** A node may drop what it has accepted. */
const RESEND_MS = 5000;

export interface Patience {
  runtime: Runtime;
  pollMs: number;
  seconds: number;
}

/** `refused` cost nothing, and `failed` its fee. An `unknown` one may still land. */
export type Landing = { outcome: 'succeeded' | 'unknown' } | { outcome: 'refused' | 'failed'; code: string };

/** Sends the same bytes until the ledger shows them. For transactions that are no intent's. */
export async function land(
  ledger: Ledger,
  transaction: Transaction,
  { runtime, pollMs, seconds }: Patience,
): Promise<Landing> {
  const hash = Buffer.from(transaction.hash()).toString('hex');
  const deadline = runtime.now() + seconds * 1000;
  let resendAt = -Infinity;
  for (let first = true; first || runtime.now() < deadline; first = false) {
    try {
      if (runtime.now() >= resendAt) {
        const answer = await ledger.submit(transaction.toXdr());
        // A later refusal may only mean that an earlier copy has landed.
        if (first && answer.status === 'refused') return { outcome: 'refused', code: answer.code };
        if (answer.status === 'pending' || answer.status === 'duplicate')
          resendAt = runtime.now() + RESEND_MS;
      }
      await runtime.sleep(pollMs);
      const lookup = await ledger.find(hash);
      if (!lookup.found) continue;
      const { successful, resultCode: code } = lookup.transaction;
      return successful ? { outcome: 'succeeded' } : { outcome: 'failed', code };
    } catch (error) {
      if (!(error instanceof LedgerUnavailableError)) throw error;
      await runtime.sleep(pollMs);
    }
  }
  return { outcome: 'unknown' };
}
