import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { readLocalSettings } from '../../lib/hosts/dev/settings.ts';
import { withEnvFile } from '../../lib/hosts/settings/env-file.ts';
import { command } from '../cli/terminal.ts';
import { newKey } from '../support/http.ts';
import { spawnPurser } from '../support/process.ts';

const cwd = mkdtempSync(join(tmpdir(), 'purser-test-'));
afterAll(() => rmSync(cwd, { recursive: true }));

function start(file, env = {}) {
  writeFileSync(join(cwd, '.env'), file);
  return readLocalSettings(withEnvFile(join(cwd, '.env'), env));
}

const key = newKey();

test.each([
  ['.env', `API_KEY=${key}:acme\n`, {}],
  ['the environment', '', { API_KEY: `${key}:acme` }],
])('API_KEY in %s starts no open server', async (_, file, env) => {
  writeFileSync(join(cwd, '.env'), file);
  const server = spawnPurser(['dev'], { PORT: '0', ...env }, { cwd });
  onTestFinished(() => server.kill());
  await expect(server.prints(/Purser is at/)).rejects.toThrow('exited with 1');
  const { stderr } = await server.exited;
  expect(stderr).toMatch(/API_KEY\b.*Did you mean API_KEYS\?/);
  expect(stderr).not.toContain(key);
});

test.each([
  ['APIKEYS', 'API_KEYS'],
  ['API-KEYS', 'API_KEYS'],
  ['API_KYES', 'API_KEYS'],
  ['api_key', 'API_KEYS'],
  ['PURSER_API_KEYS', 'API_KEYS'],
  ['OWNER_KEYS', 'API_KEYS'],
  ['OPERATOR_KEYS', 'OPERATOR_KEY'],
  ['WALLET_OWNER', 'WALLET_OWNERS'],
  ['OIDC_ISSUER_URL', 'OIDC_ISSUER'],
  ['POLICY_DELAY', 'POLICY_DELAY_SECONDS'],
  ['POLICY_DELAY_MS', 'POLICY_DELAY_SECONDS'],
  ['TRESURY_ADRESS', 'TREASURY_ADDRESS'],
  ['STELLAR_HORIZON_URL', 'HORIZON_URL'],
  ['SIGNER_MAX_AMOUNT', 'SIGNER_MAX_AMOUNTS'],
  ['DAILY_AMOUNTS', 'SIGNER_DAILY_AMOUNTS'],
  ['FEE_MAX', 'MAX_FEE'],
  ['HODL', 'HOLD'],
  ['PURSER_HOLD', 'HOLD'],
  ['PURSER_PORT', 'PORT'],
])('%s is taken for %s, wherever it is set', (given, meant) => {
  expect(() => start(`\n${given}=true`)).toThrow(
    `line 2 sets ${given}, which is not a setting. Did you mean ${meant}?`,
  );
  expect(() => start('', { [given]: 'true' })).toThrow(`${given}: is not a setting. Did you mean ${meant}?`);
});

test.each([
  ['RPC_URL', 'STELLAR_RPC_URL'],
  ['NETWORK', 'STELLAR_NETWORK'],
  ['DATA_DIR', 'PURSER_DATA_DIR'],
  ['DATABASE_URI', 'DATABASE_URL'],
  ['OPENAI_MODELS', 'OPENAI_MODEL'],
  ['SIGNER_MAX_FEE', 'MAX_FEE'],
  ['PORTS', 'PORT'],
])('%s is taken for %s only in the file', (given, meant) => {
  expect(() => start(`${given}=1`)).toThrow(`Did you mean ${meant}?`);
  expect(start('', { [given]: '1' }).port).toBe(8787);
});

test('another program’s API_KEY is let be once Purser has keys, or when it is emptied', () => {
  expect(start(`API_KEYS=${key}:acme`, { API_KEY: 'theirs' }).access.devOwnerId).toBeNull();
  expect(start('', { API_KEY: '' }).access.devOwnerId).toBe('operator');
});

