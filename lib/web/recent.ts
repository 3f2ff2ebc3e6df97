import { LRUCache } from 'lru-cache';
import type { Services } from '../pipeline/services.ts';
import type { Visit } from './page.ts';

/** So open pages keep the database busy with one sum for at most a twentieth of the time. */
const KEPT_FOR_TIMES_ITS_COST = 20;
const MAX_KEPT_MS = 60_000;
/** What is read this quickly is always read afresh. */
const CHEAP_MS = 100;

const caches = new WeakMap<Services, LRUCache<string, Promise<unknown>>>();

/** For a sum over a whole fleet, which those who see the same agents share. `about` is all else that it depends on. */
export async function recently<Value>(
  { services, caller }: Visit,
  about: unknown,
  read: () => Promise<Value>,
): Promise<Value> {
  const key = JSON.stringify([caller.ownerId, caller.agentIds, about]);
  const cache = caches.get(services) ?? new LRUCache({ max: 200, ttl: MAX_KEPT_MS });
  caches.set(services, cache);
  const kept = cache.get(key);
  if (kept) return kept as Promise<Value>;
  const started = performance.now();
  const reading = read();
  cache.set(key, reading);
  const value = await reading.finally(() => cache.delete(key));
  const cost = Math.ceil(performance.now() - started);
  if (cost > CHEAP_MS)
    cache.set(key, reading, { ttl: Math.min(cost * KEPT_FOR_TIMES_ITS_COST, MAX_KEPT_MS) });
  return value;
}
