import { and, eq, inArray } from 'drizzle-orm';
import { MAX_ENTRY_LEDGERS } from '../kinds/entry.ts';
import { kindOfRequest } from '../kinds/kinds.ts';
import { LedgerUnavailableError } from '../stellar/ledger.ts';
import { addressOf, personSigns } from '../db/agents.ts';
import { IS_CLOSED } from '../db/movements.ts';
import { readPolicy } from '../db/policies.ts';
import { type Agent, agents } from '../db/schema/agents.ts';
import { intents } from '../db/schema/intents.ts';
import { type Checkpoint, type HistoryCursor, historyCursors } from '../db/schema/movements.ts';
import { accountsOf, isReadable, type Watched } from '../settlement/history/accounts.ts';
import { readHistory } from '../settlement/history/read.ts';
import type { Services } from '../pipeline/services.ts';
import { hint } from '../pipeline/wake.ts';

// What must have happened before an agent can be reconciled.

const READING_SECONDS = 6;
const CLOCK_SLACK_SECONDS = 2;

type Moment = Pick<Checkpoint, 'ledger' | 'time'>;

/** After `lastChance`, nothing that was signed before the reconciliation began can enter a ledger. */
export interface Turn {
  agent: Agent;
  lastChance: Moment;
}

export const isPast = (moment: Moment | undefined, { lastChance }: Turn): boolean =>
  moment !== undefined && moment.time > lastChance.time && moment.ledger > lastChance.ledger;

/** How far each of the agent's accounts has been read. */
export async function cursorsOf(
  services: Services,
  agent: Agent,
): Promise<(Watched & { cursor?: HistoryCursor; closed?: boolean })[]> {
  const rows = await services.db.sql
    .select({ cursor: historyCursors, closed: IS_CLOSED })
    .from(historyCursors)
    .innerJoin(agents, eq(agents.id, historyCursors.agentId))
    .where(eq(historyCursors.agentId, agent.id));
  return accountsOf(agent)
    .filter((watched) => isReadable(services, watched))
    .map((watched) => ({ ...watched, ...rows.find(({ cursor }) => cursor.account === watched.account) }));
}

export async function turnOf({ db, config }: Services, agent: Agent, from: Moment): Promise<Turn> {
  const timeout = personSigns(agent) ? config.walletTimeoutSeconds : config.txTimeoutSeconds;
  const { allowedTypes } = await readPolicy(db.sql, agent);
  const signsEntries = allowedTypes.some((type) => kindOfRequest({ type }).byEntry);
  const time = Math.ceil(from.time / 1000) + timeout + CLOCK_SLACK_SECONDS;
  return { agent, lastChance: { time, ledger: from.ledger + (signsEntries ? MAX_ENTRY_LEDGERS : 0) } };
}

/** Why the agent must wait, while something that was signed before the restore could still land. */
export function lastChanceOf(now: Moment, turn: Turn): string | null {
  if (isPast(now, turn)) return null;
  const { time, ledger } = turn.lastChance;
  const until = now.time > time ? `ledger ${ledger}` : new Date(time * 1000).toISOString();
  return `What was signed since the backup could still land until ${until}.`;
}

/** Reads on in the histories that must be read further. Gives what stood in the way. */
export async function readHistories(services: Services, turns: Turn[]): Promise<string | null> {
  const behind: (Turn & Watched)[] = [];
  for (const turn of turns.filter(({ agent }) => agent.funded)) {
    for (const { account, cursor, closed } of await cursorsOf(services, turn.agent))
      if (!closed && !isPast(cursor?.checked, turn)) behind.push({ ...turn, account });
  }
  try {
    if (behind.length > 0) await readHistory(services, behind, READING_SECONDS);
    return null;
  } catch (error) {
    if (error instanceof LedgerUnavailableError) return error.message;
    throw error;
  }
}

/** An agent that the backup knows as unfunded may have been funded since, and have spent. Null if it was not. */
export async function lateFunding(services: Services, agent: Agent): Promise<string | null> {
  try {
    if ((await services.ledger.accounts([addressOf(agent)], [])).accounts.size === 0) return null;
  } catch (error) {
    if (error instanceof LedgerUnavailableError) return error.message;
    throw error;
  }
  await hint(services, { v: 1, kind: 'agent', agentId: agent.id });
  return `${agent.id} was funded after the backup, and is being taken on.`;
}

/** What was live at the backup ends by the usual proof, which the pipeline seeks even while it is held. */
export async function liveIntentOf({ db }: Services, agent: Agent): Promise<string | undefined> {
  const [live] = await db.sql
    .select({ id: intents.id })
    .from(intents)
    .where(and(eq(intents.agentId, agent.id), inArray(intents.status, ['signing', 'submitted'])))
    .limit(1);
  return live?.id;
}