test('the command’s key in .env starts no open server', async () => {
  writeFileSync(join(cwd, '.env'), `PURSER_API_KEY=${key}\n`);
  const server = spawnPurser(['dev'], { PORT: '0' }, { cwd });
  onTestFinished(() => server.kill());
  await expect(server.prints(/Purser is at/)).rejects.toThrow('exited with 1');
  const { stderr } = await server.exited;
  expect(stderr).toMatch(/line 1 sets PURSER_API_KEY.*API_KEYS=/);
  expect(stderr).not.toContain(key);
});

test.each(['PURSER_API_KEY', 'API_TOKEN', 'OWNER_API_KEY', 'adminPassword', 'AUTH_TOKEN', 'PURSER_SECRET'])(
  '%s in .env stops only a server that would be open',
  (name) => {
    expect(() => start(`${name}=hunter2`)).toThrow(new RegExp(`line 1 sets ${name}(?!.*hunter2)`));
    expect(start(`${name}=hunter2`, { API_KEYS: `${key}:acme` }).access.devOwnerId).toBeNull();
    expect(start(`${name}=`).access.devOwnerId).toBe('operator');
  },
);

const SHARED =
  `NODE_ENV APP_KEY APP_KEYS SECRET_KEY SESSION_SECRET STRIPE_API_KEY ANTHROPIC_API_KEY API_URL API_KEY_ID
  DB_HOST DATABASE_USER DATABASE_HOST TEST_DATABASE_URL HOST_URL PUBLIC_KEY PUBLIC_IP REDIS_URL LOG_LEVEL MAX_RETRIES
  OLLAMA_HOST OLLAMA_MODELS OPENAI_API_BASE OPENAI_ORG_ID STELLAR_ACCOUNT STELLAR_NETWORK_PASSPHRASE
  STELLAR_RPC_HEADERS STELLAR_SECRET_KEY PURSER_URL`.split(/\s+/);
const MACHINES =
  `_ PATH PWD OLDPWD USER HOSTNAME HOSTTYPE HOSTS LANG TERM SHLVL BOLD SESSION SESSION_MANAGER XDG_SESSION_ID
  XDG_DATA_DIRS SSH_AUTH_SOCK GPG_KEYS http_proxy host port PUBLIC APPDATA PROMPT SESSIONNAME ProgramFiles(x86)
  npm_config_registry npm_package_name npm_lifecycle_event INIT_CWD CI CI_REGISTRY CI_API_V4_URL GITHUB_API_URL
  GITHUB_RUN_ATTEMPT ACTIONS_ID_TOKEN_REQUEST_URL RUNNER_OS PGHOST PGPORT DATABASE_URL_2 OPENAI_API_KEY2 DD_API_KEY
  AWS_DEFAULT_REGION AWS_MAX_ATTEMPTS AWS_EXECUTION_ENV AWS_LAMBDA_RUNTIME_API AWS_LAMBDA_FUNCTION_VERSION
  AWS_XRAY_DAEMON_ADDRESS LAMBDA_TASK_ROOT _HANDLER _X_AMZN_TRACE_ID TZ KUBERNETES_PORT PURSER_SERVICE_HOST
  PURSER_SERVICE_PORT PURSER_PORT_8787_TCP_PORT PURSER_API_KEY API_TOKEN`.split(/\s+/);

test('what shells, CI, Lambda, Kubernetes and other programs set stops nothing', () => {
  const env = Object.fromEntries([...SHARED, ...MACHINES].map((name) => [name, '1']));
  const file = SHARED.map((name) => `${name}=1`).join('\n');
  expect(start(file, { ...env, PURSER_PORT: 'tcp://10.0.0.1:8787' }).port).toBe(8787);
});

test('a command does not fall back to another key because its own is misspelt', async () => {
  // A URL that is refused unsent, should the name be passed over.
  const { code, stderr } = await command(['agents', 'list'], {
    env: { PURSER_APIKEY: key, PURSER_URL: 'none' },
  });
  expect([code, stderr]).toEqual([1, expect.stringContaining('Did you mean PURSER_API_KEY?')]);
});
