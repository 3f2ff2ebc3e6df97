import * as z from 'zod';
import { MAX_COUNT } from '../core/patterns.ts';
import { READS, type Tool, tool } from './tool.ts';
import { framed } from './views.ts';

const allowance = z.object({
  asset: z.string(),
  spent: z.string().describe('Today, whichever window binds.'),
  held: z.string().describe('Reserved by payments that are not settled.'),
  remaining: z.string(),
  window: z
    .enum(['day', 'month'])
    .describe('Whether `remaining` is what is left of the day or of the month.'),
  resetsAt: z.string().describe('When that window begins anew.'),
});

export const WALLET_TOOLS: Tool[] = [
  tool({
    name: 'get_budget',
    title: 'Get the budget',
    description:
      'For each asset that this agent may pay in: what is spent today, what is held, and what is left of the daily or the monthly limit, whichever leaves less.',
    annotations: READS,
    input: z.strictObject({}),
    output: z.object({ assets: z.array(allowance), fees: allowance }),
    async run({ client, agentId }) {
      const { data, fees } = await client.agents.budget(agentId);
      return { assets: data, fees };
    },
  }),
  tool({
    name: 'get_balances',
    title: 'Get balances',
    description:
      'What this agent’s account holds on the ledger. The budget, not the balance, is what it may spend.',
    annotations: { ...READS, openWorldHint: true },
    input: z.strictObject({}),
    output: z.object({
      balances: z.array(
        z.object({
          asset: z.string(),
          balance: z.string(),
          spendable: z.string(),
          heldBy: z.enum(['contract', 'fee_account']).optional(),
        }),
      ),
    }),
    run: async ({ client, agentId }) => ({ balances: await client.agents.balances(agentId) }),
  }),
  tool({
    name: 'list_payees',
    title: 'List payees',
    description: 'The names that pay takes as a destination, one a line, each as a JSON string.',
    annotations: READS,
    input: z.strictObject({ cursor: z.string().optional().describe('The nextCursor of the page before.') }),
    output: z.object({ count: z.int(), names: framed, nextCursor: z.string().nullable() }),
    async run({ client, agentId, guard }, { cursor }) {
      const { data, nextCursor } = await client.agents
        .payees(agentId)
        .page({ limit: MAX_COUNT.payeeNames, cursor });
      const lines = data.map(({ name }) => JSON.stringify(guard.strip(name, 'payee')));
      return { count: data.length, names: guard.wrapUntrustedContent(lines.join('\n'), 'payee'), nextCursor };
    },
  }),
];
