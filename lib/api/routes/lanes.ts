import { desc } from 'drizzle-orm';
import * as z from 'zod';
import { accountIdSchema } from '../../core/address.ts';
import { formatAmount } from '../../core/amount.ts';
import { addChannel, removeChannel } from '../../operator/channels.ts';
import { LOW_BALANCE } from '../../operator/health.ts';
import { hint } from '../../pipeline/wake.ts';
import { readDeployment } from '../../db/deployment.ts';
import { before, mapPage, toPage } from '../../db/page.ts';
import { type Lane, lanes } from '../../db/schema/intents.ts';
import { awaitChannelKey } from '../../pipeline/wait.ts';
import { pageOf, pageQuery, type Route, route } from '../route.ts';

const roles = ['operator'] as const;
const KEY_WAIT_SECONDS = 20;

export const laneViewSchema = z.object({
  address: z.string(),
  kind: z.enum(['agent', 'channel']),
  agentId: z.string().nullable(),
  intentId: z.string().nullable().describe('The intent that holds its lease.'),
  spendable: z.string().nullable().describe('XLM, when last checked.'),
  low: z.boolean(),
});
export type LaneView = z.output<typeof laneViewSchema>;

const laneView = ({ address, agentId, intentId, spendable }: Lane): LaneView => ({
  address,
  kind: agentId === null ? 'channel' : 'agent',
  agentId,
  intentId,
  spendable: spendable === null ? null : formatAmount(spendable),
  low: spendable !== null && spendable < LOW_BALANCE,
});

export const laneRoutes: Route[] = [
  route({
    method: 'GET',
    path: '/v1/lanes',
    summary: 'List the accounts that transactions are sent from',
    roles,
    query: pageQuery,
    replies: { 200: pageOf(laneViewSchema) },
    async handle({ c, services, query }) {
      const rows = await services.db.sql
        .select()
        .from(lanes)
        .where(before(lanes.serial, query))
        .orderBy(desc(lanes.serial))
        .limit(query.limit + 1);
      return c.json(
        mapPage(
          toPage(rows, query, ({ serial }) => serial),
          laneView,
        ),
      );
    },
  }),
  route({
    method: 'POST',
    path: '/v1/lanes/key',
    summary: 'The address of the key that signs for every channel, made on first request',
    roles,
    replies: { 200: z.object({ address: z.string() }), 202: z.object({ address: z.null() }) },
    async handle({ c, services }) {
      const known = (await readDeployment(services.db.sql)).channelKey;
      if (known === null) await hint(services, { v: 1, kind: 'channels' });
      const address = known ?? (await awaitChannelKey(services, KEY_WAIT_SECONDS));
      return c.json({ address }, address === null ? 202 : 200);
    },
  }),
  route({
    method: 'POST',
    path: '/v1/lanes',
    creates: true,
    summary: 'Add a funded account, which has the channel key as a signer, as a channel',
    roles,
    body: { schema: z.strictObject({ address: accountIdSchema }) },
    replies: { 204: null },
    async handle({ c, services, caller, body }) {
      await addChannel(services, caller, body.address);
      return c.body(null, 204);
    },
  }),
  route({
    method: 'DELETE',
    path: '/v1/lanes/:id',
    summary: 'Stop using an idle channel; the id is its address',
    roles,
    replies: { 204: null },
    async handle({ c, services, caller, id }) {
      await removeChannel(services, caller, id);
      return c.body(null, 204);
    },
  }),
];
