export interface SharingOptions {
  maxKeys: number;
  maxInFlight: number;
  /** Called whenever the last request has ended and nobody waits. */
  onIdle?: () => void;
}

interface Batch<T> {
  keys: Set<string>;
  callers: ((answer: Promise<T>) => void)[];
}

/**
 * Lets concurrent callers share requests. A caller joins only a request that has not been sent, so
 * every answer is newer than the call, and waits only while `maxInFlight` others are under way.
 */
export function shareReads<T>(
  send: (keys: string[]) => Promise<T>,
  { maxKeys, maxInFlight, onIdle }: SharingOptions,
): (keys: readonly string[]) => Promise<T> {
  const unsent: Batch<T>[] = [];
  let inFlight = 0;

  function dispatch(): void {
    for (const { keys, callers } of unsent.splice(0, maxInFlight - inFlight)) {
      inFlight += 1;
      const answer = send([...keys]).finally(() => {
        inFlight -= 1;
        dispatch();
        if (inFlight === 0) onIdle?.();
      });
      for (const resolve of callers) resolve(answer);
    }
  }

  return (keys) =>
    new Promise((resolve) => {
      let batch = unsent.at(-1);
      if (!batch || batch.keys.size + countNew(keys, batch.keys) > maxKeys) {
        batch = { keys: new Set(), callers: [] };
        unsent.push(batch);
        queueMicrotask(dispatch);
      }
      for (const key of keys) batch.keys.add(key);
      batch.callers.push(resolve);
    });
}

/** The same sharing for a server that takes one key a request. No key waits for another. */
export function shareReadsByKey<T>(send: (key: string) => Promise<T>): (key: string) => Promise<T> {
  const busy = new Map<string, (keys: readonly string[]) => Promise<T>>();
  return (key) => {
    const read =
      busy.get(key) ??
      shareReads(() => send(key), { maxKeys: 1, maxInFlight: 1, onIdle: () => busy.delete(key) });
    busy.set(key, read);
    return read([key]);
  };
}

function countNew(keys: readonly string[], known: ReadonlySet<string>): number {
  return keys.filter((key) => !known.has(key)).length;
}
