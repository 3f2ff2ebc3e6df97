import * as z from 'zod';
import { ApiError } from '../client/index.ts';
import { idSchema } from '../core/text.ts';
import { type Tool, tool, type Wallet } from './tool.ts';

async function onlyAsset({ client, agentId }: Wallet): Promise<string> {
  const [only, another] = (await client.agents.budget(agentId)).data;
  if (only && !another) return only.asset;
  throw new ApiError(400, {
    code: 'invalid_request',
    detail: 'asset: name one of those that get_budget lists.',
  });
}

export const TASK_TOOLS: Tool[] = [
  tool({
    name: 'start_task',
    title: 'Start a task',
    description:
      'Makes a key for a sub-agent, which can spend up to `amount` in all until it expires. What it spends counts against this agent’s own limits. Give the key only to that sub-agent.',
    annotations: { readOnlyHint: false, destructiveHint: false, idempotentHint: false, openWorldHint: false },
    input: z.strictObject({
      name: z.string().describe('What the task is for.'),
      amount: z.string('must be a string, in quotes, such as "5"').describe('The most in all, such as "5".'),
      asset: z.string().optional().describe('As get_budget gives it. Needed if that lists several.'),
      expiresInSeconds: z.int().default(3600),
      payees: z.array(z.string()).optional().describe('Names from list_payees, if it is to pay only these.'),
    }),
    output: z.object({
      id: z.string(),
      apiKey: z.string().describe('Shown this once.'),
      expiresAt: z.string(),
    }),
    async run(wallet, { amount, asset, ...task }) {
      const { client, agentId } = wallet;
      const limits = { [asset ?? (await onlyAsset(wallet))]: { totalSpendingLimit: amount } };
      const { id, apiKey, expiresAt } = await client.tasks.start(agentId, { ...task, limits });
      return { id, apiKey, expiresAt };
    },
  }),
  tool({
    name: 'end_task',
    title: 'End a task',
    description:
      'Stops a task’s key and those under it, cancels their waiting payments, and says what it spent.',
    annotations: { readOnlyHint: false, destructiveHint: true, idempotentHint: true, openWorldHint: false },
    input: z.strictObject({ id: idSchema }),
    output: z.object({
      spent: z.array(z.object({ asset: z.string(), window: z.string(), spent: z.string() })),
    }),
    async run({ client }, { id }) {
      // Read first, since a task that ends itself can read nothing afterwards.
      const { usage } = await client.tasks.get(id);
      await client.tasks.end(id);
      return { spent: usage.map(({ asset, window, spent }) => ({ asset, window, spent })) };
    },
  }),
];
