import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { StrKey } from '@stellar/stellar-sdk/base';
import { afterAll, expect, test } from 'vitest';
import { readPolicyFile } from '../../lib/cli/files.ts';
import { withEnvFile } from '../../lib/hosts/settings/env-file.ts';

const folder = mkdtempSync(join(tmpdir(), 'purser-test-'));
afterAll(() => rmSync(folder, { recursive: true }));

function saved(text) {
  writeFileSync(join(folder, 'file'), text);
  return join(folder, 'file');
}

const asOnWindows = (...lines) => `\ufeff${lines.join(' \r\n\r\n')}`;

test('a .env file reads the same with a BOM, CRLF, stray spaces and quotes', () => {
  const text = asOnWindows(' HOLD = "true" # for now', "POLICY_DELAY_SECONDS='86400'", 'RECOVERY_ADDRESS=""');
  expect(withEnvFile(saved(text), {})).toEqual({
    HOLD: 'true',
    POLICY_DELAY_SECONDS: '86400',
    RECOVERY_ADDRESS: '',
  });
});

test.each(['API_KEYS="first:acme', "HOLD='true", 'OPERATOR_KEY="old","new"', 'POLICY_DELAY_SECONDS="1"000'])(
  'no part of %s is dropped in silence',
  (line) =>
    expect(() => withEnvFile(saved(`PORT=1\n${line}\n`), {})).toThrow('line 2 must have one pair of quotes'),
);

test('a policy’s contracts read the same with a BOM, CRLF and stray spaces', async () => {
  const contractId = StrKey.encodeContract(Buffer.alloc(32));
  const text = asOnWindows(
    'allowedContracts:',
    `  - contractId:  ${contractId}`,
    '    functions: [ swap, 1e3, no ]',
  );
  expect((await readPolicyFile(saved(text))).allowedContracts).toEqual([
    { contractId, functions: ['swap', '1e3', 'no'] },
  ]);
});

test('a forgotten value does not turn the halt off, and a written null does', async () => {
  for (const line of ['haltAfterFailures:', 'haltAfterFailures: # 3', 'allowedContracts:'])
    await expect(readPolicyFile(saved(`dailyFeeLimit: 1\n${line}\n`))).rejects.toThrow(
      'line 2: A value is missing',
    );
  expect((await readPolicyFile(saved('haltAfterFailures: null'))).haltAfterFailures).toBeNull();
});
