import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { bundle } from '../../infra/bundle.ts';

const PARTS = {
  kms: /client-kms\/|lib\/signer\/kms/,
  postgres: /node_modules\/pg\//,
  ledger: /lib\/stellar\/connect/,
  'local keys': /lib\/signer\/local/,
  sandbox: /lib\/sandbox\//,
  pglite: /pglite/,
  esbuild: /node_modules\/esbuild\//,
  dynamodb: /client-dynamodb\//,
  model: /lib\/model\/providers\//,
  notifier: /lib\/webhooks\/notifier\/notifier/,
};

test.each([
  ['api', ['postgres', 'ledger']],
  ['pipeline', ['postgres', 'ledger']],
  ['sweeper', ['postgres', 'ledger']],
  ['migrate', ['postgres']],
  ['signer', ['kms', 'dynamodb']],
  ['planner', ['model']],
  ['notifier', ['notifier']],
])('the %s bundle holds %j, and none of the other parts', (name, expected) => {
  const folder = mkdtempSync(join(tmpdir(), 'purser-bundle-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  const { inputs } = bundle(name, folder);
  expect(
    Object.keys(PARTS).filter((part) => Object.keys(inputs).some((file) => PARTS[part].test(file))),
  ).toEqual(expected);
});

test("the api starts without Stellar's XDR or the AWS SDK", () => {
  const folder = mkdtempSync(join(tmpdir(), 'purser-bundle-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const { outputs } = bundle('api', folder);
  const atStart = new Set(Object.keys(outputs).filter((file) => file.endsWith('index.mjs')));
  for (const file of atStart) {
    for (const { kind, path, external } of outputs[file].imports) {
      if (kind === 'import-statement' && !external) atStart.add(path);
    }
  }
  const loaded = [...atStart].flatMap((file) => Object.keys(outputs[file].inputs));
  expect(loaded).toContain('lib/hosts/api.ts');
  expect(loaded.filter((file) => /stellar-sdk.*\/xdr\/|@aws-sdk/.test(file))).toEqual([]);
});
