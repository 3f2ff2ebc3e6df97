import type { SQSBatchResponse, SQSEvent } from 'aws-lambda';
import { describeError, type Logger } from '../../core/log.ts';
import { underMessage } from '../../core/trace.ts';
import type { MessageHandler } from '../../queue/queue.ts';

/** A body that is not JSON reaches the handler as text, to be refused like any other bad message. */
function decode(body: string): unknown {
  try {
    return JSON.parse(body);
  } catch {
    return body;
  }
}

/** Handles all of a batch at once, since one message may poll the ledger. Only failures come back. */
export async function handleBatch(
  event: SQSEvent,
  handle: MessageHandler,
  log: Logger,
): Promise<SQSBatchResponse> {
  const failures = await Promise.all(
    event.Records.map(({ messageId, body, attributes }) => {
      const message = decode(body);
      return underMessage(message, async () => {
        try {
          await handle(message);
          return [];
        } catch (error) {
          const deliveries = Number(attributes.ApproximateReceiveCount);
          log.error('message_failed', { messageId, deliveries, error: describeError(error) });
          return [{ itemIdentifier: messageId }];
        }
      });
    }),
  );
  return { batchItemFailures: failures.flat() };
}
