import { DEPLOYMENT_CHAIN } from '../../db/chain.ts';
import { readDeployment } from '../../db/deployment.ts';
import { listActivity, listIntents } from '../../db/lists.ts';
import { mapPage } from '../../db/page.ts';
import { readHold, setHold } from '../../operator/hold.ts';
import { setKillSwitch } from '../../operator/kill-switch.ts';
import { readStatus } from '../../operator/status.ts';
import { listAtRisk } from '../../registry/upkeep/notes.ts';
import { activityRecordSchema } from '../../wire/activity.ts';
import { intentViewSchema } from '../../wire/intents.ts';
import { holdViewSchema, killSwitchViewSchema, statusViewSchema, switchSchema } from '../../wire/operator.ts';
import { pageOf, pageQuery } from '../../wire/pages.ts';
import { type Route, route } from '../route.ts';
import { intentView } from '../views.ts';

const roles = ['operator'] as const;

export const operatorRoutes: Route[] = [
  route({
    method: 'GET',
    path: '/v1/kill-switch',
    summary: 'Read the kill switch',
    roles,
    replies: { 200: killSwitchViewSchema },
    async handle({ c, services }) {
      const { killSwitch, killSwitchReason } = await readDeployment(services.db.sql);
      return c.json({ engaged: killSwitch, reason: killSwitchReason });
    },
  }),
  route({
    method: 'PUT',
    path: '/v1/kill-switch',
    summary: 'Stop all payments, or let them go on',
    roles,
    body: { schema: switchSchema },
    replies: { 200: killSwitchViewSchema },
    async handle({ c, services, caller, body }) {
      await setKillSwitch(services, caller, body.engaged, body.reason);
      return c.json(body);
    },
  }),
  route({
    method: 'GET',
    path: '/v1/hold',
    summary: 'Read the hold, and how many envelopes are still live',
    roles,
    replies: { 200: holdViewSchema },
    handle: async ({ c, services }) => c.json(await readHold(services)),
  }),
  route({
    method: 'PUT',
    path: '/v1/hold',
    summary: 'Keep every intent queued, denying none, or let them go on',
    roles,
    body: { schema: switchSchema },
    replies: { 200: holdViewSchema },
    async handle({ c, services, caller, body }) {
      await setHold(services, caller, body.engaged, body.reason);
      return c.json(await readHold(services));
    },
  }),
  route({
    method: 'GET',
    path: '/v1/dead-letters',
    summary: 'List the intents whose retries are used up',
    roles,
    query: pageQuery,
    replies: { 200: pageOf(intentViewSchema) },
    async handle({ c, services, query }) {
      return c.json(
        mapPage(await listIntents(services.db.sql, { status: 'dead_letter' }, query), intentView),
      );
    },
  }),
  route({
    method: 'GET',
    path: '/v1/activity',
    summary: 'The deployment’s own hash-chained activity',
    roles,
    query: pageQuery,
    replies: { 200: pageOf(activityRecordSchema) },
    handle: async ({ c, services, query }) =>
      c.json(await listActivity(services.db.sql, DEPLOYMENT_CHAIN, query)),
  }),
  route({
    method: 'GET',
    path: '/v1/status',
    summary: 'How the deployment is doing',
    roles,
    replies: { 200: statusViewSchema },
    async handle({ c, services }) {
      const contractsAtRisk = await listAtRisk(services.db.sql, services.config.pins.registry !== null);
      return c.json({ ...(await readStatus(services)), contractsAtRisk });
    },
  }),
];
