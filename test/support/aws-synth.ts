import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { StrKey } from '@stellar/stellar-sdk/base';
import { OFFLINE } from './aws-emulator.ts';
import { builtOnce, ROOT } from './built.ts';

export const ACCOUNT_ID = 'GA5ZSEJYB37JRC5AVCIA5MOP4RHTM335X2KGX3IHOJAPP5RE34K4KZVN';
export const ISSUED_ASSET = `USDC:${ACCOUNT_ID}`;
export const CONTRACT_ID = StrKey.encodeContract(Buffer.alloc(32, 7));

/** Between them they use most options. The end-to-end tests run the first two. */
export const CONTEXT = {
  smallest: {
    size: 'small',
    network: 'sandbox',
    ledgerSecret: 'purser/ledger',
    databaseUrlSecretArn: 'arn:aws:secretsmanager:us-east-1:000000000000:secret:purser/database-AbCdEf',
  },
  small: {
    size: 'small',
    network: 'sandbox',
    ledgerSecret: 'purser/ledger',
    channelAccounts: '1',
    lambdaConcurrency: '1000',
    dailyAmounts: JSON.stringify({ XLM: '900' }),
    bedrockModelId: 'test.scripted-v1:0',
  },
  production: {
    size: 'production',
    network: 'pubnet',
    rpcUrl: 'https://rpc.example.com',
    treasuryAddress: ACCOUNT_ID,
    recoveryAddress: 'none',
    registryContractId: CONTRACT_ID,
    maxResourceFee: '3',
    anchorSeconds: '3600',
    policyDelaySeconds: '600',
    hold: 'true',
    databaseVersion: '17.10',
    maxAmounts: JSON.stringify({ XLM: '250', [ISSUED_ASSET]: '99.5' }),
    alarmEmail: 'oncall@example.com',
    domainName: 'purser.example.com',
    certificateArn: 'arn:aws:acm:us-east-1:111122223333:certificate/example',
    approverKeys: JSON.stringify([`ann=${ACCOUNT_ID}`]),
    signedApprovalFrom: JSON.stringify({ XLM: '100' }),
    walletOwners: `${ACCOUNT_ID}=acme`,
    oidcIssuer: 'https://id.example.com',
    oidcClientId: 'purser',
    oidcSecret: 'purser/oidc',
    oidcOwners: JSON.stringify(['auth0|1=acme:ann', 'auth0|2=acme']),
    openaiBaseUrl: 'https://model.example.com/v1',
    openaiModel: 'small',
    modelSecret: 'purser/model',
    modelTimeoutSeconds: '300',
  },
};

export function runTool(file, args, env = {}) {
  const options = { cwd: ROOT, env: { PATH: process.env.PATH, ...OFFLINE, ...env }, maxBuffer: 1 << 26 };
  return promisify(execFile)(file, args, options);
}

/** `cdk synth`, run once for each size and state of the sources, however many test files ask. */
export async function synthesise(size) {
  const sources = ['functions', 'infra', 'lib', 'cdk.json'];
  const folder = await builtOnce(size, { sources, options: CONTEXT[size] }, (output) => {
    const context = Object.entries(CONTEXT[size]).flatMap((entry) => ['-c', entry.join('=')]);
    const flags = ['--quiet', '--no-notices', '--no-lookups', '--output', output];
    const cdk = join(ROOT, 'node_modules/aws-cdk/bin/cdk');
    return runTool(process.execPath, [cdk, 'synth', ...flags, ...context], {
      CDK_HOME: join(ROOT, '.cache/cdk'),
    });
  });
  const file = join(folder, 'Purser-main.template.json');
  return { folder, file, template: JSON.parse(readFileSync(file, 'utf8')) };
}
