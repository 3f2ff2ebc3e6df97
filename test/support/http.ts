import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';

export const newKey = () => randomBytes(24).toString('base64url');

/** Calls the API as the holder of `key`. Each call resolves to `{ status, headers, body, text }`. */
export function caller(url, key) {
  const send = async (method, path, body, headers = {}) => {
    const response = await fetch(url + path, {
      method,
      headers: {
        'content-type': 'application/json',
        ...(key && { authorization: `Bearer ${key}` }),
        ...headers,
      },
      body: body === undefined || typeof body === 'string' ? body : JSON.stringify(body),
    });
    const text = await response.text();
    const isJson = response.headers.get('content-type')?.includes('json');
    return {
      status: response.status,
      headers: response.headers,
      text,
      body: isJson ? JSON.parse(text) : null,
    };
  };
  return {
    key,
    send,
    get: (path, headers) => send('GET', path, undefined, headers),
    post: (path, body, headers) => send('POST', path, body, headers),
    put: (path, body, headers) => send('PUT', path, body, headers),
    patch: (path, body, headers) => send('PATCH', path, body, headers),
    delete: (path) => send('DELETE', path),
  };
}

export async function readAll(api, path) {
  const rows = [];
  for (let cursor = ''; cursor !== null;) {
    const { body } = await api.get(`${path}?limit=200${cursor && `&cursor=${cursor}`}`);
    rows.push(...body.data);
    cursor = body.nextCursor;
  }
  return rows;
}

/** Each is called for every second that `eventually` waits. */
export const whileWaiting = new Set();

/** Polls until `read` gives something truthy, and returns that. */
export async function eventually(read, what = 'the condition', timeoutMs = 45_000) {
  const start = performance.now();
  for (let seconds = 1; ;) {
    const value = await read();
    if (value) return value;
    const waited = performance.now() - start;
    if (waited > timeoutMs) throw new Error(`Gave up waiting for ${what}.`);
    if (waited > seconds * 1000) {
      seconds = Math.ceil(waited / 1000);
      for (const hurry of whileWaiting) hurry();
    }
    // Most waits are short, and asking often through a long one only slows the machine.
    await sleep(Math.min(25 + waited / 20, 100));
  }
}
