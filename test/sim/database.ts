import type { Database } from '../../lib/db/database.ts';
import type { Connection, Statement } from './connection.ts';
import { SET_CLOCK } from './instruments.ts';
import { Locks } from './locks.ts';
import type { Postgres, Query } from './postgres.ts';
import { never, type Process } from './process.ts';
import { InjectedFault, type World } from './world.ts';

const summaries = new Map<string, string>();

function summarise(text: string) {
  const summary =
    summaries.get(text) ??
    [text.trimStart().split(' ', 1)[0], /(?:from|into|update) "?(\w+)/.exec(text)?.[1]].join(' ');
  summaries.set(text, summary);
  return summary;
}

/** How many other turns had ended when one began and when it ended, and the newest ledger at its end. */
export interface TurnEnd {
  began: number;
  after: number;
  ledger: number;
}

/** The pool that processes share. A turn on a connection is a lone statement or a whole transaction. */
export class SharedDatabase {
  skewMs = 0;
  /** The most that its clock has been ahead. */
  mostAheadMs = 0;
  readonly turnEnds: TurnEnd[] = [];
  turnsEnded = 0;
  readonly #world: World;
  readonly #postgres: Postgres;
  readonly #newestLedger: () => number;
  readonly #locks: Locks;
  readonly #free: Connection[];
  readonly #inLine: ((connection: Connection) => void)[] = [];
  #turns = 0;

  constructor(world: World, postgres: Postgres, newestLedger: () => number) {
    this.#world = world;
    this.#postgres = postgres;
    this.#newestLedger = newestLedger;
    this.#locks = new Locks(world, postgres.keeper);
    this.#free = [...postgres.pool];
  }

  async #take() {
    return this.#free.pop() ?? new Promise<Connection>((give) => this.#inLine.push(give));
  }

  #giveBack(connection: Connection) {
    const next = this.#inLine.shift();
    if (next) next(connection);
    else this.#free.push(connection);
  }

  /** The simulation's own work, which sees only what has committed. */
  async aside<Result>(work: (postgres: Postgres) => Promise<Result>) {
    const connection = await this.#take();
    return this.#world.scheduler
      .perform(() => work(this.#postgres))
      .finally(() => this.#giveBack(connection));
  }

  /** Until what dead processes left has ended. */
  async drain() {
    while (this.#free.length < this.#postgres.pool.length) await this.#world.scheduler.sleep(1);
  }

  async #takeTurn(process: Process, transaction: boolean) {
    const connection = await this.#take();
    if (!process.alive) {
      this.#giveBack(connection);
      await never();
    }
    const [turn, began] = [this.#turns++, this.turnsEnded];
    const { scheduler } = this.#world;
    let previous: Promise<unknown> = Promise.resolve();
    const send = (statements: () => Statement[], begins: boolean) => {
      const result = previous.then(() =>
        this.#locks.run({ connection, who: process.name, statements, transaction: begins }),
      );
      previous = result.catch(() => {});
      return result;
    };
    const timed = (statement: Statement) => () => [
      { text: SET_CLOCK, values: [scheduler.now + this.skewMs, turn] },
      statement,
    ];
    return {
      query: (statement: Statement) => send(timed(statement), transaction),
      commit: () => send(timed({ text: 'commit' }), true),
      rollBack: () => send(() => [{ text: 'rollback' }], false),
      end: () => {
        this.turnEnds[turn] = { began, after: this.turnsEnded++, ledger: this.#newestLedger() };
        this.#giveBack(connection);
      },
    };
  }

  connect(process: Process): Database {
    const world = this.#world;
    const postgres = this.#postgres;
    // On PGlite a frozen transaction stops every process, so it freezes only briefly.
    const longestStallInTransactionMs = postgres.pool.length > 1 ? 20_000 : 3_000;

    function withFaults(kind: string, query: Query, longestStallMs?: number) {
      const [before, after] = [`before ${kind}`, `after ${kind}`];
      return postgres.lend(async (statement) => {
        await process.step(before, longestStallMs);
        const summary = summarise(statement.text);
        if (world.strikes('query fails', process.name, summary)) throw new InjectedFault('query failed');
        world.trace(process.name, `sql ${summary}`);
        world.count('Work', 'statements');
        const result = await query(statement).catch((error: unknown) =>
          process.alive ? Promise.reject(error) : never(),
        );
        await process.step(after, longestStallMs);
        return result;
      });
    }

    function openSession() {
      const session = {
        query: never as Query,
        tx: withFaults(
          'a query in a transaction',
          (statement) => session.query(statement),
          longestStallInTransactionMs,
        ),
      };
      return session;
    }
    const idle: ReturnType<typeof openSession>[] = [];

    return {
      sql: withFaults('a lone query', async (statement) => {
        const turn = await this.#takeTurn(process, false);
        return turn.query(statement).finally(turn.end);
      }),
      close: async () => {},
      transaction: async (work) => {
        await process.step('before a transaction');
        const turn = await this.#takeTurn(process, true);
        const session = idle.pop() ?? openSession();
        session.query = turn.query;
        async function end(how: 'commit' | 'rollBack') {
          forget();
          session.query = never;
          world.trace(process.name, `sql ${how}`);
          await turn[how]().finally(turn.end);
          idle.push(session);
        }
        const forget = process.onDeath(() => void end('rollBack'));

        const result = await work(session.tx).catch(async (error: unknown) => {
          await (process.alive ? end('rollBack') : never());
          throw error;
        });
        await (process.alive ? end('commit') : never());
        await process.step('after a commit');
        if (world.strikes('commit reply lost', process.name, 'commit')) throw new InjectedFault('commit');
        return result;
      },
    };
  }
}
