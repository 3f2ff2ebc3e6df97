import type { Hono } from 'hono';
import { createApi } from '../api.ts';
import type { PlanReply, PlanRequest } from '../../model/messages.ts';
import type { NotifyReply, NotifyRequest } from '../../queue/notifications.ts';
import { createNotifier } from '../../webhooks/notifier/notifier.ts';
import { createNotifyReplyHandler } from '../../webhooks/deliveries.ts';
import { createPlanReplyHandler } from '../../instructions/proposals.ts';
import type { Services } from '../../pipeline/services.ts';
import { checkedSecond } from '../checked-ledger.ts';
import { createWorker } from '../worker.ts';
import type { Logger } from '../../core/log.ts';
import { noMetrics } from '../../core/metrics.ts';
import type { Runtime } from '../../core/runtime.ts';
import { MemoryQueue } from '../../queue/memory.ts';
import type { SignedMessage, SignMessage, WorkMessage } from '../../queue/messages.ts';
import { fundByFriendbot } from '../../stellar/friendbot.ts';
import type { Ledger } from '../../stellar/ledger.ts';
import type { Soroban } from '../../stellar/soroban/soroban.ts';
import { watchLedger } from '../../stellar/watch.ts';
import type { Database } from '../../db/database.ts';
import type { HttpEnv } from '../../http/app.ts';
import { localEncryptionKey } from './encryption-key.ts';
import { createLocalPlanner } from './planner.ts';
import { practiceOn } from './practice.ts';
import type { LocalSettings } from './settings.ts';
import { createLocalSigner } from './signer.ts';
import { fillOutbox } from '../../webhooks/outbox.ts';

export interface LocalParts {
  db: Database;
  ledger: Ledger;
  soroban: Soroban | undefined;
  friendbotUrl: string;
  runtime: Runtime;
  log: Logger;
  stopping: AbortSignal;
}

export interface LocalFunctions {
  api: Hono<HttpEnv>;
  services: Services;
  close(): Promise<void>;
}

/** The same handlers as on AWS. They meet only in the database and on the queues. */
export async function wireFunctions(
  settings: LocalSettings,
  { db, ledger, soroban, friendbotUrl, runtime, log, stopping }: LocalParts,
): Promise<LocalFunctions> {
  const { pipeline: config, network, model, webhooks } = settings;
  const work = new MemoryQueue<WorkMessage>('work', log);
  const sign = new MemoryQueue<SignMessage>('sign', log);
  const signed = new MemoryQueue<SignedMessage>('signed', log);
  const plan = new MemoryQueue<PlanRequest>('plan', log);
  const planned = new MemoryQueue<PlanReply>('planned', log);
  const notify = new MemoryQueue<NotifyRequest>('notify', log);
  const notified = new MemoryQueue<NotifyReply>('notified', log);
  const queues = [work, sign, signed, notify, notified, plan, planned];
  const services: Services = {
    db,
    ledger,
    soroban,
    second: checkedSecond(network),
    watch: watchLedger(ledger, runtime, network.pollMs),
    work,
    ...(model && { plan }),
    notify,
    queueDepths: async () => queues.map((queue) => queue.depth()),
    webhooks,
    faucet: network.name === 'sandbox' ? practiceOn(ledger, friendbotUrl, runtime).faucet : undefined,
    encryptionKey: await localEncryptionKey(settings.dataDir, log),
    outbox: fillOutbox,
    runtime,
    log,
    metrics: noMetrics,
    config,
  };

  const worker = createWorker({
    ...services,
    sign,
    friendbot: (address) => fundByFriendbot({ url: friendbotUrl }, address),
  });
  work.consume(worker.work);
  signed.consume(worker.signed);

  sign.consume(createLocalSigner(settings, { signed, log, metrics: noMetrics, runtime }));

  if (model) plan.consume(await createLocalPlanner(model, planned, log, stopping));
  planned.consume(createPlanReplyHandler(services));

  const { allowPrivateTargets } = webhooks;
  notify.consume(createNotifier({ replies: notified, log, allowPrivateTargets, signal: stopping }));
  notified.consume(createNotifyReplyHandler(services));

  return {
    api: createApi(services, settings.access),
    services,
    async close() {
      await Promise.all(queues.map((queue) => queue.close()));
    },
  };
}
