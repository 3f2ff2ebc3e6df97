import { sql } from 'drizzle-orm';
import { Refusal } from '../core/refusal.ts';
import { type Ledger, type LedgerHead, LedgerUnavailableError } from '../stellar/ledger.ts';
import { PASSPHRASES } from '../core/networks.ts';
import type { Database } from '../db/database.ts';
import { readDeployment } from '../db/deployment.ts';
import { type Deployment, deployment, type KnownLedger } from '../db/schema/deployment.ts';

// A test network can start again under the same passphrase. Its ledgers then prove nothing about our
// envelopes, and its balances have nothing to do with our books, so none of its answers may be believed.

const CHECK_SECONDS = 30;
const CURE = 'Nothing is paid or read from it. Start again with a new database or data folder.';
const MESSAGE = `The network has been reset: it no longer has the ledgers that Purser knows. ${CURE}`;

class NetworkResetError extends LedgerUnavailableError {
  override readonly code = 'network_reset';
}

/** Refuses to speak of any time after the last ledger known from before a reset. */
export function refuseAfterReset({ networkReset, knownLedger }: Deployment, time?: Date): void {
  if (!networkReset || !knownLedger) return;
  const last = new Date(knownLedger.closeTime * 1000);
  if (time && time <= last) return;
  const locked = time ? ` The books end at ${last.toISOString().replace('.000', '')}.` : '';
  throw new Refusal(503, 'network_reset', MESSAGE + locked);
}

/** A node that lags has lower ledgers too, but they closed earlier. */
const contradicts = (head: LedgerHead, known: KnownLedger): boolean =>
  head.sequence < known.sequence && head.closeTime > known.closeTime;

/** Null if the server cannot tell, because it lags or has dropped that ledger. */
async function hasLedger(ledger: Ledger, head: LedgerHead, known: KnownLedger): Promise<boolean | null> {
  if (contradicts(head, known)) return false;
  if (head.sequence < known.sequence) return null;
  const closeTime =
    head.sequence === known.sequence ? head.closeTime : await ledger.closeTime(known.sequence);
  return closeTime === null ? null : closeTime === known.closeTime;
}

/** Compares the server with the database's known ledger, and moves that on. */
async function isReset(ledger: Ledger, db: Database, head: LedgerHead): Promise<boolean> {
  const { knownLedger: known, networkReset } = await readDeployment(db.sql);
  const same = known ? await hasLedger(ledger, head, known) : true;
  const reset = same === null ? networkReset : !same;
  const { sequence, closeTime } = head;
  const moved = !reset && sequence > (known?.sequence ?? 0);
  if (moved || reset !== networkReset) {
    await db.sql
      .update(deployment)
      .set({ networkReset: reset, ...(moved && { knownLedger: { sequence, closeTime } }) })
      .where(
        sql`network_reset = ${networkReset} and coalesce((known_ledger ->> 'sequence')::int, 0) = ${known?.sequence ?? 0}`,
      );
  }
  return reset;
}

/** The same ledger, which answers nothing while it is not the one that the database knows. */
export function guardAgainstReset(ledger: Ledger, db: Database, passphrase: string): Ledger {
  if (passphrase === PASSPHRASES.pubnet) return ledger;
  let last: LedgerHead | undefined;
  let check: { closeTime: number; reset: Promise<boolean> } | undefined;

  async function head(): Promise<LedgerHead> {
    const latest = await ledger.head();
    const wentBack = last !== undefined && contradicts(latest, last);
    if (!last || wentBack || latest.sequence > last.sequence) last = latest;
    if (!check || wentBack || latest.closeTime >= check.closeTime + CHECK_SECONDS) {
      check = { closeTime: latest.closeTime, reset: isReset(ledger, db, latest) };
      check.reset.catch(() => (check = undefined));
    }
    if (await check.reset) throw new NetworkResetError(MESSAGE);
    return latest;
  }

  const guarded =
    <Args extends unknown[], Result>(call: (...args: Args) => Promise<Result>) =>
    async (...args: Args): Promise<Result> => {
      if (!check) await head();
      else if (await check.reset) throw new NetworkResetError(MESSAGE);
      return call(...args);
    };

  return {
    head,
    network: () => ledger.network(),
    fees: () => ledger.fees(),
    paths: (conversion) => ledger.paths(conversion),
    closeTime: (sequence) => ledger.closeTime(sequence),
    historyAllowance: () => ledger.historyAllowance(),
    keepsAccountHistory: () => ledger.keepsAccountHistory(),
    scan: guarded((...args) => ledger.scan(...args)),
    accounts: guarded((...args) => ledger.accounts(...args)),
    submit: guarded((...args) => ledger.submit(...args)),
    find: guarded((...args) => ledger.find(...args)),
    findAll: guarded((...args) => ledger.findAll(...args)),
    findBySequence: guarded((...args) => ledger.findBySequence(...args)),
    history: guarded((...args) => ledger.history(...args)),
  };
}
