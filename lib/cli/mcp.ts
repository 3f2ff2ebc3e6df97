import { serveStdio, StdioServerTransport } from '@modelcontextprotocol/server/stdio';
import { createMcpServer } from '../mcp/server.ts';
import { createGuard } from '../model/guard/guard.ts';
import { createLogger } from '../core/log.ts';
import { CommandError, EXIT } from './exit.ts';
import type { Session } from './session.ts';

export async function runMcp(session: Session): Promise<void> {
  const { client, host } = session;
  const { role, agentIds } = await client.me();
  const agentId = agentIds?.[0];
  // A model that can run commands or read its host's settings can read this key.
  if (role !== 'agent' || agentId === undefined)
    throw new CommandError(
      `purser mcp takes only an agent’s key, and this is the ${role}’s. "purser keys create" issues one.`,
      EXIT.notAllowed,
    );
  // Standard output belongs to the protocol.
  const guard = createGuard({ log: createLogger((line) => session.tell(line)) });
  serveStdio(() => createMcpServer({ client, agentId, guard }), {
    transport: new StdioServerTransport(host.stdin, host.stdout),
  });
}
