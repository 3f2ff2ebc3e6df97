import type { Connection, Reply, Result, Statement } from './connection.ts';
import type { World } from './world.ts';

const DEADLOCK = '40P01';
const SAVEPOINT = { text: 'savepoint before_waiting' };

export interface Request {
  connection: Connection;
  who: string;
  /** Called for each try, so that the time is that of the try. */
  statements: () => Statement[];
  transaction: boolean;
}

/**
 * Runs statements one at a time, and lets others go on while one waits for a lock in Postgres. Two that woke
 * together would race, so a second that must wait is cancelled, and tried again when a transaction has ended.
 */
export class Locks {
  readonly #world: World;
  readonly #keeper: Connection;
  #waiter: { connection: Connection; reply: Reply; wake: () => void } | undefined;
  #inLine: (() => void)[] = [];
  readonly #blockers = new Map<number, number[]>();

  constructor(world: World, keeper: Connection) {
    this.#world = world;
    this.#keeper = keeper;
  }

  async run(request: Request): Promise<Result> {
    const { reply, woken } = await this.#world.scheduler.perform(() => this.#try(request));
    if (woken) await woken;
    if (!reply) return this.run(request);
    if ((reply.outcome as { code?: string }).code === DEADLOCK)
      this.#world.violate('No deadlock', `Postgres ended a statement of ${request.who}`);
    return reply.result();
  }

  async #try({ connection, who, statements, transaction }: Request) {
    const reply = connection.send(
      ...(transaction && !connection.inTransaction ? [{ text: 'begin' }] : []),
      ...(transaction && this.#waiter ? [SAVEPOINT] : []),
      ...statements(),
    );
    const wasInTransaction = connection.inTransaction;
    await reply.stirred();
    if (!(await this.#waits(connection, reply))) {
      if (wasInTransaction && (!connection.inTransaction || reply.outcome instanceof Error))
        await this.#wakeAll();
      return { reply };
    }
    if (!this.#waiter) {
      this.#world.note('Locks', 'waits in Postgres', who);
      return { reply, woken: new Promise<void>((wake) => (this.#waiter = { connection, reply, wake })) };
    }
    this.#world.note('Locks', 'waits behind another', who);
    await this.#keeper.query('select pg_cancel_backend($1)', connection.pid);
    await reply.result().catch(() => {});
    if (transaction) await connection.query('rollback to before_waiting');
    if (!this.#waitsFor(connection.pid, connection.pid))
      return { woken: new Promise<void>((wake) => this.#inLine.push(wake)) };
    this.#blockers.delete(connection.pid);
    this.#world.violate('No deadlock', `${who} waits for a transaction that waits for it`);
    throw new Error('deadlock');
  }

  /** Returns once the statement has ended, or is known to wait for another connection. */
  async #waits({ pid }: Connection, reply: Reply) {
    this.#blockers.delete(pid);
    for (; !reply.outcome; await reply.stirred()) {
      const [{ pids }] = (await this.#keeper.query('select pg_blocking_pids($1) as pids', pid)).rows;
      if (pids.length > 0) return Boolean(this.#blockers.set(pid, pids));
    }
    return false;
  }

  #waitsFor(waiter: number, holder: number): boolean {
    return (this.#blockers.get(waiter) ?? []).some((pid) => pid === holder || this.#waitsFor(pid, holder));
  }

  async #wakeAll() {
    const waiter = this.#waiter;
    this.#blockers.clear();
    if (waiter && !(await this.#waits(waiter.connection, waiter.reply))) {
      this.#waiter = undefined;
      waiter.wake();
    }
    for (const wake of this.#inLine.splice(0)) wake();
  }
}
