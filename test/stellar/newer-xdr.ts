import { randomBytes } from 'node:crypto';

// XDR as newer protocols write it, made from what the SDK can. All of it is base64.

export const words = (...values) =>
  Buffer.from(values.map((value) => value.toString(16).padStart(8, '0')).join(''), 'hex');

export function spliced(base64, at, length, ...parts) {
  const bytes = Buffer.from(base64, 'base64');
  return Buffer.concat([bytes.subarray(0, at), ...parts, bytes.subarray(at + length)]).toString('base64');
}

export function replaced(base64, part, ...parts) {
  const at = Buffer.from(base64, 'base64').indexOf(part);
  return at < 0 ? base64 : spliced(base64, at, part.length, ...parts);
}

/** An ScVal: CAP-84's W… address. */
export const muxedContract = (contract = randomBytes(32)) => Buffer.concat([words(18, 5, 0, 7), contract]);
export const futureValue = () => Buffer.concat([words(99), randomBytes(20)]);
export const futureMeta = (meta) => spliced(meta, 0, 4, words(5, 1, 2));

/** Has `edit` change each object in each JSON reply that passes the proxy. */
export const rewriteReplies = (proxy, edit) =>
  proxy.intercept(async ({ forward }) => {
    const reply = await forward();
    const body = JSON.parse(await reply.text(), (_, value) => {
      if (value && typeof value === 'object') edit(value);
      return value;
    });
    return Response.json(body, reply);
  });
