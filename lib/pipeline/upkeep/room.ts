import { formatAmount, toStroops } from '../../intent/amount.ts';
import { spendableXlm } from '../../stellar/spendable.ts';
import { addressOf } from '../../store/agents.ts';
import { FEES } from '../../store/budget.ts';
import type { Agent } from '../../store/schema/agents.ts';
import { changeAgent } from '../change.ts';
import { LOW_BALANCE } from '../operator/health.ts';
import { type Services, SYSTEM } from '../services.ts';
import { failure } from '../status.ts';
import type { Room } from './plan.ts';

/** Rent never takes the last third of the day's fee limit, or the last of the XLM, so the agent can still pay. */
export async function roomForRent(services: Services, agent: Agent): Promise<Room> {
  const { ledger, watch, config } = services;
  const address = addressOf(agent);
  const [{ accounts }, { baseReserve }] = await Promise.all([ledger.accounts([address], []), watch.head()]);
  const account = accounts.get(address);
  const leftToday = await changeAgent(services, agent.id, SYSTEM, async ({ books }) => {
    const { spentToday, held } = await books.budget(FEES);
    return (toStroops((await books.policy()).dailyFeeLimit) * 2n) / 3n - spentToday - held;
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
      stroops: (account ? spendableXlm(account, baseReserve) : 0n) - LOW_BALANCE,
      limit: failure('insufficient_balance', `Send XLM for its rent to ${address}.`),
    },
  ];
  return rooms.reduce((tightest, room) => (room.stroops < tightest.stroops ? room : tightest));
}
