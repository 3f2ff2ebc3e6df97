import { closeAccount, withdraw } from '../../custody/custody.ts';
import { reachAgent } from '../../http/context.ts';
import { idempotencyKey } from '../headers.ts';
import { type Route, route } from '../route.ts';
import { submitting } from '../submit.ts';
import { intentViewSchema } from '../../wire/intents.ts';
import { withdrawalSchema } from '../../wire/funds.ts';
import { answerAdmitted } from './intents.ts';

export const custodyRoutes: Route[] = [
  route({
    ...submitting(intentViewSchema),
    path: '/v1/agents/:id/withdrawals',
    summary: 'Send funds to the treasury, whatever the agent’s status and limits',
    roles: ['owner'],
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
    ...submitting(intentViewSchema),
    path: '/v1/agents/:id/close',
    summary: 'Send all that a deactivated agent’s account holds to the treasury, and remove the account',
    roles: ['owner'],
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
