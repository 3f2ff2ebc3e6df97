import { describeError, type Logger } from '../core/log.ts';
import { underMessage, withRequestId } from '../core/trace.ts';
import type { ExecutionQueue, MessageHandler, QueueDepth } from './queue.ts';

const MAX_DELIVERIES = 3;
const REDELIVERY_SECONDS = 1;

/**
 * A queue for one process. Like SQS it carries JSON, runs handlers side by side, and delivers again
 * after a throw. What it loses, in a crash or after the last delivery, the sweeper finds.
 */
export class MemoryQueue<Message> implements ExecutionQueue<Message> {
  readonly #name: string;
  readonly #log: Logger;
  readonly #timers = new Map<NodeJS.Timeout, { delayed: boolean }>();
  readonly #running = new Set<Promise<void>>();
  #handler: MessageHandler | null = null;

  constructor(name: string, log: Logger) {
    this.#name = name;
    this.#log = log;
  }

  consume(handler: MessageHandler): void {
    this.#handler = handler;
  }

  async send(message: Message, options: { delaySeconds?: number } = {}): Promise<void> {
    this.#schedule(JSON.stringify(withRequestId(message)), options.delaySeconds ?? 0, 1);
  }

  /** It keeps no dead letters. */
  depth(): QueueDepth {
    const delayed = [...this.#timers.values()].filter((timer) => timer.delayed).length;
    const waiting = this.#timers.size - delayed;
    return { name: this.#name, waiting, inFlight: this.#running.size, delayed, dead: 0 };
  }

  /** Drops what has not started, and waits for what has. */
  async close(): Promise<void> {
    this.#handler = null;
    for (const timer of this.#timers.keys()) clearTimeout(timer);
    await Promise.all(this.#running);
  }

  #schedule(body: string, delaySeconds: number, delivery: number): void {
    const handler = this.#handler;
    if (!handler) return;
    const timer = setTimeout(() => {
      this.#timers.delete(timer);
      const message: unknown = JSON.parse(body);
      const run = underMessage(message, () =>
        handler(message)
          .catch((error: unknown) => {
            if (!this.#handler) return;
            this.#log.error('message_failed', { queue: this.#name, delivery, error: describeError(error) });
            if (delivery < MAX_DELIVERIES) this.#schedule(body, REDELIVERY_SECONDS, delivery + 1);
          })
          .finally(() => this.#running.delete(run)),
      );
      this.#running.add(run);
    }, delaySeconds * 1000);
    this.#timers.set(timer, { delayed: delaySeconds > 0 });
  }
}
