import { gzipSync } from 'node:zlib';
import { describe, expect, it } from 'vitest';
import { lockedFetch, OutboundError } from '../../lib/core/http.ts';
import { stubServer } from '../stellar/stub-server.ts';

const LIMITS = { timeoutMs: 30_000, maxBytes: 1000 };

async function fetchFrom(answer, limits = {}) {
  const { url } = await stubServer(answer);
  return lockedFetch(url, { ...LIMITS, ...limits })(`${url}/secret-token`);
}

async function expectRefusal(attempt, message) {
  const error = await attempt.catch((thrown) => thrown);
  expect(error).toBeInstanceOf(OutboundError);
  expect(error.message).toMatch(message);
  expect(error.stack).not.toContain('secret-token');
  expect(error.cause).toBeUndefined();
}

describe('lockedFetch', () => {
  it('passes a request and its reply through', async () => {
    const { url, requests } = await stubServer(
      () => new Response('no', { status: 418, headers: { a: 'b' } }),
    );
    const reply = await lockedFetch(url, LIMITS)(`${url}/x`, {
      method: 'POST',
      headers: { c: 'd' },
      body: 'hi',
    });
    expect([reply.status, reply.headers.get('a'), await reply.text()]).toEqual([418, 'b', 'no']);
    expect(requests).toMatchObject([{ headers: { c: 'd' }, body: 'hi' }]);
  });

  it('passes a reply without a body', async () => {
    expect((await fetchFrom(() => new Response(null, { status: 204 }))).status).toBe(204);
  });

  it.each([301, 302, 303, 307, 308])('does not follow a %i', async (status) => {
    const elsewhere = await stubServer(() => new Response('followed'));
    await expectRefusal(
      fetchFrom(() => Response.redirect(`${elsewhere.url}/secret-token`, status)),
      /redirect/,
    );
    expect(elsewhere.requests).toEqual([]);
  });

  it('sends nothing to another port, scheme or host', async () => {
    const [home, other] = [await stubServer(() => new Response()), await stubServer(() => new Response())];
    const sent = [];
    const locked = lockedFetch(home.url, LIMITS, async (input) => (sent.push(input), new Response()));
    for (const target of [
      other.url,
      new URL(other.url),
      new Request(other.url),
      home.url.replace('http:', 'https:'),
      home.url.replace('127.0.0.1', 'localhost'),
      `${home.url}@${new URL(other.url).host}`,
    ]) {
      await expectRefusal(locked(target), /Refused/);
    }
    expect(sent).toEqual([]);
  });

  it('gives up on a server that never answers', async () => {
    await expectRefusal(
      fetchFrom(() => new Promise(() => {}), { timeoutMs: 50 }),
      /within 50 ms/,
    );
  });

  it('gives up on a body that never ends', async () => {
    const endless = new ReadableStream({ start: (stream) => stream.enqueue(Buffer.from('{')) });
    await expectRefusal(
      fetchFrom(() => new Response(endless), { timeoutMs: 200 }),
      /within 200 ms/,
    );
  });

  it('takes a body of exactly the limit, and no more', async () => {
    expect(await (await fetchFrom(() => new Response('x'.repeat(1000)))).text()).toHaveLength(1000);
    await expectRefusal(
      fetchFrom(() => new Response('x'.repeat(1001))),
      /more than 1000 bytes/,
    );
  });

  it('measures a compressed body after unpacking', async () => {
    const packed = new Response(gzipSync('x'.repeat(100_000)), { headers: { 'content-encoding': 'gzip' } });
    await expectRefusal(
      fetchFrom(() => packed),
      /more than 1000 bytes/,
    );
  });

  it("drops the transport's error, which may quote the URL", async () => {
    const { url } = await stubServer(() => new Response());
    const locked = lockedFetch(url, LIMITS, () =>
      Promise.reject(new Error(`No luck with ${url}/secret-token`)),
    );
    await expectRefusal(locked(`${url}/secret-token`), /could not be reached/);
  });
});
