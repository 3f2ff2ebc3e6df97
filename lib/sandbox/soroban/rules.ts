import type { Envelope } from '../envelope.ts';
import { Verdict } from '../results.ts';

const MAX_RESOURCE_FEE = 2n ** 50n;
const MAX_TRANSACTION_BYTES = 132_096;

export function checkSorobanForm({ inner: { body, soroban } }: Envelope): Verdict | undefined {
  if (!soroban || body.operations.length > 1) return Verdict.txMalformed();
  const { resourceFee } = soroban.data;
  if (resourceFee < 0n || resourceFee > MAX_RESOURCE_FEE) return Verdict.txMalformed();
  return undefined;
}

/** The reasons for `tx_soroban_invalid` that need no host. */
export function sorobanFault({ inner: { body, soroban, inclusionFee }, bump }: Envelope): string | undefined {
  if (body.memo.type !== 'memoNone') return 'a Soroban transaction takes no memo';
  const sources = [body.sourceAccount, body.operations[0]?.sourceAccount];
  if (sources.some((source) => source?.type === 'keyTypeMuxedEd25519')) {
    return 'a Soroban transaction takes no muxed source';
  }
  if (soroban && soroban.size > MAX_TRANSACTION_BYTES) {
    return `the transaction has ${soroban.size} bytes, and the limit is ${MAX_TRANSACTION_BYTES}`;
  }
  // A fee bump may pay a resource fee that the inner transaction's 32 bits cannot hold.
  return !bump && inclusionFee < 0n ? 'the resource fee is more than the whole fee' : undefined;
}
