import { App, Stack } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { expect, test, vi } from 'vitest';
import { Purser } from '../../infra/purser.ts';
import { readNetworkSettings } from '../../lib/hosts/settings/network.ts';
import { readPipelineConfig } from '../../lib/hosts/settings/pipeline.ts';
import { functionsOf } from '../support/aws-template.ts';

// The template's own tests validate it, and the validator takes seconds to load.
vi.stubEnv('CDK_VALIDATION', 'false');

function templateOf(props) {
  const stack = new Stack(new App({ context: { 'aws:cdk:bundling-stacks': [] } }), 'Wallet');
  new Purser(stack, 'Purser', {
    name: 'main',
    size: 'small',
    network: 'pubnet',
    rpcUrl: 'https://rpc.invalid',
    alarmEmail: 'a@example.com',
    recoveryAddress: 'none',
    maxAmounts: { XLM: '1' },
    ...props,
  });
  return Template.fromStack(stack).toJSON();
}

test.each([
  [{}, 3600],
  [{ policyDelaySeconds: 0 }, 0],
  [{ network: 'testnet' }, 0],
])('a pubnet stack, changed by %j, delays a loosened policy by %i seconds', (props, seconds) => {
  const env = { ...functionsOf(templateOf(props)).api.Environment.Variables, PUBLIC_URL: undefined };
  expect(readPipelineConfig(env, readNetworkSettings(env)).policyDelaySeconds).toBe(seconds);
});

test('the encryption key outlives the stack, as the database does', () => {
  const keys = Object.entries(templateOf({}).Resources).filter(([id]) => id.includes('EncryptionKey'));
  expect(keys).toMatchObject([
    [expect.any(String), { DeletionPolicy: 'RetainExceptOnCreate', UpdateReplacePolicy: 'Retain' }],
  ]);
});
