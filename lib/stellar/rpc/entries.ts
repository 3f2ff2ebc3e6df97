import { xdr } from '@stellar/stellar-sdk/base';
import * as z from 'zod';
import { inChunks } from '../../core/chunks.ts';
import { decodeKnown } from '../decode.ts';
import { integer } from '../endpoint.ts';
import { shareReads } from '../coalesce.ts';
import type { Rpc } from './json-rpc.ts';

const MAX_KEYS = 200;
/** More than one, so that a single slow request does not hold up every other payment. */
const MAX_IN_FLIGHT = 4;

/** Stands for signers of a kind newer than this build, so that they are not overlooked. Nobody has this key. */
const UNKNOWN_SIGNER = new xdr.Signer({
  key: xdr.SignerKey.signerKeyTypeEd25519(new Uint8Array(32)),
  weight: 255,
});

const entriesResult = z.object({
  latestLedger: integer,
  entries: z.array(z.object({ key: z.string(), xdr: z.string(), lastModifiedLedgerSeq: integer })).nullable(),
});

type Encoded = NonNullable<z.infer<typeof entriesResult>['entries']>[number];

export interface Entries {
  /** The server reads all keys of a request as of exactly this ledger. Null if none was asked for. */
  asOf: number | null;
  /** By base64 key. An absent entry does not exist. */
  found: ReadonlyMap<string, xdr.LedgerEntryData>;
  /** The ledger that last changed each of those. */
  modified: ReadonlyMap<string, number>;
}

export type ReadEntries = (keys: readonly string[]) => Promise<Entries>;

export function rpcEntries(rpc: Rpc): ReadEntries {
  async function send(keys: string[]): Promise<{ ledger: number; encoded: Map<string, Encoded> }> {
    const { latestLedger, entries } = await rpc.call('getLedgerEntries', { keys }, entriesResult);
    const encoded = new Map(entries?.map((entry) => [entry.key, entry]));
    if (keys.filter((key) => encoded.has(key)).length < encoded.size) {
      throw rpc.unavailable('answered about other ledger entries');
    }
    return { ledger: latestLedger, encoded };
  }

  function decode(entryXdr: string): xdr.LedgerEntryData {
    const decoded = decodeKnown(xdr.LedgerEntryData, entryXdr);
    // A contract's value that was read in part would pass for another value.
    if (!decoded || (decoded.stoppedAt && decoded.value.type === 'contractData'))
      throw rpc.unavailable('sent a ledger entry that cannot be decoded');
    const { value, stoppedAt } = decoded;
    if (value.type === 'account' && stoppedAt?.includes('.signers'))
      value.account.signers.push(UNKNOWN_SIGNER);
    return value;
  }

  const read = shareReads(send, { maxKeys: MAX_KEYS, maxInFlight: MAX_IN_FLIGHT });
  return async (keys) => {
    const found = new Map<string, xdr.LedgerEntryData>();
    const modified = new Map<string, number>();
    const ledgers = await Promise.all(
      inChunks(keys, MAX_KEYS).map(async (chunk) => {
        const { ledger, encoded } = await read(chunk);
        // Each caller decodes its own, so an undecodable entry fails nobody else in the batch.
        for (const key of chunk) {
          const entry = encoded.get(key);
          if (!entry) continue;
          found.set(key, decode(entry.xdr));
          modified.set(key, entry.lastModifiedLedgerSeq);
        }
        return ledger;
      }),
    );
    return { asOf: ledgers.length > 0 ? Math.min(...ledgers) : null, found, modified };
  };
}
