const body = { asset: 'XLM', below: '1' };
const common = { roles: ['owner'], owned: true };
const request = ({ agent }) => ({ path: `${agent.path}/top-up` });

export const rows = [
  {
    ...common,
    route: 'PUT /v1/agents/:id/top-up',
    status: 200,
    request: (world) => ({ ...request(world), body }),
  },
  {
    ...common,
    route: 'GET /v1/agents/:id/top-up',
    status: 200,
    async request(world) {
      await world.purser.owner.put(request(world).path, body);
      return request(world);
    },
  },
  { ...common, route: 'DELETE /v1/agents/:id/top-up', status: 204, request },
];
