import {
  createServer,
  IncomingMessage,
  type RequestListener,
  type Server,
  type ServerResponse,
  STATUS_CODES,
} from 'node:http';
import type { Socket } from 'node:net';
import { problemText } from '../../http/problem.ts';
import { Refusal } from '../../core/refusal.ts';

// Bounds how long a request may take to arrive. Its reply may take as long as it needs.

const TICK_MS = 1000;
const SILENT_TICKS = 5;

const TIMEOUTS = {
  connectionsCheckingInterval: TICK_MS,
  headersTimeout: 10_000,
  /** For a body that never falls silent, but only drips. */
  requestTimeout: 60_000,
  // On a busy machine Node's 5 seconds can run out just as a client reuses the connection.
  keepAliveTimeout: 120_000,
};

const tooSlow = (): Refusal =>
  new Refusal(408, 'request_timeout', 'The request did not arrive in time. Send it again.');

/** Whoever is reading the body gets a refusal for a hang-up, and so it is not taken for a fault of the server's. */
class Incoming extends IncomingMessage {
  override destroy(error?: Error): this {
    if (this.complete || error instanceof Refusal) return super.destroy(error);
    return super.destroy(new Refusal(400, 'invalid_request', 'body: was cut off.'));
  }
}

function refusalOf({ code }: NodeJS.ErrnoException): Refusal {
  if (code === 'ERR_HTTP_REQUEST_TIMEOUT') return tooSlow();
  if (code === 'HPE_HEADER_OVERFLOW') return new Refusal(431, 'too_large', 'The headers are too large.');
  return new Refusal(400, 'invalid_request', 'The request is cut off, or is not HTTP.');
}

function rawReply(refusal: Refusal): string {
  const body = problemText(refusal);
  return [
    `HTTP/1.1 ${refusal.status} ${STATUS_CODES[refusal.status]}`,
    'content-type: application/problem+json',
    `content-length: ${Buffer.byteLength(body)}`,
    'connection: close',
    '',
    body,
  ].join('\r\n');
}

interface Exchange {
  request: IncomingMessage;
  response: ServerResponse;
  bytesRead: number;
  silentTicks: number;
}

export function createHttpServer(listener: RequestListener): Server {
  const open = new Set<Exchange>();

  function hangUp(socket: Socket, refusal: Refusal): void {
    const exchanges = [...open].filter(({ request }) => request.socket === socket);
    // A connection that was opened ahead of need has asked nothing, and would take this for its next answer.
    if (socket.writable && socket.bytesRead > 0 && !exchanges.some(({ response }) => response.headersSent))
      socket.write(rawReply(refusal));
    for (const { request } of exchanges) if (!request.complete) request.destroy(refusal);
    socket.destroy();
  }

  // Counted in ticks, not by the clock, so that a pause of this process is not blamed on its clients.
  function tick(): void {
    for (const exchange of open) {
      const { request } = exchange;
      const { socket } = request;
      if (socket.destroyed) open.delete(exchange);
      if (socket.destroyed || request.complete) continue;
      const unread = request.readableLength >= request.readableHighWaterMark;
      exchange.silentTicks = unread || socket.bytesRead > exchange.bytesRead ? 0 : exchange.silentTicks + 1;
      exchange.bytesRead = socket.bytesRead;
      if (exchange.silentTicks >= SILENT_TICKS) hangUp(socket, tooSlow());
    }
  }

  const server = createServer({ ...TIMEOUTS, IncomingMessage: Incoming }, (request, response) => {
    const exchange = { request, response, bytesRead: request.socket.bytesRead, silentTicks: 0 };
    open.add(exchange);
    response.once('finish', () => open.delete(exchange));
    listener(request, response);
  });
  const ticking = setInterval(tick, TICK_MS).unref();
  return server
    .on('clientError', (error, socket) => hangUp(socket as Socket, refusalOf(error)))
    .on('close', () => clearInterval(ticking));
}
