import * as z from 'zod';
import { offsetsOf } from '../decode.ts';
import { integer } from '../endpoint.ts';
import type { Ledger, LedgerHead } from '../ledger.ts';
import type { Rpc } from './json-rpc.ts';

/** About an hour. The base fee and reserve change only by a vote of the validators. */
const SETTINGS_LIFETIME_LEDGERS = 720;

const healthResult = z.object({ latestLedger: integer, latestLedgerCloseTime: integer.optional() });
const latestLedgerResult = z.object({
  sequence: integer,
  closeTime: integer,
  headerXdr: z.string().catch(''),
});

type Settings = Pick<LedgerHead, 'baseFee' | 'baseReserve'>;

/** Every public network's since 2018. If they are wrong, the ledger refuses a payment that was thought to pass. */
const USUAL_SETTINGS: Settings = { baseFee: 100n, baseReserve: 5_000_000n };

/** Offsets from a header's `ledgerSeq`. */
const FIELDS = { totalCoins: 4, baseFee: 32, baseReserve: 36, end: 176 };
/** A tenth of the stroops that a network starts with. */
const FEWEST_COINS = 10n ** 17n;

/**
 * Only `getLatestLedger` has the base fee and reserve, and it comes with the metadata of the whole
 * ledger. So the head is polled with `getHealth`, which has had the close time since RPC 27.1; an
 * older server costs one `getLatestLedger` for each new ledger.
 */
export function rpcHead(rpc: Rpc): Ledger['head'] {
  let known: LedgerHead | undefined;
  return async () => {
    if (known) {
      const health = await rpc.call('getHealth', undefined, healthResult);
      const { latestLedger: sequence, latestLedgerCloseTime: closeTime } = health;
      if (sequence === known.sequence) return known;
      if (closeTime && Math.abs(sequence - known.sequence) < SETTINGS_LIFETIME_LEDGERS) {
        return { ...known, sequence, closeTime };
      }
    }
    const { sequence, closeTime, headerXdr } = await rpc.call(
      'getLatestLedger',
      undefined,
      latestLedgerResult,
    );
    const { baseFee, baseReserve } = settingsIn(headerXdr, sequence) ?? known ?? USUAL_SETTINGS;
    known = { sequence, closeTime, baseFee, baseReserve };
    return known;
  };
}

/**
 * Protocols change the consensus value before these fields and the extension after them, and a server may
 * wrap the header in a history entry. So they are found by the ledger's own number, and the rest is not read.
 */
function settingsIn(headerXdr: string, sequence: number): Settings | null {
  const bytes = Buffer.from(headerXdr, 'base64');
  const at = offsetsOf(bytes, Buffer.from(sequence.toString(16).padStart(8, '0'), 'hex')).findLast(
    (offset) =>
      offset + FIELDS.end <= bytes.length && bytes.readBigInt64BE(offset + FIELDS.totalCoins) >= FEWEST_COINS,
  );
  if (at === undefined) return null;
  return {
    baseFee: BigInt(bytes.readUInt32BE(at + FIELDS.baseFee)),
    baseReserve: BigInt(bytes.readUInt32BE(at + FIELDS.baseReserve)),
  };
}
