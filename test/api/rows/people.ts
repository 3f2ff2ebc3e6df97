let added = 0;
const fields = (agent) => ({ subject: `dana ${++added}`, agentIds: [agent.id] });
const ofPerson =
  (suffix) =>
  async ({ purser, agent }) => {
    const { body } = await purser.owner.post('/v1/people', fields(agent));
    return { path: `/v1/people/${body.id}${suffix}` };
  };
const steps = (testedIn, ...routes) => routes.map((route) => ({ route, testedIn }));

export const rows = [
  {
    route: 'POST /v1/people',
    roles: ['owner'],
    status: 201,
    owned: true,
    request: ({ agent }) => ({ body: fields(agent) }),
  },
  { route: 'GET /v1/people', roles: ['owner'], status: 200 },
  {
    route: 'POST /v1/people/:id/invitation',
    roles: ['owner'],
    status: 201,
    owned: true,
    request: ofPerson('/invitation'),
  },
  {
    route: 'PATCH /v1/people/:id',
    roles: ['owner'],
    status: 200,
    owned: true,
    request: async (world) => ({ ...(await ofPerson('')(world)), body: { agentIds: [world.agent.id] } }),
  },
  { route: 'DELETE /v1/people/:id', roles: ['owner'], status: 204, owned: true, request: ofPerson('') },
  { route: 'GET /v1/sessions', roles: ['approver', 'owner', 'operator'], status: 200 },

  ...steps(
    'test/api/sign-in.test.ts',
    'DELETE /v1/sessions/:id',
    'POST /sign-in/key',
    'POST /sign-out',
    'POST /invite/options',
    'POST /invite/passkey',
    'POST /sign-in/passkey/options',
    'POST /sign-in/passkey',
  ),
  ...steps(
    'test/api/sign-in-wallet.test.ts',
    'GET /.well-known/stellar.toml',
    'OPTIONS /sep10',
    'GET /sep10',
    'POST /sep10',
    'POST /sign-in/wallet',
  ),
  ...steps('test/api/sign-in-oidc.test.ts', 'GET /sign-in/oidc', 'GET /sign-in/oidc/callback'),
];
