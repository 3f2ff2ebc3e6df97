import { afterAll, beforeAll, expect, test } from 'vitest';
import { handleBatch } from '../../lib/hosts/aws/batch.ts';
import { readLocalSettings } from '../../lib/hosts/dev/settings.ts';
import { createLocalSigner } from '../../lib/hosts/dev/signer.ts';
import { createPlanner } from '../../lib/model/planner.ts';
import { createNotifier } from '../../lib/webhooks/notifier/notifier.ts';
import { createNotifyReplyHandler } from '../../lib/webhooks/deliveries.ts';
import { createPlanReplyHandler } from '../../lib/instructions/proposals.ts';
import { createWorker } from '../../lib/hosts/worker.ts';
import { startPurser } from '../support/purser.ts';

const attempt = { deliveryId: 'msg_1', attempt: 1 };
const asked = { instruction: 'Pay', persona: null, payeeNames: [], allowedAssets: [], history: [] };

/** For each queue, a message of today's, and what its handler then sends. */
const QUEUES = {
  work: [{ kind: 'channels' }, { kind: 'create_key' }],
  sign: [{ kind: 'create_key', owner: { kind: 'channels', colour: 'red' } }, { kind: 'key' }],
  signed: [{ kind: 'refused', intentId: 'int_1', txHash: '0'.repeat(64), code: 'no', message: 'No.' }],
  plan: [{ instructionId: 'ins_1', ...asked }, { kind: 'planned' }],
  planned: [{ kind: 'planned', instructionId: 'ins_1', proposals: [], message: '' }],
  // Plain http is refused before any connection is made.
  notify: [{ ...attempt, url: 'http://127.0.0.1/', headers: {}, body: '' }, { outcome: 'refused' }],
  notified: [{ ...attempt, outcome: 200 }],
};

let purser;
let handlers;
const sent = [];

beforeAll(async () => {
  purser = await startPurser();
  const { services, dataDir } = purser;
  const { log, metrics, runtime } = services;
  const out = { send: async (message) => void sent.push(message) };
  const provider = { complete: async () => JSON.stringify({ intents: [], message: 'Nothing.' }) };
  handlers = {
    ...createWorker({ ...services, sign: out, friendbot: null }),
    sign: createLocalSigner(readLocalSettings({ PURSER_DATA_DIR: dataDir }), {
      signed: out,
      log,
      metrics,
      runtime,
    }),
    plan: createPlanner({ provider, replies: out, log }),
    planned: createPlanReplyHandler(services),
    notify: createNotifier({ replies: out, log, allowPrivateTargets: false }),
    notified: createNotifyReplyHandler(services),
  };
});
afterAll(() => purser.stop());

async function deliver(queue, message) {
  const Records = [{ messageId: 'm', body: JSON.stringify(message), attributes: {} }];
  const { batchItemFailures } = await handleBatch({ Records }, handlers[queue], purser.services.log);
  return { left: batchItemFailures.length > 0, sent: sent.splice(0) };
}

test.each(Object.keys(QUEUES))('the %s queue reads extra fields, and keeps what is newer', async (queue) => {
  const [message, ...answers] = QUEUES[queue];
  expect(await deliver(queue, { ...message, v: 1, colour: 'red' })).toMatchObject({
    left: false,
    sent: answers,
  });
  const newer = [{ ...message, v: 2 }, ...('kind' in message ? [{ ...message, v: 1, kind: 'novel' }] : [])];
  for (const unknown of newer) expect(await deliver(queue, unknown)).toEqual({ left: true, sent: [] });
});
