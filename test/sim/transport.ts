import type { Fetch } from '../../lib/core/http.ts';
import type { Network } from './network.ts';
import type { Process } from './process.ts';
import { InjectedFault } from './world.ts';

const TIMEOUT_MS = 5_000;

/** What a request asks, and the envelope if it is a submission. */
function read(url: string, body: string | undefined): { what: string; envelope?: string | null } {
  const { pathname } = new URL(url);
  if (body === undefined) return { what: pathname };
  if (pathname !== '/rpc') return { what: pathname, envelope: new URLSearchParams(body).get('tx') };
  const { method, params } = JSON.parse(body);
  return { what: method, envelope: method === 'sendTransaction' ? params.transaction : undefined };
}

/** The wire between one process and the nodes behind its URL. */
export function createTransport(
  process: Process,
  network: Network,
  onSubmit: (envelopeXdr: string) => void,
  honest = false,
): Fetch {
  const { world, name } = process;
  const { random, scheduler } = world;

  async function timeOut(): Promise<never> {
    await process.sleep(random.pick([50, TIMEOUT_MS]));
    throw new InjectedFault('no reply');
  }

  async function exchange(url: string, { method, headers, body }: RequestInit) {
    const { what, envelope } = read(url, body as string | undefined);
    const reach = (lagging: boolean) =>
      scheduler.perform(async () => {
        const node = envelope ? network.truth : await network.nodeFor(what, { lagging, honest });
        const response = await node.fetch(new Request(url, { method, headers, body }));
        world.count('Work', 'requests');
        world.trace(name, `asks ${honest ? 'the second server ' : ''}${what}: ${response.status}`);
        return response;
      });

    await process.step('before a request');
    if (envelope) onSubmit(envelope);
    if (world.strikes('request lost', name, what)) return timeOut();
    if (world.strikes('request refused', name, what))
      return new Response('Busy', { status: random.pick([429, 502, 504]), headers: { 'retry-after': '2' } });
    if (envelope && world.strikes('submission arrives late', name, what)) {
      world.spawn(() => scheduler.sleep(random.between(1_000, 25_000)).then(() => reach(false)));
      return timeOut();
    }
    await process.sleep(random.between(5, 60));
    const response = await reach(!envelope && world.strikes('read from a lagging node', name, what));
    if (world.strikes(envelope ? 'submission reply lost' : 'reply lost', name, what)) return timeOut();
    if (world.strikes('reply delayed', name, what)) await process.sleep(random.between(500, TIMEOUT_MS));
    await process.step(envelope ? 'after a submission' : 'after a request');
    return response;
  }

  // The client holds a real timer until this settles, so here alone a dead process gets an error.
  return (url, init = {}) =>
    new Promise((resolve, reject) => {
      const die = () => reject(new InjectedFault('the process is dead'));
      if (!process.alive) return die();
      const forget = process.onDeath(die);
      void exchange(url as string, init)
        .then(resolve, reject)
        .finally(forget);
    });
}
