import { formatAmount } from '../../core/amount.ts';
import { addChannel, listLanes, removeChannel } from '../../operator/channels.ts';
import { hint } from '../../pipeline/wake.ts';
import { readDeployment } from '../../db/deployment.ts';
import { mapPage } from '../../db/page.ts';
import type { Lane } from '../../db/schema/intents.ts';
import { awaitChannelKey } from '../../pipeline/wait.ts';
import { type Route, route } from '../route.ts';
import { pageOf, pageQuery } from '../../wire/pages.ts';
import {
  channelKeySchema,
  type LaneView,
  laneViewSchema,
  newChannelSchema,
  noChannelKeySchema,
} from '../../wire/operator.ts';
import { LOW_BALANCE } from '../../stellar/spendable.ts';

const roles = ['operator'] as const;
const KEY_WAIT_SECONDS = 20;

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
    handle: async ({ c, services, query }) =>
      c.json(mapPage(await listLanes(services.db.sql, query), laneView)),
  }),
  route({
    method: 'POST',
    path: '/v1/lanes/key',
    summary: 'The address of the key that signs for every channel, made on first request',
    roles,
    replies: { 200: channelKeySchema, 202: noChannelKeySchema },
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
    body: { schema: newChannelSchema },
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
