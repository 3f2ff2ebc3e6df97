import { and, isNull, lt, or, sql } from 'drizzle-orm';
import { describeError } from '../core/log.ts';
import { LedgerUnavailableError } from '../stellar/ledger.ts';
import { canSign, LOW_BALANCE, spendableXlm } from '../stellar/spendable.ts';
import { inSeconds } from '../db/database.ts';
import { readDeployment } from '../db/deployment.ts';
import { noteSpendable } from '../settlement/lanes.ts';
import { lanes } from '../db/schema/intents.ts';
import { noteChannelRecovery } from '../agents/recovery/cover.ts';
import type { Services } from '../pipeline/services.ts';

// Horizon allows 3,600 requests an hour and reads one account in each, so balances are checked sparingly.
const LANES_PER_SWEEP = 20;
const RECHECK_SECONDS = 600;
const RECHECK_LOW_SECONDS = 30;

/** The watch has seen an agent's account move, in a ledger that the last check may have missed. */
const MOVED_SINCE_CHECK = sql`exists (select from movements
  where agent_id = lanes.agent_id and closed_at > lanes.checked_at - interval '1 minute')`;

export async function checkLaneBalances({ db, ledger, watch, log, config }: Services): Promise<void> {
  const stale = await db.sql
    .select()
    .from(lanes)
    .where(
      and(
        sql`not exists (select from agents where id = lanes.agent_id and (not funded or funded_by is not null or standing = 'deactivated'))`,
        or(isNull(lanes.agentId), isNull(lanes.checkedAt), MOVED_SINCE_CHECK),
        or(
          isNull(lanes.checkedAt),
          lt(lanes.checkedAt, inSeconds(-RECHECK_SECONDS)),
          and(lt(lanes.spendable, LOW_BALANCE), lt(lanes.checkedAt, inSeconds(-RECHECK_LOW_SECONDS))),
        ),
      ),
    )
    .orderBy(sql`checked_at nulls first`, lanes.address)
    .limit(LANES_PER_SWEEP);
  if (stale.length === 0) return;
  try {
    const { channelKey } = await readDeployment(db.sql);
    const { baseReserve } = await watch.head();
    const { accounts } = await ledger.accounts(
      stale.map(({ address }) => address),
      [],
    );
    for (const { address, agentId } of stale) {
      const account = accounts.get(address);
      const usable = account && (agentId !== null || canSign(account, channelKey ?? '', 'low'));
      await noteSpendable(db.sql, address, usable ? spendableXlm(account, baseReserve) : 0n);
      if (account && agentId === null) await noteChannelRecovery(db.sql, account, config.pins.recovery);
    }
  } catch (error) {
    if (!(error instanceof LedgerUnavailableError)) throw error;
    log.warn('ledger_unavailable', { error: describeError(error) });
  }
}
