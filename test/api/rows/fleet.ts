export const rows = [
  {
    route: 'GET /v1/agent-names',
    roles: ['agent', 'approver', 'owner'],
    status: 200,
    request: () => ({ path: '/v1/agent-names?name=test' }),
  },
  {
    route: 'POST /v1/faucet',
    roles: ['owner'],
    owned: true,
    status: 200,
    request: ({ agent }) => ({ body: { agentIds: [agent.id] } }),
  },
];
