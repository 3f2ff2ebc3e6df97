import { inChunks } from '../core/chunks.ts';
import type { Findings, Ledger } from './ledger.ts';

const ALWAYS_LOOKED_UP = 8;
const PARALLEL_LOOK_UPS = 25;
/** What a ledger of the public network takes to read. */
const REQUESTS_A_LEDGER = 2;

/** Reads whole ledgers. Null if the server cannot give them, or in no fewer requests than there are hashes. */
export type SearchLedgers = (
  hashes: ReadonlySet<string>,
  after: number,
  through: number,
) => Promise<Findings | null>;

export function cheapestSearch(find: Ledger['find'], searchLedgers: SearchLedgers): Ledger['findAll'] {
  return async (hashes, after, through) => {
    const wanted = new Set(hashes);
    if (wanted.size > ALWAYS_LOOKED_UP && (through - after) * REQUESTS_A_LEDGER < wanted.size) {
      const findings =
        through > after ? await searchLedgers(wanted, after, through) : { found: [], through: after };
      if (findings) return findings;
    }
    const found = [];
    for (const chunk of inChunks([...wanted], PARALLEL_LOOK_UPS)) {
      const lookups = await Promise.allSettled(chunk.map((hash) => find(hash)));
      for (const lookup of lookups)
        if (lookup.status === 'fulfilled' && lookup.value.found) found.push(lookup.value.transaction);
      const failed = lookups.find((lookup) => lookup.status === 'rejected');
      if (failed && found.length === 0) throw failed.reason;
      // What was found is proof all the same.
      if (failed) return { found, through: after };
    }
    return { found, through: Math.max(after, through) };
  };
}
