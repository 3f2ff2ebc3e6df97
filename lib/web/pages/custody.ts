import * as z from 'zod';
import { reachAgent } from '../../http/context.ts';
import { amountSchema, toStroops } from '../../core/amount.ts';
import { assetSchema, XLM } from '../../core/asset.ts';
import { idSchema } from '../../core/text.ts';
import { closeAccount, withdraw } from '../../custody/custody.ts';
import { mostToWithdraw } from '../../custody/withdrawable.ts';
import type { Agent } from '../../db/schema/agents.ts';
import { balancesIfKnown } from '../balances.ts';
import { faulty, parseForm, typedAmount } from '../faults.ts';
import { readable } from '../format.ts';
import { keyOfForm } from '../once.ts';
import { goTo, OWNER, type PageRoute, type Visit } from '../page.ts';

const closeSchema = z.object({ idempotencyKey: idSchema });
const withdrawalSchema = closeSchema.extend({ asset: assetSchema, amount: typedAmount(amountSchema) });

/** The spendable figure that the page shows leaves nothing for the fee. */
async function assertRoomForFee({ services }: Visit, agent: Agent, amount: bigint): Promise<void> {
  const xlm = (await balancesIfKnown(services, agent))?.find(({ asset, heldBy }) => asset === XLM && !heldBy);
  if (!xlm || amount > toStroops(xlm.spendable)) return;
  const most = mostToWithdraw(services, xlm);
  if (amount > most) throw faulty({ amount: `Leave room for the fee: send at most ${readable(most)} XLM.` });
}

export const custodyPages: PageRoute[] = [
  {
    method: 'POST',
    path: '/agents/:id/withdrawals',
    roles: OWNER,
    page: '/agents/:id',
    async handle(visit) {
      const { services, caller, id, fields } = visit;
      const agent = await reachAgent(services, caller, id);
      const [asset, amount] = fields.all?.split(' ') ?? [fields.asset, fields.amount];
      const { idempotencyKey: _, ...sum } = parseForm(withdrawalSchema, { ...fields, asset, amount });
      if (sum.asset === XLM) await assertRoomForFee(visit, agent, toStroops(sum.amount));
      const stored = await withdraw(services, agent, { caller, idempotencyKey: keyOfForm(visit) }, sum);
      return goTo(visit, `/intents/${stored.id}`);
    },
  },
  {
    method: 'POST',
    path: '/agents/:id/close',
    roles: OWNER,
    page: '/agents/:id',
    async handle(visit) {
      const { services, caller, id, fields } = visit;
      const agent = await reachAgent(services, caller, id);
      const { idempotencyKey } = parseForm(closeSchema, fields);
      const stored = await closeAccount(services, agent, { caller, idempotencyKey });
      return goTo(visit, `/intents/${stored.id}`);
    },
  },
];
