export type Fetch = (input: string | URL | Request, init?: RequestInit) => Promise<Response>;

export interface OutboundLimits {
  timeoutMs: number;
  maxBytes: number;
  /** Ends every request at once. */
  signal?: AbortSignal | undefined;
}

export type OutboundFailure = 'refused' | 'redirect' | 'timeout' | 'unreachable' | 'too_large';

/** Its message never holds the URL, whose path or query may carry a provider's token. */
export class OutboundError extends Error {
  override readonly name = 'OutboundError';
  readonly kind: OutboundFailure;

  constructor(kind: OutboundFailure, message: string) {
    super(message);
    this.kind = kind;
  }
}

/**
 * The one way out to the network: a `fetch` that talks only to the origin of `baseUrl`, follows no
 * redirect, and reads the whole reply within a time and a size limit.
 */
export function lockedFetch(baseUrl: string, limits: OutboundLimits, transport: Fetch = fetch): Fetch {
  const { origin, host } = new URL(baseUrl);
  return async (input, init) => {
    if (new URL(input instanceof Request ? input.url : input).origin !== origin) {
      throw new OutboundError('refused', `Refused a request to a host other than ${host}.`);
    }
    const abort = new AbortController();
    const timer = setTimeout(() => abort.abort(), limits.timeoutMs);
    try {
      const others = [init?.signal, limits.signal].flatMap((other) => other ?? []);
      const signal = others.length > 0 ? AbortSignal.any([...others, abort.signal]) : abort.signal;
      const response = await transport(input, { ...init, redirect: 'manual', signal });
      if (response.status >= 300 && response.status < 400) {
        await response.body?.cancel();
        throw new OutboundError('redirect', `${host} answered with a redirect, which is never followed.`);
      }
      const body = await readBounded(response, limits.maxBytes, host);
      return new Response(body.length > 0 ? body : null, response);
    } catch (error) {
      if (error instanceof OutboundError) throw error;
      throw abort.signal.aborted
        ? new OutboundError('timeout', `${host} did not answer within ${limits.timeoutMs} ms.`)
        : new OutboundError('unreachable', `${host} could not be reached.`);
    } finally {
      clearTimeout(timer);
    }
  };
}

async function readBounded(response: Response, maxBytes: number, host: string): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of (response.body ?? []) as AsyncIterable<Uint8Array>) {
    size += chunk.length;
    if (size > maxBytes) throw new OutboundError('too_large', `${host} sent more than ${maxBytes} bytes.`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
