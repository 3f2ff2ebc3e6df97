import { subscribe } from 'node:diagnostics_channel';
import { startLocalPurser } from '../../../lib/hosts/dev/server.ts';
import { readLocalSettings } from '../../../lib/hosts/dev/settings.ts';
import { createLogger } from '../../../lib/core/log.ts';
import { ready } from './serve.ts';

// `purser dev`, watched from the side: a proxy in front of the ledger would slow what it measures.

let ledgerRequests = 0;
let firstSend = null;
subscribe('undici:client:sendHeaders', ({ request }) => {
  ledgerRequests += 1;
  if (request.path.endsWith('/transactions_async')) firstSend ??= process.hrtime.bigint();
});

const { url } = await startLocalPurser(readLocalSettings(process.env), createLogger());

ready(url, {
  ledgerRequests: () => ledgerRequests,
  /** Since it was last asked, by the clock that all processes share. */
  firstSend() {
    const at = firstSend;
    firstSend = null;
    return at;
  },
  memory() {
    globalThis.gc();
    globalThis.gc();
    return process.memoryUsage();
  },
});
