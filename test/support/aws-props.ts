import { App, Stack } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { vi } from 'vitest';
import { Purser } from '../../infra/purser.ts';
import { CONTEXT } from './aws-synth.ts';

export const OWN_DATABASE = { databaseUrlSecretArn: CONTEXT.smallest.databaseUrlSecretArn };

export const ON_PUBNET = {
  network: 'pubnet',
  rpcUrl: 'https://rpc.invalid',
  alarmEmail: 'a@example.com',
  recoveryAddress: 'none',
};

const made = new Map();

/** The construct's template, made in this process and with no bundles. Do not change it: it is shared. */
export function templateOf(props) {
  const key = JSON.stringify(props);
  if (made.has(key)) return made.get(key);
  // The synthesised templates' own tests validate them, and the validator takes seconds to load.
  vi.stubEnv('CDK_VALIDATION', 'false');
  const stack = new Stack(new App({ context: { 'aws:cdk:bundling-stacks': [] } }), 'Wallet');
  new Purser(stack, 'Purser', {
    name: 'main',
    size: 'small',
    network: 'testnet',
    maxAmounts: { XLM: '1' },
    ...props,
  });
  return made.set(key, Template.fromStack(stack).toJSON()).get(key);
}
