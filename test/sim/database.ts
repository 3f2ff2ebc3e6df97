import type { PGlite } from '@electric-sql/pglite';
import { drizzle } from 'drizzle-orm/pglite';
import { type Database, DRIZZLE_OPTIONS } from '../../lib/db/database.ts';
import { never, type Process } from './process.ts';
import type { Query } from './statements.ts';
import { InjectedFault, type World } from './world.ts';

type Statement = Parameters<Query>;

/** A frozen transaction stops every process here, so it freezes only briefly. */
const LONGEST_STALL_IN_TRANSACTION_MS = 3_000;

const summarise = (text: string) =>
  [text.trimStart().split(' ', 1)[0], /(?:from|into|update) "(\w+)"/.exec(text)?.[1]].join(' ');

/** The one connection, which processes take turns on: a turn is a statement or a whole transaction. */
export class SharedDatabase {
  skewMs = 0;
  /** For each turn that has ended, the newest ledger at its end. */
  readonly ledgerAtTurn: number[] = [];
  readonly #world: World;
  readonly #run: Query;
  readonly #newestLedger: () => number;
  #lastInLine = Promise.resolve();

  constructor(world: World, run: Query, newestLedger: () => number) {
    this.#world = world;
    this.#run = run;
    this.#newestLedger = newestLedger;
  }

  /** Returns the function that ends the turn. */
  async #takeTurn(process: Process) {
    const ahead = this.#lastInLine;
    let pass = () => {};
    this.#lastInLine = new Promise((resolve) => (pass = resolve));
    await ahead;
    if (!process.alive) {
      pass();
      await never();
    }
    return () => {
      this.ledgerAtTurn.push(this.#newestLedger());
      pass();
    };
  }

  #query(...statement: Statement) {
    const { scheduler } = this.#world;
    return scheduler.perform(async () => {
      if (/database_now|deployment_state/.test(statement[0]))
        await this.#run(`select set_config('sim.now', $1, false)`, [String(scheduler.now + this.skewMs)]);
      return this.#run(...statement);
    });
  }

  connect(process: Process): Database {
    const world = this.#world;

    const withFaults =
      (kind: string, run: Query, longestStallMs?: number) =>
      async (...statement: Statement) => {
        // A cache that outlives the run decides whether this is asked at all, so it must leave no mark.
        if (statement[0].startsWith('select "policy" from "policies"')) return run(...statement);
        await process.step(`before ${kind}`, longestStallMs);
        const summary = summarise(statement[0]);
        if (world.strikes('query fails', process.name, summary)) throw new InjectedFault('query failed');
        world.trace(process.name, `sql ${summary}`);
        const result = await run(...statement);
        await process.step(`after ${kind}`, longestStallMs);
        return result;
      };
    const open = (query: Query) => drizzle({ client: { query } as PGlite, ...DRIZZLE_OPTIONS });

    const alone = async (...statement: Statement) => {
      const endTurn = await this.#takeTurn(process);
      return this.#query(...statement).finally(endTurn);
    };
    const within = (...statement: Statement) => (process.alive ? this.#query(...statement) : never());
    const tx = open(withFaults('a query in a transaction', within, LONGEST_STALL_IN_TRANSACTION_MS));

    return {
      sql: open(withFaults('a lone query', alone)),
      close: async () => {},
      transaction: async (work) => {
        await process.step('before a transaction');
        const endTurn = await this.#takeTurn(process);
        const end = async (verb: 'commit' | 'rollback') => {
          forget();
          world.trace(process.name, `sql ${verb}`);
          await this.#query(verb).finally(endTurn);
        };
        const forget = process.onDeath(() => void end('rollback'));
        const turn = String(this.ledgerAtTurn.length);
        await Promise.all([
          this.#query('begin'),
          this.#query(`select set_config('sim.turn', $1, true)`, [turn]),
        ]);

        const result = await work(tx).catch(async (error: unknown) => {
          await (process.alive ? end('rollback') : never());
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
