import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';

export type RequestKind = 'submit' | 'find' | 'account' | 'head' | 'fees' | 'history' | 'other';

export interface ProxiedRequest {
  kind: RequestKind;
  method: string;
  /** With its query. */
  path: string;
  body: string;
  /** Sends the request on, now or later, and as often as it is called. */
  forward(): Promise<Response>;
}

export type Interceptor = (request: ProxiedRequest) => Response | 'drop' | Promise<Response | 'drop'>;

const HORIZON_KINDS: [RegExp, RequestKind][] = [
  [/\/accounts\/\w+\/transactions$/, 'history'],
  [/\/accounts\/\w+$/, 'account'],
  [/\/transactions_async$/, 'submit'],
  [/\/transactions\/\w+$/, 'find'],
  [/\/transactions\?.*include_failed/, 'history'],
  [/\/ledgers\?order=asc/, 'history'],
  [/\/ledgers$/, 'head'],
  [/\/fee_stats$/, 'fees'],
];

const RPC_KINDS = {
  getTransactions: 'history',
  getLedgerEntries: 'account',
  sendTransaction: 'submit',
  getTransaction: 'find',
  getHealth: 'head',
  getLatestLedger: 'head',
  getFeeStats: 'fees',
};

/** These describe one hop, not the message. */
const HOP_HEADERS = /^(host|connection|keep-alive|content-length|content-encoding|transfer-encoding)$/;

function kindOf(path, body): RequestKind {
  const rpcMethod = /"method"\s*:\s*"(\w+)"/.exec(body)?.[1];
  if (rpcMethod) return RPC_KINDS[rpcMethod] ?? 'other';
  const forms = [path, path.split('?')[0]];
  return HORIZON_KINDS.find(([pattern]) => forms.some((form) => pattern.test(form)))?.[1] ?? 'other';
}

const endToEnd = (headers) => Object.fromEntries([...headers].filter(([name]) => !HOP_HEADERS.test(name)));

/**
 * A loopback proxy that stands in for `targetUrl`: `url` is that URL with the proxy's port, and
 * paths pass through unchanged. An interceptor's `'drop'` resets the connection.
 */
export async function startFaultProxy(targetUrl: string) {
  const target = new URL(targetUrl);
  const requests: ProxiedRequest[] = [];
  let interceptor: Interceptor | null = null;

  async function relay(incoming, outgoing) {
    const { method, url: path } = incoming;
    const body = await text(incoming);
    const headers = endToEnd(Object.entries(incoming.headers));
    const forward = () =>
      fetch(target.origin + path, { method, headers, body: body || null, redirect: 'manual' });
    const request = { kind: kindOf(path, body), method, path, body, forward };
    requests.push(request);

    const reply = await (interceptor ? interceptor(request) : forward());
    if (reply === 'drop') return incoming.socket.resetAndDestroy();
    const bytes = Buffer.from(await reply.arrayBuffer());
    outgoing.writeHead(reply.status, endToEnd(reply.headers)).end(bytes);
  }

  const server = createServer((incoming, outgoing) => {
    relay(incoming, outgoing).catch((error) => {
      // A target that is down looks like a reset. Anything else is a mistake in an interceptor.
      incoming.socket.destroy();
      if (!error.cause && error.code !== 'ECONNRESET') throw error;
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  return {
    url: `http://127.0.0.1:${server.address().port}${target.pathname.replace(/\/$/, '')}`,
    requests,
    intercept: (next: Interceptor | null) => {
      interceptor = next;
    },
    stop: async () => {
      server.close();
      server.closeAllConnections();
      await once(server, 'close');
    },
  };
}
