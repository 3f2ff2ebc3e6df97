import { Hono } from 'hono';
import { handle, type LambdaEvent } from 'hono/aws-lambda';
import { createApi } from '../lib/hosts/api.ts';
import { problemResponse } from '../lib/http/problem.ts';
import { readAccess } from '../lib/hosts/aws/access.ts';
import { entry, log } from '../lib/hosts/aws/entry.ts';
import { keptFor } from '../lib/hosts/lazy.ts';
import { createSecretReader, REWIRE_MS } from '../lib/hosts/aws/secrets.ts';
import { connectServices } from '../lib/hosts/aws/services.ts';
import { limitWaiting } from '../lib/hosts/aws/waiters.ts';
import { readSetting, wholeNumber } from '../lib/hosts/settings/read.ts';
import { Refusal } from '../lib/core/refusal.ts';
import { describeError } from '../lib/core/log.ts';
import { forOwners } from '../lib/hosts/settings/pins.ts';

const { env } = process;
const readSecret = createSecretReader(env);

const api = keptFor(REWIRE_MS, async () => {
  const [{ services }, access] = await Promise.all([
    connectServices(env, readSecret),
    readAccess(env, readSecret),
  ]);
  const { mayWait, release } = limitWaiting(
    services,
    readSetting(env, 'WAITING_REQUESTS', wholeNumber(1, 10_000)),
  );
  const runtime = { ...services.runtime, mayWait };
  const app = createApi({ ...services, runtime, config: forOwners(services.config, access) }, access);
  return { app, release };
});

const front = new Hono()
  // The event goes along: visitors are rate-limited by the address in it.
  .all('*', async (c) => {
    const { app, release } = await api();
    try {
      const response = await app.fetch(c.req.raw, c.env);
      // An MCP reply is a stream, whose tool may still be waiting.
      return new Response(response.body && (await response.arrayBuffer()), response);
    } finally {
      await release();
    }
  })
  .onError((error) => {
    log.error('start_failed', { error: describeError(error) });
    return problemResponse(new Refusal(503, 'not_ready', 'Purser could not start. Its log says why.'));
  });

export const handler = entry<LambdaEvent, unknown>(handle(front));
