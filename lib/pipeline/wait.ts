import type { Runtime } from '../core/runtime.ts';

const FIRST_POLL_MS = 25;
const LONGEST_POLL_MS = 250;

/** Reads again until `isDone` or the time is up, and returns the last value read. */
export async function waitFor<Value>(
  runtime: Runtime,
  seconds: number,
  first: Value,
  read: () => Promise<Value | undefined>,
  isDone: (value: Value) => boolean,
): Promise<Value> {
  const deadline = runtime.now() + seconds * 1000;
  let value = first;
  for (
    let pause = FIRST_POLL_MS;
    !isDone(value) && runtime.now() < deadline;
    pause = Math.min(pause * 2, LONGEST_POLL_MS)
  ) {
    await runtime.sleep(pause);
    value = (await read()) ?? value;
  }
  return value;
}
