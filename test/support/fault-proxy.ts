import { once } from 'node:events';
import { Agent, createServer, request as httpRequest } from 'node:http';
import { text } from 'node:stream/consumers';

export type RequestKind = 'submit' | 'find' | 'account' | 'head' | 'fees' | 'history' | 'other';

export interface ProxiedRequest {
  kind: RequestKind;
  method: string;
  /** With its query. */
  path: string;
  body: string;
  /** Sends the request on, now or later, and as often as it is called. */
  forward: () => Promise<Response>;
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
const HOP_HEADERS = /^(host|connection|keep-alive|content-length|(accept|content|transfer)-encoding)$/;

function kindOf(path, body): RequestKind {
  const rpcMethod = /"method"\s*:\s*"(\w+)"/.exec(body)?.[1];
  if (rpcMethod) return RPC_KINDS[rpcMethod] ?? 'other';
  const forms = [path, path.split('?')[0]];
  return HORIZON_KINDS.find(([pattern]) => forms.some((form) => pattern.test(form)))?.[1] ?? 'other';
}

const endToEnd = (headers) => Object.fromEntries([...headers].filter(([name]) => !HOP_HEADERS.test(name)));

/** With `node:http`, which costs a fraction of what `fetch` does. Most of a test's requests pass through here. */
async function send(url, options, body) {
  try {
    const [reply] = await once(
      httpRequest(url, options)
        .on('error', () => {})
        .end(body),
      'response',
    );
    const chunks = await reply.toArray();
    return { status: reply.statusCode, headers: reply.headers, bytes: Buffer.concat(chunks) };
  } catch (cause) {
    throw new Error('The proxy’s target did not answer.', { cause });
  }
}

/**
 * A loopback proxy that stands in for `targetUrl`: `url` is that URL with the proxy's port, and
 * paths pass through unchanged. An interceptor's `'drop'` resets the connection.
 */
export async function startFaultProxy(targetUrl: string) {
  const target = new URL(targetUrl);
  const requests: ProxiedRequest[] = [];
  const agent = new Agent({ keepAlive: true, timeout: 4000 });
  let interceptor: Interceptor | null = null;

  async function relay(incoming, outgoing) {
    const { method, url: path } = incoming;
    const body = await text(incoming);
    const headers = endToEnd(Object.entries(incoming.headers));
    const passOn = () => send(target.origin + path, { method, headers, agent }, body);
    const forward = async () => {
      const { bytes, ...head } = await passOn();
      return new Response(bytes.length > 0 ? bytes : null, head);
    };
    const request = { kind: kindOf(path, body), method, path, body, forward };
    requests.push(request);

    if (!interceptor) {
      const reply = await passOn();
      return outgoing.writeHead(reply.status, endToEnd(Object.entries(reply.headers))).end(reply.bytes);
    }
    const reply = await interceptor(request);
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
  // On a busy machine Node's 5 s default closes sockets that a client has just written to.
  server.keepAliveTimeout = 120_000;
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
      agent.destroy();
      await once(server, 'close');
    },
  };
}
