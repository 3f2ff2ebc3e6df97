import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { onTestFinished } from 'vitest';

/** The real client, as `agent`, until the test ends. It checks results against the schemas that it has listed. */
export async function connectMcp(purser, agent) {
  const client = new Client({ name: 'test', version: '1' });
  const requestInit = { headers: { authorization: `Bearer ${agent.api.key}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL('/mcp', purser.url), { requestInit }));
  onTestFinished(() => client.close());
  await client.listTools();
  return client;
}
