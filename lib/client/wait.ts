import { WaitTimeoutError } from './errors.ts';
import { at, type Send, sleep } from './transport.ts';
import type { Intent, IntentStatus } from './types.ts';

export interface WaitOptions {
  /**
   * `rest`, the default, ends once the intent is final or waits for a person. `final` waits for the person too.
   * Both end once an x402 payment has its header. `settled` goes on until the seller has used that, or never can.
   */
  until?: 'rest' | 'final' | 'settled';
  /** The default is two minutes. */
  timeoutMs?: number | undefined;
  signal?: AbortSignal | undefined;
}

const WAITS_FOR: Record<IntentStatus, 'purser' | 'person' | 'nothing'> = {
  queued: 'purser',
  signing: 'purser',
  submitted: 'purser',
  awaiting_approval: 'person',
  awaiting_signature: 'person',
  dead_letter: 'person',
  denied: 'nothing',
  confirmed: 'nothing',
  failed: 'nothing',
  rejected: 'nothing',
  expired: 'nothing',
  cancelled: 'nothing',
};

const LONGEST_HOLD_SECONDS = 25;
const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 2000;
/** A long wait eases off to this, so that a crowd leaves the API's rate to others. */
const LEDGER_MS = 5000;

/** Reads until `isDone` or the time is up, and returns what it read last. */
export async function poll<Body>(
  send: Send,
  path: string,
  isDone: (body: Body) => boolean,
  options: Omit<WaitOptions, 'until'>,
): Promise<Body> {
  const { timeoutMs = 120_000, signal } = options;
  const began = Date.now();
  const deadline = began + timeoutMs;
  const left = (): number => Math.max(0, deadline - Date.now());
  for (let pause = FIRST_PAUSE_MS; ; pause = Math.min(pause * 2, LONGEST_PAUSE_MS)) {
    const headers = { prefer: `wait=${Math.min(Math.floor(left() / 1000), LONGEST_HOLD_SECONDS)}` };
    const { body } = await send<Body>({ method: 'GET', path, headers, signal });
    if (isDone(body) || left() === 0) return body;
    if (send.mayWait && !(await send.mayWait())) return body;
    // Purser holds no reply for an intent that waits for a person or a seller, nor for many callers on Lambda.
    const eased = Math.min((Date.now() - began) / 5, LEDGER_MS);
    await sleep(Math.min(pause < LONGEST_PAUSE_MS ? pause : Math.max(pause, eased), left()), signal);
  }
}

export async function waitForIntent(send: Send, id: string, options: WaitOptions = {}): Promise<Intent> {
  const { until = 'rest' } = options;
  const isDone = ({ status, paymentHeader }: Intent): boolean => {
    if (paymentHeader) return until !== 'settled';
    return until === 'rest' ? WAITS_FOR[status] !== 'purser' : WAITS_FOR[status] === 'nothing';
  };
  const intent = await poll(send, at`/v1/intents/${id}`, isDone, options);
  if (!isDone(intent)) throw new WaitTimeoutError(intent);
  return intent;
}
