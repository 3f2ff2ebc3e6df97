import { serve } from '@hono/node-server';
import { createApi } from '../../../lib/hosts/api.ts';
import { createEmfMetrics } from '../../../lib/hosts/aws/metrics.ts';
import { createLogger } from '../../../lib/core/log.ts';
import { systemRuntime as runtime } from '../../../lib/core/runtime.ts';
import { readAccessSettings } from '../../../lib/hosts/settings/access.ts';
import { readNetworkSettings } from '../../../lib/hosts/settings/network.ts';
import { readPipelineConfig } from '../../../lib/hosts/settings/pipeline.ts';
import { connectLedger } from '../../../lib/stellar/connect.ts';
import { watchLedger } from '../../../lib/stellar/watch.ts';
import { openPostgres } from '../../../lib/db/postgres.ts';
import { fillOutbox } from '../../../lib/webhooks/outbox.ts';
import { ready, writeLog } from './serve.ts';

// The api function alone, with its logs and metrics, and a work queue that only counts.

const { env } = process;
const log = createLogger(writeLog);
const network = readNetworkSettings(env);
const ledger = connectLedger(network);
let queued = 0;

const services = {
  config: readPipelineConfig(env, network),
  db: openPostgres({ connectionString: env.DATABASE_URL }, log),
  ledger,
  watch: watchLedger(ledger, runtime, network.pollMs),
  work: { send: async () => void (queued += 1) },
  outbox: fillOutbox,
  runtime,
  log,
  metrics: createEmfMetrics('bench'),
};

serve(
  { fetch: createApi(services, readAccessSettings(env)).fetch, hostname: '127.0.0.1', port: 0 },
  ({ port }) =>
    ready(`http://127.0.0.1:${port}`, { queued: () => queued, peak: () => process.resourceUsage().maxRSS }),
);
