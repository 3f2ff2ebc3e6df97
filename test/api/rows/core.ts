import { Keypair, Operation } from '@stellar/stellar-sdk/base';
import { replacePolicy } from '../../../lib/agents/agents.ts';
import { SYSTEM } from '../../../lib/pipeline/services.ts';
import { policySchema } from '../../../lib/policy/schema.ts';

// A row says who may call a route and what they then get. `request` makes a fresh, valid request about
// a resource of the first owner's. `owned` marks a route whose resource is hidden from other owners.

const payment = { type: 'payment', destination: 'alice', asset: 'XLM', amount: '1' };
const ofAgent =
  (suffix, body) =>
  ({ agent }) => ({ path: agent.path + suffix, body });
const waiting = async ({ agent }) => (await agent.pay('50')).body;
const ofIntent = (suffix, body) => async (world) => ({
  path: `/v1/intents/${(await waiting(world)).id}${suffix}`,
  body,
});
const ofApproval = (suffix, body) => async (world) => {
  const intent = await waiting(world);
  return { path: `/v1/approvals/${intent.approvalId}${suffix}`, body: body?.(intent) };
};

async function channel({ purser }) {
  const { address: key } = (await purser.operator.post('/v1/lanes/key')).body;
  const account = purser.others.account();
  await purser.others.run(account, Operation.setOptions({ signer: { ed25519PublicKey: key, weight: 1 } }));
  return account.publicKey();
}

