import { Keypair } from '@stellar/stellar-sdk/base';
import { expect, test } from 'vitest';
import { readLocalSettings } from '../../lib/hosts/dev/settings.ts';
import { readAccessSettings } from '../../lib/hosts/settings/access.ts';
import { newKey } from '../support/http.ts';

const [key, other] = [newKey(), newKey()];
const API_KEYS = `${key}:acme`;

test('the defaults are development mode on loopback and the built-in sandbox', () => {
  expect(readLocalSettings({})).toMatchObject({
    host: '127.0.0.1',
    port: 8787,
    dataDir: expect.stringMatching(/\.purser$/),
    databaseUrl: undefined,
    sweepSeconds: 5,
    access: { ownerKeys: [], devOwnerId: 'operator', rateLimitPerMinute: 6000 },
    network: { name: 'sandbox', passphrase: 'Standalone Network ; February 2017', horizonUrl: undefined },
    pipeline: { txTimeoutSeconds: 60, channelAccounts: 0 },
  });
});

test('spaces and letter case do not matter, and an empty value is no value', () => {
  const env = { PORT: ' 9000\r', STELLAR_NETWORK: ' Sandbox', API_KEYS: '', DATABASE_URL: ' ' };
  expect(readLocalSettings(env)).toMatchObject({
    port: 9000,
    databaseUrl: undefined,
    access: { devOwnerId: 'operator' },
  });
});

test('API_KEYS ends development mode, and a subject defaults to a hash of the key', () => {
  expect(
    readLocalSettings({ API_KEYS: `${key}:acme, ${other} : globex : oidc:gus`, HOST: '0.0.0.0' }).access,
  ).toMatchObject({
    devOwnerId: null,
    ownerKeys: [
      { key, ownerId: 'acme', subject: expect.stringMatching(/^key:[\da-f]{16}$/) },
      { key: other, ownerId: 'globex', subject: 'oidc:gus' },
    ],
  });
});

test.each([
  ['API_KEYS', { API_KEYS: key }],
  ['API_KEYS', { API_KEYS: ',' }],
  ['API_KEYS', { API_KEYS: `${key.slice(0, 23)}:acme` }],
  ['API_KEYS', { API_KEYS: `acme:${key}` }],
  ['API_KEYS', { API_KEYS: `${key}:acme:` }],
  ['API_KEYS', { API_KEYS: `${key}:acme,${key}:globex` }],
  ['API_KEYS', { API_KEYS: `${key}:acme;${other}:globex` }],
  ['API_KEYS', { API_KEYS: `${key}:acme:olivia;${other}:globex:gus` }],
  ['API_KEYS', { API_KEYS: `${key}:acme:olivia\n${other}:globex:gus` }],
  ['OPERATOR_KEY', { OPERATOR_KEY: key.slice(0, 23) }],
  ['OPERATOR_KEY', { API_KEYS, OPERATOR_KEY: `${other},${key}` }],
  ['OPERATOR_KEY', { OPERATOR_KEY: `${key},` }],
  ['DEV_OWNER_ID', { DEV_OWNER_ID: 'a b' }],
  ['HOST', { HOST: '0.0.0.0' }],
  ['HOST', { HOST: '127.0.0.1.example' }],
  ['PORT', { PORT: '65536' }],
  ['PORT', { PORT: '0x50' }],
  ['DATABASE_URL', { DATABASE_URL: `mysql://root:${key}@localhost/purser` }],
  ['STELLAR_NETWORK', { STELLAR_NETWORK: 'mainnet' }],
  ['STELLAR_NETWORK', { API_KEYS, STELLAR_NETWORK: 'pubnet', HORIZON_URL: 'https://localhost' }],
  ['HORIZON_URL', { STELLAR_NETWORK: 'testnet' }],
  ['HORIZON_URL', { HORIZON_URL: `localhost/${key}` }],
  ['STELLAR_RPC_URL', { STELLAR_RPC_URL: 'ftp://localhost' }],
  ['TX_TIMEOUT_SECONDS', { TX_TIMEOUT_SECONDS: '0' }],
  ['SWEEP_SECONDS', { SWEEP_SECONDS: '5s' }],
  ['CHANNEL_ACCOUNTS', { CHANNEL_ACCOUNTS: '1.5' }],
  ['RATE_LIMIT_PER_MINUTE', { RATE_LIMIT_PER_MINUTE: '-1' }],
  ['STELLAR_TESTNET_SECRET_KEY', { STELLAR_TESTNET_SECRET_KEY: Keypair.random().publicKey() }],
])('Sealed: a bad %s names itself and quotes no key, case %#', (name, env) => {
  expect(() => readLocalSettings(env)).toThrow(new RegExp(`^${name}: (?!.*${key.slice(0, 12)})`));
});

test.each([{ AWS_LAMBDA_FUNCTION_NAME: 'api' }, { STELLAR_NETWORK: ' PUBNET ' }])(
  'development mode does not start with %j',
  (env) => {
    expect(() => readAccessSettings(env)).toThrow(/^API_KEYS: /);
    expect(readAccessSettings({ ...env, API_KEYS }).devOwnerId).toBeNull();
  },
);
