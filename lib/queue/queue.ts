/** A message is a hint: it may be lost, repeated or reordered. */
export interface ExecutionQueue<Message> {
  send(message: Message, options?: { delaySeconds?: number }): Promise<void>;
}

/** Takes a message as it came off the wire. Throwing asks for it to be delivered again. */
export type MessageHandler = (message: unknown) => Promise<void>;

export interface QueueDepth {
  name: string;
  waiting: number;
  inFlight: number;
  delayed: number;
  /** Messages that failed every delivery. */
  dead: number;
}

/** On the work queue, `DIRECTORY_TAG + NAME` lists the URL of each other queue, and of each one's dead letters. */
export const DIRECTORY_TAG = 'purser:queue:';
export const deadLettersOf = (name: string): string => `${name}:dead`;
