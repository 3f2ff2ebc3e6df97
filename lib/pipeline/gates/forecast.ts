import { least } from '../../core/amount.ts';
import { INCONCLUSIVE, LEDGER_UNAVAILABLE } from '../../core/forecast.ts';
import type { Failure } from '../../core/status.ts';
import type { AgentIntent } from '../../kinds/schema.ts';
import { planOf } from '../../kinds/kinds.ts';
import { LedgerUnavailableError } from '../../stellar/ledger.ts';
import { addressOf } from '../../db/agents.ts';
import { readDeployment } from '../../db/deployment.ts';
import type { Agent } from '../../db/schema/agents.ts';
import type { Services } from '../services.ts';
import { failure } from '../status.ts';
import { openingBid } from './bid.ts';
import { buildEnvelope, operationsFor } from './build.ts';
import { simulate, type SimulationResult } from './simulate.ts';
import { readInFlight } from '../../settlement/attempts.ts';
import { ledgerOf, readSnapshot, type Snapshot } from './snapshot.ts';

// Gates 4 and 5 on the agent's own account, for an envelope that is thrown away. Nothing is locked or written.

/** A ledger that closes between two reads makes gate 5 wait, and the next reading settles it. */
const READINGS = 3;
const PAUSE_MS = 200;
const NO_HASH = '0'.repeat(64);

function draftEnvelope(
  { config }: Services,
  intent: AgentIntent,
  source: string,
  snapshot: Snapshot,
): string {
  const { head, accounts, contract } = snapshot;
  const operations = operationsFor(intent, source, snapshot);
  return buildEnvelope({
    networkPassphrase: config.networkPassphrase,
    intent,
    intentHash: NO_HASH,
    operations,
    contract,
    source,
    sourceSequence: accounts.get(source)?.sequence ?? 0n,
    bid: least(openingBid(snapshot), config.maxFee / BigInt(operations.length)),
    minTime: 0,
    maxTime: head.closeTime + config.txTimeoutSeconds,
  }).xdr;
}

async function simulateNow(
  services: Services,
  agent: Agent,
  intent: AgentIntent,
): Promise<SimulationResult | { outcome: 'fail'; error: Failure }> {
  const { db, config } = services;
  const agentAddress = addressOf(agent);
  const snapshot = await readSnapshot(services, intent, agent, agentAddress);
  const run = snapshot.contract?.run;
  const isOurs = planOf(intent).carrier.type !== 'entry';
  const resourceFee = run?.ok && isOurs ? run.data.resourceFee : 0n;
  if (resourceFee < 0n || resourceFee > config.maxResourceFee) {
    const message = 'The call’s resources cost more than MAX_RESOURCE_FEE.';
    return { outcome: 'fail', error: failure('resource_fee_too_high', message) };
  }
  return simulate({
    intent,
    envelopeXdr: isOurs ? draftEnvelope(services, intent, agentAddress, snapshot) : null,
    networkPassphrase: config.networkPassphrase,
    agentAddress,
    snapshot,
    inFlight: await readInFlight(db.sql, agent.id, ledgerOf(snapshot)),
    laneLastLedger: 0,
    channelKey: null,
    now: (await readDeployment(db.sql)).now,
  });
}

const cannotTell = (code: string, { message }: { message: string }): Failure =>
  failure(code, `Purser cannot tell just now whether this would succeed. ${message}`);

/** Why the ledger would refuse the intent now. Null only if gate 5 has passed it. */
export async function forecast(
  services: Services,
  agent: Agent,
  intent: AgentIntent,
): Promise<Failure | null> {
  try {
    for (let reading = 1; ; reading++) {
      const result = await simulateNow(services, agent, intent);
      if (result.outcome === 'pass') return null;
      if (result.outcome === 'fail') return result.error;
      if (reading === READINGS) return cannotTell(INCONCLUSIVE, result.error);
      await services.runtime.sleep(PAUSE_MS);
    }
  } catch (error) {
    if (error instanceof LedgerUnavailableError) return cannotTell(LEDGER_UNAVAILABLE, error);
    throw error;
  }
}
