import { startInstruction } from '../../../lib/instructions/instructions.ts';
import { createPlanReplyHandler } from '../../../lib/instructions/proposals.ts';

// This Purser has no model, so the rows stand at both ends of the planner's queues.
async function planned({ purser, agent }) {
  const services = { ...purser.services, plan: { send: async () => {} } };
  const caller = { role: 'owner', subject: 'olivia', keyId: null };
  const { id } = await startInstruction(services, {
    agentId: agent.id,
    caller,
    input: { instruction: 'Pay' },
  });
  const proposals = [{ type: 'payment', destination: 'alice', asset: 'XLM', amount: '50' }];
  await createPlanReplyHandler(services)({
    v: 1,
    kind: 'planned',
    instructionId: id,
    proposals,
    message: '',
  });
  return (await purser.owner.get(`/v1/instructions/${id}`)).body;
}

export const rows = [
  {
    route: 'POST /v1/agents/:id/instructions',
    roles: ['agent', 'owner'],
    status: 501,
    owned: true,
    request: ({ agent }) => ({
      path: `${agent.path}/instructions`,
      body: { instruction: 'Pay alice 5 XLM' },
    }),
  },
  {
    route: 'GET /v1/instructions/:id',
    roles: ['agent', 'approver', 'owner'],
    status: 200,
    owned: true,
    request: async (world) => ({ path: `/v1/instructions/${(await planned(world)).id}` }),
  },
  {
    route: 'GET /v1/intents/:id/instruction',
    roles: ['approver', 'owner'],
    status: 200,
    owned: true,
    request: async (world) => ({ path: `/v1/intents/${(await planned(world)).intentIds[0]}/instruction` }),
  },
];
