import { Account, type Keypair, type Memo, TransactionBuilder } from '@stellar/stellar-sdk/base';
import { greatest, least } from '../../core/amount.ts';
import type { Runtime } from '../../core/runtime.ts';
import { type Ledger, type LedgerAccount, LedgerUnavailableError } from '../ledger.ts';
import { spendableXlm } from '../spendable.ts';
import type { LedgerWatch } from '../watch.ts';
import { FEE_FLOAT, type Step } from './steps.ts';
import { feeBump } from '../../kinds/xdr/sponsorship.ts';

const LIFETIME_SECONDS = 60;
const LEAST_BID = 10_000n;
export const ACCOUNTS_AT_ONCE = 50;

export interface Line {
  ledger: Ledger;
  watch: LedgerWatch;
  runtime: Runtime;
  passphrase: string;
  key: Keypair;
  memo: Memo | undefined;
  /** Assets to ask about by name, since RPC cannot list an account's. */
  assets: readonly string[];
  /** Milliseconds, after which nothing more is tried. */
  deadline: number;
}

/** `again` says nothing of the transaction: only the next read of the account does. */
export type Outcome =
  | { result: 'landed'; ledger: number; hash: string }
  | { result: 'failed'; ledger: number; code: string }
  | { result: 'again' };

/** Waits for a server that has seen `ledger`. */
export async function readAccount(
  line: Line,
  address: string,
  ledger = 0,
): Promise<LedgerAccount | undefined> {
  const { asOf, accounts } = await line.ledger.accounts([address], line.assets);
  if (asOf !== null && asOf < ledger) throw new LedgerUnavailableError('The ledger’s server is behind.');
  return accounts.get(address);
}

export async function nextLedger({ watch }: Line): Promise<void> {
  await watch.after((await watch.head()).sequence, 10_000);
}

/** Sends one step with `source`'s sequence number, and follows it while it can still land. A `funder` pays by a fee bump. */
export async function send(
  line: Line,
  source: LedgerAccount,
  step: Step,
  funder?: LedgerAccount,
): Promise<Outcome> {
  const { ledger, watch, runtime } = line;
  const [head, { goingRate }] = await Promise.all([watch.head(), watch.fees()]);
  // The lock must not wait out a surge, and the network charges only what was needed.
  const wanted =
    step.kind === 'lock'
      ? least(greatest(goingRate * 10n, FEE_FLOAT), 10n * FEE_FLOAT)
      : least(greatest(goingRate * 2n, LEAST_BID), FEE_FLOAT / 2n);
  // The network wants a funder to cover all its bids that are waiting.
  const bids = funder ? (step.operations.length + 1) * ACCOUNTS_AT_ONCE : step.operations.length;
  const bid = least(wanted, spendableXlm(funder ?? source, head.baseReserve) / BigInt(bids));
  if (bid < head.baseFee)
    return {
      result: 'failed',
      ledger: 0,
      code: 'no XLM for the fee: send some to it, or to the recovery address',
    };
  if (source.sequence === 2n ** 63n - 1n)
    return { result: 'failed', ledger: 0, code: 'no sequence number is left: fund the recovery address' };

  const maxTime = Math.max(head.closeTime, Math.floor(runtime.now() / 1000)) + LIFETIME_SECONDS;
  const builder = new TransactionBuilder(new Account(source.address, String(source.sequence)), {
    fee: String(bid),
    networkPassphrase: line.passphrase,
    timebounds: { minTime: 0, maxTime },
    memo: step.kind === 'pay' || step.kind === 'merge' ? line.memo : undefined,
  });
  for (const operation of step.operations) builder.addOperation(operation);
  const transaction = builder.build();
  transaction.sign(line.key);
  const sent = funder ? feeBump(transaction, funder.address) : transaction;
  if (funder) sent.sign(line.key);
  const hash = Buffer.from(transaction.hash()).toString('hex');

  for (let seen = head; seen.closeTime <= maxTime && runtime.now() < line.deadline;) {
    const answer = await ledger.submit(sent.toXdr());
    if (answer.status === 'pending' || answer.status === 'duplicate')
      seen = await watch.after(seen.sequence, 10_000);
    const lookup = await ledger.find(hash);
    if (lookup.found) {
      const { successful, ledger: landedIn, resultCode: code } = lookup.transaction;
      return successful
        ? { result: 'landed', ledger: landedIn, hash }
        : { result: 'failed', ledger: landedIn, code };
    }
    // Another transaction has the source's turn: a thief's, Purser's, or that of an earlier run.
    if (answer.status === 'try_again_later') break;
    if (answer.status !== 'refused') continue;
    if (['tx_bad_seq', 'tx_no_source_account', 'tx_insufficient_fee'].includes(answer.code)) break;
    return { result: 'failed', ledger: 0, code: answer.code };
  }
  return { result: 'again' };
}
