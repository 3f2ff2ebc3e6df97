import { and, eq, isNull, ne, sql } from 'drizzle-orm';
import { PURSER_SIGNS } from '../../db/agents.ts';
import type { LedgerAccount } from '../../stellar/ledger.ts';
import type { Sql } from '../../db/database.ts';
import { canRecover } from '../../stellar/spendable.ts';
import { listOldKeys, listWithOldKey } from './old-key-checks.ts';
import { agents } from '../../db/schema/agents.ts';
import { lanes } from '../../db/schema/intents.ts';
import { channelRecovery } from './tables.ts';
import type { Services } from '../../pipeline/services.ts';

const MAX_NAMED = 200;

export interface RecoveryCover {
  address: string | null;
  agentsWithout: string[];
  channelsWithout: string[];
  /** Agents' ids and channels' addresses. */
  withOldKey: string[];
}

export async function noteChannelRecovery(
  db: Sql,
  account: LedgerAccount,
  recoveryAddress: string | null,
): Promise<void> {
  const { address } = account;
  if (recoveryAddress === null || !canRecover(account, recoveryAddress)) {
    await db.delete(channelRecovery).where(eq(channelRecovery.address, address));
    return;
  }
  await db
    .insert(channelRecovery)
    // The channel may have been removed since it was read.
    .select(sql`select address, ${recoveryAddress} from lanes where address = ${address} for key share`)
    .onConflictDoUpdate({ target: channelRecovery.address, set: { recoveryAddress } });
}

/** Which accounts the pinned key could not rescue. Those whose key a person holds need no rescue. */
export async function readRecoveryCover({ db, config }: Services): Promise<RecoveryCover> {
  const address = config.pins.recovery;
  const wasReplaced = (await listOldKeys(db.sql, address)).length > 0;
  const exposed = wasReplaced ? await listWithOldKey(db.sql, address, MAX_NAMED) : [];
  const withOldKey = exposed.map((account) => account.agentId ?? account.address);
  if (address === null) return { address, agentsWithout: [], channelsWithout: [], withOldKey };
  const agentRows = await db.sql
    .select({ id: agents.id })
    .from(agents)
    .where(
      and(
        eq(agents.funded, true),
        ne(agents.standing, 'deactivated'),
        PURSER_SIGNS,
        sql`${agents.recoveryAddress} is distinct from ${address}`,
      ),
    )
    .orderBy(agents.serial)
    .limit(MAX_NAMED);
  const channelRows = await db.sql
    .select({ address: lanes.address })
    .from(lanes)
    .leftJoin(channelRecovery, eq(channelRecovery.address, lanes.address))
    .where(and(isNull(lanes.agentId), sql`${channelRecovery.recoveryAddress} is distinct from ${address}`))
    .orderBy(lanes.serial)
    .limit(MAX_NAMED);
  return {
    address,
    agentsWithout: agentRows.map(({ id }) => id),
    channelsWithout: channelRows.map((row) => row.address),
    withOldKey,
  };
}
