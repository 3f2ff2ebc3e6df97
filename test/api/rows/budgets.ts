const limits = { XLM: { totalSpendingLimit: '5' } };
const task = { name: 'job', limits, expiresInSeconds: 60 };

async function ofBudget({ purser }) {
  await purser.owner.put('/v1/budgets/team', { limits });
  return { path: '/v1/budgets/team' };
}
const ofTask = async ({ agent }) => ({
  path: `/v1/tasks/${(await agent.api.post(`${agent.path}/tasks`, task)).body.id}`,
});
const owner = { roles: ['owner'] };
const both = { roles: ['agent', 'owner'], owned: true };

export const rows = [
  {
    ...owner,
    route: 'PUT /v1/budgets/:id',
    status: 200,
    request: () => ({ path: '/v1/budgets/team', body: { limits } }),
  },
  { ...owner, route: 'GET /v1/budgets', status: 200 },
  { ...owner, route: 'GET /v1/budgets/:id', status: 200, owned: true, request: ofBudget },
  { ...owner, route: 'DELETE /v1/budgets/:id', status: 204, owned: true, request: ofBudget },
  {
    ...both,
    route: 'POST /v1/agents/:id/tasks',
    status: 201,
    request: ({ agent }) => ({ path: `${agent.path}/tasks`, body: task }),
  },
  {
    ...both,
    route: 'GET /v1/agents/:id/tasks',
    status: 200,
    request: ({ agent }) => ({ path: `${agent.path}/tasks` }),
  },
  { ...both, route: 'GET /v1/tasks/:id', status: 200, request: ofTask },
  { ...both, route: 'DELETE /v1/tasks/:id', status: 204, request: ofTask },
];
