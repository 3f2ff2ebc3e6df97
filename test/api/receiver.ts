import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { Webhook } from 'standardwebhooks';
import { EVENT_TYPES } from '../../lib/wire/events.ts';
import { eventually, newKey } from '../support/http.ts';

/** An agent's funding is told whenever a sweep finds it, which would upset a count of deliveries. */
export const BUT_DEPOSITS = EVENT_TYPES.filter((type) => type !== 'deposit.received');

/** A webhook's other end, on loopback. `answer(type)` gives the status and headers of its reply. */
export async function startReceiver() {
  const got = [];
  const server = createServer(async (request, response) => {
    const body = await text(request);
    const [status, headers] = receiver.answer(JSON.parse(body).type);
    got.push({ headers: request.headers, body, status });
    response.writeHead(status, headers).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const [origin, token] = [`http://127.0.0.1:${server.address().port}`, newKey()];
  const receiver = {
    origin,
    token,
    url: `${origin}/${token}`,
    got,
    answer: () => [200],
    /** Waits until it has accepted `count`, and verifies each. */
    async accepted(count, secret) {
      const taken = () => got.filter(({ status }) => status === 200);
      await eventually(() => taken().length >= count, `${count} webhooks`, 20_000);
      return taken().map(({ body, headers }) => new Webhook(secret).verify(body, headers));
    },
    stop: () => server.close().closeAllConnections(),
  };
  return receiver;
}
