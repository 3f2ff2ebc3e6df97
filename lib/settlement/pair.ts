import { Transaction, TransactionBuilder } from '@stellar/stellar-sdk/base';
import { and, between, eq } from 'drizzle-orm';
import { greatest } from '../core/amount.ts';
import { verifySignature } from '../core/verify.ts';
import type { Sql } from '../db/database.ts';
import { attempts, type Envelope } from '../db/schema/attempts.ts';
import { MAX_OPERATIONS } from '../kinds/pack.ts';
import { summarizeEnvelope } from '../stellar/envelope.ts';
import type { Ledger, LedgerTransaction } from '../stellar/ledger.ts';
import { numbersLeft } from './attempts.ts';
import { agreesUnpaid, type SecondServer } from './proof.ts';

// The chain takes a source's sequence number once. While an intent keeps that pair, at most one of its envelopes
// can succeed, whatever a server says. So it leaves the pair only on more than one server's word.

export type PairVerdict =
  | { verdict: 'landed'; envelope: Envelope; transaction: LedgerTransaction }
  /** With the hashes of the intent's envelopes on it. */
  | { verdict: 'released' | 'unknown'; hashes: string[] }
  /** Another intent's envelope on the lane is live, and its end may show what took the pair. */
  | { verdict: 'pending' };

interface PairServices {
  db: { sql: Sql };
  ledger: Ledger;
  second?: SecondServer | undefined;
  config: { networkPassphrase: string };
}

/** The hash of an envelope that one of these keys signed, and that uses or jumps over the number. A server cannot make one up. */
function signedTaker(
  envelopeXdr: string,
  source: string,
  nonce: bigint,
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
  const end = numbersLeft(last).last;
  const near = (await db.sql
    .select()
    .from(attempts)
    .where(
      and(
        eq(attempts.source, last.source),
        between(attempts.nonce, end - BigInt(MAX_OPERATIONS), end),
        eq(attempts.type, 'envelope'),
      ),
    )
    .orderBy(attempts.createdAt, attempts.id)) as Envelope[];
  const own = near.filter((each) => each.intentIds.includes(intentId) && numbersLeft(each).last === end);
  for (const envelope of own) {
    const lookup = await ledger.find(envelope.id);
    if (lookup.found && (lookup.transaction.successful || envelope.outcome !== 'failed'))
      return { verdict: 'landed', envelope, transaction: lookup.transaction };
  }

  async function isTaken(): Promise<boolean> {
    // Had any of its own succeeded, nothing else could have used this number.
    const next = greatest(last.nonce, ...own.map((each) => numbersLeft(each).next));
    if (next > end) return false;
    if (
      near.some(({ nonce, outcome }) => nonce === next && (outcome === 'succeeded' || outcome === 'failed'))
    )
      return true;
    const since = Math.min(...own.map(({ builtAtLedger }) => builtAtLedger));
    const taker = await ledger.findBySequence(last.source, next, since);
    const hash = taker && signedTaker(taker.envelopeXdr, last.source, next, keys, config.networkPassphrase);
    // The server has been sent all of ours, and has said that those which are dead never landed.
    return hash !== null && !near.some(({ id }) => id === hash);
  }

  async function isUnpaid(): Promise<boolean> {
    if (!second) return last.pair === 'waived' || isTaken();
    const ask = async (envelope: Envelope): Promise<boolean> =>
      last.pair === 'waived' && envelope.outcome !== 'failed'
        ? !(await second.ledger.find(envelope.id)).found
        : agreesUnpaid(second, envelope, envelope.outcome === 'failed');
    return (await Promise.all(own.map(ask))).every(Boolean);
  }

  const hashes = own.map(({ id }) => id);
  if (await isUnpaid()) return { verdict: 'released', hashes };
  return near.some(({ outcome }) => outcome === null)
    ? { verdict: 'pending' }
    : { verdict: 'unknown', hashes };
}
