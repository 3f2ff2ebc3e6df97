import { type LedgerAccount, LedgerUnavailableError } from '../ledger.ts';
import { type Line, nextLedger, type Outcome, readAccount, send } from './sender.ts';
import { FEE_FLOAT, type Step } from './steps.ts';
import { canRecover, spendableXlm } from '../spendable.ts';

const MAX_FAILURES = 3;
const OUTAGE_PAUSE_MS = 1_000;

/** One account on its way out. */
export interface Rescue {
  address: string;
  /** As last read. Undefined once it is no longer on the ledger. */
  account: LedgerAccount | undefined;
  /** The last ledger that holds one of our transactions for it. */
  ledger: number;
  /** The result codes of each step that has failed, by its name. */
  failures: Map<string, string[]>;
  mergeSent: boolean;
  /** Why the time ran out, if it did. */
  unfinished: string | null;
}

export type Progress = (address: string, done: string) => void;
type NextSteps = (account: LedgerAccount) => Promise<Step[]>;

export const startRescue = (account: LedgerAccount): Rescue => ({
  address: account.address,
  account,
  ledger: 0,
  failures: new Map(),
  mergeSent: false,
  unfinished: null,
});

/**
 * Returns what takes an account through its steps, reading it afresh before each. An account pays for its own,
 * so all go in one ledger. A thief can use up its sequence numbers or its XLM, but not those of the recovery
 * key's own account, so that one steps in, if it exists, for a step that did not get through.
 * A sponsored account with no XLM has its fee paid by its sponsor, or else by one of `funders`.
 */
export function createRescuer(
  line: Line,
  progress: Progress,
  funders: readonly string[],
): (rescue: Rescue, next: NextSteps) => Promise<void> {
  const key = line.key.publicKey();
  let turn: Promise<unknown> = Promise.resolve();

  function sendFromOwnAccount(step: Step): Promise<Outcome | undefined> {
    const sent = turn.then(async () => {
      const payer = await readAccount(line, key);
      return payer && send(line, payer, step);
    });
    turn = sent.catch(() => {});
    return sent;
  }

  async function funderOf(account: LedgerAccount): Promise<LedgerAccount | undefined> {
    const { baseReserve } = await line.watch.head();
    if (account.sponsored === 0 || spendableXlm(account, baseReserve) >= FEE_FLOAT) return undefined;
    for (const address of account.sponsor ? [account.sponsor] : funders) {
      const funder = await readAccount(line, address);
      if (funder && canRecover(funder, key) && spendableXlm(funder, baseReserve) > 0n) return funder;
    }
    return undefined;
  }

  /** False when no step is left. */
  async function takeStep(rescue: Rescue, next: NextSteps): Promise<boolean> {
    const account = await readAccount(line, rescue.address, rescue.ledger);
    rescue.account = account;
    if (!account || !canRecover(account, key)) return false;
    const failuresOf = ({ name }: Step): string[] => rescue.failures.get(name) ?? [];
    const step = (await next(account)).find((candidate) => failuresOf(candidate).length < MAX_FAILURES);
    if (!step) return false;

    rescue.mergeSent ||= step.kind === 'merge';
    let outcome = await send(line, account, step, await funderOf(account));
    // Once it is locked nobody else can take its turn, so a wait is then for an earlier run's transaction.
    const barred = outcome.result === 'again' ? step.kind === 'lock' : outcome.ledger === 0;
    if (barred) outcome = (await sendFromOwnAccount(step)) ?? outcome;

    if (outcome.result === 'again') await nextLedger(line);
    else rescue.ledger = Math.max(rescue.ledger, outcome.ledger);
    if (outcome.result === 'landed') {
      rescue.failures.delete(step.name);
      progress(rescue.address, `${step.done} (${outcome.hash})`);
    }
    if (outcome.result === 'failed') rescue.failures.set(step.name, [...failuresOf(step), outcome.code]);
    return true;
  }

  return async (rescue, next) => {
    rescue.unfinished = 'The time ran out.';
    while (line.runtime.now() < line.deadline) {
      try {
        if (await takeStep(rescue, next)) continue;
        rescue.unfinished = null;
        return;
      } catch (error) {
        if (!(error instanceof LedgerUnavailableError)) throw error;
        rescue.unfinished = error.message;
        await line.runtime.sleep(OUTAGE_PAUSE_MS);
      }
    }
  };
}
