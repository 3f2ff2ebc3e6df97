import type { ExecutionQueue } from '../queue/queue.ts';
import type { Database, Sql } from '../db/database.ts';
import type { Services } from './services.ts';
import { sendHints } from './wake.ts';

interface Ends<Result> {
  first: (tx: Sql) => Promise<unknown>;
  last: (tx: Sql, result: Result) => Promise<unknown>;
}

/**
 * Commits `first`, all that `work` writes and `last` together. The transaction opens when `work` first asks for
 * one, so `work` may use the network until then, and not after. Its messages wait for the commit.
 */
export async function atomically<Result>(
  services: Services,
  { first, last }: Ends<Result>,
  work: (services: Services) => Promise<Result>,
): Promise<Result> {
  const messages: (() => Promise<void>)[] = [];
  const held = <Message>(queue: ExecutionQueue<Message>): ExecutionQueue<Message> => ({
    send: async (message, options) => void messages.push(() => queue.send(message, options)),
  });

  let open: Sql | undefined;
  let opening: Promise<Sql> | undefined;
  let committed: Promise<void> | undefined;
  const begin = (): Promise<Sql> =>
    new Promise((resolve, reject) => {
      committed = services.db.transaction(async (tx) => {
        await first(tx);
        resolve((open = tx));
        await last(tx, await outcome);
      });
      committed.catch(reject);
    });
  const db: Database = {
    get sql() {
      return open ?? services.db.sql;
    },
    transaction: async (step) => step(await (opening ??= begin())),
    close: () => services.db.close(),
  };

  const { plan, notify } = services;
  const queues = { work: held(services.work), plan: plan && held(plan), notify: notify && held(notify) };
  const outcome = work({ ...services, ...queues, db });
  const result = await outcome.finally(() => committed);
  if (!committed) throw new Error('The work wrote outside the transaction that it was given.');
  await sendHints(services, messages);
  return result;
}
