import { loadEncryptionKey } from '../../core/encryption.ts';
import { systemRuntime as runtime } from '../../core/runtime.ts';
import { openPostgres } from '../../db/postgres.ts';
import { guardAgainstReset } from '../../operator/network-reset.ts';
import type { Services } from '../../pipeline/services.ts';
import { watchLedger } from '../../stellar/watch.ts';
import { fillOutbox } from '../../webhooks/outbox.ts';
import { checkedLedger, checkedSecond, checkedSoroban } from '../checked-ledger.ts';
import type { NetworkSettings } from '../settings/network.ts';
import { readPipelineConfig } from '../settings/pipeline.ts';
import type { Environment } from '../settings/read.ts';
import { readWebhookSettings } from '../settings/webhooks.ts';
import { connectionTo, hangingUpOnSilence, readLogin, serverFor } from './database.ts';
import { log } from './entry.ts';
import { keptFor } from '../lazy.ts';
import { readNetwork } from './ledger.ts';
import { createEmfMetrics } from './metrics.ts';
import { queueAt, queueDepths } from './queues.ts';
import type { ReadSecret } from './secrets.ts';
import { required } from './settings.ts';

/** What the api, the pipeline and the sweeper share. */
export async function connectServices(
  env: Environment,
  readSecret: ReadSecret,
): Promise<{ services: Services; network: NetworkSettings }> {
  const [network, login] = await Promise.all([
    readNetwork(env, readSecret),
    readLogin(readSecret, required(env, 'DATABASE_SECRET_ID')),
  ]);
  const readKey = async (): Promise<string> =>
    (await readSecret(required(env, 'ENCRYPTION_KEY_SECRET_ID'))).key ?? '';
  const db = openPostgres(hangingUpOnSilence(connectionTo(env, serverFor(env, login))), log);
  const ledger = guardAgainstReset(checkedLedger(network), db, network.passphrase);
  const services: Services = {
    config: readPipelineConfig(env, network),
    db,
    ledger,
    soroban: checkedSoroban(network),
    second: checkedSecond(network),
    watch: watchLedger(ledger, runtime, network.pollMs),
    work: queueAt(env, 'WORK_QUEUE_URL'),
    ...(env.PLAN_QUEUE_URL && { plan: queueAt(env, 'PLAN_QUEUE_URL') }),
    notify: queueAt(env, 'NOTIFY_QUEUE_URL'),
    queueDepths: () => queueDepths(env),
    webhooks: readWebhookSettings(env, false),
    encryptionKey: keptFor(Infinity, () =>
      loadEncryptionKey('the stack’s EncryptionKey secret', readKey, log),
    ),
    outbox: fillOutbox,
    runtime,
    log,
    metrics: createEmfMetrics(required(env, 'PURSER_DEPLOYMENT')),
  };
  return { services, network };
}
