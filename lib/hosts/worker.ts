import type * as z from 'zod';
import { signedMessageSchema, workMessageSchema } from '../queue/messages.ts';
import type { MessageHandler } from '../queue/queue.ts';
import { acceptChannelKey, provisionChannels } from '../operator/channels.ts';
import { TransactionPipeline } from '../pipeline/pipeline.ts';
import { removeOldKeys, submitRekeying } from '../agents/recovery/old-keys.ts';
import { acceptAgentKey, provisionAgent } from '../agents/provisioning.ts';
import { acceptBeat, sendBeat } from '../restore/detect.ts';
import { acceptSignedBefore, askAgain } from '../restore/signed-before.ts';
import { saveRecollection } from '../restore/witness.ts';
import type { WorkerServices } from '../pipeline/services.ts';

export interface Worker {
  /** For the work queue. */
  work: MessageHandler;
  /** For the signed queue. The api can send only to the other one, so it cannot pose as the signer. */
  signed: MessageHandler;
}

function read<Message>(schema: z.ZodType<Message>, body: unknown): Message {
  const message = schema.safeParse(body);
  // It may come from a newer release, so it stays on the queue for a worker that can read it.
  if (!message.success)
    throw new Error('The message is malformed, or of a version that this release cannot read.');
  return message.data;
}

/** The pipeline function. */
export function createWorker(services: WorkerServices): Worker {
  const pipeline = new TransactionPipeline(services);
  return {
    async work(body) {
      const message = read(workMessageSchema, body);
      if (message.kind === 'intent') return pipeline.execute({ kind: 'stored', intentId: message.intentId });
      if (message.kind === 'wallet_signed')
        return pipeline.execute({ kind: 'stored', intentId: message.intentId, answer: message });
      if (message.kind === 'follow') return pipeline.execute(message);
      if (message.kind === 'witness') return sendBeat(services);
      if (message.kind === 'recall') return services.sign.send(message);
      if (message.kind === 'agent') return provisionAgent(services, message.agentId);
      if (message.kind === 'old_keys') return removeOldKeys(services, message.address);
      return provisionChannels(services);
    },
    async signed(body) {
      const message = read(signedMessageSchema, body);
      if (message.kind === 'signed' || message.kind === 'refused' || message.kind === 'noted') {
        return pipeline.execute({ kind: 'stored', intentId: message.intentId, answer: message });
      }
      if (message.kind === 'signed_before') return acceptSignedBefore(services, message);
      if (message.kind === 'recalled')
        return saveRecollection(services.db.sql, message.intentId, message.signings);
      if (message.kind === 'beat') {
        await acceptBeat(services, message);
        return message.intentId === undefined ? undefined : askAgain(services, message.intentId);
      }
      if (message.kind === 'channel_rekeying') return submitRekeying(services, message);
      if (message.owner.kind !== 'channels') return acceptAgentKey(services, message.owner.agentId, message);
      if (message.kind === 'key') return acceptChannelKey(services, message.address);
      services.log.error('channel_key_refused', { code: message.code });
    },
  };
}
