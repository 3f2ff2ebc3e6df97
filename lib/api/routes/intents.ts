import * as z from 'zod';
import type { Context } from 'hono';
import { isAnswered } from '../../core/status.ts';
import { Refusal } from '../../core/refusal.ts';
import { payLinkSchema } from '../../kinds/pay-link.ts';
import { intentSchema } from '../../kinds/schema.ts';
import { taskIdOf } from '../../budgets/tasks.ts';
import { denialSchema } from '../../policy/decision.ts';
import { checkIntent } from '../../pipeline/check.ts';
import { cancelIntent, retryIntent } from '../../pipeline/cancel.ts';
import { TransactionPipeline } from '../../pipeline/pipeline.ts';
import type { Services } from '../../pipeline/services.ts';
import { awaitIntent } from '../../pipeline/wait.ts';
import { listIntents } from '../../db/lists.ts';
import type { StoredIntent } from '../../db/schema/intents.ts';
import { assertReach, reachIntent } from '../../http/context.ts';
import { PREFER, waitSeconds } from '../headers.ts';
import { type Route, route } from '../route.ts';
import { statusAfterWait, submissionOf, submitting } from '../submit.ts';
import { admittedView, intentView, readIntentPage, readIntentView } from '../views.ts';
import { pageOf } from '../../wire/pages.ts';
import {
  checkViewSchema,
  envelopeToSignSchema,
  intentQuery,
  intentViewSchema,
  signedEnvelopeSchema,
} from '../../wire/intents.ts';

const intentBody = { schema: z.xor([...intentSchema.options, payLinkSchema]), code: 'invalid_intent' };

const awaitRest = (c: Context, services: Services, intent: StoredIntent): Promise<StoredIntent> =>
  awaitIntent(services, waitSeconds(c), intent, isAnswered);

export async function answerAdmitted(
  c: Context,
  services: Services,
  admitted: StoredIntent,
): Promise<Response> {
  const intent = await awaitRest(c, services, admitted);
  const view = await (intent === admitted ? admittedView : readIntentView)(services, intent);
  return c.json(view, statusAfterWait(c, isAnswered(intent)));
}

export const intentRoutes: Route[] = [
  route({
    ...submitting(intentViewSchema),
    path: '/v1/agents/:id/intents',
    summary: 'Submit an intent',
    roles: ['agent', 'owner'],
    rawBody: intentBody,
    async handle(call) {
      const { c, services } = call;
      const job = { kind: 'new', ...(await submissionOf(call)) } as const;
      const admitted = await new TransactionPipeline(services).execute(job);
      if (admitted.status === 'denied') {
        const { rule } = admitted.decision;
        const extras = { rule, ...denialSchema.parse(admitted.decision), intentId: admitted.id };
        throw new Refusal(403, 'policy_denied', admitted.error?.message ?? 'Denied.', extras);
      }
      return answerAdmitted(c, services, admitted);
    },
  }),
  route({
    method: 'POST',
    path: '/v1/agents/:id/intents/check',
    summary: 'The decision, and whether the ledger would refuse it: holds nothing, signs nothing',
    roles: ['agent', 'owner'],
    rawBody: intentBody,
    replies: { 200: checkViewSchema },
    async handle({ c, services, caller, id, body }) {
      await assertReach(services, caller, id);
      return c.json(await checkIntent(services, id, caller, body));
    },
  }),
  route({
    method: 'GET',
    path: '/v1/agents/:id/intents',
    summary: 'List an agent’s intents',
    roles: ['agent', 'approver', 'owner'],
    query: intentQuery,
    replies: { 200: pageOf(intentViewSchema) },
    async handle({ c, services, caller, id, query }) {
      await assertReach(services, caller, id);
      const filter = { ...query, agentId: id, keyId: taskIdOf(caller) ?? undefined };
      return c.json(await readIntentPage(services, await listIntents(services.db.sql, filter, query)));
    },
  }),
  route({
    method: 'GET',
    path: '/v1/intents/:id',
    summary: 'Read an intent',
    roles: ['agent', 'approver', 'owner'],
    headers: PREFER,
    replies: { 200: intentViewSchema },
    async handle({ c, services, caller, id }) {
      const intent = await awaitRest(c, services, await reachIntent(services, caller, id));
      return c.json(await readIntentView(services, intent));
    },
  }),
  route({
    method: 'POST',
    path: '/v1/intents/:id/cancel',
    summary: 'Cancel an intent that has no live envelope',
    roles: ['agent', 'owner', 'operator'],
    replies: { 200: intentViewSchema },
    async handle({ c, services, caller, id }) {
      return c.json(
        intentView(await cancelIntent(services, await reachIntent(services, caller, id), caller)),
      );
    },
  }),
  route({
    method: 'POST',
    path: '/v1/intents/:id/retry',
    summary: 'Queue a dead letter again',
    roles: ['owner', 'operator'],
    replies: { 200: intentViewSchema },
    async handle({ c, services, caller, id }) {
      return c.json(
        await readIntentView(
          services,
          await retryIntent(services, await reachIntent(services, caller, id), caller),
        ),
      );
    },
  }),
  route({
    method: 'POST',
    path: '/v1/intents/:id/envelope',
    summary: 'Build and simulate the envelope for a wallet or a device to sign; 202 means ask again',
    roles: ['owner'],
    replies: { 200: envelopeToSignSchema, 202: intentViewSchema },
    async handle({ c, services, caller, id }) {
      const { prepareEnvelope } = await import('../../pipeline/approvals/wallet.ts');
      const envelope = await prepareEnvelope(services, await reachIntent(services, caller, id), caller);
      return envelope
        ? c.json(envelope)
        : c.json(await readIntentView(services, await reachIntent(services, caller, id)), 202);
    },
  }),
  route({
    method: 'POST',
    path: '/v1/intents/:id/signature',
    summary: 'Hand back the same envelope, signed',
    roles: ['owner'],
    body: { schema: signedEnvelopeSchema },
    headers: PREFER,
    replies: { 200: intentViewSchema },
    async handle({ c, services, caller, id, body }) {
      const { acceptWalletSignature } = await import('../../pipeline/approvals/wallet.ts');
      const intent = await acceptWalletSignature(
        services,
        await reachIntent(services, caller, id),
        caller,
        body.envelopeXdr,
      );
      return c.json(await readIntentView(services, await awaitRest(c, services, intent)));
    },
  }),
];
