import { closeAccount, withdraw } from '../../custody/custody.ts';
import { reachAgent } from '../../http/context.ts';
import { IDEMPOTENCY_KEY, idempotencyKey, PREFER } from '../headers.ts';
import { type Route, route } from '../route.ts';
import { intentViewSchema } from '../../wire/intents.ts';
import { withdrawalSchema } from '../../wire/funds.ts';
import { answerAdmitted } from './intents.ts';

const admitting = {
  method: 'POST',
  roles: ['owner'],
  headers: { ...IDEMPOTENCY_KEY, ...PREFER },
  replies: { 200: intentViewSchema, 202: intentViewSchema },
} as const;

export const custodyRoutes: Route[] = [
  route({
    ...admitting,
    path: '/v1/agents/:id/withdrawals',
    summary: 'Send funds to the treasury, whatever the agent’s status and limits',
    body: { schema: withdrawalSchema },
    async handle({ c, services, caller, id, body }) {
      const agent = await reachAgent(services, caller, id);
      return answerAdmitted(
        c,
        services,
        await withdraw(services, agent, { caller, idempotencyKey: idempotencyKey(c) }, body),
      );
    },
  }),
  route({
    ...admitting,
    path: '/v1/agents/:id/close',
    summary: 'Send all that a deactivated agent’s account holds to the treasury, and remove the account',
    async handle({ c, services, caller, id }) {
      const agent = await reachAgent(services, caller, id);
      return answerAdmitted(
        c,
        services,
        await closeAccount(services, agent, { caller, idempotencyKey: idempotencyKey(c) }),
      );
    },
  }),
];
