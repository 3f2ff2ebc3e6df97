import { execFile } from 'node:child_process';
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { ROOT } from '../support/manual.ts';
import { parseProps, propsFromContext } from '../../lib/hosts/stack/parse-props.ts';

const cdkJson = JSON.parse(await readFile(join(ROOT, 'cdk.json'), 'utf8'));
const parse = (changes) => parseProps(propsFromContext({ ...cdkJson.context, ...changes }));

test.each([
  ['policyDelay', 'policyDelaySeconds'],
  ['POLICY_DELAY_SECONDS', 'policyDelaySeconds'],
  ['policy-delay-seconds', 'policyDelaySeconds'],
  ['purser:hold', 'hold'],
  ['treasury.address', 'treasuryAddress'],
  ['alarmMail', 'alarmEmail'],
  ['stellarRpcUrl', 'rpcUrl'],
])('the context key %s stops the synth, and names %s', (given, meant) => {
  expect(() => parse({ [given]: '1' })).toThrow(`${given}: is not a setting. Did you mean ${meant}?`);
});

test('the CDK’s own context stops nothing', () => {
  const theirs = ['aws:cdk:enable-path-metadata', 'availability-zones:account=1:region=x', 'cli-telemetry'];
  expect(parse(Object.fromEntries(theirs.map((key) => [key, true])))).toEqual(parse({}));
});

test('a setting beside "context", where the CDK passes over it, stops the synth', async () => {
  const cwd = await mkdtemp(join(tmpdir(), 'purser-test-'));
  onTestFinished(() => rm(cwd, { recursive: true }));
  await writeFile(join(cwd, 'cdk.json'), JSON.stringify({ ...cdkJson, hold: true }));
  const args = ['--import', join(ROOT, 'node_modules/tsx/dist/loader.mjs'), join(ROOT, 'infra/app.ts')];
  await expect(promisify(execFile)(process.execPath, args, { cwd })).rejects.toMatchObject({
    stderr: expect.stringMatching(/mending:\n {2}hold: is not read at the top of cdk.json[^\n]*\n$/),
  });
});
