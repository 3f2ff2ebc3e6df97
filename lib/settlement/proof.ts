import type { Attempt, Envelope } from '../db/schema/attempts.ts';
import type { Ledger, LedgerTransaction, Lookup } from '../stellar/ledger.ts';
import type { Soroban } from '../stellar/soroban/soroban.ts';

export type Proof =
  | { outcome: 'landed'; transaction: LedgerTransaction }
  /** An entry's nonce, which tells no more than its ledger. */
  | { outcome: 'used'; ledger: number }
  | { outcome: 'superseded'; ledger: number }
  | { outcome: 'expired' }
  /** The network has forgotten an entry's nonce, and the account's history has a gap where it may have been used. */
  | { outcome: 'unproven' };

/** Another operator's server. No attempt is believed not to have paid until it agrees. */
export interface SecondServer {
  ledger: Ledger;
  soroban?: Soroban | undefined;
}

export interface Doubts {
  /** A ledger known to have closed after the envelope's `maxTime`. */
  expiredAtLedger: number | null;
  /** A node said that the sequence number is wrong. That proves nothing, but is a reason to look. */
  sequenceRefused: boolean;
}

const coversLifetime = (lookup: Lookup, envelope: Envelope): boolean =>
  !lookup.found &&
  lookup.searched !== null &&
  lookup.searched.latestCloseTime > envelope.maxTime &&
  lookup.searched.oldestLedger <= envelope.builtAtLedger;

/**
 * The only four things that end a live envelope. Servers behind one URL may be ledgers apart, so two
 * answers are combined by their ledger numbers alone. Null means "not known yet", never "not paid".
 */
export async function seekProof(ledger: Ledger, envelope: Envelope, doubts: Doubts): Promise<Proof | null> {
  // 1. Our hash is in a ledger.
  const lookup = await ledger.find(envelope.id);
  if (lookup.found) return { outcome: 'landed', transaction: lookup.transaction };

  const { expiredAtLedger, sequenceRefused } = doubts;
  if (expiredAtLedger === null && !sequenceRefused) return null;

  // 2. After the envelope expired, its sequence number was still unused.
  const { asOf, accounts } = await ledger.accounts([envelope.source], []);
  const source = accounts.get(envelope.source);
  if (source && source.sequence < envelope.nonce) {
    return expiredAtLedger !== null && asOf !== null && asOf >= expiredAtLedger
      ? { outcome: 'expired' }
      : null;
  }

  // 3. Another transaction used its sequence number. That the number has moved is not enough: ours may have moved it.
  const user = await ledger.findBySequence(envelope.source, envelope.nonce, envelope.builtAtLedger);
  if (user?.hash === envelope.id) return { outcome: 'landed', transaction: user };
  if (user) return { outcome: 'superseded', ledger: user.ledger };

  // 4. A search of the envelope's whole lifetime did not find it. RPC reads the range that it reports
  // after it has searched, so a node that is catching up may overstate it: this comes last, and is asked twice.
  if (!coversLifetime(lookup, envelope)) return null;
  const again = await ledger.find(envelope.id);
  if (again.found) return { outcome: 'landed', transaction: again.transaction };
  return coversLifetime(again, envelope) ? { outcome: 'expired' } : null;
}

export const hasPaid = (proof: Proof): boolean =>
  proof.outcome === 'used' || (proof.outcome === 'landed' && proof.transaction.successful);

/** Whether the second server has its own proof that the attempt never landed or, with `failed`, that it failed. */
export async function agreesUnpaid(
  { ledger, soroban }: SecondServer,
  attempt: Attempt,
  failed = false,
): Promise<boolean> {
  if (attempt.type === 'entry') {
    // Horizon cannot show a nonce.
    const nonce = await soroban?.nonce(attempt.source, attempt.nonce);
    return !nonce || (nonce.usedAt === null && nonce.asOf > attempt.expiresAtLedger);
  }
  const { sequence, closeTime } = await ledger.head();
  const expiredAtLedger = closeTime > attempt.maxTime ? sequence : null;
  const proof = await seekProof(ledger, attempt, { expiredAtLedger, sequenceRefused: true });
  return proof !== null && !hasPaid(proof) && (proof.outcome === 'landed') === failed;
}
