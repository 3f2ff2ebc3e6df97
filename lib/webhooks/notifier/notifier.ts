import { lookup } from 'node:dns/promises';
import { buildConnector, Client } from 'undici';
import { type Fetch, lockedFetch, OutboundError } from '../../core/http.ts';
import type { Logger } from '../../core/log.ts';
import type { ExecutionQueue, MessageHandler } from '../../queue/queue.ts';
import {
  MAX_RETRY_AFTER_SECONDS,
  type NotifyReply,
  type NotifyRequest,
  notifyRequestSchema,
} from '../../queue/notifications.ts';
import { isPublicAddress, literalAddress, targetProblem } from './target.ts';

const TIMEOUT_MS = 15_000;

export interface NotifierOptions {
  replies: ExecutionQueue<NotifyReply>;
  log: Logger;
  allowPrivateTargets: boolean;
  /** Cuts every attempt short. */
  signal?: AbortSignal;
  resolve?: (hostname: string) => Promise<string[]>;
  connect?: buildConnector.connector;
}

const resolveByDns = async (hostname: string): Promise<string[]> =>
  (await lookup(hostname, { all: true })).map(({ address }) => address);

/** `Retry-After` is a number of seconds, or a date. */
function secondsToWait(header: string | null): number | undefined {
  const text = header?.trim() ?? '';
  const seconds = /^\d+(?:\.\d+)?$/.test(text) ? Number(text) : (Date.parse(text) - Date.now()) / 1000;
  return seconds >= 0 ? Math.min(Math.ceil(seconds), MAX_RETRY_AFTER_SECONDS) : undefined;
}

/** The notifier function: one attempt and one reply for each request. It has no database and no secret. */
export function createNotifier({
  replies,
  log,
  allowPrivateTargets,
  signal,
  resolve = resolveByDns,
  connect = buildConnector({}),
}: NotifierOptions): MessageHandler {
  async function checkedAddress(url: URL, attempt: number): Promise<string> {
    const refusal = new OutboundError('refused', 'The target is not a public https address.');
    if (targetProblem(url, allowPrivateTargets) !== null) throw refusal;
    const literal = literalAddress(url);
    const addresses = literal === null ? await resolve(url.hostname) : [literal];
    if (!allowPrivateTargets && !addresses.every(isPublicAddress)) throw refusal;
    // Many networks have no IPv6, so IPv4 comes first. Each retry takes the next address.
    const ordered = addresses.toSorted((a, b) => Number(a.includes(':')) - Number(b.includes(':')));
    const address = ordered[(attempt - 1) % ordered.length];
    if (address === undefined) throw new OutboundError('unreachable', 'The target has no address.');
    return address;
  }

  /** The name is resolved once. The socket gets the address; `Host` and the certificate check keep the name. */
  const transportFor =
    ({ url: href, attempt, headers, body }: NotifyRequest): Fetch =>
    async (_, init) => {
      const url = new URL(href);
      const hostname = await checkedAddress(url, attempt);
      const client = new Client(url.origin, {
        connect: (options, done) => connect({ ...options, hostname }, done),
      });
      try {
        const path = url.pathname + url.search;
        const reply = await client.request({ method: 'POST', path, headers, body, signal: init?.signal });
        // Only the status and this header count. The receiver's text is never read.
        reply.body.on('error', () => {});
        const [retryAfter = ''] = [reply.headers['retry-after'] ?? []].flat();
        return new Response(null, { status: reply.statusCode, headers: { 'retry-after': retryAfter } });
      } finally {
        await client.destroy();
      }
    };

  async function attemptOnce(
    request: NotifyRequest,
  ): Promise<Pick<NotifyReply, 'outcome' | 'retryAfterSeconds'>> {
    const limits = { timeoutMs: TIMEOUT_MS, maxBytes: 0, signal };
    try {
      const { status, headers } = await lockedFetch(request.url, limits, transportFor(request))(request.url);
      return { outcome: status, retryAfterSeconds: secondsToWait(headers.get('retry-after')) };
    } catch (error) {
      if (error instanceof OutboundError) return { outcome: error.kind };
      throw error;
    }
  }

  return async (message) => {
    const request = notifyRequestSchema.safeParse(message).data;
    if (!request) throw new Error('The message is malformed, or of a version that this release cannot read.');
    const { deliveryId, attempt } = request;
    const answer = await attemptOnce(request);
    log.info('webhook_attempted', { deliveryId, attempt, ...answer });
    await replies.send({ v: 1, deliveryId, attempt, ...answer });
  };
}
