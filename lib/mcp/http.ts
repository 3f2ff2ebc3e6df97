import { createMcpHandler } from '@modelcontextprotocol/server';
import { type ClientOptions, createClient } from '../client/index.ts';
import { createGuard } from '../model/guard/guard.ts';
import type { Logger } from '../core/log.ts';
import { createMcpServer } from './server.ts';

export interface McpCaller {
  agentId: string;
  /** Answers the API's routes as this agent. */
  api: NonNullable<ClientOptions['fetch']>;
}

/** Answers one message, and keeps nothing: no session, and no stream that outlives the request. */
export async function answerMcp(
  request: Request,
  parsedBody: unknown,
  { agentId, api }: McpCaller,
  log: Logger,
  mayWait?: ClientOptions['mayWait'],
): Promise<Response> {
  const client = createClient({ url: new URL(request.url).origin, fetch: api, retries: 1, mayWait });
  const wallet = { client, agentId, guard: createGuard({ log }) };
  const handler = createMcpHandler(() => createMcpServer(wallet), { maxSubscriptions: 0, keepAliveMs: 0 });
  return handler.fetch(request, { parsedBody });
}
