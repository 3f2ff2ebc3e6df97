import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { vi } from 'vitest';
import { missing } from './needs.ts';
import { freePort } from './postgres.ts';

export const awsTool = (name) =>
  fileURLToPath(new URL(`../../.cache/aws-tools/bin/${name}`, import.meta.url));

export const missingAwsTool = (name) =>
  missing(`${name} (run .ci/install-aws-tools)`, existsSync(awsTool(name)));

export const ACCOUNT = '000000000000';
export const REGION = 'us-east-1';

/** Keeps AWS's tools away from the network and from the developer's own account. */
export const OFFLINE = {
  AWS_EC2_METADATA_DISABLED: 'true',
  CDK_DISABLE_CLI_TELEMETRY: 'true',
  AWS_CONFIG_FILE: '/dev/null',
  AWS_SHARED_CREDENTIALS_FILE: '/dev/null',
  AWS_REGION: REGION,
};

export const environmentFor = (endpoint) => ({
  ...OFFLINE,
  AWS_ENDPOINT_URL: endpoint,
  AWS_ACCESS_KEY_ID: 'test',
  AWS_SECRET_ACCESS_KEY: 'test',
});

/** Points the clients that this process makes from now on at `endpoint`. */
export function useEndpoint(endpoint) {
  for (const name of Object.keys(process.env)) if (name.startsWith('AWS_')) vi.stubEnv(name, undefined);
  for (const [name, value] of Object.entries(environmentFor(endpoint))) vi.stubEnv(name, value);
}

/** These of AWS's services, on loopback. */
export async function startEmulator(services = 'kms,sqs,secretsmanager,dynamodb') {
  const folder = mkdtempSync(join(tmpdir(), 'purser-ministack-'));
  const port = await freePort();
  const child = spawn(awsTool('ministack'), {
    cwd: folder,
    stdio: 'ignore',
    env: {
      ...OFFLINE,
      TMPDIR: folder,
      BIND_HOST: '127.0.0.1',
      MINISTACK_HOST: '127.0.0.1',
      GATEWAY_PORT: String(port),
      SERVICES: services,
      // Left alone, it opens two more ports and removes containers from the machine's Docker.
      SFTP_ENABLED: '0',
      IOT_MTLS_ENABLED: '0',
      DOCKER_HOST: `unix://${folder}/no-docker`,
    },
  });
  const exited = once(child, 'exit');
  const stop = async () => {
    child.kill('SIGKILL');
    await exited;
    rmSync(folder, { recursive: true, force: true });
  };
  const endpoint = `http://127.0.0.1:${port}`;
  try {
    await vi.waitFor(() => fetch(`${endpoint}/_ministack/health`), { timeout: 60_000, interval: 100 });
  } catch (error) {
    await stop();
    throw error;
  }
  return { endpoint, stop };
}