export const rows = [
  { route: 'GET /health', anyone: true, status: 200 },
  { route: 'GET /openapi.json', anyone: true, status: 200 },
  { route: 'GET /v1/me', roles: ['agent', 'approver', 'owner', 'operator'], status: 200 },

  { route: 'POST /v1/agents', roles: ['owner'], status: 201, request: () => ({ body: { name: 'new' } }) },
  { route: 'GET /v1/agents', roles: ['owner'], status: 200 },
  { route: 'GET /v1/agents/:id', roles: ['owner'], status: 200, owned: true, request: ofAgent('') },
  {
    route: 'PATCH /v1/agents/:id',
    roles: ['owner', 'approver'],
    status: 200,
    owned: true,
    request: ofAgent('', { status: 'paused' }),
    after: ({ purser, agent }) => purser.owner.patch(agent.path, { status: 'active' }),
  },
  {
    route: 'GET /v1/agents/:id/budget',
    roles: ['agent', 'owner'],
    status: 200,
    owned: true,
    request: ofAgent('/budget'),
  },
  {
    route: 'GET /v1/agents/:id/balances',
    roles: ['agent', 'owner'],
    status: 200,
    owned: true,
    request: ofAgent('/balances'),
  },
  {
    route: 'GET /v1/agents/:id/payees',
    roles: ['agent', 'owner'],
    status: 200,
    owned: true,
    request: ofAgent('/payees'),
  },
  {
    route: 'GET /v1/agents/:id/activity',
    roles: ['owner'],
    status: 200,
    owned: true,
    request: ofAgent('/activity'),
  },
  {
    route: 'GET /v1/agents/:id/policy',
    roles: ['owner'],
    status: 200,
    owned: true,
    request: ofAgent('/policy'),
  },
  {
    route: 'PUT /v1/agents/:id/policy',
    roles: ['owner'],
    status: 200,
    owned: true,
    request: ({ agent }) => ({ path: `${agent.path}/policy`, body: agent.policy }),
  },

  {
    route: 'GET /v1/agents/:id/policy-changes',
    roles: ['owner'],
    status: 200,
    owned: true,
    request: ofAgent('/policy-changes'),
  },
  {
    route: 'DELETE /v1/policy-changes/:id',
    roles: ['owner'],
    status: 204,
    owned: true,
    async request({ purser: { services }, agent }) {
      const delayed = { ...services, config: { ...services.config, policyDelaySeconds: 3600 } };
      const looser = policySchema.parse({ haltAfterFailures: null });
      const { pending } = await replacePolicy(delayed, agent.id, SYSTEM, looser);
      return { path: `/v1/policy-changes/${pending.id}` };
    },
  },

  {
    route: 'POST /v1/agents/:id/intents',
    roles: ['agent', 'owner'],
    status: 202,
    owned: true,
    request: ofAgent('/intents', payment),
  },
  {
    route: 'POST /v1/agents/:id/intents/check',
    roles: ['agent', 'owner'],
    status: 200,
    owned: true,
    request: ofAgent('/intents/check', payment),
  },
  {
    route: 'GET /v1/agents/:id/intents',
    roles: ['agent', 'approver', 'owner'],
    status: 200,
    owned: true,
    request: ofAgent('/intents'),
  },
  {
    route: 'GET /v1/intents/:id',
    roles: ['agent', 'approver', 'owner'],
    status: 200,
    owned: true,
    request: ofIntent(''),
  },
  {
    route: 'POST /v1/intents/:id/cancel',
    roles: ['agent', 'owner', 'operator'],
    status: 200,
    owned: true,
    request: ofIntent('/cancel'),
  },
  // The intent is no dead letter: a 409 shows that the caller got as far as the status table.
  {
    route: 'POST /v1/intents/:id/retry',
    roles: ['owner', 'operator'],
    status: 409,
    owned: true,
    request: ofIntent('/retry'),
  },

  {
    route: 'POST /v1/intents/:id/envelope',
    roles: ['owner'],
    status: 409,
    owned: true,
    request: ofIntent('/envelope'),
  },
  {
    route: 'POST /v1/intents/:id/signature',
    roles: ['owner'],
    status: 409,
    owned: true,
    request: ofIntent('/signature', { envelopeXdr: 'AAAA' }),
  },

  { route: 'GET /v1/approvals', roles: ['approver', 'owner'], status: 200 },
  {
    route: 'GET /v1/approvals/:id',
    roles: ['approver', 'owner'],
    status: 200,
    owned: true,
    request: ofApproval(''),
  },
  {
    route: 'POST /v1/approvals/:id/approve',
    roles: ['approver', 'owner'],
    status: 200,
    owned: true,
    request: ofApproval('/approve', ({ intentHash }) => ({ intentHash })),
  },
  {
    route: 'POST /v1/approvals/:id/reject',
    roles: ['approver', 'owner'],
    status: 200,
    owned: true,
    request: ofApproval('/reject'),
  },

  {
    route: 'POST /v1/keys',
    roles: ['owner'],
    status: 201,
    owned: true,
    request: ({ agent }) => ({ body: { role: 'approver', subject: 'dan', agentIds: [agent.id] } }),
  },
  { route: 'GET /v1/keys', roles: ['owner'], status: 200 },
  {
    route: 'POST /v1/keys/:id/rotate',
    roles: ['owner'],
    status: 200,
    owned: true,
    request: async ({ agent }) => ({ path: `/v1/keys/${(await agent.approver('erin')).id}/rotate` }),
  },
  {
    route: 'DELETE /v1/keys/:id',
    roles: ['owner'],
    status: 204,
    owned: true,
    request: async ({ agent }) => ({ path: `/v1/keys/${(await agent.approver('erin')).id}` }),
  },

  { route: 'GET /v1/kill-switch', roles: ['operator'], status: 200 },
  {
    route: 'PUT /v1/kill-switch',
    roles: ['operator'],
    status: 200,
    request: () => ({ body: { engaged: false } }),
  },
  { route: 'GET /v1/hold', roles: ['operator'], status: 200 },
  { route: 'PUT /v1/hold', roles: ['operator'], status: 200, request: () => ({ body: { engaged: false } }) },
  { route: 'GET /v1/dead-letters', roles: ['operator'], status: 200 },
  { route: 'GET /v1/activity', roles: ['operator'], status: 200 },
  { route: 'GET /v1/status', roles: ['operator'], status: 200 },
  { route: 'GET /v1/lanes', roles: ['operator'], status: 200 },
  { route: 'POST /v1/lanes/key', roles: ['operator'], status: 200 },
  {
    route: 'POST /v1/lanes',
    roles: ['operator'],
    status: 409,
    request: () => ({ body: { address: Keypair.random().publicKey() } }),
  },
  {
    route: 'DELETE /v1/lanes/:id',
    roles: ['operator'],
    status: 204,
    async request(world) {
      const address = await channel(world);
      await world.purser.operator.post('/v1/lanes', { address });
      return { path: `/v1/lanes/${address}` };
    },
  },
];
