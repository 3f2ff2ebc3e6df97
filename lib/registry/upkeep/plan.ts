import { formatAmount } from '../../core/amount.ts';
import type { UpkeepIntent } from '../../kinds/upkeep.ts';
import type { Failure } from '../../core/status.ts';
import type { Soroban } from '../../stellar/soroban/soroban.ts';
import { failure } from '../../pipeline/status.ts';

// A contract's code costs more for a month than one transaction may, so rent is paid in steps, well ahead.

/** In ledgers. */
const DAY = 17_280;
const EXTEND_BELOW = 30 * DAY;
const EXTEND_TO = 45 * DAY;
const SHORTEST_STEP = DAY / 8;
/** Above this, a day on which the fee limit is used up is no cause for alarm. */
const AT_RISK_BELOW = 20 * DAY;

/** The most that a transaction's resources may cost now, and the limit that makes it so. */
export interface Room {
  stroops: bigint;
  limit: Failure;
}

export interface Payer {
  soroban: Soroban;
  address: string;
  room(): Promise<Room>;
}

export interface Plan {
  intent?: UpkeepIntent;
  /** Something is due that cannot be paid for now. */
  isBehind?: boolean;
  risk?: Failure;
}

const UNPRICED = failure('contract_failed', 'RPC could not price the rent.');

async function priceOf({ soroban, address }: Payer, intent: UpkeepIntent): Promise<bigint | null> {
  const run = await soroban.simulateUpkeep(intent, address);
  return run.ok ? run.data.resourceFee : null;
}

/** A tenth is kept back, since the price rises until the intent is built. */
const usable = ({ stroops }: Room): bigint => (stroops * 9n) / 10n;

/** All at once, or else the first alone: the rest is no use without it. */
async function planRestoring(payer: Payer, contractId: string, archived: string[]): Promise<Plan> {
  const room = await payer.room();
  let price = null;
  for (const count of new Set([archived.length, 1])) {
    const intent = { type: 'upkeep', contractId, entries: archived.slice(0, count) } as const;
    price = await priceOf(payer, intent);
    if (price !== null && price <= usable(room)) return { intent };
  }
  const { code, message } = price === null ? UNPRICED : room.limit;
  const cost = price === null ? '' : ` Restoring it starts at ${formatAmount(price)} XLM.`;
  const cure = `Anyone can pay with: purser contracts restore ${contractId}`;
  return { isBehind: true, risk: failure(code, `${contractId} is archived.${cost} ${message} ${cure}`) };
}

async function planExtending(
  payer: Payer,
  contractId: string,
  due: [key: string, left: number][],
): Promise<Plan> {
  const room = await payer.room();
  const soonest = Math.min(...due.map(([, left]) => left));
  let obstacle = room.limit;
  for (let step = EXTEND_TO - soonest; step >= SHORTEST_STEP && room.stroops > 0n;) {
    const extendTo = soonest + step;
    const entries = due.flatMap(([key, left]) => (left < extendTo ? key : []));
    const intent = { type: 'upkeep', contractId, entries, extendTo } as const;
    const price = await priceOf(payer, intent);
    if (price === null) {
      obstacle = UNPRICED;
      break;
    }
    if (price <= usable(room)) return { intent };
    // A little under its share, as part of the price does not shrink with the step.
    step = Math.floor((0.95 * step * Number(usable(room))) / Number(price));
  }
  const when = `${contractId} will be archived in about ${Math.floor(soonest / DAY)} days.`;
  return {
    isBehind: true,
    ...(soonest < AT_RISK_BELOW && { risk: failure(obstacle.code, `${when} ${obstacle.message}`) }),
  };
}

/** `left` has each entry that exists, the most needed first. */
export async function planUpkeep(
  payer: Payer,
  contractId: string,
  left: [key: string, left: number][],
): Promise<Plan> {
  const archived = left.flatMap(([key, ledgers]) => (ledgers < 0 ? key : []));
  const restoring = archived.length > 0 ? await planRestoring(payer, contractId, archived) : {};
  const due = left.filter(([, ledgers]) => ledgers >= 0 && ledgers < EXTEND_BELOW);
  if (restoring.intent || due.length === 0) return restoring;
  return { ...(await planExtending(payer, contractId, due)), ...restoring };
}
