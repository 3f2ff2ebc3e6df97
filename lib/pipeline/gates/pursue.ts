import { and, eq, isNull, lte, or, type SQL } from 'drizzle-orm';
import { describeError } from '../../core/log.ts';
import { type LedgerHead, LedgerUnavailableError } from '../../stellar/ledger.ts';
import { inSeconds, NOW } from '../../db/database.ts';
import { intents, type StoredIntent } from '../../db/schema/intents.ts';
import { secondsToNextLook } from '../retry.ts';
import type { WorkerServices } from '../services.ts';
import { wake } from '../wake.ts';

// Gate 7's claim on an intent, and its loop.

const OUTAGE_PAUSE_MS = 1_000;
/** Proof is due a ledger or two after an envelope has expired. */
const OVERDUE_SECONDS = 60;

/** Sets who is busy with the intent, unless it has moved on. The claim only saves work: proof is safe to race. */
async function setClaim(
  { db, config }: WorkerServices,
  intent: StoredIntent,
  busyUntil: SQL | null,
  onlyIf?: SQL,
  dueInSeconds = config.claimSeconds,
): Promise<boolean> {
  const unmoved = and(
    eq(intents.id, intent.id),
    eq(intents.status, intent.status),
    eq(intents.envelopeCount, intent.envelopeCount),
  );
  const rows = await db.sql
    .update(intents)
    .set({ busyUntil, dueAt: inSeconds(dueInSeconds) })
    .where(and(unmoved, onlyIf))
    .returning({ id: intents.id });
  return rows.length > 0;
}

/** False if somebody is already following it. */
export const takeUp = (services: WorkerServices, intent: StoredIntent): Promise<boolean> =>
  setClaim(
    services,
    intent,
    inSeconds(services.config.claimSeconds),
    or(isNull(intents.busyUntil), lte(intents.busyUntil, NOW)),
  );

/** Frees this worker, and has one woken later, unless the intent has moved on. */
export async function putDown(
  services: WorkerServices,
  intent: StoredIntent,
  seconds: number,
): Promise<void> {
  // Half, so that the delayed message is not turned away when the queue's clock runs ahead of ours.
  const dueIn = seconds + services.config.claimSeconds;
  if (await setClaim(services, intent, inSeconds(seconds / 2), undefined, dueIn))
    await wake(services, intent.id, seconds);
}

export interface Pursuit<Proof> {
  builtAtLedger: number;
  /** In Unix seconds. */
  expiresAt: number;
  /** Runs before each wait for a ledger. `renewed` is set the first time, and after each heartbeat. */
  push(seen: number, renewed: boolean): Promise<void>;
  /** Runs for each new ledger. */
  prove(head: LedgerHead): Promise<Proof | null>;
}

/** Null means that someone else has moved the intent on, or that this invocation's time is up and the next has been woken. */
export async function pursue<Proof>(
  services: WorkerServices,
  intent: StoredIntent,
  pursuit: Pursuit<Proof>,
): Promise<Proof | null> {
  const { watch, runtime, config, log } = services;
  const heartbeatMs = (config.claimSeconds * 1000) / 3;
  const deadline = runtime.now() + config.pollSeconds * 1000;
  let heartbeatAt = runtime.now() + heartbeatMs;
  let seen = pursuit.builtAtLedger;
  let renewed = true;

  async function look(): Promise<Proof | null> {
    const head = await watch.after(seen, heartbeatMs);
    if (head.sequence <= seen) return null;
    seen = head.sequence;
    return pursuit.prove(head);
  }

  async function despiteOutage<Result>(step: () => Promise<Result>): Promise<Result | null> {
    try {
      return await step();
    } catch (error) {
      if (!(error instanceof LedgerUnavailableError)) throw error;
      log.warn('ledger_unavailable', { intentId: intent.id, error: describeError(error) });
      await runtime.sleep(OUTAGE_PAUSE_MS);
      return null;
    }
  }

  while (runtime.now() < deadline) {
    await despiteOutage(() => pursuit.push(seen, renewed));
    const proof = await despiteOutage(look);
    if (proof) return proof;
    const overdue = runtime.now() / 1000 - pursuit.expiresAt;
    if (overdue > OVERDUE_SECONDS)
      return putDown(services, intent, secondsToNextLook(overdue)).then(() => null);
    renewed = runtime.now() >= heartbeatAt;
    if (renewed) {
      if (!(await setClaim(services, intent, inSeconds(config.claimSeconds)))) return null;
      heartbeatAt = runtime.now() + heartbeatMs;
    }
  }
  if (await setClaim(services, intent, null)) await wake(services, intent.id);
  return null;
}
