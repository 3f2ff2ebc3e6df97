import { count, eq, isNull, lte, or } from 'drizzle-orm';
import { formatAmount } from '../core/amount.ts';
import { notFound, Refusal } from '../core/refusal.ts';
import { describeError } from '../core/log.ts';
import { canSign, spendableXlm } from '../stellar/spendable.ts';
import { inSeconds, NOW, one, type Sql } from '../db/database.ts';
import { lockDeployment, readDeployment, recordForDeployment } from '../db/deployment.ts';
import { deployment } from '../db/schema/deployment.ts';
import { type Lane, lanes } from '../db/schema/intents.ts';
import { noteChannelRecovery } from '../agents/recovery/cover.ts';
import { type Services, SYSTEM, type WorkerServices } from '../pipeline/services.ts';
import { handOutLanes, hint } from '../pipeline/wake.ts';
import type { Actor } from '../db/chain.ts';
import { type Page, type PageRequest, selectPage } from '../db/page.ts';

const CHANNELS_AT_ONCE = 100;
const MAKING_SECONDS = 60;

async function countChannels(db: Sql): Promise<number> {
  return one(await db.select({ channels: count() }).from(lanes).where(isNull(lanes.agentId))).channels;
}

/** Makes an account a lane, once the ledger shows that the channel key can sign for it. Safe to repeat. */
export async function addChannel(
  services: Services,
  actor: Actor,
  address: string,
  upTo = Infinity,
): Promise<void> {
  const { db, ledger, watch, config } = services;
  const { channelKey } = await readDeployment(db.sql);
  const account = (await ledger.accounts([address], [])).accounts.get(address);
  if (!account || channelKey === null || !canSign(account, channelKey, 'low')) {
    throw new Refusal(
      409,
      'not_a_channel',
      'address: must be an account on the ledger with the channel key as a signer.',
    );
  }
  const spendable = spendableXlm(account, (await watch.head()).baseReserve);
  if (spendable < config.maxFee) {
    throw new Refusal(
      409,
      'channel_underfunded',
      `address: must be able to spend at least ${formatAmount(config.maxFee)} XLM.`,
    );
  }
  await db.transaction(async (tx) => {
    await lockDeployment(tx);
    if ((await countChannels(tx)) >= upTo) return;
    const added = await tx
      .insert(lanes)
      .values({ address, spendable, checkedAt: NOW })
      .onConflictDoNothing()
      .returning();
    await noteChannelRecovery(tx, account, config.pins.recovery);
    if (added.length > 0)
      await recordForDeployment(tx, actor, { event: 'channel.added', details: { address } });
  });
  await handOutLanes(services);
}

export function removeChannel({ db }: Services, actor: Actor, address: string): Promise<Lane> {
  return db.transaction(async (tx) => {
    const [lane] = await tx.select().from(lanes).where(eq(lanes.address, address)).for('update');
    if (!lane || lane.agentId !== null) throw notFound('channel');
    if (lane.intentId !== null)
      throw new Refusal(409, 'lane_busy', 'The channel is carrying a payment. Try again shortly.');
    await tx.delete(lanes).where(eq(lanes.address, address));
    await recordForDeployment(tx, actor, { event: 'channel.removed', details: { address } });
    return lane;
  });
}

/** Asks for the channel key if there is none, then tops the channels up to the configured number. */
export async function provisionChannels(services: WorkerServices): Promise<void> {
  const { db, ledger, runtime, friendbot: fund, config, log } = services;
  const { channelKey } = await readDeployment(db.sql);
  if (channelKey === null)
    return services.sign.send({ v: 1, kind: 'create_key', owner: { kind: 'channels' } });
  const missing = config.channelAccounts - (await countChannels(db.sql));
  if (!fund || missing <= 0) return;

  const claimed = await db.sql
    .update(deployment)
    .set({ channelsBusyUntil: inSeconds(MAKING_SECONDS) })
    .where(or(isNull(deployment.channelsBusyUntil), lte(deployment.channelsBusyUntil, NOW)))
    .returning({ single: deployment.single });
  if (claimed.length === 0) return;

  const { createChannelAccount } = await import('../stellar/channel-account.ts');
  const make = async (): Promise<void> => {
    const address = await createChannelAccount({
      ledger,
      runtime,
      networkPassphrase: config.networkPassphrase,
      channelKey,
      recovery: config.pins.recovery,
      fund,
    });
    await addChannel(services, SYSTEM, address, config.channelAccounts);
  };
  const warn = (error: unknown): void => log.warn('channel_not_made', { error: describeError(error) });
  await Promise.all(Array.from({ length: Math.min(missing, CHANNELS_AT_ONCE) }, () => make().catch(warn)));
  await db.sql.update(deployment).set({ channelsBusyUntil: null });
}

export async function acceptChannelKey(services: WorkerServices, channelKey: string): Promise<void> {
  await services.db.transaction(async (tx) => {
    if ((await lockDeployment(tx)).channelKey !== null) return;
    await recordForDeployment(
      tx,
      SYSTEM,
      { event: 'channel.key_created', details: { address: channelKey } },
      { channelKey },
    );
  });
  await hint(services, { v: 1, kind: 'channels' });
}

export const listLanes = (db: Sql, page: PageRequest): Promise<Page<Lane>> =>
  selectPage(db, lanes, undefined, page);

export async function wakeChannels(services: Services): Promise<void> {
  const { db, config } = services;
  if ((await countChannels(db.sql)) < config.channelAccounts)
    await hint(services, { v: 1, kind: 'channels' });
}
