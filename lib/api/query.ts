import type { Context } from 'hono';
import * as z from 'zod';
import { Refusal } from '../core/refusal.ts';

/** A filter that is ignored would give a script rows that it did not ask for, and it might act on them. */
export function assertKnownQuery(c: Context, schema?: z.ZodType): void {
  if (!c.req.url.includes('?')) return;
  const known = schema instanceof z.ZodObject ? Object.keys(schema.shape) : [];
  const given = new URL(c.req.url).searchParams;
  for (const name of given.keys()) {
    const shown = /^\w{1,32}$/.test(name) ? name : 'query';
    if (!known.includes(name)) {
      const detail = `${shown}: is not a query parameter of this route, which takes ${known.join(', ') || 'none'}.`;
      throw new Refusal(400, 'invalid_request', detail);
    }
    if (given.getAll(name).length > 1) throw new Refusal(400, 'invalid_request', `${shown}: is given twice.`);
  }
}
