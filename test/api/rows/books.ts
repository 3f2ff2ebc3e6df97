export const rows = [
  {
    route: 'GET /v1/agents/:id/statement',
    roles: ['owner'],
    status: 200,
    owned: true,
    request: ({ agent }) => ({ path: `${agent.path}/statement` }),
  },
  { route: 'GET /v1/statement', roles: ['owner'], status: 200 },
  { route: 'GET /v1/spend', roles: ['owner'], status: 200 },
  { route: 'GET /v1/balances', roles: ['owner'], status: 200 },
  { route: 'GET /v1/intents', roles: ['approver', 'owner'], status: 200 },
  {
    route: 'GET /v1/agents/:id/deposits',
    roles: ['agent', 'owner'],
    status: 200,
    owned: true,
    request: ({ agent }) => ({ path: `${agent.path}/deposits` }),
  },
  { route: 'POST /v1/reconcile', roles: ['operator'], status: 409 },
  {
    route: 'POST /v1/intents/:id/match',
    roles: ['owner', 'operator'],
    status: 409,
    owned: true,
    async request({ agent }) {
      const { id } = (await agent.pay('1')).body;
      return { path: `/v1/intents/${id}/match`, body: { txHash: '0'.repeat(64) } };
    },
  },
];
