import type { Soroban } from '../../stellar/soroban/soroban.ts';
import { addressOf } from '../../db/agents.ts';
import { isOnHold, readDeployment } from '../../db/deployment.ts';
import { latestSystemIntent } from '../../db/intents.ts';
import type { Agent } from '../../db/schema/agents.ts';
import type { Risk } from './tables.ts';
import { anyUsesContracts, listDue, RECHECK_LEDGERS, risksOf, saveUpkeep } from './notes.ts';
import { isUnseen, standsInTheWay, submitSystemIntent } from '../../pipeline/system-intents.ts';
import { changeAgent } from '../../pipeline/unit-of-work.ts';
import { eachAlone } from '../../core/each-alone.ts';
import { type Services, SYSTEM } from '../../pipeline/services.ts';
import { failure } from '../../pipeline/status.ts';
import { planUpkeep, type Room } from './plan.ts';
import { roomForRent } from './room.ts';

// Each agent pays the rent of the contract entries that it needs. Those that agents share are paid for by
// whichever finds them due.

const AGENTS_PER_SWEEP = 10;
/** About five minutes. */
const RETRY_LEDGERS = 60;

interface Contract {
  contractId: string;
  /** The ledgers that each of its entries has left. */
  left: [key: string, left: number][];
}

async function readContracts(
  { config }: Services,
  soroban: Soroban,
  agent: Agent,
): Promise<{ asOf: number; contracts: Contract[] }> {
  const { accountEntries, registryEntries } = await import('../../stellar/soroban/needed-entries.ts');
  const [{ registry }, { id, contractAddress }] = [config.pins, agent];
  const needed = new Map<string, string[]>();
  if (contractAddress) needed.set(contractAddress, await accountEntries(soroban, contractAddress));
  if (registry)
    needed.set(registry, await registryEntries(soroban, registry, { id, address: addressOf(agent) }));
  const all = [...needed.values()].flat();
  if (all.length === 0) return { asOf: Infinity, contracts: [] };
  const { asOf, left } = await soroban.ledgersLeft(all);
  const contracts = [...needed].map(([contractId, keys]): Contract => ({
    contractId,
    left: [...left]
      .filter(([key]) => keys.includes(key))
      .toSorted(([a], [b]) => keys.indexOf(a) - keys.indexOf(b)),
  }));
  return { asOf, contracts };
}

/** One record for each new reason. */
async function note(services: Services, agentId: string, dueAtLedger: number, risks: Risk[]): Promise<void> {
  await changeAgent(services, agentId, SYSTEM, async (unit) => {
    const { locked } = unit;
    const known = await risksOf(locked.tx, agentId);
    for (const { contractId, ...error } of risks) {
      if (known.some((risk) => risk.contractId === contractId && risk.code === error.code)) continue;
      locked.record({ event: 'upkeep.blocked', error, details: { contractId } });
      unit.afterCommit(async () => services.log.error('contract_at_risk', { agentId, contractId }));
    }
    await saveUpkeep(locked.tx, agentId, { dueAtLedger, risks });
  });
}

async function tend(
  services: Services,
  soroban: Soroban,
  agent: Agent,
  ledger: number,
  now: Date,
): Promise<void> {
  const { db } = services;
  const comeBackIn = (ledgers: number): Promise<void> =>
    saveUpkeep(db.sql, agent.id, { dueAtLedger: ledger + ledgers });
  // First, so that an agent whose turn throws starves no other.
  await comeBackIn(RETRY_LEDGERS);
  const last = await latestSystemIntent(db.sql, agent.id, 'upkeep');
  if (isUnseen(last, ledger)) return comeBackIn(1);
  const { asOf, contracts } = await readContracts(services, soroban, agent);

  let room: Promise<Room> | undefined;
  const payer = { soroban, address: addressOf(agent), room: () => (room ??= roomForRent(services, agent)) };
  const soonest = ({ left }: Contract): number => Math.min(...left.map(([, ledgers]) => ledgers));
  const risks: Risk[] = [];
  let isBehind = false;
  for (const { contractId, left } of contracts.toSorted((a, b) => soonest(a) - soonest(b))) {
    const plan = await planUpkeep(payer, contractId, left);
    if (plan.intent && !standsInTheWay(last, plan.intent, now, asOf)) {
      await submitSystemIntent(services, agent.id, plan.intent, asOf);
      return comeBackIn(1);
    }
    const failed =
      plan.intent &&
      last?.error &&
      failure(last.error.code, `Paying the rent of ${contractId} failed. ${last.error.message}`);
    const risk = plan.risk ?? failed;
    if (risk) risks.push({ ...risk, contractId });
    isBehind ||= Boolean(plan.isBehind ?? plan.intent);
  }
  await note(services, agent.id, ledger + (isBehind ? RETRY_LEDGERS : RECHECK_LEDGERS), risks);
}

export async function keepContractsAlive(services: Services): Promise<void> {
  const { db, soroban, watch, config } = services;
  const hasRegistry = config.pins.registry !== null;
  if (!soroban || !(await anyUsesContracts(db.sql, hasRegistry))) return;
  const { now, killSwitch, ...state } = await readDeployment(db.sql);
  if (killSwitch || isOnHold(config, state)) return;
  const { sequence } = await watch.head();
  const due = await listDue(db.sql, hasRegistry, sequence, AGENTS_PER_SWEEP);
  await eachAlone(due, (agent) => tend(services, soroban, agent, sequence, now));
}
