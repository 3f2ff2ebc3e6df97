import type { CallToolResult, McpServer, ToolAnnotations } from '@modelcontextprotocol/server';
import * as z from 'zod';
import { ApiError, PurserError, type PurserClient, UnknownOutcomeError } from '../client/index.ts';
import { redactSecrets } from '../core/secrets.ts';
import type { Guard } from '../model/guard/guard.ts';

/** The tools are a client of the API with the agent's own key, so they can do nothing that it cannot. */
export interface Wallet {
  client: PurserClient;
  agentId: string;
  guard: Guard;
}

interface ToolSpec<Input extends z.ZodObject, Output extends z.ZodObject> {
  name: string;
  title: string;
  description: string;
  annotations: ToolAnnotations;
  input: Input;
  output: Output;
  run(wallet: Wallet, input: z.output<Input>, signal: AbortSignal): Promise<z.output<Output>>;
  /** Whether this result is a "no" that the model must not overlook. */
  isError?(output: z.output<Output>): boolean;
}

export type Tool = (server: McpServer, wallet: Wallet) => void;

export const READS: ToolAnnotations = { readOnlyHint: true, openWorldHint: false };
export const PAYS: ToolAnnotations = {
  readOnlyHint: false,
  destructiveHint: true,
  idempotentHint: true,
  openWorldHint: true,
};

/** API Gateway ends a request at 30 seconds. */
export const MAX_WAIT_SECONDS = 20;
export const waitSeconds = z.int().min(0).max(MAX_WAIT_SECONDS);

export const paging = {
  limit: z.int().min(1).max(50).default(10),
  cursor: z.string().optional().describe('The nextCursor of the page before.'),
};

function explain(error: unknown, guard: Guard): string {
  if (error instanceof UnknownOutcomeError)
    return 'The outcome is unknown: the payment may have been made. Call this tool again with the same arguments, which is safe.';
  if (!(error instanceof PurserError)) throw error;
  const refused = error instanceof ApiError && error.status < 500 && error.status !== 429;
  const advice = refused ? 'The same call will be refused again.' : 'Try again later.';
  return `${guard.strip(redactSecrets(error.message), 'error')}\n${advice}`;
}

export function tool<Input extends z.ZodObject, Output extends z.ZodObject>(
  spec: ToolSpec<Input, Output>,
): Tool {
  const { name, title, description, annotations } = spec;
  const inputSchema: z.ZodObject = spec.input;
  const outputSchema: z.ZodObject = spec.output;
  return (server, wallet) => {
    const config = { title, description, annotations, inputSchema, outputSchema };
    server.registerTool(name, config, async (input, { mcpReq }): Promise<CallToolResult> => {
      try {
        const output = await spec.run(wallet, input as z.output<Input>, mcpReq.signal);
        const text = JSON.stringify(output);
        return {
          content: [{ type: 'text', text }],
          structuredContent: output,
          isError: spec.isError?.(output) ?? false,
        };
      } catch (error) {
        return { content: [{ type: 'text', text: explain(error, wallet.guard) }], isError: true };
      }
    });
  };
}
