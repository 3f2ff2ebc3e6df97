import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { getRequestListener } from '@hono/node-server';
import { createSandbox } from './sandbox.ts';
import type { Sandbox, SandboxOptions } from './sandbox.ts';

interface ServeOptions extends SandboxOptions {
  /** 0, the default, takes a free port. */
  port?: number;
  closeMs: number;
}

export interface ServedSandbox {
  url: string;
  sandbox: Sandbox;
  stop: () => Promise<void>;
}

/** Serves a sandbox on loopback, closing a ledger at once and then every `closeMs`. */
export async function serveSandbox(options: ServeOptions): Promise<ServedSandbox> {
  // The port comes first, so that a second start fails before it touches the first one's state file.
  const server = createServer().listen(options.port ?? 0, '127.0.0.1');
  // On a busy machine Node's 5 s default closes sockets that a client has just written to.
  server.keepAliveTimeout = 120_000;
  await once(server, 'listening');
  let timer: NodeJS.Timeout | undefined;

  async function stop(): Promise<void> {
    clearInterval(timer);
    const closed = new Promise((resolve) => server.close(resolve));
    server.closeAllConnections();
    await closed;
  }

  try {
    const sandbox = createSandbox(options);
    sandbox.close();
    const listener = getRequestListener(sandbox.fetch, { overrideGlobalObjects: false });
    server.on('request', (request, response) => void listener(request, response));
    timer = setInterval(sandbox.close, options.closeMs);
    return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, sandbox, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
