// The terms of an auth entry that a seller submits.

/** One intent has one nonce, so the chain lets it pay once. */
export const nonceOf = (intentHash: string): bigint => BigInt(`0x${intentHash.slice(0, 16)}`) >> 1n;

/** The seller picks the time-out, and the amount is held for all of it. */
const MAX_TIMEOUT_SECONDS = 300;
/** Facilitators round the time between ledgers up, and refuse an entry that seems to live too long. */
const SECONDS_PER_LEDGER = 6;

export const MAX_ENTRY_LEDGERS = MAX_TIMEOUT_SECONDS / SECONDS_PER_LEDGER;

/** In ledgers. */
export const entryLifetime = (timeoutSeconds: number): number =>
  Math.min(Math.ceil(timeoutSeconds / SECONDS_PER_LEDGER), MAX_ENTRY_LEDGERS);

/** The same, for an entry that must not outlive a deadline. Times are Unix seconds. */
export const ledgersUntil = (deadline: number | undefined, now: number): number =>
  deadline === undefined ? Infinity : Math.floor((deadline - now) / SECONDS_PER_LEDGER);
