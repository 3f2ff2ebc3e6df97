import { eq } from 'drizzle-orm';
import type { SignedMessage } from '../../queue/messages.ts';
import type { LedgerAccount } from '../../stellar/ledger.ts';
import { canSign } from '../../stellar/spendable.ts';
import { isOnHold, readDeployment } from '../../db/deployment.ts';
import { latestSystemIntent } from '../../db/intents.ts';
import { listOldKeys, noteOldKeys, notePinnedKey, takeDueAccounts } from './old-key-checks.ts';
import { type Lane, lanes } from '../../db/schema/intents.ts';
import { changeAgent } from '../../pipeline/unit-of-work.ts';
import { type Services, SYSTEM, type WorkerServices } from '../../pipeline/services.ts';
import { hint } from '../../pipeline/wake.ts';
import { isUnseen, submitSystemIntent } from '../../pipeline/system-intents.ts';
import { noteChannelRecovery } from './cover.ts';

// A recovery key that is no longer pinned comes off every account, in the transaction that adds the pinned one.
// The ledger says what is left to do, so any step may be lost or repeated.

/** Each costs a ledger request. */
const READ_PER_SWEEP = 20;

export async function wakeOldKeys(services: Services): Promise<void> {
  const { db, config } = services;
  const { recovery } = config.pins;
  await notePinnedKey(db, recovery);
  if ((await listOldKeys(db.sql, recovery)).length === 0) return;
  const due = await takeDueAccounts(db.sql, recovery, config.claimSeconds, READ_PER_SWEEP);
  await Promise.all(due.map((address) => hint(services, { v: 1, kind: 'old_keys', address })));
}

async function oldKeysOn({ db, config }: Services, { address, signers }: LedgerAccount): Promise<string[]> {
  await notePinnedKey(db, config.pins.recovery);
  const old = await listOldKeys(db.sql, config.pins.recovery);
  return old.filter((key) => key !== address && signers.has(key));
}

const mayRemove = ({ config: { pins } }: Services): boolean =>
  pins.recovery !== null || pins.recoveryDeclined === true;

/** Leaves the agent's account with the pinned key and no old one. `asOf` is the ledger that showed it. */
export async function setRecoveryKey(
  services: Services,
  agentId: string,
  account: LedgerAccount,
  asOf?: number,
): Promise<void> {
  if (!mayRemove(services)) return;
  const pinned = services.config.pins.recovery;
  const replaces = await oldKeysOn(services, account);
  if (replaces.length > 0 || (pinned !== null && !canSign(account, pinned, 'high'))) {
    const unit = { ...(pinned && { signer: pinned }), ...(replaces.length > 0 && { replaces }) };
    return submitSystemIntent(services, agentId, { type: 'recovery_signer', ...unit }, asOf);
  }
  await changeAgent(services, agentId, SYSTEM, async ({ locked }) => {
    const before = locked.agent.recoveryAddress;
    if (before === pinned) return;
    await locked.changeAgent({ recoveryAddress: pinned });
    locked.record({
      event: pinned ? 'agent.recovery_set' : 'agent.recovery_removed',
      details: { address: pinned ?? before },
    });
  });
}

/**
 * It takes no lease, which a crash would strand. A payment that takes the channel meanwhile competes for one
 * sequence number, and whichever loses is built again.
 */
async function rekeyChannel(
  services: WorkerServices,
  lane: Lane,
  account: LedgerAccount,
  replaces: string[],
): Promise<void> {
  const { db, config } = services;
  const { channelKey, killSwitch, ...state } = await readDeployment(db.sql);
  if (killSwitch || isOnHold(config, state) || lane.intentId !== null) return;
  if (channelKey === null || !canSign(account, channelKey, 'high')) return;
  await services.sign.send({
    v: 1,
    kind: 'rekey_channel',
    network: config.networkPassphrase,
    address: account.address,
    sequence: String(account.sequence),
    signer: config.pins.recovery ?? undefined,
    weight: Math.max(1, ...Object.values(account.thresholds)),
    replaces,
  });
}

export async function submitRekeying(
  { ledger, log }: WorkerServices,
  { address, envelopeXdr }: Extract<SignedMessage, { kind: 'channel_rekeying' }>,
): Promise<void> {
  const answer = await ledger.submit(envelopeXdr);
  log.info('channel_rekeying', {
    address,
    answer: answer.status === 'refused' ? answer.code : answer.status,
  });
}

export async function removeOldKeys(services: WorkerServices, address: string): Promise<void> {
  const { db, ledger, watch, config } = services;
  const [lane] = await db.sql.select().from(lanes).where(eq(lanes.address, address));
  if (!lane) return;
  const { agentId } = lane;
  const { accounts, asOf: readAt } = await ledger.accounts([address], []);
  const asOf = readAt ?? (await watch.head()).sequence;
  // What is on its way may add an old key, or have removed it.
  if (agentId !== null && isUnseen(await latestSystemIntent(db.sql, agentId, 'recovery_signer'), asOf))
    return;
  const account = accounts.get(address);
  const found = account ? await oldKeysOn(services, account) : [];
  if (account && agentId !== null) await setRecoveryKey(services, agentId, account, asOf);
  else if (account) {
    await noteChannelRecovery(db.sql, account, config.pins.recovery);
    if (found.length > 0 && mayRemove(services)) await rekeyChannel(services, lane, account, found);
  }
  await noteOldKeys(db.sql, address, config.pins.recovery, found);
}
