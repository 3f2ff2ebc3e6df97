import * as z from 'zod';
import { reachAgent } from '../../http/context.ts';
import { amountSchema } from '../../core/amount.ts';
import { assetSchema } from '../../core/asset.ts';
import { parseOrRefuse } from '../../core/refusal.ts';
import { idSchema } from '../../core/text.ts';
import { closeAccount, withdraw } from '../../custody/custody.ts';
import { goTo, OWNER, type PageRoute } from '../page.ts';

const closeSchema = z.object({ idempotencyKey: idSchema });
const withdrawalSchema = closeSchema.extend({ asset: assetSchema, amount: amountSchema });

export const custodyPages: PageRoute[] = [
  {
    method: 'POST',
    path: '/agents/:id/withdrawals',
    roles: OWNER,
    async handle(visit) {
      const { services, caller, id, fields } = visit;
      const agent = await reachAgent(services, caller, id);
      const { idempotencyKey, ...sum } = parseOrRefuse(withdrawalSchema, fields, 'invalid_request');
      const stored = await withdraw(services, agent, { caller, idempotencyKey }, sum);
      return goTo(visit, `/intents/${stored.id}`);
    },
  },
  {
    method: 'POST',
    path: '/agents/:id/close',
    roles: OWNER,
    async handle(visit) {
      const { services, caller, id, fields } = visit;
      const agent = await reachAgent(services, caller, id);
      const { idempotencyKey } = parseOrRefuse(closeSchema, fields, 'invalid_request');
      const stored = await closeAccount(services, agent, { caller, idempotencyKey });
      return goTo(visit, `/intents/${stored.id}`);
    },
  },
];
