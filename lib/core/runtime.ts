import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';

/** Time and chance, passed in so that the simulation can replay a run exactly. */
export interface Runtime {
  /** This process's clock in milliseconds. It paces work and never decides an outcome. */
  now(): number;
  sleep(ms: number): Promise<void>;
  newId(prefix: string): string;
  /** Where a request that waits holds something scarce. False means that it must answer now. */
  mayWait?: () => Promise<boolean>;
}

export const systemRuntime: Runtime = {
  now: () => Date.now(),
  sleep: (ms) => sleep(ms),
  // Time first, so that new rows land at the end of their index. An id is no secret.
  newId: (prefix) => `${prefix}_${Date.now().toString(36)}${randomUUID().slice(-17).replace('-', '')}`,
};
