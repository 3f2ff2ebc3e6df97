import { eq, sql } from 'drizzle-orm';
import { describeError } from '../../core/log.ts';
import { inSeconds, NOW } from '../../db/database.ts';
import { waiters } from '../../db/schema/waiters.ts';
import type { Services } from '../../pipeline/services.ts';

// A request that waits holds one of the account's invocations, which the work that it waits for needs too.

/** Longer than the api function may run, so a lease outlasts its holder, and not by much. */
const LEASE_SECONDS = 30;

export interface WaitLimit {
  /** Whether this invocation is, or can become, one of the few that may wait. */
  mayWait: () => Promise<boolean>;
  /** At the invocation's end. */
  release: () => Promise<void>;
}

/** For a process that serves one request at a time. */
export function limitWaiting({ db, runtime, log }: Services, most: number): WaitLimit {
  let lease: Promise<string | null> | undefined;

  async function take(): Promise<string | null> {
    const holder = runtime.newId('waiter');
    const taken = await db.sql
      .insert(waiters)
      .select(
        sql`select free, ${holder}, ${inSeconds(LEASE_SECONDS)} from generate_series(1, ${most}::int) as free
          where not exists (select from waiters where slot = free and until > ${NOW}) order by random() limit 1`,
      )
      .onConflictDoUpdate({
        target: waiters.slot,
        set: { holder, until: inSeconds(LEASE_SECONDS) },
        setWhere: sql`${waiters.until} <= ${NOW}`,
      })
      .returning();
    return taken.length > 0 ? holder : null;
  }

  // The request's own work is committed by now, so its reply must not be lost to this.
  const note = (error: unknown): null => {
    log.warn('wait_lease_failed', { error: describeError(error) });
    return null;
  };

  return {
    mayWait: async () => (await (lease ??= take().catch(note))) !== null,
    async release() {
      const holder = await lease;
      lease = undefined;
      if (holder) await db.sql.delete(waiters).where(eq(waiters.holder, holder)).catch(note);
    },
  };
}
