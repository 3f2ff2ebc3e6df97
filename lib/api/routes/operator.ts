import * as z from 'zod';
import { MAX_LENGTH } from '../../core/patterns.ts';
import { failureSchema } from '../../core/status.ts';
import { textSchema } from '../../core/text.ts';
import { measureHealth } from '../../operator/health.ts';
import { readHold, setHold } from '../../operator/hold.ts';
import { setKillSwitch } from '../../operator/kill-switch.ts';
import { readRecoveryCover } from '../../agents/recovery/cover.ts';
import { readContractsError } from '../../pipeline/contract-host.ts';
import type { Services } from '../../pipeline/services.ts';
import { LedgerUnavailableError } from '../../stellar/ledger.ts';
import { KNOWN_PROTOCOL } from '../../stellar/networks.ts';
import { activityRecordSchema, DEPLOYMENT_CHAIN } from '../../db/chain.ts';
import { readDeployment } from '../../db/deployment.ts';
import { listActivity, listIntents } from '../../db/lists.ts';
import { mapPage } from '../../db/page.ts';
import { listAtRisk } from '../../registry/upkeep/notes.ts';
import { pageOf, pageQuery, type Route, route } from '../route.ts';
import { intentView, intentViewSchema } from '../views.ts';

const roles = ['operator'] as const;

const killSwitchViewSchema = z.object({ engaged: z.boolean(), reason: z.string().nullable() });

const switchSchema = z.strictObject({
  engaged: z.boolean(),
  reason: textSchema(MAX_LENGTH.reason).nullable().default(null),
});

const holdViewSchema = z.object({
  engaged: z.boolean(),
  bySetting: z.boolean().describe('HOLD=true is set, which the API cannot lift.'),
  reason: z.string().nullable(),
  since: z.string().nullable(),
  liveEnvelopes: z.int().describe('These may still land. At 0, a held pipeline is still.'),
  queued: z.int(),
});
export type HoldView = z.output<typeof holdViewSchema>;

const ledgerStatusSchema = z.union([
  z.object({ passphrase: z.string(), protocolVersion: z.int(), latestLedger: z.int(), lagSeconds: z.int() }),
  z.object({ error: failureSchema }),
]);

export const statusViewSchema = z.object({
  network: z.string(),
  ledger: ledgerStatusSchema,
  knownProtocolVersion: z.int().describe('The newest protocol that this build reads in full.'),
  contractsError: failureSchema.nullable().describe('Set if the sandbox cannot run contracts.'),
  killSwitch: z.boolean(),
  hold: holdViewSchema,
  channelKey: z.string().nullable(),
  recovery: z.object({
    address: z.string().nullable(),
    agentsWithout: z.array(z.string()).describe('Up to 200 that the recovery key cannot rescue.'),
    channelsWithout: z.array(z.string()),
    withOldKey: z
      .array(z.string())
      .describe('Up to 200 agents and channels that an old key may still sign for.'),
  }),
  contractsAtRisk: z
    .array(z.object({ agentId: z.string(), contractId: z.string(), code: z.string(), message: z.string() }))
    .describe('Up to 200 that are archived or nearly so, and why that agent cannot pay their rent.'),
  deadLetters: z.int(),
  oldestUnfinishedSeconds: z.int(),
  overdueEnvelopes: z.int(),
  pendingApprovals: z.int(),
  lowBalanceAgents: z.int(),
  lowBalanceChannels: z.int(),
  secondsSinceSweep: z.int().nullable(),
});
export type StatusView = z.output<typeof statusViewSchema>;

async function ledgerStatus({ ledger }: Services, now: Date): Promise<StatusView['ledger']> {
  try {
    const [{ passphrase, protocolVersion }, head] = await Promise.all([ledger.network(), ledger.head()]);
    return {
      passphrase,
      protocolVersion,
      latestLedger: head.sequence,
      lagSeconds: Math.floor(now.getTime() / 1000) - head.closeTime,
    };
  } catch (error) {
    if (!(error instanceof LedgerUnavailableError)) throw error;
    return { error: { code: error.code, message: error.message } };
  }
}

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
      const { killSwitch, channelKey, now } = await readDeployment(services.db.sql);
      const network = services.config.networkPassphrase;
      return c.json({
        network,
        ledger: await ledgerStatus(services, now),
        knownProtocolVersion: KNOWN_PROTOCOL,
        contractsError: await readContractsError(services),
        killSwitch,
        hold: await readHold(services),
        channelKey,
        recovery: await readRecoveryCover(services),
        contractsAtRisk: await listAtRisk(services.db.sql, services.config.pins.registry !== null),
        ...(await measureHealth(services)),
      });
    },
  }),
];
