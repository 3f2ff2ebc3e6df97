import { formatAmount, toStroops } from '../../core/amount.ts';
import { LOW_BALANCE } from '../../stellar/spendable.ts';
import { addressOf } from '../../db/agents.ts';
import { FEES } from '../../budgets/budget.ts';
import type { Agent } from '../../db/schema/agents.ts';
import { changeAgent } from '../../pipeline/unit-of-work.ts';
import { type Services, SYSTEM } from '../../pipeline/services.ts';
import { failure } from '../../pipeline/status.ts';
import { xlmForFees } from '../cost.ts';
import type { Room } from './plan.ts';

/** Rent never takes the last third of the day's fee limit, or the last of the XLM, so the agent can still pay. */
export async function roomForRent(services: Services, agent: Agent): Promise<Room> {
  const { config } = services;
  const address = agent.funderAddress ?? addressOf(agent);
  const spendable = (await xlmForFees(services, agent)) ?? 0n;
  const leftToday = await changeAgent(services, agent.id, SYSTEM, async ({ locked }) => {
    const { spentToday, held } = await locked.budget(FEES);
    return (toStroops((await locked.policy()).dailyFeeLimit) * 2n) / 3n - spentToday - held;
  });
  const rooms: Room[] = [
    {
      stroops: config.maxResourceFee,
      limit: failure(
        'resource_fee_too_high',
        `MAX_RESOURCE_FEE allows ${formatAmount(config.maxResourceFee)} XLM at a time.`,
      ),
    },
    {
      stroops: leftToday,
      limit: failure('fee_limit', 'Rent stops at two thirds of the agent’s dailyFeeLimit.'),
    },
    {
      stroops: spendable - LOW_BALANCE,
      limit: failure('insufficient_balance', `Send XLM for its rent to ${address}.`),
    },
  ];
  return rooms.reduce((tightest, room) => (room.stroops < tightest.stroops ? room : tightest));
}
