import { readRecoveryCover } from '../agents/recovery/cover.ts';
import { describeError } from '../core/log.ts';
import { KNOWN_PROTOCOL } from '../core/networks.ts';
import { readDeployment } from '../db/deployment.ts';
import { readContractsError } from '../pipeline/contract-host.ts';
import type { Services } from '../pipeline/services.ts';
import { LedgerUnavailableError } from '../stellar/ledger.ts';
import type { StatusView } from '../wire/operator.ts';
import { measureHealth } from './health.ts';
import { readHold } from './hold.ts';

async function ledgerStatus({ ledger }: Services, now: Date): Promise<StatusView['ledger']> {
  try {
    const [{ passphrase, protocolVersion }, head] = await Promise.all([ledger.network(), ledger.head()]);
    return {
      passphrase,
      protocolVersion,
      latestLedger: head.sequence,
      lagSeconds: Math.floor(now.getTime() / 1000) - head.closeTime,
    };
  } catch (error) {
    if (!(error instanceof LedgerUnavailableError)) throw error;
    return { error: { code: error.code, message: error.message } };
  }
}

/** An incident is when this is read, so SQS being down must not take the rest with it. */
async function queueStatus({ queueDepths, log }: Services): Promise<StatusView['queues']> {
  try {
    return (await queueDepths?.()) ?? null;
  } catch (error) {
    log.warn('queue_depth_unknown', { error: describeError(error) });
    return null;
  }
}

export async function readStatus(services: Services): Promise<Omit<StatusView, 'contractsAtRisk'>> {
  const { killSwitch, channelKey, now } = await readDeployment(services.db.sql);
  const network = services.config.networkPassphrase;
  return {
    network,
    ledger: await ledgerStatus(services, now),
    knownProtocolVersion: KNOWN_PROTOCOL,
    contractsError: await readContractsError(services),
    killSwitch,
    hold: await readHold(services),
    channelKey,
    recovery: await readRecoveryCover(services),
    queues: await queueStatus(services),
    ...(await measureHealth(services)),
  };
}
