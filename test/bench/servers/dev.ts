import { subscribe } from 'node:diagnostics_channel';
import { pathToFileURL } from 'node:url';
import { Client } from 'pg';
import { ready, writeLog } from './serve.ts';

// `purser dev`, watched from the side: a proxy would slow what it measures. Given a folder, it is 0.1.0's.

const [oldRelease] = process.argv.slice(2);
const lib = oldRelease ? pathToFileURL(`${oldRelease}/lib/`) : new URL('../../../lib/', import.meta.url);
const files = oldRelease
  ? ['local/server.ts', 'local/settings.ts', 'platform/log.ts']
  : ['hosts/dev/server.ts', 'hosts/dev/settings.ts', 'core/log.ts'];
const [{ startLocalPurser }, { readLocalSettings }, { createLogger }] = await Promise.all(
  files.map((file) => import(new URL(file, lib).href)),
);

let ledgerRequests = 0;
let firstSend = null;
subscribe('undici:client:sendHeaders', ({ request }) => {
  ledgerRequests += 1;
  if (request.path.endsWith('/transactions_async')) firstSend ??= process.hrtime.bigint();
});

let statements = null;
function countStatements() {
  // oxlint-disable-next-line typescript/unbound-method -- applied to each client below
  const { query } = Client.prototype;
  Client.prototype.query = function (...args) {
    // Several that are sent as one text count as several.
    for (const text of (args[0].text ?? args[0]).split(/;\s*/).filter(Boolean))
      statements.set(text, (statements.get(text) ?? 0) + 1);
    return query.apply(this, args);
  };
}

const { url } = await startLocalPurser(readLocalSettings(process.env), createLogger(writeLog));

ready(url, {
  ledgerRequests: () => ledgerRequests,
  /** How often each was sent since it was last asked. The first question starts the count. */
  statements() {
    if (!statements) countStatements();
    const sent = statements;
    statements = new Map();
    return sent;
  },
  processorMs() {
    const { user, system } = process.cpuUsage();
    return (user + system) / 1000;
  },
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
