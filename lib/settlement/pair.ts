import { Transaction, TransactionBuilder } from '@stellar/stellar-sdk/base';
import { and, eq } from 'drizzle-orm';
import { verifySignature } from '../core/verify.ts';
import type { Sql } from '../db/database.ts';
import { attempts, type Envelope } from '../db/schema/attempts.ts';
import { summarizeEnvelope } from '../stellar/envelope.ts';
import type { Ledger, LedgerTransaction } from '../stellar/ledger.ts';
import { agreesUnpaid, type SecondServer } from './proof.ts';

// The chain takes a source's sequence number once. While an intent keeps that pair, at most one of its envelopes
// can land, whatever a server says. So it leaves the pair only on more than one server's word.

export type PairVerdict =
  | { verdict: 'landed'; envelope: Envelope; transaction: LedgerTransaction }
  /** With the hashes of the intent's envelopes on it. */
  | { verdict: 'released' | 'unknown'; hashes: string[] };

interface PairServices {
  db: { sql: Sql };
  ledger: Ledger;
  second?: SecondServer | undefined;
  config: { networkPassphrase: string };
}

/** The hash of an envelope that one of these keys signed, and that uses or jumps over the pair. A server cannot make one up. */
function signedTaker(
  envelopeXdr: string,
  { source, nonce }: Envelope,
  keys: string[],
  passphrase: string,
): string | null {
  const summary = summarizeEnvelope(envelopeXdr);
  if (!summary?.whole) return null;
  const takes =
    (summary.source === source &&
      (summary.minSequence ?? summary.sequence - 1n) < nonce &&
      nonce <= summary.sequence) ||
    summary.operations.some(
      ({ source: account, body }) =>
        account === source && body.type === 'bumpSequence' && body.bumpSequenceOp.bumpTo >= nonce,
    );
  if (!takes) return null;
  const outer = TransactionBuilder.fromXdr(envelopeXdr, passphrase);
  const transaction = outer instanceof Transaction ? outer : outer.innerTransaction;
  const hash = Buffer.from(transaction.hash());
  const isSigned = transaction.signatures.some(({ signature }) =>
    keys.some((key) => verifySignature(key, hash, signature.toBytes())),
  );
  return isSigned ? hash.toString('hex') : null;
}

/**
 * For an intent whose pair is used, or cannot be built on. `keys` are those that Purser itself knows to sign
 * for the source: a server's list of signers is only its word.
 */
export async function judgePair(
  { db, ledger, second, config }: PairServices,
  intentId: string,
  last: Envelope,
  keys: string[],
): Promise<PairVerdict> {
  const onPair = (await db.sql
    .select()
    .from(attempts)
    .where(
      and(eq(attempts.source, last.source), eq(attempts.nonce, last.nonce), eq(attempts.type, 'envelope')),
    )
    .orderBy(attempts.createdAt, attempts.id)) as Envelope[];
  const own = onPair.filter(({ intentIds }) => intentIds.includes(intentId));
  for (const envelope of own) {
    const lookup = await ledger.find(envelope.id);
    if (lookup.found) return { verdict: 'landed', envelope, transaction: lookup.transaction };
  }

  async function isTaken(): Promise<boolean> {
    if (onPair.some(({ outcome }) => outcome === 'succeeded' || outcome === 'failed')) return true;
    const since = Math.min(...own.map(({ builtAtLedger }) => builtAtLedger));
    const taker = await ledger.findBySequence(last.source, last.nonce, since);
    const hash = taker && signedTaker(taker.envelopeXdr, last, keys, config.networkPassphrase);
    // The server has been sent all of ours, and has said that those which are dead never landed.
    return hash !== null && !onPair.some(({ id }) => id === hash);
  }

  async function isUnpaid(): Promise<boolean> {
    if (!second) return last.pair === 'waived' || isTaken();
    const ask = async (envelope: Envelope): Promise<boolean> =>
      last.pair === 'waived'
        ? !(await second.ledger.find(envelope.id)).found
        : agreesUnpaid(second, envelope);
    return (await Promise.all(own.map(ask))).every(Boolean);
  }

  return { verdict: (await isUnpaid()) ? 'released' : 'unknown', hashes: own.map(({ id }) => id) };
}
