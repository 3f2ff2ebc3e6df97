import { WAIT } from '../../support/purser.ts';
import { Keypair } from '@stellar/stellar-sdk/base';

const body = { payments: [{ destination: 'alice', asset: 'XLM', amount: '1' }] };
const send = async ({ agent }, batch, headers) =>
  `/v1/batches/${(await agent.api.post(`${agent.path}/batches`, batch, headers)).body.id}`;
const ofBatch = (tail) => async (world) => ({ path: `${await send(world, body)}${tail}` });
const writes = { roles: ['agent', 'owner'], owned: true };
const reads = { roles: ['agent', 'approver', 'owner'], owned: true, status: 200 };

/** Runs `work` while the policy has these fields. */
async function under({ agent }, fields, work) {
  await agent.setPolicy(fields);
  const path = await work();
  await agent.setPolicy({});
  return path;
}

export const rows = [
  {
    ...writes,
    route: 'POST /v1/agents/:id/batches',
    status: 202,
    request: ({ agent }) => ({ path: `${agent.path}/batches`, body }),
  },
  {
    ...writes,
    route: 'POST /v1/agents/:id/batches/check',
    status: 200,
    request: ({ agent }) => ({ path: `${agent.path}/batches/check`, body }),
  },
  { ...reads, owned: false, route: 'GET /v1/batches' },
  { ...reads, route: 'GET /v1/batches/:id', request: ofBatch('') },
  { ...reads, route: 'GET /v1/batches/:id/intents', request: ofBatch('/intents') },
  {
    ...writes,
    route: 'POST /v1/batches/:id/cancel',
    status: 200,
    async request(world) {
      const limits = { XLM: { ...world.agent.policy.limits.XLM, approvalThreshold: '1' } };
      return { path: `${await under(world, { limits }, () => send(world, body))}/cancel` };
    },
  },
  {
    ...writes,
    route: 'POST /v1/batches/:id/retry',
    status: 202,
    async request(world) {
      const destination = Keypair.random().publicKey();
      await world.agent.setPolicy({
        allowedDestinations: [...world.agent.policy.allowedDestinations, destination],
      });
      const payments = [...body.payments, { ...body.payments[0], destination }];
      return { path: `${await send(world, { payments }, WAIT)}/retry` };
    },
    // A payment that lands clears the count toward a pause.
    after: ({ agent }) => agent.pay('1'),
  },
];
