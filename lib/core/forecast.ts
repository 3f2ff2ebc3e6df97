import type { Failure } from './status.ts';

export const LEDGER_UNAVAILABLE = 'ledger_unavailable';
/** The ledger answered, but is behind, or the answer hangs on the agent's payments in flight. */
export const INCONCLUSIVE = 'inconclusive';

/** A `wouldFail` that says only that nobody can tell. */
export const isUncertain = ({ code }: Failure): boolean =>
  code === LEDGER_UNAVAILABLE || code === INCONCLUSIVE;
