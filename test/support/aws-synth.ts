import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { StrKey } from '@stellar/stellar-sdk/base';
import { tryLock } from '../../lib/hosts/dev/folder-lock.ts';
import { OFFLINE } from './aws-emulator.ts';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const CACHE = join(ROOT, '.cache/synth');
const HOUR_MS = 3_600_000;

export const ACCOUNT_ID = 'GA5ZSEJYB37JRC5AVCIA5MOP4RHTM335X2KGX3IHOJAPP5RE34K4KZVN';
export const ISSUED_ASSET = `USDC:${ACCOUNT_ID}`;
export const CONTRACT_ID = StrKey.encodeContract(Buffer.alloc(32, 7));

/** Between them the two use most options. The end-to-end test runs the small one. */
export const CONTEXT = {
  small: {
    size: 'small',
    network: 'sandbox',
    ledgerSecret: 'purser/ledger',
    channelAccounts: '1',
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

function fingerprint(context) {
  const hash = createHash('sha256').update(JSON.stringify(context));
  const sources = ['functions', 'infra', 'lib'].flatMap((folder) =>
    readdirSync(join(ROOT, folder), { recursive: true }).map((file) => join(folder, file)),
  );
  for (const file of [...sources, 'cdk.json', 'package-lock.json'].toSorted()) {
    if (statSync(join(ROOT, file)).isFile()) hash.update(file).update(readFileSync(join(ROOT, file)));
  }
  return hash.digest('hex').slice(0, 16);
}

/** `cdk synth`, run once for each size and state of the sources, however many test files ask. */
export async function synthesise(size) {
  mkdirSync(CACHE, { recursive: true });
  const folder = join(CACHE, `${size}-${fingerprint(CONTEXT[size])}`);
  let unlock;
  while (!(unlock = await tryLock(`${folder}.lock`))) await sleep(50 + Math.random() * 100);
  try {
    if (!existsSync(folder)) {
      for (const old of readdirSync(CACHE).map((name) => join(CACHE, name))) {
        const age = Date.now() - statSync(old, { throwIfNoEntry: false })?.mtimeMs;
        if (age > HOUR_MS) rmSync(old, { recursive: true, force: true });
      }
      const context = Object.entries(CONTEXT[size]).flatMap((entry) => ['-c', entry.join('=')]);
      const flags = ['--quiet', '--no-notices', '--no-lookups', '--output', `${folder}.partial`];
      const cdk = join(ROOT, 'node_modules/aws-cdk/bin/cdk');
      await runTool(process.execPath, [cdk, 'synth', ...flags, ...context], {
        CDK_HOME: join(CACHE, 'home'),
      });
      renameSync(`${folder}.partial`, folder);
    }
  } finally {
    await unlock();
  }
  const file = join(folder, 'Purser-main.template.json');
  return { folder, file, template: JSON.parse(readFileSync(file, 'utf8')) };
}
