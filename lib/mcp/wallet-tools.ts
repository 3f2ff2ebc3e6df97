import * as z from 'zod';
import { MAX_COUNT } from '../core/patterns.ts';
import { WINDOWS } from '../policy/windows.ts';
import { limitViewSchema } from '../wire/budgets.ts';
import { paging, READS, type Tool, tool } from './tool.ts';
import { framed } from './views.ts';

const allowance = z.object({
  asset: z.string(),
  spent: z.string().describe('Today, whichever window binds.'),
  held: z.string().describe('Reserved by payments that are not settled.'),
  remaining: z.string(),
  window: z.enum(WINDOWS).describe('The window of the limit that leaves least.'),
  resetsAt: z.string().nullable().describe('When that window next refills.'),
});

export const WALLET_TOOLS: Tool[] = [
  tool({
    name: 'get_budget',
    title: 'Get the budget',
    description:
      'For each asset that this agent may pay in: what is spent today, what is held, and what is left of the limit that leaves least. `limits` has each limit, a payee’s too.',
    annotations: READS,
    input: z.strictObject({}),
    output: z.object({
      assets: z.array(allowance),
      fees: allowance,
      limits: z.array(limitViewSchema.extend({ name: framed.optional() })),
    }),
    async run({ client, agentId, guard }) {
      const { data, fees, limits } = await client.agents.budget(agentId);
      const framedLimits = limits.map((limit) => ({
        ...limit,
        name: limit.name && guard.wrapUntrustedContent(limit.name, 'name'),
      }));
      return { assets: data, fees, limits: framedLimits };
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
    input: z.strictObject({ cursor: paging.cursor }),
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
